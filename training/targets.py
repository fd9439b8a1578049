"""What each row teaches each head, and how much it counts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from labeler.models.tfidf import HEADS, Floats
from labeler.training.example import Example

_TRUST = {"person": 2.0, "model": 1.0, None: 0.5}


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


def draw_chances(examples: Sequence[Example]) -> Floats:
    """Each row's chance of being in an epoch of the encoder, for which rows cost time and weights save none.

    Copies of a reply share one place. Public human codes say nothing of `meta` and are mostly easy, so where
    fully coded rows exist, they are drawn half as often.
    """
    repeats = Counter(example.response for example in examples)
    return np.array(
        [(0.5 if e.unsure or e.meta is None else 1.0) / repeats[e.response] for e in examples], dtype=np.float32
    )
