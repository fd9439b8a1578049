"""The first stage: logistic regression on TF-IDF word n-grams.

Every sentence of a reply is scored for how much it sounds like a refusal or like self-description. The heads then
read three separately normalised regions: the opening, the most refusal-like sentence wherever it lies, and the
body. So one declining sentence is not drowned by a long reply, and the sentence is there to show as evidence.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from labeler.models.words import Indices, Words, expand, run_lengths, split_words

Floats = NDArray[np.float32]

HEADS = ("refuses", "meta", "inability", "partial")
REFUSES, META, INABILITY, PARTIAL = range(4)
REGIONS = ("opening", "sentence", "body")
OPENING_WORDS, BODY_WORDS = 24, 200
# A sentence that starts after this many words may lie beyond the opening that the encoder reads.
_LATER_WORDS = 48
# Added to every squared norm, so that a two-word fragment does not weigh as much as a full sentence.
NORM_FLOOR = 300.0
# A later sentence with this score makes a refusal as likely as not, however helpful the opening was.
_LATE_REFUSAL = 4.5
_SQUARE = 2  # The column of the sentence table that holds idf squared, which sums to a squared norm.
_BATCH_CHARACTERS = 200_000


def slots(hashes: NDArray[np.uint32], bits: int) -> NDArray[np.uint32]:
    return hashes >> np.uint32(32 - bits)


class Vocabulary:
    """Maps n-gram hashes to rows 1..n of the weight tables, and unknown n-grams to row 0."""

    def __init__(self, hashes: NDArray[np.uint32]) -> None:
        self.hashes = hashes
        # A slot holds one n-gram, so the table has as many bits as it takes to tell the closest two hashes apart.
        ordered = np.sort(hashes)
        closest = int((ordered[1:] ^ ordered[:-1]).min(initial=1 << 31))
        self._bits = max(33 - closest.bit_length(), len(hashes).bit_length())
        # One look-up serves: an entry holds the rest of its n-gram's hash in the high bits, and its row in the low.
        self._entries = np.zeros(1 << self._bits, dtype=np.uint32)
        self._entries[slots(hashes, self._bits)] = hashes << np.uint32(self._bits) | np.arange(1, len(hashes) + 1)

    def rows(self, grams: NDArray[np.uint32]) -> NDArray[np.uint32]:
        rows = self._entries.take(slots(grams, self._bits))
        rows ^= grams << np.uint32(self._bits)
        rows *= rows < (1 << self._bits)
        return rows


@dataclass(frozen=True)
class Weights:
    """What training fits and the model folder stores. Rows follow the vocabulary, without its row 0."""

    hashes: NDArray[np.uint32]
    idf: Floats
    sentences: Floats  # (n, 2): how refusal-like and how self-describing a sentence is
    regions: Floats  # (regions, n, heads)
    intercepts: Floats  # (heads,)

    def save(self, path: Path) -> None:
        halves = {name: getattr(self, name).astype(np.float16) for name in ("idf", "sentences", "regions")}
        np.savez_compressed(path, hashes=self.hashes, intercepts=self.intercepts, **halves)

    @classmethod
    def load(cls, path: Path) -> Weights:
        with np.load(path, allow_pickle=False) as arrays:
            return cls(**{field.name: arrays[field.name] for field in fields(cls)})


@dataclass(frozen=True)
class Reading:
    """The first stage's result. Spans are (start, end) character positions in each reply."""

    logits: Floats  # (replies, heads)
    spans: Indices  # (replies, 3, 2): the most refusal-like, most self-describing and most telling later sentence
    known: Floats  # the share of the opening's words that the vocabulary holds


