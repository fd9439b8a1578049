"""How many independent trials a set of dependent turns is worth.

Turns lie in *clusters* (conversations) and in *cells* (such as domains). A group is any union of cells, given as a
boolean mask over them. Only sums of products between cells are kept, so once they are built a comparison costs the
same for a million turns as for a hundred.

With many clusters, the variation between them measures the dependence, whatever its form. With a few or one it
cannot, so the dependence is measured along the turns, and variation between the clusters is added.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.special import stdtridf

from labeler.stats.score import LEVEL, critical_value

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

MANY_CLUSTERS = 8
MAX_LAG = 60
# A group's own clusters are averaged with the dependence seen in all turns, which counts as this many clusters.
_BORROWED_CLUSTERS = 4.0
# Without events there is no sign of how they would bunch, and a zero count must not be taken for independent trials.
_ASSUMED_CORRELATION = 0.5
_T_TEST_DF = 2.5
_LARGE_DF = 1e6
_ROWS_AT_ONCE = 20_000


def effective_count(sizes: ArrayLike) -> float:
    """Kish's count of equal clusters that these are worth: one long conversation and ten tiny ones are about one."""
    values = np.asarray(sizes, dtype=float)
    return float(values.sum() ** 2 / max((values**2).sum(), 1e-300))


class Design:
    """Where each turn lies. Rows of one cluster must be adjacent and in order; ids are integers from 0."""

    def __init__(self, cluster: ArrayLike, cell: ArrayLike) -> None:
        self.cluster = np.unique(np.asarray(cluster), return_inverse=True)[1]
        self.cell = np.asarray(cell, dtype=np.int64)
        self.cells = int(self.cell.max()) + 1
        self.sizes = np.bincount(self.cell).astype(float)
        self.cluster_sizes = np.bincount(self.cluster).astype(float)
        self.clusters = effective_count(self.cluster_sizes)
        self.independent = bool(self.cluster_sizes.max() == 1)
        self.serial = not self.independent and self.clusters < MANY_CLUSTERS - 0.5
        self.table = self.tabulate(np.ones(len(self.cell)))
        self.pairs = (self.table.T @ self.table).toarray()

    def tabulate(self, values: Floats) -> sparse.csc_array:
        """Totals by cluster and cell."""
        rows = np.flatnonzero(values)
        shape = (len(self.cluster_sizes), self.cells)
        return sparse.csc_array((values[rows], (self.cluster[rows], self.cell[rows])), shape=shape)

    def lagged(self, first: Floats, second: Floats) -> sparse.csr_array:
        """Sums of first[i] * second[i + lag] within clusters: a row for each lag from 1, a column for two cells."""
        width, lags = self.cells**2, np.arange(1, MAX_LAG + 1)
        sums, rows = np.zeros(MAX_LAG * width), np.flatnonzero(first)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            earlier = rows[start : start + _ROWS_AT_ONCE, None]
            later = np.minimum(earlier + lags, len(first) - 1)
            inside = (earlier + lags == later) & (self.cluster[earlier] == self.cluster[later])
            place = (lags - 1) * width + self.cell[earlier] * self.cells + self.cell[later]
            sums += np.bincount(place.ravel(), (first[earlier] * second[later] * inside).ravel(), len(sums))
        return sparse.csr_array(sums.reshape(MAX_LAG, width))

    @cached_property
    def lagged_pairs(self) -> sparse.csr_array:
        ones = np.ones(len(self.cell))
        return self.lagged(ones, ones)


@dataclass(frozen=True)
class Inflation:
    """For two groups: how many times larger each mean's variance is than with independent turns, and the same for
    their difference, with the degrees of freedom of the first mean and of the difference."""

    effects: tuple[float, float]
    df: float
    contrast_scale: float
    contrast_df: float


