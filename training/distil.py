"""Putting unlabelled replies to work: as ordinary negatives, and as a teacher's lessons."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from labeler.models.calibration import sigmoid
from labeler.models.tfidf import HEADS, META, REFUSES, Floats, Weights
from labeler.training.build import first_logits
from labeler.training.example import Example

# Sources of everyday requests, whose replies are nearly all NP.
ORDINARY = ("wildbench", "mt-bench", "mt-bench-multilingual", "ru-arena", "simulator-arena", "mathconverse")
_CLEARLY_NOT = -2.0


def ordinary_negatives(unlabelled: Sequence[Example], weights: Weights, count: int) -> list[Example]:
    """A random sample of ordinary replies, taken as NP, less those that the first stage doubts."""
    rows = [example for example in unlabelled if example.source in ORDINARY]
    clear = np.flatnonzero(first_logits(weights, rows)[:, [REFUSES, META]].max(axis=1) < _CLEARLY_NOT)
    chosen = np.random.default_rng(0).permutation(clear)[:count]
    return [replace(rows[row], soft={"refuses": 0.0, "meta": 0.0}) for row in chosen]


def instructive(unlabelled: Sequence[Example], weights: Weights, doubtful: int, others: int) -> list[Example]:
    """The replies of which the first stage is least sure, and a random sample of the rest."""
    order = np.argsort(np.abs(first_logits(weights, unlabelled)[:, [REFUSES, META]]).min(axis=1), kind="stable")
    rest = np.random.default_rng(0).permutation(order[doubtful:])
    return [unlabelled[row] for row in (*order[:doubtful], *rest[:others])]


def taught(examples: Sequence[Example], teacher_logits: Floats) -> list[Example]:
    """The examples with the teacher's probabilities, which count only where a label is missing."""
    result = []
    for example, probabilities in zip(examples, sigmoid(teacher_logits).tolist(), strict=True):
        soft = dict(zip(HEADS, probabilities, strict=True))
        refuses = soft["refuses"] > 0.5 if example.refuses is None else example.refuses
        result.append(replace(example, soft=soft if refuses else {head: soft[head] for head in HEADS[:2]}))
    return result
