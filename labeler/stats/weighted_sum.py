"""Score intervals and tests for a weighted sum of independent rates, such as a stratified estimate.

A value of the sum is tested at the likeliest rates that give it. So a stratum in which no event was seen still adds
doubt, but only when it is the cheapest way to reach that value: unlike a prior in each, thin strata do not add up.
The likeliest rates have a closed form in one Lagrange multiplier, and every search here is over that multiplier.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from scipy.optimize import brentq

from labeler.stats.score import critical_value, score_statistic, two_sided_p

_NORMAL_DF = 1e9
CRITICAL = critical_value(_NORMAL_DF)
_LOG_MULTIPLIERS = (-12.0, 28.0)
_LOG_RATIO_LIMIT = 12.0


class Term(NamedTuple):
    """`weight` times a `rate` that was seen in `size` independent trials."""

    weight: float
    rate: float
    size: float

    def likeliest(self, multiplier: float) -> float:
        """The rate at which the log-likelihood's slope is `multiplier` times the weight."""
        pull = multiplier * self.weight / self.size
        linear = 1 + pull
        root = math.sqrt(max(linear**2 - 4 * pull * self.rate, 0.0))
        return min(2 * self.rate / (linear + root) if linear > 0 else (linear - root) / (2 * pull), 1.0)


def _root(rising: Callable[[float], float], guess: float, low: float, high: float) -> float:
    """Where a rising function crosses zero, or the bound that it reaches first. A good guess saves most of the work."""
    rising = cache(rising)
    near = min(max(guess, low), high)
    step = -0.5 if rising(near) > 0 else 0.5
    while (far := min(max(near + step, low), high)) != near:
        if (rising(far) > 0) == (step > 0):
            return float(brentq(rising, near, far, xtol=1e-6))
        near, step = far, 2 * step
    return near


@dataclass(frozen=True)
class WeightedSum:
    """An estimate whose error is that of its `terms`, plus an unmeasured part of at most `below` or `above`."""

    estimate: float
    terms: tuple[Term, ...]
    below: float = 0.0
    above: float = 0.0

    def minus(self, other: WeightedSum, times: float = 1.0) -> WeightedSum:
        """This sum less `times` (not negative) an independent one."""
        terms = (*self.terms, *(Term(-times * weight, rate, size) for weight, rate, size in other.terms))
        below, above = self.below + times * other.above, self.above + times * other.below
        return WeightedSum(self.estimate - times * other.estimate, terms, below, above)

    def _moved(self, multiplier: float) -> tuple[float, float]:
        """How far the likeliest rates lower the sum, and the test statistic for that."""
        moved = [(term.weight, term.likeliest(multiplier), term.size) for term in self.terms]
        error = sum(term.weight * (term.rate - rate) for term, (_, rate, _) in zip(self.terms, moved, strict=True))
        return error, score_statistic(error, *moved)

    def _solve(self, sign: int, excess: Callable[[float, float], float]) -> tuple[float, float]:
        """Move down (sign 1) or up (-1) until `excess` of the distance and the statistic reaches zero."""

        @cache
        def at(log: float) -> tuple[float, float]:
            error, statistic = self._moved(sign * math.exp(log))
            return sign * error, sign * statistic

        variance = sum(weight**2 * (rate * (1 - rate) + 1 / size) / size for weight, rate, size in self.terms)
        return at(_root(lambda log: excess(*at(log)), math.log(CRITICAL / math.sqrt(variance)), *_LOG_MULTIPLIERS))

    def limit(self, sign: int) -> float:
        """The lower (sign 1) or upper (-1) end of the 95% interval."""
        distance, _ = self._solve(sign, lambda _, statistic: statistic - CRITICAL)
        return self.estimate - sign * (distance + (self.below if sign > 0 else self.above))

    def interval(self, least: float, most: float) -> tuple[float, float]:
        """The 95% interval, within the values that the sum can take."""
        return max(min(self.limit(1), self.estimate), least), min(max(self.limit(-1), self.estimate), most)

    def p_value(self) -> float:
        """Two-sided, for the sum being zero. It is under 0.05 just when the interval leaves zero out."""
        sign = 1 if self.estimate > 0 else -1
        gap = abs(self.estimate) - (self.below if sign > 0 else self.above)
        if gap <= 1e-12:
            return 1.0
        _, statistic = self._solve(sign, lambda distance, _: distance - gap)
        return two_sided_p(max(statistic, 0.0), _NORMAL_DF)


def ratio_interval(first: WeightedSum, second: WeightedSum) -> tuple[float, float | None]:
    """The ratios r for which first - r * second may be zero, after Fieller. None is no upper limit."""

    def end(sign: int) -> float | None:
        def excess(log: float) -> float:
            ratio = math.exp(log)
            return -first.minus(second, ratio).limit(sign) / (1 + ratio) + sign * 1e-10

        guess = math.log((first.estimate + 0.01) / (second.estimate + 0.01)) - sign * 0.5
        log = _root(excess, guess, -_LOG_RATIO_LIMIT, _LOG_RATIO_LIMIT)
        return math.exp(log) if abs(log) < _LOG_RATIO_LIMIT else None

    return end(1) or 0.0, end(-1)