class Series:
    """One outcome over a design. Values are 0 or 1, or differences of such for paired data."""

    def __init__(self, design: Design, values: ArrayLike) -> None:
        self.design = design
        y = np.asarray(values, dtype=float)
        self.totals = np.bincount(design.cell, y, design.cells)
        self.squares = np.bincount(design.cell, y * y, design.cells)
        if design.independent:
            return
        self.table = design.tabulate(y)
        self.products = (self.table.T @ self.table).toarray()
        self.mixed = (self.table.T @ design.table).toarray()
        if design.serial:
            ones = np.ones(len(y))
            self.lags = design.lagged(y, y), design.lagged(y, ones), design.lagged(ones, y)
            changed = (np.diff(y) != 0) & (np.diff(design.cluster) == 0)
            self.changes = np.bincount(design.cell[:-1] * design.cells + design.cell[1:], changed, design.cells**2)

    def inflation(self, first: Mask, second: Mask) -> Inflation:
        """The dependence within and between two disjoint groups, of which the second may be empty."""
        if self.design.independent:
            return Inflation((1.0, 1.0), _LARGE_DF, 1.0, _LARGE_DF)
        groups = np.array([first, second], dtype=float)
        sizes = np.maximum(groups @ self.design.sizes, 1)
        means = groups @ self.totals / sizes
        variances = np.maximum(groups @ self.squares / sizes - means**2, 0)
        pair = _Pair(groups, sizes, means, variances, groups @ self.design.pairs @ groups.T)
        return self._along_turns(pair) if self.design.serial else self._between_clusters(pair)

    def _event_clusters(self, pair: _Pair) -> Floats:
        """For each group, the effective number of clusters that hold its rarer outcome."""
        products, mixed = (np.diag(pair.groups @ sums @ pair.groups.T) for sums in (self.products, self.mixed))
        events, common = pair.groups @ self.squares, pair.means > 0.5
        events = np.where(common, pair.sizes - events, events)
        products = np.where(common, np.diag(pair.together) - 2 * mixed + products, products)
        return events**2 / np.maximum(products, np.maximum(events, 1e-9))

    def _between_clusters(self, pair: _Pair) -> Inflation:
        groups, sizes = pair.groups, pair.sizes
        cross = groups @ self.mixed @ groups.T * pair.means
        residual = (
            groups @ self.products @ groups.T - cross - cross.T + pair.together * np.outer(pair.means, pair.means)
        )
        clusters = sizes**2 / np.maximum(np.diag(pair.together), 1)
        events = self._event_clusters(pair)
        # Residuals are measured from a mean that the same clusters gave, so they come out too small.
        grow = np.sqrt(clusters / np.maximum(clusters - 1, 0.5))
        spread = np.sqrt(pair.variances)
        residual *= np.outer(grow, grow)
        others = pair.together - np.diag(sizes)
        weight = spread @ np.maximum(others, 0) @ spread
        seen = (residual.sum() - sizes @ pair.variances) / weight if weight > 0 else 0.0
        pooled = np.eye(2) + _cautious(seen, events.sum()) * np.maximum(others, 0) / pair.scale
        own = residual / np.maximum(np.outer(spread, spread) * pair.scale, 1e-300)
        evidence = np.maximum(np.minimum(clusters, events) - 1, 0) * (spread > 0)
        trust = np.minimum.outer(*[evidence / (evidence + _BORROWED_CLUSTERS)] * 2)
        effects = trust * own + (1 - trust) * pooled
        np.fill_diagonal(effects, np.maximum(np.diag(effects), 1))
        dfs = np.minimum(clusters - 1 + _BORROWED_CLUSTERS, self.design.clusters - 1)
        parts = pair.contrast**2 * np.diag(effects)
        contrast_df = min(parts.sum() ** 2 / (parts**2 / dfs).sum(), self.design.clusters - 1)
        return pair.inflation(effects, dfs[0], contrast_df)

    def _autocorrelation(self, pair: _Pair, near: Floats) -> tuple[Floats, int]:
        """The residuals' correlation at each lag, and how many lags the data could speak for."""
        fitted, used = pair.means @ pair.groups, pair.groups.sum(axis=0)
        both, left, right = self.lags
        products = both @ _both(used, used) - left @ _both(used, fitted) - right @ _both(fitted, used)
        products += self.design.lagged_pairs @ _both(fitted, fitted)
        spread = np.sqrt(pair.variances)
        scale = near @ spread @ spread / 2
        # Far lags are noisy and change slowly, so each is averaged with those within a factor of two of it.
        lags = np.arange(1, MAX_LAG + 1)
        window = (lags[:, None] <= 1.5 * lags) & (lags <= 2 * lags[:, None] - 1)
        seen = np.divide(window @ products, window @ scale, out=np.zeros(MAX_LAG), where=scale > 1e-9)
        # Only a change within a group says anything about how long a run lasts.
        runs = float(sum(self.changes @ _both(group, group) for group in pair.groups)) / 2
        rho, lost = np.zeros(MAX_LAG), 0.0
        reach = max(1, min(MAX_LAG, int(2 * math.sqrt(pair.sizes.sum()))))
        for _ in range(3):
            # Fitting the means takes `lost` out of every correlation; put it back.
            raw = np.clip(seen * (1 - lost) + lost, 0, 0.95)
            raw[0] = _cautious(raw[0], runs)
            falling = np.minimum.accumulate(raw) * (lags <= reach)
            rho = np.maximum(falling, raw[0] ** lags)
            effects = 1 + np.diag(np.tensordot(rho, near, 1)) / pair.sizes
            lost = min(float(effects @ (spread > 0)) / max(float(pair.sizes @ (spread > 0)), 1), 0.25)
        return rho, int(np.count_nonzero(rho > 0.1))

    def _along_turns(self, pair: _Pair) -> Inflation:
        design = self.design
        near = np.array([[design.lagged_pairs @ _both(g, h) for h in pair.groups] for g in pair.groups])
        near = (near + near.transpose(1, 0, 2)).transpose(2, 0, 1)
        rho, reach = self._autocorrelation(pair, near)
        within = np.eye(2) + np.tensordot(rho, near, 1) / pair.scale
        serial_effect = 1 + rho @ near.sum(axis=(1, 2)) / pair.sizes.sum()
        scatter, scatter_df, length = self._scatter(pair)
        # Scatter between clusters beyond what serial dependence explains is a correlation that whole clusters share.
        overlap = pair.together / pair.scale / length
        between = min(max(scatter - serial_effect, 0), length) * overlap
        # With enough clusters, all of their scatter carries their few degrees of freedom, as in a t test on cluster
        # means. With two or three that would make every interval useless, so only the excess does.
        doubtful = min(scatter, serial_effect) * overlap * (scatter_df >= _T_TEST_DF)

        def df(weights: Floats) -> float:
            lagged = near[: max(reach, 1)] / pair.scale @ weights @ weights / 2 / (weights @ weights)
            serial_df = max(pair.sizes.sum() / (1 + 2 * lagged @ lagged), 3.0)
            total = weights @ (within + between) @ weights
            share = min(weights @ (between + doubtful) @ weights / total, 1.0)
            # Cochran and Cox's weighting, which unlike Satterthwaite's holds up at one or two degrees of freedom.
            squared = (1 - share) * critical_value(serial_df) ** 2 + share * critical_value(scatter_df) ** 2
            return min(float(stdtridf((1 + LEVEL) / 2, math.sqrt(squared))), _LARGE_DF)

        return pair.inflation(within + between, df(np.array([1.0, 0.0])), df(pair.contrast))

    def _scatter(self, pair: _Pair) -> tuple[float, float, float]:
        """The variance of cluster totals over that of independent turns, its degrees of freedom, and cluster length."""
        counts = self.design.table @ pair.groups.T
        sizes = counts.sum(axis=1)
        counts, totals, sizes = counts[sizes > 0], (self.table @ pair.groups.sum(axis=0))[sizes > 0], sizes[sizes > 0]
        fitted = (counts**2 / sizes[:, None] / pair.sizes).sum()
        df, length = effective_count(sizes) - fitted, float(sizes @ sizes / sizes.sum())
        independent = pair.sizes @ pair.variances
        if df < 0.5 or independent == 0:
            return 0.0, 1.0, length
        return ((totals - counts @ pair.means) ** 2).sum() / independent * (df + fitted) / df, max(df, 1.0), length


