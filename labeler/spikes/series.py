"""Counting turns by group and window, and running the detector over the counts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labeler.spikes.traffic import Column, Traffic
from labeler.stats.alarms import MIN_HISTORY, Scan, scan
from labeler.stats.baseline import Floats, Ints
from labeler.stats.repeats import repeat_weights

OVERALL = "overall"
MAX_GROUPS = 200
_TYPICAL_WINDOWS = 56


@dataclass(frozen=True)
class Counts:
    """The series of one column, a row for each group; or, with no column, the one overall series.

    `turns` and `events` are as observed. The detector sees the weighted pair, in which repeats are discounted.
    """

    column: str | None
    groups: Column
    turns: Floats
    events: Floats
    weighted_turns: Floats
    weighted_events: Floats

    def as_observed(self, series: int, rate: float, baseline: Ints) -> float:
        """A rate that has repeats discounted, with those put back that are usual in the `baseline` windows."""
        tables = (self.events, self.turns, self.weighted_events, self.weighted_turns)
        windows = np.array([table[series, baseline] for table in tables])
        pooled = _repeat_scale(*windows.sum(axis=1, keepdims=True))[0]
        # One repeater in the baseline must not raise it by more than ordinary repeats could.
        typical = np.quantile(_repeat_scale(*windows[:, -_TYPICAL_WINDOWS:]), 0.9)
        return min(rate * float(min(pooled, typical)), 1.0)


def _repeat_scale(events: Floats, turns: Floats, weighted_events: Floats, weighted_turns: Floats) -> Floats:
    """The observed rate over the discounted one, or 1 without events."""
    return np.divide(
        events * weighted_turns, weighted_events * turns, out=np.ones(len(events)), where=weighted_events > 0
    )


def count(traffic: Traffic, column: str | None) -> Counts:
    window, event = traffic.windows.index, traffic.event
    groups = Column(np.zeros(len(event), dtype=np.int64), [OVERALL]) if column is None else traffic.columns[column]
    groups = _largest(groups)
    weight = np.minimum(
        repeat_weights(groups.codes, window, traffic.actor, event),
        repeat_weights(groups.codes, window, traffic.request, event, requests=True),
    )
    shape = len(groups.names), len(traffic.windows.starts)
    cell = groups.codes * shape[1] + window
    tables = (
        np.bincount(cell, values, shape[0] * shape[1]).reshape(shape).astype(float)
        for values in (np.ones(len(event)), event, weight, weight * event)
    )
    return Counts(column, groups, *tables)


def _largest(groups: Column) -> Column:
    """Watch the smallest groups of a column with very many as one."""
    if len(groups.names) <= MAX_GROUPS:
        return groups
    kept: Ints = np.sort(np.argsort(-np.bincount(groups.codes), kind="stable")[:MAX_GROUPS])
    codes = np.full(len(groups.names), MAX_GROUPS)
    codes[kept] = np.arange(MAX_GROUPS)
    return Column(codes[groups.codes], [*(groups.names[code] for code in kept), "(other)"])


def watch_series(traffic: Traffic, by: Sequence[str], false_alarm_rate: float) -> list[tuple[Counts, Scan]]:
    """The overall series, then each column's.

    The overall series gets half of the false alarms allowed, so that adding groups does not change its alarms.
    The groups that have a history by then share the other half.
    """
    tables = [count(traffic, column) for column in (None, *by)]
    groups = sum(((np.cumsum(table.turns > 0, axis=1) > MIN_HISTORY).sum(axis=0) for table in tables[1:]), 0)
    budgets = [false_alarm_rate / 2, *[false_alarm_rate / 2 / np.maximum(groups, 1)] * len(by)]
    return [
        (table, scan(table.weighted_events, table.weighted_turns, traffic.windows.calendar, budget))
        for table, budget in zip(tables, budgets, strict=True)
    ]
