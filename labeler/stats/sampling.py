"""Drawing a stratified sample whose inclusion probabilities are known exactly."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import brentq

from labeler.stats.dependence import Floats

# For planning, a minority label is taken to be wrong this often, and a majority label on as many turns as the others.
_MINORITY_ERROR = 0.2
_LEAST_ERROR = 0.02
# This part of the sample is shared equally between the labels, so that a rare one can still be evaluated.
_EQUAL_PART = 0.2
# A group smaller than this share of the turns is favoured no more than one of this size.
_SMALL_GROUP = 0.05
# One turn from every stratum is guaranteed only while that takes no more than this part of the sample from others.
_GUARANTEE_COST = 0.2


def label_numbers(labels: ArrayLike) -> NDArray[np.intp]:
    """0, 1 and 2 for NP, FR and MN."""
    names = np.asarray(labels, dtype=object)
    return ((names == "FR") + 2 * (names == "MN")).astype(np.intp)


def _priority(label: NDArray[np.intp], domain: NDArray[np.intp], side: NDArray[np.intp], sizes: Floats) -> Floats:
    """Neyman's allocation for the overall rate, the two sides of the contrast and each domain together."""
    shares = sizes / sizes.sum()
    demand = np.ones(len(sizes))
    for group, importance in ((side, 1.0), (domain, 0.5)):
        group_shares = np.bincount(group, shares)
        demand += importance / (np.count_nonzero(group_shares) * np.maximum(group_shares[group], _SMALL_GROUP)) ** 2
    common = np.bincount(label, shares)[label]
    error = np.clip(_MINORITY_ERROR * (1 - common) / common, _LEAST_ERROR, _MINORITY_ERROR)
    neyman = shares * np.sqrt(error * (1 - error) * demand)
    equal = neyman / np.bincount(label, neyman)[label]
    return (1 - _EQUAL_PART) * neyman / neyman.sum() + _EQUAL_PART * equal / equal.sum()


def _spread_over(priority: Floats, n: int, least: Floats, most: Floats) -> Floats:
    """Counts that sum to n, in proportion to `priority` as far as their bounds allow."""

    def counts(scale: float) -> Floats:
        return np.minimum(np.maximum(scale * priority, least), most)

    highest = float((most / priority).max()) * 2
    return counts(brentq(lambda scale: counts(scale).sum() - n, 0.0, highest, xtol=1e-12, maxiter=500))


def _allocate(priority: Floats, n: int, available: Floats) -> Floats:
    """Whole counts of at least one where the sample can afford it; otherwise fractions, to be drawn by lot."""
    counts = _spread_over(priority, n, np.zeros(len(priority)), available)
    least = np.minimum(available, 1)
    if least.sum() > n or np.maximum(least - counts, 0).sum() > _GUARANTEE_COST * n:
        return counts
    counts = _spread_over(priority, n, least, available)
    whole = np.floor(counts + 1e-9)
    whole[np.argsort(whole - counts, kind="stable")[: n - int(whole.sum())]] += 1
    return whole


def stratified_sample(
    label: ArrayLike,
    domain: ArrayLike,
    side: ArrayLike,
    n: int,
    rng: np.random.Generator,
    taken: ArrayLike | None = None,
) -> tuple[NDArray[np.intp], Floats]:
    """The positions of n turns, in random order, and the probability that each had of being drawn.

    `label` is 0, 1 or 2 for NP, FR or MN; `domain` and `side` (sensitive or not) are integers from 0. `taken` marks
    the turns of an earlier random sample, which are not drawn again; n must not exceed the number of the others.
    """
    label, domain, side = (np.asarray(values, dtype=np.intp) for values in (label, domain, side))
    key = (label * (side.max() + 1) + side) * (domain.max() + 1) + domain
    _, first, stratum, sizes = np.unique(key, return_index=True, return_inverse=True, return_counts=True)
    free = np.arange(len(key)) if taken is None else np.flatnonzero(~np.asarray(taken, dtype=bool))
    available = np.bincount(stratum[free], minlength=len(sizes))
    priority = _priority(label[first], domain[first], side[first], sizes.astype(float))
    counts = _allocate(priority, n, available.astype(float))
    # Systematic rounding: each stratum gets its count rounded up or down, with exactly that count as the mean.
    edges = np.minimum(np.floor(np.cumsum(counts).round(7) + rng.random()), n)
    drawn = np.diff(edges, prepend=0)
    shuffled = rng.permutation(free)
    shuffled = shuffled[np.argsort(stratum[shuffled], kind="stable")]
    rank = np.arange(len(free)) - (np.cumsum(available) - available)[stratum[shuffled]]
    chosen = rng.permutation(shuffled[rank < drawn[stratum[shuffled]]])
    return chosen, (counts / sizes)[stratum[chosen]]