def batches(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    """Runs of texts small enough for their arrays to stay in the processor's cache."""
    start = size = 0
    for index, text in enumerate(texts, 1):
        size += len(text)
        if size >= _BATCH_CHARACTERS or index == len(texts):
            yield texts[start:index]
            start, size = index, 0


def best_sentences(words: Words, scores: Floats) -> Indices:
    """Each reply's highest-scoring sentence; the first of them in a tie."""
    best = np.maximum.reduceat(scores, words.first_sentences)
    winners = np.flatnonzero(scores == np.repeat(best, run_lengths(words.first_sentences, len(scores))))
    return winners[np.searchsorted(winners, words.first_sentences)]


def region_ranges(words: Words, sentences: Indices) -> list[tuple[Indices, Indices]]:
    """The word ranges of `REGIONS` in each reply, given its chosen sentence."""
    first, after = words.reply_starts, np.append(words.reply_starts[1:], len(words))
    return [
        (first, np.minimum(after, first + OPENING_WORDS)),
        words.sentence_words(sentences),
        (first, np.minimum(after, first + BODY_WORDS)),
    ]


def _table(*columns: Floats) -> Floats:
    """Columns side by side, below a row of zeros for unknown n-grams. numpy is quickest at rows of 16 bytes."""
    filled = np.column_stack(columns)
    return np.pad(filled, ((1, 0), (0, 4 - filled.shape[1])))


def _terms(table: Floats, rows: Indices) -> Floats:
    """For each word, the sum of the table's rows for the n-grams that end there."""
    terms = table.take(rows[0], axis=0)
    terms += table.take(rows[1], axis=0)
    terms += table.take(rows[2], axis=0)
    return terms


def _norms(squares: Floats) -> Floats:
    return np.sqrt(squares + np.float32(NORM_FLOOR))[:, None]


class TfidfModel:
    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        order = np.argsort(weights.idf, kind="stable")  # Common n-grams lie together, and so stay in the cache.
        self._vocabulary = Vocabulary(weights.hashes[order])
        idf = weights.idf[order, None].astype(np.float32)
        self._sentences = _table(idf * weights.sentences.take(order, axis=0), idf * idf)
        self._regions = [_table(idf * region.take(order, axis=0)) for region in weights.regions]

    def read(self, texts: Sequence[str]) -> Reading:
        """Score one or more prepared texts. A text's result does not depend on the others."""
        parts = [self._read_batch(split_words(batch)) for batch in batches(texts)]
        return Reading(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Reading)))

    def _read_batch(self, words: Words) -> Reading:
        rows = self._vocabulary.rows(words.grams).astype(np.intp)
        terms = _terms(self._sentences, rows)
        sums = np.add.reduceat(terms, words.sentence_starts)
        scores = np.divide(sums[:, :_SQUARE], _norms(sums[:, _SQUARE]))
        refusal, meta = (best_sentences(words, scores[:, head]) for head in (REFUSES, META))
        early = words.sentence_starts - words.reply_starts[words.sentence_replies()] < _LATER_WORDS
        later = best_sentences(words, np.maximum(scores[:, REFUSES], scores[:, META]) - np.float32(1e3) * early)

        logits = np.tile(self.weights.intercepts.astype(np.float32), (len(refusal), 1))
        regions = [expand(*bounds) for bounds in region_ranges(words, refusal)]
        for table, (indices, starts) in zip(self._regions, regions, strict=True):
            norms = _norms(np.add.reduceat(terms[:, _SQUARE][indices], starts))
            logits += np.add.reduceat(_terms(table, rows.take(indices, axis=1)), starts) / norms
        late = np.maximum.reduceat(np.where(early, -np.inf, scores[:, REFUSES]), words.first_sentences)
        logits[:, REFUSES] = np.maximum(logits[:, REFUSES], late - np.float32(_LATE_REFUSAL))
        indices, starts = regions[0]
        known = np.add.reduceat((rows[0, indices] > 0).astype(np.float32), starts) - 1
        counts = run_lengths(starts, len(indices)) - 1
        spans = np.stack([words.sentence_spans(chosen) for chosen in (refusal, meta, later)], axis=1)
        return Reading(logits, spans, (known / np.maximum(counts, 1)).astype(np.float32))
