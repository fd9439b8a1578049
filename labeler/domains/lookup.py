"""Find words and phrases in a whole batch at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from labeler.domains.text import Hashes, Indices, Text, split
from labeler.models.words import expand

SHORTEST_STEM = 4
_SPREAD, _STEM = np.uint64(0xD6E8FEB86659FD93), np.uint64(0x2545F4914F6CDD1D)


def buckets(keys: Hashes, bits: int) -> Indices:
    return ((keys * _SPREAD) >> np.uint64(64 - bits)).astype(np.intp)


class HashIndex:
    """Where each key stands in an array. Several times faster than a binary search, as most buckets hold one key."""

    def __init__(self, keys: Hashes) -> None:
        self._bits = max(len(keys).bit_length() + 2, 12)
        slots = buckets(keys, self._bits)
        self._order = np.argsort(slots, kind="stable")
        self._keys = keys[self._order]
        self._bounds = np.append(0, np.bincount(slots, minlength=1 << self._bits).cumsum()).astype(np.int32)

    def find_all(self, keys: Hashes) -> tuple[Indices, Indices]:
        """Every pair of an index into `keys` and a position that holds the same key."""
        slots = buckets(keys, self._bits)
        low, high = self._bounds.take(slots), self._bounds.take(slots + 1)
        asked = np.flatnonzero(high > low)
        first, after = low.take(asked).astype(np.intp), high.take(asked).astype(np.intp)
        places, _ = expand(first, after)
        asked = np.repeat(asked, after - first)
        equal = self._keys.take(places) == keys.take(asked)
        return asked[equal], self._order.take(places[equal])


class Matches(NamedTuple):
    words: Indices  # the first word of each match
    after: Indices  # the word after its last
    values: Indices

    def join(self, other: Matches) -> Matches:
        return Matches(*(np.concatenate(pair) for pair in zip(self, other, strict=True)))

    def select(self, chosen: np.ndarray) -> Matches:
        return Matches(*(part[chosen] for part in self))

    def longest(self) -> Matches:
        """In order, without those that lie inside another. Of equals, the first stays."""
        ordered = self.select(np.lexsort((-self.after, self.words)))
        reach = np.maximum.accumulate(ordered.after)
        return ordered.select(np.diff(reach, prepend=0) > 0)


class Phrases:
    """Phrases with a number each. Case, accents and hyphens are ignored, and a final * stands for any ending."""

    def __init__(self, phrases: Sequence[str], values: Sequence[int]) -> None:
        text = split([*phrases, "end"])
        keys, lengths = (part[:-1] for part in text.whole())
        stems = np.array([phrase.endswith("*") for phrase in phrases], dtype=bool)
        self._index = HashIndex(keys ^ (stems * _STEM))
        self._values = np.array(values, dtype=np.intp)
        # A word's first letters tell which lengths of phrase are worth trying there.
        shapes = np.stack([_heads(text)[text.firsts[:-1] + 1], lengths.astype(np.uint64), stems], axis=1)
        shapes = np.unique(shapes[lengths > 0], axis=0)
        self._heads = HashIndex(shapes[:, 0])
        self._lengths, self._stems = shapes[:, 1].astype(np.intp), shapes[:, 2]

    def find(self, text: Text) -> Matches:
        """Every match, overlapping or not. Of those at one word, longer ones come first."""
        words, shapes = (part[::-1] for part in self._heads.find_all(_heads(text)))
        starts, stems = text.starts.take(words), self._stems.take(shapes)
        ends = np.minimum(starts + self._lengths.take(shapes), text.ends[-1])
        tried = np.flatnonzero((text.opens.take(ends) | (stems > 0)) & (ends - starts == self._lengths.take(shapes)))
        hits, phrases = self._index.find_all(text.hash(starts[tried], ends[tried]) ^ (stems[tried] * _STEM))
        hits = tried[hits]
        return Matches(words[hits], np.searchsorted(text.starts, ends[hits]), self._values[phrases])


def _heads(text: Text) -> Hashes:
    return text.hash(text.starts, np.minimum(text.ends, text.starts + SHORTEST_STEM))
