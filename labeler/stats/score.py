"""Skewness-corrected score intervals for a rate, a difference and a ratio (Gart and Nam; Miettinen and Nurminen).

Score methods keep their coverage at rare and zero counts, where an estimate plus or minus a standard error has no
width, and one statistic gives both intervals and the p-value, so the three never disagree. Sample sizes may be
fractional: dependence between turns enters as an effective size, and doubt about that size as degrees of freedom.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from scipy.optimize import brentq
from scipy.special import stdtr, stdtrit

LEVEL = 0.95
_STEPS = (0.01, 0.1, 0.3, 0.6, 0.9, 0.999, 0.999999)
_LOG_RATIO_LIMIT = 25.0


class Share(NamedTuple):
    """An observed rate, and the number of independent trials that it is worth."""

    rate: float
    size: float


def critical_value(df: float) -> float:
    """Student's t at the two-sided `LEVEL`."""
    return float(stdtrit(df, (1 + LEVEL) / 2))


def two_sided_p(statistic: float, df: float) -> float:
    """The p-value of a t statistic."""
    return float(2 * stdtr(df, -abs(statistic)))


def score_statistic(error: float, *terms: tuple[float, float, float]) -> float:
    """Standardise the error of a weighted sum of rates. Each term is (weight, hypothesised rate, size)."""
    variance = sum(w**2 * p * (1 - p) / n for w, p, n in terms)
    if variance <= 1e-100:
        return 0.0 if abs(error) < 1e-9 else math.copysign(1e9, error)
    skew = sum(w**3 * p * (1 - p) * (1 - 2 * p) / n**2 for w, p, n in terms) / variance**1.5 / 6
    shifted = error / math.sqrt(variance) + skew
    return 2 * shifted / (1 + math.sqrt(max(1 + 4 * skew * shifted, 0)))


def _invert(
    statistic: Callable[[float], float], estimate: float, low: float, high: float, df: float
) -> tuple[float, float]:
    """The values on either side of the estimate at which the test starts to reject."""
    critical = critical_value(df)

    def limit(edge: float, sign: int) -> float:
        def excess(value: float) -> float:
            return -critical if value == estimate else sign * statistic(value) - critical

        # With tiny samples the statistic can fall again near the edge, so walk outwards to its first crossing.
        stops = [estimate + (edge - estimate) * step for step in _STEPS] + [0.0] * (edge * estimate < 0)
        accepted = estimate
        for stop in sorted(stops, key=lambda value: abs(value - estimate)):
            if excess(stop) > 0:
                return float(brentq(excess, accepted, stop, xtol=1e-11, maxiter=500))
            accepted = stop
        return edge

    return limit(low, 1), limit(high, -1)


def rate_interval(share: Share, df: float) -> tuple[float, float]:
    """The interval for one rate."""
    return _invert(lambda p: score_statistic(share.rate - p, (1, p, share.size)), share.rate, 0.0, 1.0, df)


def _clip(rate: float) -> float:
    return min(max(rate, 0.0), 1.0)


def _difference_statistic(a: Share, b: Share, delta: float) -> float:
    # The likeliest pair of rates that differ by delta is a root of this cubic in the second rate.
    weight = b.size / (a.size + b.size)
    pooled = (1 - weight) * a.rate + weight * b.rate
    c2 = (1 + weight) * delta - 1 - pooled
    c1 = (weight * delta - 1 - 2 * weight * b.rate) * delta + pooled
    c0 = weight * b.rate * delta * (1 - delta)
    q = c2**3 / 27 - c1 * c2 / 6 + c0 / 2
    r = math.copysign(math.sqrt(max(c2**2 / 9 - c1 / 3, 1e-30)), q)
    p_b = 2 * r * math.cos((math.pi + math.acos(min(q / r**3, 1.0))) / 3) - c2 / 3
    p_b = min(max(p_b, -delta, 0.0), 1 - delta, 1.0)
    return score_statistic(a.rate - b.rate - delta, (1, _clip(p_b + delta), a.size), (-1, p_b, b.size))


def difference_interval(a: Share, b: Share, df: float) -> tuple[float, float]:
    """The interval for the first rate minus the second."""
    return _invert(lambda delta: _difference_statistic(a, b, delta), a.rate - b.rate, -1.0, 1.0, df)


def equal_rates_p(a: Share, b: Share, df: float) -> float:
    """The two-sided p-value for the two rates being the same."""
    return 1.0 if a.rate == b.rate else two_sided_p(_difference_statistic(a, b, 0.0), df)


def _ratio_statistic(a: Share, b: Share, ratio: float) -> float:
    events_a, events_b = a.rate * a.size, b.rate * b.size
    linear = (a.size + events_b) * ratio + events_a + b.size
    root = math.sqrt(max(linear**2 - 4 * (a.size + b.size) * ratio * (events_a + events_b), 0))
    p_b = _clip(2 * (events_a + events_b) / (linear + root))
    return score_statistic(a.rate - ratio * b.rate, (1, _clip(ratio * p_b), a.size), (-ratio, p_b, b.size))


def ratio_interval(a: Share, b: Share, df: float) -> tuple[float, float | None]:
    """The interval for the first rate over the second. Its top is None when the data set no upper limit."""
    if a.rate == b.rate == 0:
        return 0.0, None
    edge = _LOG_RATIO_LIMIT
    estimate = -edge if a.rate == 0 else edge if b.rate == 0 else math.log(a.rate / b.rate)
    low, high = _invert(lambda log: _ratio_statistic(a, b, math.exp(log)), estimate, -edge, edge, df)
    return (0.0 if low == -edge else math.exp(low)), (None if high == edge else math.exp(high))
