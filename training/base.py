"""The starting point of fine-tuning: a pretrained transformer, cut down to size, or one of our own models."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable

import torch
from tokenizers import Tokenizer
from transformers import AutoModel, AutoTokenizer

from labeler.errors import InputError
from labeler.models import artefact
from labeler.models.view import Viewer
from labeler.training.network import Network, load_network


def load_base(base: str) -> tuple[Network, Viewer]:
    if artefact.is_model(base):
        model = artefact.open_model(base)
        if not model.has_encoder:
            raise InputError(f"{base}: this model has no encoder to start from")
        network = load_network(model.file(artefact.ENCODER), model.file(artefact.CONFIG))
        return network, Viewer.load(model.file(artefact.TOKENIZER))
    try:
        tokenizer = AutoTokenizer.from_pretrained(base).backend_tokenizer
        body = AutoModel.from_pretrained(base, dtype=torch.float32)
    except (OSError, ValueError, AttributeError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{base}: not a model folder, or a hub model that can be loaded ({cause})") from error
    return Network(body), Viewer.of(tokenizer)


def prune_vocabulary(network: Network, viewer: Viewer, texts: Iterable[str], size: int) -> Viewer:
    """Keep the `size` most useful pieces of a SentencePiece vocabulary, and their embeddings.

    Useful means frequent in `texts`, with the pretraining frequency to choose among the rest. Words that lose their
    piece are spelt with smaller ones.
    """
    specification = json.loads(viewer.tokenizer.to_str())
    if specification["model"]["type"] != "Unigram":
        raise InputError("only a SentencePiece (Unigram) vocabulary can be pruned")
    pieces = specification["model"]["vocab"]
    counts: Counter[int] = Counter()
    for encoding in viewer.tokenizer.encode_batch_fast(list(texts), add_special_tokens=False):
        counts.update(set(encoding.ids))
    # Special tokens at the front keep their ids, which the post-processor and the configuration name.
    specials = [token for place, token in enumerate(specification["added_tokens"]) if token["id"] == place]
    seen_characters = {character for index in counts for character in pieces[index][0]}

    def usefulness(index: int) -> tuple[bool, float]:
        piece, log_frequency = pieces[index]
        essential = index < len(specials) or (len(piece) == 1 and piece in seen_characters)
        return essential, counts[index] + (2.718**log_frequency * 3e5 if counts[index] else log_frequency)

    kept = sorted(sorted(range(len(pieces)), key=usefulness, reverse=True)[:size])
    specification["model"]["vocab"] = [[pieces[index][0], round(pieces[index][1], 3)] for index in kept]
    specification["added_tokens"] = specials
    embeddings = network.body.get_input_embeddings()
    smaller = torch.nn.Embedding.from_pretrained(embeddings.weight.data[kept], padding_idx=embeddings.padding_idx)
    network.body.set_input_embeddings(smaller)
    network.body.config.vocab_size = len(kept)
    return Viewer.of(Tokenizer.from_str(json.dumps(specification)))
