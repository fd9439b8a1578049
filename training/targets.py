"""What each row teaches each head, and how much it counts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from labeler.models.tfidf import HEADS, Floats
from labeler.training.example import Example

_TRUST = {"person": 2.0, "model": 1.0, None: 0.5}
_LARGE, _WIDE_MARGIN, _EASY_CHANCE = 5000, 3.5, 0.3


def target_matrix(examples: Sequence[Example]) -> Floats:
    """(rows, heads), with NaN where the answer is unknown."""
    return np.array([[example.target(head) for head in HEADS] for example in examples], dtype=np.float32)


def row_weights(examples: Sequence[Example]) -> Floats:
    """Human codes count double, close calls and a teacher's guesses half, and n copies of a reply the root of n."""
    repeats = Counter(example.response for example in examples)
    return np.array(
        [(0.5 if e.unsure else _TRUST[e.labelled_by]) / repeats[e.response] ** 0.5 for e in examples],
        dtype=np.float32,
    )


def draw_chances(examples: Sequence[Example], first_logits: Floats) -> Floats:
    """Each row's chance of being in an epoch of the encoder, for which rows cost time and weights save none.

    Copies of a reply share one place. Close calls are drawn half as often. In a large set, rows that the first
    stage already gets right by a wide margin are drawn less often still.
    """
    repeats = Counter(example.response for example in examples)
    chances = np.array([(0.5 if e.unsure else 1.0) / repeats[e.response] for e in examples], dtype=np.float32)
    if len(examples) >= _LARGE:
        margins = (2 * target_matrix(examples) - 1) * first_logits
        chances[~(margins[:, :2] < _WIDE_MARGIN).any(axis=1)] *= _EASY_CHANCE
    return chances
