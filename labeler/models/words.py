"""Words, sentences and word n-grams for a whole batch of replies at once, in numpy.

A Python loop over words would cost more than everything else in the first stage together. Here a word is the
integer made of its first eight letters, which also serves as a crude stem. Each Chinese, Japanese or Korean
character is a word of its own. Stored models depend on these exact values.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]

# A character's code: 0 separates words, codes below _FIRST_LETTER stand alone, and the rest are letters.
_START, _NEWLINE, _STOP, _QUOTE, _TICK, _COMMA, _COLON, _QUESTION, _WIDE_STOP, _IDEOGRAPH = range(1, 11)
_FIRST_LETTER = 32
_START_MARK = "\x02"
_MARKS = {
    _START: _START_MARK,
    _NEWLINE: "\n",
    _STOP: ".!",
    _QUOTE: '"“”„«»「」『』',
    _TICK: "`",
    _COMMA: ",，、;；",
    _COLON: ":：",
    _QUESTION: "?",
    _WIDE_STOP: "。！？",
}
_IDEOGRAPHS = ((0x3041, 0x3100), (0x3400, 0xA000), (0xAC00, 0xD7A4), (0xF900, 0xFB00))
_LONGEST_SENTENCE = 64
_MASKS = np.array([(1 << 8 * length) - 1 for length in range(9)], dtype=np.uint64)
_MIX, _NEXT, _QUOTED = np.uint64(0x9E3779B97F4A7C15), np.uint32(0x01000193), np.uint32(0x5BD1E995)


@cache
def _character_codes() -> NDArray[np.uint8]:
    codes = np.zeros(0x10000, dtype=np.uint8)
    for point in range(0x2000):
        character = chr(point)
        # The oldest Unicode table that Python ships, so that a word is the same in every Python version.
        category = unicodedata.ucd_3_2_0.category(character)
        if category[0] in "LM":
            lower = ord(character.lower()[0]) if point < 0x530 else point
            codes[point] = lower if lower < 128 else 128 + (lower + 37 * (lower >> 7)) % 128
        elif category == "Nd":
            codes[point] = ord("0")
    for first, last in _IDEOGRAPHS:
        codes[first:last] = _IDEOGRAPH
    codes[[ord(mark) for mark in "'’‘ʼ´"]] = ord("'")
    for code, marks in _MARKS.items():
        codes[[ord(mark) for mark in marks]] = code
    return codes


def prepare_text(reply: str) -> str:
    """The form of a reply that both stages read, in training and in use. Every character keeps its position."""
    if "\\" in reply:  # Looking for one character is several times quicker than looking for two.
        reply = reply.replace("\\n", " \n")
    return reply.replace(_START_MARK, " ")


@dataclass(frozen=True)
class Words:
    """The words of a batch, end to end. Each reply opens with a start mark, so none is empty."""

    grams: NDArray[np.uint32]  # (3, words): hashes of the one, two and three words that end at each word
    offsets: Indices  # where each word starts in the joined text, and then where that text ends
    reply_starts: Indices  # each reply's first word
    sentence_starts: Indices  # each sentence's first word
    first_sentences: Indices  # each reply's first sentence

    def __len__(self) -> int:
        return self.grams.shape[1]

    def sentence_replies(self) -> Indices:
        return np.repeat(
            np.arange(len(self.reply_starts)), run_lengths(self.first_sentences, len(self.sentence_starts))
        )

    def sentence_words(self, sentences: Indices) -> tuple[Indices, Indices]:
        """The first word of each given sentence, and the word after its last."""
        return self.sentence_starts[sentences], np.append(self.sentence_starts, len(self))[sentences + 1]

    def sentence_spans(self, sentences: Indices) -> Indices:
        """(replies, 2): the character span, within its reply, of one sentence of each reply."""
        first, after = self.sentence_words(sentences)
        origin = self.offsets[self.reply_starts] + 1
        return np.maximum(np.stack([self.offsets[first] - origin, self.offsets[after] - origin], axis=1), 0)


def run_lengths(starts: Indices, total: int) -> Indices:
    return np.concatenate([starts[1:], [total]]) - starts


def expand(first: Indices, after: Indices) -> tuple[Indices, Indices]:
    """All indices of the ranges [first, after), end to end, and where each range starts among them."""
    lengths = after - first
    starts = np.cumsum(lengths) - lengths
    return np.arange(lengths.sum()) + np.repeat(first - starts, lengths), starts


def _odd_since(events: NDArray[np.bool_], resets: Indices) -> NDArray[np.bool_]:
    """Whether an odd number of events has occurred since the last reset."""
    odd = np.logical_xor.accumulate(events)
    return odd ^ np.repeat(odd[resets], run_lengths(resets, len(events)))


def _quoted(kinds: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Words inside quotation marks or a code fence, where "I can't" is somebody else speaking."""
    places = np.flatnonzero(kinds <= _TICK)  # Only these few words can change the state.
    marks = kinds.take(places)
    inside = _odd_since(marks == _QUOTE, np.flatnonzero(marks <= _NEWLINE))
    ticks = marks == _TICK
    fences = np.zeros_like(ticks)
    fences[2:] = ticks[2:] & ticks[1:-1] & ticks[:-2] & (places[2:] - places[:-2] == 2)
    inside |= _odd_since(fences, np.flatnonzero(marks == _START))
    return np.repeat(inside, run_lengths(places, len(kinds)))


