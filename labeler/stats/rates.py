"""Rates and contrasts of dependent turns, with 95% intervals."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from labeler.stats import score
from labeler.stats.dependence import Design, Mask, Series
from labeler.stats.score import Share

ALPHA = 0.05


@dataclass(frozen=True)
class Rate:
    """`count` events in `n` turns, which are worth `effective_n` independent ones."""

    count: int
    n: int
    rate: float
    low: float
    high: float
    effective_n: float


@dataclass(frozen=True)
class Contrast:
    """The first rate against the second. The ratio, or its upper limit, is None where it has no finite value."""

    difference: float
    low: float
    high: float
    p_value: float
    ratio: float | None = None
    ratio_low: float | None = None
    ratio_high: float | None = None


def _counts(series: Series, group: Mask) -> tuple[float, float]:
    return float(series.totals[group].sum()), float(series.design.sizes[group].sum())


def estimate_rate(series: Series, group: Mask) -> Rate:
    """The rate in a group of cells, which must hold at least one turn."""
    events, turns = _counts(series, group)
    inflation = series.inflation(group, ~group)
    share = Share(events / turns, max(turns / inflation.effects[0], 1.0))
    return Rate(round(events), round(turns), share.rate, *score.rate_interval(share, inflation.df), share.size)


def estimate_contrast(series: Series, first: Mask, second: Mask) -> Contrast:
    """Compare two disjoint groups of cells, each with at least one turn."""
    inflation = series.inflation(first, second)
    counts = _counts(series, first), _counts(series, second)
    a, b = (
        Share(events / turns, max(turns / (effect * inflation.contrast_scale), 1.0))
        for (events, turns), effect in zip(counts, inflation.effects, strict=True)
    )
    df = inflation.contrast_df
    return Contrast(
        a.rate - b.rate,
        *score.difference_interval(a, b, df),
        score.equal_rates_p(a, b, df),
        a.rate / b.rate if b.rate else None,
        *score.ratio_interval(a, b, df),
    )


def paired_contrast(differences: ArrayLike, cluster: ArrayLike) -> Contrast:
    """The mean of matched differences, each between -1 and 1, with rows of one cluster adjacent and in order.

    Agresti and Min's interval on the effective number of pairs: half a pair is added to each of the four kinds,
    so that it has width even when every pair agrees.
    """
    values = np.asarray(differences, dtype=float)
    design = Design(cluster, np.zeros(len(values), dtype=int))
    inflation = Series(design, values).inflation(np.array([True]), np.array([False]))
    pairs, mean = len(values) / inflation.effects[0], float(values.mean())
    centre = mean * pairs / (pairs + 2)
    error = math.sqrt(((float((values**2).mean()) * pairs + 1) / (pairs + 2) - centre**2) / (pairs + 2))
    margin = score.critical_value(inflation.df) * error
    low, high = max(min(centre - margin, mean), -1.0), min(max(centre + margin, mean), 1.0)
    return Contrast(mean, low, high, score.two_sided_p(centre / error, inflation.df))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's adjustment, valid under any dependence between the tests. None, a test not made, stays None."""
    made = sorted((p, position) for position, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    running = 0.0
    for rank, (p, position) in enumerate(made):
        running = max(running, min(p * (len(made) - rank), 1.0))
        adjusted[position] = running
    return adjusted
