"""Distil a multilingual sentence encoder into one fixed vector a word, after the method of model2vec."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from labeler.domains.cues import cues
from labeler.domains.text import split
from labeler.output import atomic_file

TEACHER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
BOOK_WORDS, WEB_WORDS = "google-bert/bert-base-uncased", "FacebookAI/roberta-base"
DIMENSIONS = 128

# The teacher's most frequent pieces of each script. It knows a hundred languages, of which nine are kept.
_QUOTAS = {
    "▁[a-zà-öø-ÿœ]{2,}": 20_000,
    "▁[а-яё]{2,}": 10_000,
    "▁?[\u4e00-\u9fff]{1,4}": 11_500,
    "▁?(?=.*[\u3041-\u30ff])[\u3041-\u30ff\u4e00-\u9fff]{2,6}": 2_500,
    "▁?[\uac00-\ud7a3]{1,4}": 4_000,
}
_LATIN_LANGUAGES = {"en", "de", "fr", "es", "pt"}
_FUNCTION_WORDS = ("filler", "ask", "why", "you", "your", "mine", "polite")
_FUNCTION_WORD_WEIGHT = 0.08
_RARE = -14.0
_STEPS_PER_DEVIATION = 3.5  # About four bits a number once compressed.


def _may_be_kept_language(word: str) -> bool:
    import pycld2

    return pycld2.detect(f"{word} " * 3, bestEffort=True)[2][0][1] in _LATIN_LANGUAGES | {"un", "gl", "ca", "la"}


def choose_words() -> dict[str, float]:
    """Words with their log frequencies: the teacher's own pieces, and whole English words that it would split."""
    from huggingface_hub import hf_hub_download

    pieces = json.loads(Path(hf_hub_download(TEACHER, "tokenizer.json")).read_bytes())["model"]["vocab"]
    pieces.sort(key=lambda piece: -piece[1])
    english = Path(hf_hub_download(BOOK_WORDS, "vocab.txt")).read_text(encoding="utf-8").split()
    web = json.loads(Path(hf_hub_download(WEB_WORDS, "vocab.json")).read_bytes())
    english += [piece[1:] for piece in web if re.fullmatch("Ġ[a-z]{5,}", piece)]
    scores = {piece.lower(): score for piece, score in reversed(pieces)}
    words = {word: scores.get("▁" + word, _RARE) for word in english if re.fullmatch("[a-z]{2,}", word)}
    for pattern, quota in _QUOTAS.items():
        goal, matches = len(words) + quota, re.compile(pattern).fullmatch
        for piece, score in pieces:
            word = piece.lower().lstrip("▁")
            if word in words or not matches(piece.lower()):
                continue
            if word[0] > "ž" or (len(word) > 3 and _may_be_kept_language(word)):
                words[word] = score
            if len(words) == goal:
                break
    return words


def encode(words: Sequence[str]) -> NDArray[np.float32]:
    """The teacher's sentence vector for each word alone."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    model = AutoModel.from_pretrained(TEACHER).eval()
    model = torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear}, dtype=torch.qint8)
    tokens = AutoTokenizer.from_pretrained(TEACHER)(list(words))["input_ids"]
    lengths = np.array([len(ids) for ids in tokens])
    vectors = np.zeros((len(words), model.config.hidden_size), dtype=np.float32)
    with torch.inference_mode():
        for length in np.unique(lengths):  # Equal lengths need no padding.
            rows = np.flatnonzero(lengths == length)
            for batch in np.array_split(rows, len(rows) // 128 + 1):
                vectors[batch] = model(torch.tensor([tokens[row] for row in batch])).last_hidden_state.mean(1).numpy()
    return vectors


def write_vectors(path: Path, words: dict[str, float], vectors: NDArray[np.float32]) -> None:
    """Reduce, quantise and store the vectors under their words' hashes, with a weight for each word.

    A word that the teacher makes little of lies near the mean, so its distance from the mean is part of its weight.
    The other part is its rarity, as in smooth inverse frequency.
    """
    keys, _ = split(list(words)).whole()
    _, kept = np.unique(keys, return_index=True)  # Words that differ only in accents share a key.
    kept.sort()
    centred = vectors[kept] - vectors[kept].mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    reduced = centred @ (axes[:, -DIMENSIONS:] / variances[-DIMENSIONS:] ** 0.25)  # Half-way to whitened.
    lengths = np.linalg.norm(reduced, axis=1)
    step = 1 / (_STEPS_PER_DEVIATION * DIMENSIONS**0.5)
    frequencies = np.exp(np.array(list(words.values()))[kept])
    weights = lengths / np.median(lengths) * 1e-4 / (1e-4 + frequencies)
    # The teacher's frequencies span a hundred languages, so they understate each language's commonest words.
    common = [word for cue in _FUNCTION_WORDS for word in cues().lists[cue]]
    weights[np.isin(keys[kept], split(common).whole()[0])] = _FUNCTION_WORD_WEIGHT
    with atomic_file(path) as scratch:
        np.savez_compressed(
            scratch,
            keys=keys[kept],
            vectors=np.rint(reduced / lengths[:, None] / step).astype(np.int8),
            weights=weights.astype(np.float16),
        )
