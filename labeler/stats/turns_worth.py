"""How many independent turns a group would be worth if every turn in it were coded."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from labeler.stats.dependence import Design, Mask, Series
from labeler.stats.score import critical_value
from labeler.stats.weighted_sum import CRITICAL

# In a table larger than this, a group that cuts across the cells is judged from its own turns alone, for speed.
_SMALL_TABLE = 50_000


class _View:
    """Some `rows` of the table sorted into cells, and each outcome over them."""

    def __init__(self, rows: NDArray[np.intp], cluster: np.ndarray, cell: np.ndarray, best: Mapping[str, Mask]) -> None:
        self._rows = rows
        self.design = Design(cluster[rows], np.unique(cell[rows], return_inverse=True)[1])
        self.series = cache(lambda outcome: Series(self.design, best[outcome][rows]))

    def cells(self, group: Mask) -> Mask | None:
        """A group of turns as a mask over the cells, or None if it splits one."""
        inside = np.bincount(self.design.cell[group[self._rows]], minlength=self.design.cells)
        return inside > 0 if ((inside == 0) | (inside == self.design.sizes)).all() else None


class TurnsWorth:
    """`best` has each outcome for all turns: as coded where there is a code, and as labelled elsewhere."""

    def __init__(self, cluster: np.ndarray, best: Mapping[str, Mask], cell: ArrayLike | None) -> None:
        self._cluster, self._best = cluster, best
        self._cell = np.zeros(len(cluster), dtype=int) if cell is None else np.asarray(cell)
        self._independent = bool((cluster[1:] != cluster[:-1]).all())
        # A report asks about each outcome of one group in turn.
        self._special = lru_cache(maxsize=2)(self._view_of)

    @cached_property
    def _usual(self) -> _View:
        return _View(np.arange(len(self._cluster)), self._cluster, self._cell, self._best)

    def _view_of(self, *packed: bytes) -> _View:
        groups = [np.unpackbits(np.frombuffer(bits, np.uint8), count=len(self._cluster)) for bits in packed]
        cell = groups[0] + 2 * groups[1] if len(groups) > 1 else groups[0]
        rows = np.arange(len(cell)) if len(cell) <= _SMALL_TABLE else np.flatnonzero(cell)
        return _View(rows, self._cluster, cell, self._best)

    def effective(self, outcome: str, agreement: float, first: Mask, second: Mask | None = None) -> list[float]:
        """The worth of one group for its rate, or of two for their difference.

        Errors blur the dependence between turns, so what is seen is divided by `agreement`, the squared correlation
        of `best` with the truth.
        """
        groups = [first] if second is None else [first, second]
        if self._independent:
            return [float(group.sum()) for group in groups]
        view = self._usual
        if any(view.cells(group) is None for group in groups):
            view = self._special(*(np.packbits(group).tobytes() for group in groups))
        cells = np.array([view.cells(group) for group in groups])
        inflation = view.series(outcome).inflation(cells[0], ~cells[0] if second is None else cells[1])
        scale, df = (1.0, inflation.df) if second is None else (inflation.contrast_scale, inflation.contrast_df)
        sizes, seen = cells @ view.design.sizes, np.array(inflation.effects[: len(groups)])
        whole_clusters = np.diag(cells @ view.design.pairs @ cells.T) / sizes
        effects = np.maximum(np.minimum(1 + (seen - 1) / agreement, whole_clusters), seen)
        return (np.maximum(sizes / (effects * scale), 1.0) * (CRITICAL / critical_value(df)) ** 2).tolist()
