"""A Bayesian bootstrap over clusters of weighted turns, for the intervals of accuracy figures.

Each draw gives every cluster an exponential weight. Unlike resampling, that never drops a rare class from a draw.
A plain bootstrap of twelve right answers out of twelve has no width, so shares also get half an imaginary turn on
each side. For independent turns of equal weight the result is Jeffreys' interval.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse, special

from labeler.stats.dependence import MANY_CLUSTERS, Floats, Mask, effective_count

DRAWS = 2000
# More clusters than this are merged at random, which keeps the variance and bounds the cost.
_MOST_UNITS = 1000
# Jeffreys' interval is too short for a perfect score. This tail of it is Clopper and Pearson's exact limit there.
_TAIL, _PERFECT_TAIL = 0.025, 0.0066


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval. All three are None where the figure is undefined."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


def resampling_units(clusters: ArrayLike) -> tuple[NDArray[np.intp], bool]:
    """Number the units that may be taken as independent, and say whether they are blocks rather than clusters.

    A handful of conversations cannot measure their own variation, so they are cut into blocks of consecutive turns.
    """
    cluster = np.unique(np.asarray(clusters), return_inverse=True)[1]
    sizes = np.bincount(cluster)
    length = math.ceil(math.sqrt(len(cluster)))
    if not len(cluster) or effective_count(sizes) >= MANY_CLUSTERS - 0.5 or sizes.max() <= length:
        return cluster, False
    position = np.empty(len(cluster), dtype=np.intp)
    position[np.argsort(cluster, kind="stable")] = np.arange(len(cluster)) - np.repeat(sizes.cumsum() - sizes, sizes)
    blocks = -(-sizes // length)
    return (blocks.cumsum() - blocks)[cluster] + position * blocks[cluster] // sizes[cluster], True


class Bootstrap:
    """Draws for one set of turns, shared by all its figures so that they can be averaged or paired.

    Every array of draws has the observed value first. Turns of one cluster are in their order of occurrence.
    """

    def __init__(
        self, size: int, weights: ArrayLike | None = None, clusters: ArrayLike | None = None, seed: int = 0
    ) -> None:
        self.weights = np.ones(size) if weights is None else np.asarray(weights, dtype=float)
        self.rng = np.random.default_rng(seed)
        self.unit, self.blocks = resampling_units(np.arange(size) if clusters is None else clusters)
        self.units = int(self.unit.max(initial=-1)) + 1
        count = min(self.units, _MOST_UNITS)
        merged = self.rng.permutation(self.units)[self.unit] % max(count, 1)
        self._members = sparse.csr_array((self.weights, (merged, np.arange(size))), shape=(count, size))
        self._multipliers = np.vstack([np.ones(count), self.rng.standard_exponential((DRAWS, count))])
        # With few units a bootstrap is too narrow, by about the ratio of Student's interval to the normal one.
        few = max(effective_count(np.bincount(self.unit)), 2.0)
        widened = math.sqrt(few / (few - 1)) * special.stdtrit(few - 1, 0.975)
        self._stretch = 1.0 if self.units == size else float(widened / special.ndtri(0.975))

    def totals(self, values: ArrayLike) -> Floats:
        """Draws of the weighted total of a value, or of each column of values."""
        return self._multipliers @ (self._members @ np.asarray(values, dtype=float))

    def imaginary(self, among: Mask | None = None, turns: float = 0.5) -> Floats:
        """Draws of the weight of a part of a turn that the sample might have held, like those `among` the rest.

        Where turns were sampled thinly, one missed error stands for many, and the interval has to allow for it.
        """
        weights = self.weights[among] if among is not None and among.any() else self.weights
        typical = (weights**2).sum() / weights.sum() if len(weights) else 1.0
        return np.concatenate([[0.0], self.rng.gamma(turns, typical, DRAWS)])

    def mean(self, values: ArrayLike) -> Floats:
        """Draws of the weighted mean of values between 0 and 1."""
        array = np.asarray(values, dtype=float)
        return share(self.totals(array) + self.imaginary(), self.totals(1 - array) + self.imaginary())

    def estimate(self, draws: Floats, least: float = 0.0, most: float = 1.0) -> Estimate:
        """The observed value with its interval, which lies between `least` and `most`."""
        if not math.isfinite(value := float(draws[0])):
            return Estimate()
        tail = _PERFECT_TAIL if value in (least, most) else _TAIL
        low, middle, high = np.nanquantile(draws[1:], [tail, 0.5, 1 - tail])
        low, high = (float(middle + self._stretch * (limit - middle)) for limit in (low, high))
        return Estimate(value, min(max(low, least), value), max(min(high, most), value))

    def p_value(self, differences: Floats) -> float:
        """The two-sided p-value of no difference that agrees with `estimate`'s interval."""
        draws = differences[1:]
        middle = np.nanmedian(draws)
        stretched = middle + self._stretch * (draws - middle)
        beyond = np.count_nonzero(stretched <= 0 if differences[0] > 0 else stretched >= 0)
        return min(2 * (int(beyond) + 1) / (DRAWS + 1), 1.0) if differences[0] else 1.0


def ratio(top: Floats, bottom: Floats) -> Floats:
    """top / bottom, and NaN where that is undefined."""
    return np.divide(top, bottom, out=np.full(np.shape(top), np.nan), where=bottom > 0)


def share(part: Floats, rest: Floats) -> Floats:
    return ratio(part, part + rest)
