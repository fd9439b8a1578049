"""The figures that explain an incident: its size, where it happened, and how much is only a change of topics."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from labeler.spikes.series import Counts
from labeler.spikes.traffic import Column, Traffic
from labeler.spikes.windows import plain
from labeler.stats.alarms import Incident, Scan
from labeler.stats.baseline import Floats, Ints

_CONTRIBUTORS = 5


@dataclass(frozen=True)
class Alarm:
    """`data` is what users see. `during` and `before` are the turns of the incident and of its baseline."""

    data: dict[str, Any]
    incident: Incident
    during: Ints
    before: Ints


def explain(traffic: Traffic, counts: Counts, scan: Scan, incident: Incident) -> Alarm:
    """Counts and rates are as observed, repeats included, so that users can check them against the table."""
    series, span, windows = incident.series, slice(incident.start, incident.end + 1), traffic.windows
    during, before = traffic.between(incident.start, incident.end), traffic.between(*incident.baseline[[0, -1]])
    during = during[counts.groups.codes[during] == series]
    before = before[(counts.groups.codes[before] == series) & np.isin(windows.index[before], incident.baseline)]
    turns, events = len(during), int(traffic.event[during].sum())
    baseline_rate = _expected_rate(counts, scan, incident)
    excess = events - baseline_rate * turns
    effect = max(float(np.nanmean(scan.dispersion[series, span])), _bunching(traffic, during))
    low, high = _interval(events / effect, turns / effect)
    others = {name: column for name, column in traffic.columns.items() if name != counts.column}
    parts = {name: _Split(traffic, column, during, before, baseline_rate) for name, column in others.items()}
    data = {
        "group": counts.groups.names[series],
        "column": counts.column,
        "start": plain(windows.starts[incident.start]),
        "end": plain(windows.ends[incident.end]),
        "detected": plain(windows.starts[incident.detected]),
        "state": incident.state,
        "windows": int((counts.turns[series, span] > 0).sum()),
        "turns": turns,
        "count": events,
        "rate": events / turns,
        "low": low,
        "high": high,
        "baseline_rate": baseline_rate,
        "baseline_turns": len(before),
        "excess": round(excess, 1),
        "repeats": round(events - float(counts.weighted_events[series, span].sum())),
        "contributors": {name: part.contributors() for name, part in parts.items()},
        "topic_mix": parts["domain"].mix(excess) if "domain" in parts else None,
    }
    return Alarm(data, incident, during, before)


def _expected_rate(counts: Counts, scan: Scan, incident: Incident) -> float:
    series, span = incident.series, slice(incident.start, incident.end + 1)
    expected, turns = scan.expected[series, span], counts.turns[series, span]
    judged = ~np.isnan(expected)
    return counts.as_observed(series, float(np.average(expected[judged], weights=turns[judged])), incident.baseline)


def _bunching(traffic: Traffic, turns: Ints) -> float:
    """The design effect of events that share a user or conversation. A few of those cannot show it."""
    actor, event = traffic.actor[turns], traffic.event[turns]
    cluster = np.unique(np.where(actor >= 0, actor, -1 - np.arange(len(turns))), return_inverse=True)[1]
    rate = event.mean()
    if cluster.max() < 7 or rate == 1:
        return 1.0
    return float((np.bincount(cluster, event - rate) ** 2).sum() / (len(turns) * rate * (1 - rate)))


def _interval(events: float, turns: float) -> tuple[float, float]:
    """Jeffreys' 95% interval."""
    low, high = stats.beta.ppf([0.025, 0.975], events + 0.5, turns - events + 0.5)
    return min(float(low), events / turns), max(float(high), events / turns)


class _Split:
    """An incident's excess by the groups of a column: each group's events against its own earlier rate."""

    def __init__(self, traffic: Traffic, column: Column, during: Ints, before: Ints, baseline_rate: float) -> None:
        def tally(turns: Ints) -> tuple[Floats, Floats]:
            codes, size = column.codes[turns], len(column.names)
            events = np.bincount(codes, traffic.event[turns], size)
            return np.bincount(codes, minlength=size).astype(float), events.astype(float)

        self.names, self.baseline_rate = column.names, baseline_rate
        self.turns, self.events = tally(during)
        old_turns, old_events = tally(before)
        self.new = old_turns == 0
        # Scaled to the rate expected at this point of a cycle. A new group is held to the rate of the whole.
        scale = baseline_rate * old_turns.sum() / max(old_events.sum(), 1)
        self.usual = np.where(self.new, baseline_rate, np.minimum(scale * old_events / np.maximum(old_turns, 1), 1))
        self.excess = self.events - self.turns * self.usual
        self.old_share = old_turns / old_turns.sum()

    def contributors(self) -> list[dict[str, Any]]:
        """Groups by what they added, through a higher rate or through more of the traffic at their usual rate."""
        share = self.turns / self.turns.sum()
        grown = np.maximum(share - self.old_share, 0) * self.turns.sum()
        mix = grown * np.maximum(self.usual - self.baseline_rate, 0)
        added = self.excess + mix
        return [
            {
                "group": self.names[code],
                "turns": int(self.turns[code]),
                "count": int(self.events[code]),
                "rate": float(self.events[code] / self.turns[code]),
                "baseline_rate": None if self.new[code] else float(self.usual[code]),
                "traffic_share": float(share[code]),
                "baseline_traffic_share": float(self.old_share[code]),
                "excess": round(float(self.excess[code]), 1),
            }
            for code in np.argsort(-added, kind="stable")[:_CONTRIBUTORS]
            if added[code] >= max(0.05 * added.max(), 0.5)
        ]

    def mix(self, excess: float) -> dict[str, float]:
        """Direct standardisation: the excess that the incident's topics would have brought at their earlier rates."""
        mix = float(self.turns @ self.usual - self.turns.sum() * self.baseline_rate)
        return {
            "excess": round(mix, 1),
            "share": float(np.clip(mix / excess, 0, 1)) if excess > 0 else 0.0,
            "new_domains_excess": round(float(self.excess[self.new].sum()), 1),
        }