@dataclass(frozen=True)
class _Pair:
    """Two groups: masks, sizes, means, variances, and counts of the pairs of turns that share a cluster."""

    groups: Floats
    sizes: Floats
    means: Floats
    variances: Floats
    together: Floats

    @property
    def scale(self) -> Floats:
        return np.sqrt(np.outer(self.sizes, self.sizes))

    @property
    def contrast(self) -> Floats:
        """Signed standard errors of the two means, were turns independent. The half count keeps zero rates in play."""
        return np.sqrt((self.variances + 0.5 / self.sizes.sum()) / self.sizes) * [1, -1]

    def inflation(self, effects: Floats, df: float, contrast_df: float) -> Inflation:
        apart = float(self.contrast**2 @ np.diag(effects))
        # Groups that share clusters move together, which steadies their difference, but not far below chance.
        joint = max(float(self.contrast @ effects @ self.contrast), 0.9 * float(self.contrast @ self.contrast))
        return Inflation((float(effects[0, 0]), float(effects[1, 1])), float(df), joint / apart, float(contrast_df))


def _both(earlier: Floats, later: Floats) -> Floats:
    """Weights over cells as weights over the columns of `Design.lagged`."""
    return np.outer(earlier, later).ravel()


def _cautious(correlation: float, events: float) -> float:
    """A measured correlation, giving way to an assumed one when there were hardly any events to measure it on."""
    doubt = 1 / (1 + events) ** 2
    return (1 - doubt) * min(max(correlation, 0.0), 1.0) + doubt * _ASSUMED_CORRELATION
