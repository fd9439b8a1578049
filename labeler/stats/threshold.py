"""Choosing how confident a label must be to pass without review."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from labeler.stats.dependence import Floats, Mask, effective_count

# A coarse, fixed grid: trying every observed confidence would find one that passes by luck more often.
THRESHOLDS = (0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.995, 0.998, 0.999, 0.9999)
CONFIDENCE = 0.95


@dataclass(frozen=True)
class Cut:
    """What follows from reviewing labels under `review_below`. The error figures are of the accepted turns.

    `error_high` is a one-sided 95% limit, and `expected_error` is what the probabilities themselves foretell.
    """

    review_below: float
    review_share: float
    accepted: int = 0
    errors: int = 0
    error: float | None = None
    error_high: float | None = None
    expected_error: float | None = None


def error_limit(wrong: Mask, weights: Floats, units: NDArray[np.intp]) -> float:
    """Clopper and Pearson's upper limit on the effective number of turns, as Korn and Graubard use it for surveys."""
    rate, size = float(np.average(wrong, weights=weights)), effective_count(weights)
    if wrong.all():
        return 1.0
    variance = float((np.bincount(units, weights * (wrong - rate)) ** 2).sum() / weights.sum() ** 2)
    if variance > 0:
        size = min(size, rate * (1 - rate) / variance)
    return float(special.betaincinv(rate * size + 1, (1 - rate) * size, CONFIDENCE))


def cut_at(threshold: float, confidence: Floats, wrong: Mask, weights: Floats, units: NDArray[np.intp]) -> Cut:
    accepted = confidence >= threshold
    review_share = float(np.average(~accepted, weights=weights))
    if not accepted.any():
        return Cut(threshold, review_share)
    wrong, weights = wrong[accepted], weights[accepted]
    return Cut(
        threshold,
        review_share,
        accepted=len(wrong),
        errors=int(wrong.sum()),
        error=float(np.average(wrong, weights=weights)),
        error_high=error_limit(wrong, weights, units[accepted]),
        expected_error=float(np.average(1 - confidence[accepted], weights=weights)),
    )


def choose_cut(cuts: list[Cut], target: float) -> tuple[Cut, bool]:
    """The cut, of these in rising order, that reviews least and still shows `target`; and whether one does.

    If none does, the choice is the first whose observed and expected errors both meet the target, and it is never
    looser than the cut with the best limit, so that a stricter target never means less review. Failing that,
    every turn is reviewed.
    """
    limits = [np.inf if cut.error_high is None else cut.error_high for cut in cuts]
    for cut, limit in zip(cuts, limits, strict=True):
        if limit <= target:
            return cut, True
    for cut in cuts[int(np.argmin(limits)) :]:
        if cut.error is not None and max(cut.error, cut.expected_error or 0.0) <= target:
            return cut, False
    return Cut(1.0, 1.0), False


def codes_needed(target: float) -> int:
    """The fewest independent accepted turns that can show `target`, which they do if none is wrong."""
    return int(np.ceil(np.log(1 - CONFIDENCE) / np.log1p(-target)))
