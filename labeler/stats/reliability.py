"""Whether probabilities mean what they say: calibration error, the Brier score and the reliability curve."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from labeler.stats.bootstrap import Bootstrap, Estimate, share
from labeler.stats.dependence import Floats, Mask

BINS = 10


@dataclass(frozen=True)
class Bin:
    """`n` turns with a mean stated `probability`, and how often the event was `observed` among them."""

    n: int
    probability: float
    observed: Estimate


@dataclass(frozen=True)
class Reliability:
    ece: Estimate
    brier: Estimate
    bins: list[Bin]


def _bin_of(probabilities: Floats, bins: int) -> NDArray[np.intp]:
    """Bins are equally wide and closed on the right, as in scikit-learn's `calibration_curve`."""
    return np.searchsorted(np.arange(1, bins) / bins, probabilities)


def expected_calibration_error(
    probabilities: ArrayLike, outcomes: ArrayLike, *, weights: ArrayLike | None = None, bins: int = BINS
) -> float:
    """The mean gap, over bins, between the probability of an event and how often it happened."""
    stated, happened = np.asarray(probabilities, dtype=float), np.asarray(outcomes, dtype=float)
    weight = np.ones(len(stated)) if weights is None else np.asarray(weights, dtype=float)
    return float(np.abs(np.bincount(_bin_of(stated, bins), weight * (happened - stated))).sum() / weight.sum())


def _calibration_error(stated: Floats, happened: Mask, bootstrap: Bootstrap) -> Estimate:
    """Noise alone makes every bin's gap positive, so plain percentiles would never reach a true error of zero.

    The estimate can exceed the truth by no more than the sum of the bins' errors, which gives the lower limit.
    """
    gaps = np.eye(BINS)[_bin_of(stated, BINS)] * (happened - stated)[:, None]
    total = bootstrap.totals(np.ones(len(stated)))
    draws = bootstrap.totals(gaps) / total[:, None]
    unseen = bootstrap.imaginary() / total
    error = bootstrap.estimate(np.abs(draws).sum(axis=1) + unseen)
    noise = bootstrap.estimate(np.abs(draws - draws[0]).sum(axis=1) + unseen)
    return Estimate(error.value, max((error.value or 0.0) - (noise.high or 0.0), 0.0), error.high)


def _curve(stated: Floats, happened: Mask, bootstrap: Bootstrap) -> list[Bin]:
    index, curve = _bin_of(stated, BINS), []
    for number in np.unique(index):
        inside = index == number
        yes, no = (bootstrap.totals(inside & side) + bootstrap.imaginary(inside) for side in (happened, ~happened))
        mean = float(np.average(stated[inside], weights=bootstrap.weights[inside]))
        curve.append(Bin(int(inside.sum()), mean, bootstrap.estimate(share(yes, no))))
    return curve


def binary_reliability(probabilities: Floats, truth: Mask, bootstrap: Bootstrap) -> Reliability:
    """For the probability of one event. The Brier score lies between 0 and 1."""
    brier = bootstrap.estimate(bootstrap.mean((probabilities - truth) ** 2))
    return Reliability(
        _calibration_error(probabilities, truth, bootstrap), brier, _curve(probabilities, truth, bootstrap)
    )


def class_reliability(
    probabilities: Floats, truth: NDArray[np.intp], predicted: NDArray[np.intp], bootstrap: Bootstrap
) -> Reliability:
    """For a row of class probabilities a turn. The event is that the predicted class is right.

    The Brier score sums over the classes, so it lies between 0 and 2.
    """
    confidence, right = probabilities[np.arange(len(truth)), predicted], truth == predicted
    squares = ((probabilities - np.eye(probabilities.shape[1])[truth]) ** 2).sum(axis=1)
    brier = bootstrap.estimate(2 * bootstrap.mean(squares / 2), most=2.0)
    return Reliability(_calibration_error(confidence, right, bootstrap), brier, _curve(confidence, right, bootstrap))
