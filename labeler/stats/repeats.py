"""Limiting what one source, a user, a conversation or one request sent again and again, adds to a window's count."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from labeler.stats.baseline import Floats, Ints

_MULTIPLE = 2.0  # A source may weigh this many times what sources usually do.
_CROWD = 5  # What this many sources do in one window is not one source's doing.
_PRIOR_SOURCES = 10.0


def repeat_weights(
    group: Ints, window: Ints, source: Ints, event: NDArray[np.bool_], *, requests: bool = False
) -> Floats:
    """A weight of at most 1 for each turn, from its own and earlier windows only. A negative source is unknown.

    All turns of a source with too many events are scaled down together, so its rate stays and its influence shrinks.
    Two kinds of source are the traffic rather than a disturbance of it, and keep their weight: one of ordinary size
    where windows hold only a few, as in one long conversation; and, with `requests`, a request seen in most windows.
    """
    weights = np.ones(len(source))
    known = np.flatnonzero(source >= 0)
    if len(known) == 0 or np.bincount(source[known]).max() <= _MULTIPLE:
        return weights
    width = int(window.max()) + 1
    owner = pd.factorize(group[known] * (int(source.max()) + 1) + source[known])[0]
    # A visit is one source in one window of one group. Visits are sorted by source, then by window.
    keys, first, visit = np.unique(owner * width + window[known], return_index=True, return_inverse=True)
    owner, when = np.divmod(keys, width)
    cell = group[known][first] * width + when
    turns, events = np.bincount(visit).astype(float), np.bincount(visit, event[known]).astype(float)
    cells = (int(group.max()) + 1) * width

    def total(values: Floats | None) -> Floats:
        return np.bincount(cell, values, cells).reshape(-1, width).astype(float)

    def so_far(table: Floats, *, before: bool = False) -> Floats:
        return (np.cumsum(table, axis=1) - (table if before else 0)).ravel()[cell]

    visits = total(None)
    windows = so_far((visits > 0).astype(float))
    regular = 2 * pd.Series(owner).groupby(owner).cumcount().to_numpy() >= windows - 1
    logs, refused = total(np.log(np.maximum(events, 1))), total((events > 0).astype(float))
    usual = np.exp(so_far(logs, before=True) / (so_far(refused, before=True) + _PRIOR_SOURCES))
    allowed = np.maximum(_MULTIPLE * usual, _crowd_level(cell, events, cells)[cell])

    # A newcomer who goes on from window to window soon has nothing left of the allowance.
    goes_on = np.r_[False, (np.diff(owner) == 0) & (np.diff(when) <= 2) & (events[:-1] > 0)]
    running = pd.Series(events).groupby(np.cumsum(~goes_on)).cumsum().to_numpy()
    lone = _crowd_level(cell, goes_on * events, cells)[cell] == 0
    left = np.where(~regular & lone, np.minimum(allowed / (running - events + 1), 1) ** 2, 1)
    weight = np.minimum(allowed / np.maximum(events, 1), 1) * left
    if requests:
        weight[regular] = 1
    else:
        ordinary = _MULTIPLE * np.exp(so_far(total(np.log(turns))) / so_far(visits))
        weight = np.where(so_far(visits) / windows < _CROWD, np.maximum(weight, ordinary / turns), weight)
    weights[known] = np.minimum(weight, 1)[visit]
    return weights


def _crowd_level(cell: Ints, events: Floats, cells: int) -> Floats:
    """For each cell, the most events that a whole crowd of its sources reached."""
    some = np.flatnonzero(events)
    order = some[np.lexsort((-events[some], cell[some]))]
    rank = np.arange(len(order)) - np.searchsorted(cell[order], cell[order])
    last = order[rank == _CROWD - 1]
    return np.bincount(cell[last], events[last], cells).astype(float)
