"""What a prompt is about, as a weighted mean of fixed word vectors: offline, multilingual and fast."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from labeler.domains.lookup import SHORTEST_STEM, HashIndex
from labeler.domains.text import BATCH, IDEOGRAPH, LETTER, Indices, Text, clip, split
from labeler.models.words import expand

BUNDLED = Path(__file__).parent / "bundled"
Vectors = NDArray[np.float32]

_LONGEST_STEM = 11
_LONGEST_IDEOGRAPHIC_WORD = 5


class WordVectors:
    def __init__(self, path: Path) -> None:
        with np.load(path) as stored:
            self._index = HashIndex(stored["keys"])
            self._vectors = stored["vectors"].astype(np.float32)
            self._weights = stored["weights"].astype(np.float32)
        self.dimensions = self._vectors.shape[1]

    def _spelled(self, text: Text) -> tuple[Indices, Indices, np.ndarray]:
        """Words, their vectors' rows and their shares. An unknown word counts partly, as its longest known start."""
        words = np.flatnonzero(text.kinds == LETTER)
        starts, ends = text.starts[words], text.ends[words]
        known, entries = self._index.find_all(text.hash(starts, ends))
        unknown = ends - starts > SHORTEST_STEM
        unknown[known] = False
        rest = np.flatnonzero(unknown)
        first, after = starts[rest] + SHORTEST_STEM, np.minimum(ends[rest], starts[rest] + _LONGEST_STEM + 1)
        cuts, _ = expand(first, after)
        rest = np.repeat(rest, after - first)
        hits, stems = self._index.find_all(text.hash(starts[rest], cuts))
        longest = np.diff(rest[hits], append=-1) != 0
        rest, cuts = rest[hits][longest], cuts[hits][longest]
        shares = np.append(np.ones(len(known)), ((cuts - starts[rest]) / (ends - starts)[rest]) ** 2)
        return words[np.append(known, rest)], np.append(entries, stems[longest]), shares

    def _ideographic(self, text: Text) -> tuple[Indices, Indices, np.ndarray]:
        """The same for scripts without spaces: the longest known word at each character, unless inside another."""
        words = np.flatnonzero(text.kinds == IDEOGRAPH)
        starts = text.starts[words]
        entries, ends = np.zeros_like(words), np.zeros_like(words)
        for length in range(1, _LONGEST_IDEOGRAPHIC_WORD + 1):
            fits = starts[: np.searchsorted(starts, text.ends[-1] - length, side="right")]
            hits, found = self._index.find_all(text.hash(fits, fits + length))
            entries[hits], ends[hits] = found, starts[hits] + length
        kept = np.diff(np.maximum.accumulate(ends), prepend=0) > 0
        return words[kept], entries[kept], np.where((ends - starts)[kept] > 1, 1.0, 0.5)

    def embed(self, text: Text) -> Vectors:
        words, entries, shares = map(np.concatenate, zip(self._spelled(text), self._ideographic(text), strict=True))
        order = np.argsort(words, kind="stable")
        weights = (self._weights[entries] * shares).astype(np.float32)
        bounds = np.searchsorted(words[order], np.append(text.firsts, len(text.starts)))
        bags = csr_array((weights[order], entries[order], bounds), shape=(len(text.firsts), len(self._vectors)))
        return unit(bags @ self._vectors)


def unit(vectors: Vectors) -> Vectors:
    return vectors / np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-9)[:, None]


@cache
def word_vectors() -> WordVectors:
    return WordVectors(BUNDLED / "vectors.npz")


def embed(texts: Sequence[str | None]) -> Vectors:
    """One unit vector a text, or zeros for a text with no known word. Only a long text's start and end are read."""
    table = word_vectors()
    vectors = np.zeros((len(texts), table.dimensions), dtype=np.float32)
    for first in range(0, len(texts), BATCH):
        vectors[first : first + BATCH] = table.embed(split([clip(text) for text in texts[first : first + BATCH]]))
    return vectors