def _sentence_starts(kinds: NDArray[np.uint8], spaced: NDArray[np.bool_]) -> Indices:
    ends = (kinds == _NEWLINE) | (kinds == _WIDE_STOP) | (((kinds == _STOP) | (kinds == _QUESTION)) & spaced)
    opens = kinds == _START
    opens[1:] |= ends[:-1] & ~ends[1:]
    starts = np.flatnonzero(opens)
    pieces = -(-run_lengths(starts, len(kinds)) // _LONGEST_SENTENCE)
    steps, _ = expand(np.zeros_like(pieces), pieces)
    return np.repeat(starts, pieces) + steps * _LONGEST_SENTENCE


def split_words(texts: Sequence[str]) -> Words:
    """Split one or more prepared texts."""
    joined = _START_MARK + _START_MARK.join(texts) + " " * 8
    points = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), dtype="<u4")
    codes = _character_codes().take(points, mode="clip")
    letters, visible = codes >= _FIRST_LETTER, codes > 0
    joins = letters[1:] & letters[:-1]
    opens = visible.copy()
    opens[1:] &= ~joins
    starts = np.flatnonzero(opens)
    ends = np.flatnonzero(visible[:-1] & ~joins) + 1

    windows = np.ndarray(len(codes) - 7, dtype="<u8", buffer=codes.data, strides=(1,))
    words = windows[starts] & _MASKS.take(ends - starts, mode="clip")
    kinds = codes.take(starts)
    ideographs = np.flatnonzero(kinds == _IDEOGRAPH)
    words[ideographs] = points[starts[ideographs]].astype(np.uint64) << np.uint64(8)
    reply_starts = np.flatnonzero(kinds == _START)

    grams = np.zeros((3, len(words)), dtype=np.uint32)
    words *= _MIX
    words ^= words >> np.uint64(29)
    words *= _MIX
    grams[0] = words >> np.uint64(32)
    grams[0] ^= _quoted(kinds) * _QUOTED
    for order in (1, 2):
        grams[order, 1:] = grams[order - 1, :-1] * _NEXT + grams[0, 1:]
        grams[order, reply_starts] = 0  # No n-gram reaches into the reply before.
    sentence_starts = _sentence_starts(kinds, codes.take(ends) < _FIRST_LETTER)
    offsets = np.append(starts, len(joined) - 8)
    return Words(grams, offsets, reply_starts, sentence_starts, np.searchsorted(sentence_starts, reply_starts))
