"""A batch of prompts as one array of words, in which any stretch of letters can be hashed at once.

The classifier's splitter keeps only eight letters of a word and marks quoted words, which suits replies. Names,
keywords and word vectors need whole words, their beginnings, and phrases. Stored vectors depend on these hashes.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]
Hashes = NDArray[np.uint64]

HEAD, TAIL = 260, 140
BATCH = 1024

# Kinds of character. A run of letters or of digits is one word, and any other visible character is a word alone.
SPACE, START, STOP, MARK, IDEOGRAPH, DIGIT, LETTER = range(7)
_START_MARK = "\x02"
_STOPS = {".": ".!。！\n…", "?": "?？"}
_MARKS = {",": ",，、;；:：", "=": "={}_`<>\\^", '"': '"“”„«»「」『』'}
_IDEOGRAPHS = ((0x3041, 0x30FB), (0x30FC, 0x3100), (0x3400, 0xA000), (0xAC00, 0xD7A4))
_BASE = 0x9E3779B97F4A7C15


@cache
def _characters() -> tuple[NDArray[np.uint8], NDArray[np.uint32]]:
    """Each character's kind, and its form without case, accent or width."""
    kinds, folded = np.zeros(0x10000, dtype=np.uint8), np.arange(0x10000, dtype=np.uint32)
    tables = unicodedata.ucd_3_2_0  # The same in every version of Python.
    for point in (*range(0x2000), *range(0xFF10, 0xFF5B)):
        category = tables.category(chr(point))
        if category[0] in "LM" or category == "Nd":
            kinds[point] = DIGIT if category == "Nd" else LETTER
            if point < 0x530 or point >= 0x1E00:
                folded[point] = ord(tables.normalize("NFKD", chr(point))[0].lower()[0])
    kinds[0x2BC] = SPACE  # An apostrophe that Unicode calls a letter.
    for first, last in _IDEOGRAPHS:
        kinds[first:last] = IDEOGRAPH
    for kind, groups in ((STOP, _STOPS), (MARK, _MARKS), (START, {_START_MARK: _START_MARK})):
        for form, members in groups.items():
            points = [ord(member) for member in members]
            kinds[points], folded[points] = kind, ord(form)
    return kinds, folded


@cache
def _powers(size: int) -> tuple[Hashes, Hashes]:
    """Powers of the base from the first, and of its inverse from the zeroth."""
    inverses = np.full(size, pow(_BASE, -1, 2**64), dtype=np.uint64)
    inverses[0] = 1
    return np.full(size, _BASE, dtype=np.uint64).cumprod(), inverses.cumprod()


def clip(prompt: str | None) -> str:
    """The part of a prompt that is read. Requests stand at the start or the end, and pasted material between."""
    if not isinstance(prompt, str):
        return ""
    return prompt if len(prompt) <= HEAD + TAIL else f"{prompt[:HEAD]}\n{prompt[-TAIL:]}"


@dataclass(frozen=True)
class Text:
    """Positions count visible characters. Each text opens with a start mark, which is a word, so none is empty."""

    starts: Indices
    ends: Indices
    kinds: NDArray[np.uint8]
    rows: Indices  # the text that each word is in
    firsts: Indices  # each text's start mark
    opens: NDArray[np.bool_]  # by position: whether a word starts here, or everything has ended
    _sums: Hashes
    _inverses: Hashes

    def hash(self, starts: Indices, ends: Indices) -> Hashes:
        """Equal for equal stretches wherever they stand. Word breaks count, and the kind of space does not."""
        return (self._sums.take(ends) - self._sums.take(starts)) * self._inverses.take(starts)

    def whole(self) -> tuple[Hashes, Indices]:
        """The hash and the length of each text."""
        starts, ends = self.ends[self.firsts], np.append(self.starts[self.firsts[1:]], self.ends[-1])
        return self.hash(starts, ends), ends - starts


def split(texts: Sequence[str]) -> Text:
    """Split one or more texts."""
    joined = _START_MARK + _START_MARK.join(
        [(text if text.isascii() else unicodedata.normalize("NFC", text)).replace(_START_MARK, " ") for text in texts]
    )
    points = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), dtype="<u4").astype(np.intp)
    kind_of, folded = _characters()
    kinds = kind_of.take(points, mode="clip")
    dots = np.flatnonzero(points[:-1] == ord("."))
    dots = dots[(kinds[dots + 1] == LETTER) & (kinds[dots - 1] == LETTER)]
    points[dots], kinds[dots] = ord("="), MARK  # As in openai.chat: code, and no end of a sentence.
    opens = np.ones(len(kinds), dtype=bool)
    opens[1:] = (kinds[1:] < DIGIT) | (kinds[1:] != kinds[:-1])
    visible = np.flatnonzero(kinds > SPACE)
    opens = np.append(opens.take(visible), True)
    bounds = np.flatnonzero(opens)

    powers, inverses = _powers(1 << len(opens).bit_length())
    values = folded.take(points.take(visible)) * np.uint32(2) + opens[:-1]
    sums = np.zeros(len(opens), dtype=np.uint64)
    np.cumsum(values * powers[: len(values)], out=sums[1:])
    kinds = kinds.take(visible.take(bounds[:-1]))
    marks = kinds == START
    return Text(bounds[:-1], bounds[1:], kinds, marks.cumsum() - 1, np.flatnonzero(marks), opens, sums, inverses)
