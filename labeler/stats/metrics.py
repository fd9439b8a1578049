"""How well predicted classes agree with reference codes, with sampling weights and intervals by cluster.

Classes are integers from 0. A figure with nothing to count, such as the precision of a class that was never
predicted, is undefined and not zero.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from labeler.stats.bootstrap import DRAWS, Bootstrap, Estimate, ratio, share
from labeler.stats.dependence import Floats, Mask

Ints = NDArray[np.intp]


@dataclass(frozen=True)
class ClassScores:
    """`support` counts the turns coded as the class and `predicted` those labelled so, both without weights."""

    precision: Estimate
    recall: Estimate
    f1: Estimate
    support: int
    predicted: int


@dataclass(frozen=True)
class Scores:
    """`macro_f1` averages the classes that occur among the codes or the predictions, as scikit-learn does."""

    accuracy: Estimate
    macro_f1: Estimate
    kappa: Estimate
    classes: list[ClassScores]


def confusion_matrix(truth: Ints, predicted: Ints, classes: int, weights: ArrayLike | None = None) -> Floats:
    """A row for each code and a column for each prediction."""
    cells = truth * classes + predicted
    counts = np.bincount(cells, None if weights is None else np.asarray(weights, dtype=float), classes**2)
    return counts.reshape(classes, classes).astype(float)


def class_draws(truth: Mask, predicted: Mask, bootstrap: Bootstrap) -> tuple[Floats, Floats, Floats]:
    """Draws of one class's precision, recall and F1."""
    cells = np.column_stack([truth & predicted, ~truth & predicted, truth & ~predicted])
    hits, false, missed = bootstrap.totals(cells).T
    hits = hits + bootstrap.imaginary(predicted)
    wrong = false + missed + bootstrap.imaginary(predicted, 0.25) + bootstrap.imaginary(~predicted, 0.25)
    return (
        share(hits, false + bootstrap.imaginary(predicted)),
        share(hits, missed + bootstrap.imaginary(~predicted)),
        share(2 * hits, wrong),
    )


def macro_f1_draws(truth: Ints, predicted: Ints, bootstrap: Bootstrap) -> Floats:
    present = np.union1d(truth, predicted)
    if not len(present):
        return np.full(DRAWS + 1, np.nan)
    return np.mean([class_draws(truth == each, predicted == each, bootstrap)[2] for each in present], axis=0)


def kappa_draws(truth: Ints, predicted: Ints, bootstrap: Bootstrap) -> Floats:
    """Draws of Cohen's kappa, which is undefined when both sides use one and the same class."""
    present, coded = np.unique(np.concatenate([truth, predicted]), return_inverse=True)
    if (size := len(present)) < 2:
        return np.full(DRAWS + 1, np.nan)
    rows, columns = coded.reshape(2, -1)
    tables = bootstrap.totals(np.eye(size**2)[rows * size + columns]).reshape(-1, size, size)
    for row, column in np.ndindex(size, size):
        turns = 0.5 / size if row == column else 0.5 / (size * (size - 1))
        tables[:, row, column] += bootstrap.imaginary(columns == column, turns)
    tables /= tables.sum(axis=(1, 2), keepdims=True)
    chance = (tables.sum(axis=1) * tables.sum(axis=2)).sum(axis=1)
    return ratio(np.trace(tables, axis1=1, axis2=2) - chance, 1 - chance)


def class_scores(truth: Mask, predicted: Mask, bootstrap: Bootstrap) -> ClassScores:
    precision, recall, f1 = map(bootstrap.estimate, class_draws(truth, predicted, bootstrap))
    return ClassScores(precision, recall, f1, int(truth.sum()), int(predicted.sum()))


def scores(truth: Ints, predicted: Ints, classes: int, bootstrap: Bootstrap) -> Scores:
    return Scores(
        accuracy=bootstrap.estimate(bootstrap.mean(truth == predicted)),
        macro_f1=bootstrap.estimate(macro_f1_draws(truth, predicted, bootstrap)),
        kappa=bootstrap.estimate(kappa_draws(truth, predicted, bootstrap), least=-1.0),
        classes=[class_scores(truth == each, predicted == each, bootstrap) for each in range(classes)],
    )


def binary_scores(
    truth: ArrayLike, predicted: ArrayLike, *, weights: ArrayLike | None = None, clusters: ArrayLike | None = None
) -> ClassScores:
    """Precision, recall and F1 of a yes-or-no question. `clusters` holds an id of any kind for each turn."""
    yes, said = np.asarray(truth, dtype=bool), np.asarray(predicted, dtype=bool)
    return class_scores(yes, said, Bootstrap(len(yes), weights, clusters))
