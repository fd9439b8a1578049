"""From examples to an exported encoder. Everything that needs torch is behind this module."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from transformers import set_seed
from transformers.utils import logging as transformers_logging

from labeler.models.tfidf import TfidfModel
from labeler.models.view import Viewer, views_of
from labeler.training.base import load_base, prune_vocabulary
from labeler.training.build import first_logits
from labeler.training.example import Example
from labeler.training.export import export_encoder
from labeler.training.fit_encoder import fit_encoder, make_dataset
from labeler.training.narrow import narrow
from labeler.training.settings import EncoderSettings
from labeler.training.targets import draw_chances, target_matrix

log = logging.getLogger(__name__)

_MOST_CHECKED = 900
_MOST_NARROWED_ON = 2000


def train_encoder(
    examples: Sequence[Example],
    held_out: Sequence[Example],
    first_stage: TfidfModel,
    settings: EncoderSettings,
    *,
    folder: Path,
    checkpoints: Path,
    vocabulary_texts: Sequence[str] = (),
) -> dict[str, Any]:
    """Fine-tune and export into `folder`, and return what the manifest should say of it."""
    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    set_seed(settings.seed)
    network, viewer = load_base(settings.base)
    if settings.layers:
        network.keep_layers(settings.layers)
    if settings.vocabulary:
        texts = [text[:1500] for text in (*(example.response for example in examples), *vocabulary_texts)]
        viewer = prune_vocabulary(network, viewer, texts, settings.vocabulary)

    def dataset(rows: Sequence[Example], viewer: Viewer) -> Any:
        views = views_of([row.response for row in rows], first_stage, viewer)
        return make_dataset(views, target_matrix(rows), draw_chances(rows, first_logits(first_stage.weights, rows)))

    lessons = dataset(examples, viewer)
    if settings.width:
        log.info("Narrowing the encoder")
        narrow(network, lessons.shuffle(settings.seed)[:_MOST_NARROWED_ON]["view"], settings.width)
    order = np.random.default_rng(0).permutation(len(held_out))
    checked = [held_out[row] for row in order if not held_out[row].unsure][:_MOST_CHECKED]
    fit_encoder(network, lessons, dataset(checked, viewer), settings, checkpoints)
    log.info("Exporting the encoder")
    export_encoder(network, viewer, folder)
    return {
        "base": settings.base if not Path(settings.base).exists() else Path(settings.base).absolute().name,
        "layers": len(network.layers()),
        "vocabulary": viewer.tokenizer.get_vocab_size(),
        **{name: getattr(settings, name) for name in ("width", "epochs", "batch_size", "learning_rate", "seed")},
    }
