"""`find_spikes`: from a labels table to alarms that explain themselves."""

from __future__ import annotations

import hashlib
import json
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from labeler.display import printable
from labeler.errors import InputError
from labeler.spikes import notices
from labeler.spikes.explain import Alarm, explain
from labeler.spikes.prometheus import prometheus_text
from labeler.spikes.series import watch_series
from labeler.spikes.state import read_state, split_new, write_state
from labeler.spikes.summary import summary_text
from labeler.spikes.traffic import WATCHES, Traffic, load_traffic
from labeler.spikes.wordings import add_wordings
from labeler.stats.alarms import FALSE_ALARM_RATE
from labeler.table.read import LabelsSource

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
_WATCH_NAMES = {name.lower(): name for name in WATCHES} | dict.fromkeys(("refusals", "refuses", "any"), "refusal")
_SAME_ONSET = 2  # Windows by which a group's alarm may begin before or after the overall one that it belongs to.


@dataclass(frozen=True)
class Spikes:
    """`data` is what `labeler spikes --json` prints."""

    data: dict[str, Any]
    _state: str | os.PathLike[str] | None = field(default=None, repr=False)
    _reported: list[dict[str, Any]] = field(default_factory=list, repr=False)

    @property
    def alarms(self) -> list[dict[str, Any]]:
        return self.data["alarms"]

    def summary(self) -> str:
        return summary_text(self.data)

    def prometheus(self) -> str:
        return prometheus_text(self.data)

    def mark_reported(self) -> None:
        """Write the state file, if there is one. Call it after delivering the alarms, so that a failure loses none."""
        if self._state is not None:
            write_state(self._state, self._reported)


def find_spikes(
    labels: LabelsSource,
    *,
    window: str | int | None = None,
    by: str | Sequence[str] = (),
    watch: str = "refusal",
    false_alarm_rate: float = FALSE_ALARM_RATE,
    timezone: str = "UTC",
    user_column: str | None = None,
    state: str | os.PathLike[str] | None = None,
) -> Spikes:
    """Find rises in the refusal rate of a labels table, overall and in each group of the `by` columns.

    `window` is a time such as "1h" (one day by default) or a number of turns. `false_alarm_rate` is for each window,
    over all series together. Incidents that the `state` file lists move from `alarms` to `already_reported`.
    """
    if watch.lower() not in _WATCH_NAMES:
        raise InputError(f"--watch {watch!r}: choose refusal, FR or MN")
    if not 1e-9 <= false_alarm_rate <= 0.1:
        raise InputError(f"--false-alarm-rate {false_alarm_rate}: give a number from 1e-9 to 0.1, such as 0.001")
    watch = _WATCH_NAMES[watch.lower()]
    names = (name.strip() for part in ([by] if isinstance(by, str) else by) for name in part.split(","))
    columns = list(dict.fromkeys(filter(None, names)))
    reported = [] if state is None else read_state(state)
    traffic = load_traffic(labels, window=window, by=columns, watch=watch, timezone=timezone, user=user_column)
    watched = watch_series(traffic, columns, false_alarm_rate)
    found = [explain(traffic, counts, scan, incident) for counts, scan in watched for incident in scan.incidents]
    found.sort(key=lambda alarm: alarm.incident.start)
    _relate(traffic, found, watch)
    add_wordings(labels, traffic, found)
    alarms, known, reported = split_new([alarm.data for alarm in found], reported, watch)

    series = [row for counts, scan in watched for row in notices.series_status(traffic, counts, scan)]
    unjudged = series[0]["status"] == "insufficient_history"
    warnings = [*traffic.warnings, *notices.labeler_changes(traffic), *notices.repeats(traffic, watched[0][0])]
    warnings += notices.merged_groups(traffic, columns)
    for warning in warnings:
        log.warning("warning: %s", printable(warning))
    data = {
        "format_version": FORMAT_VERSION,
        "status": "alarm" if alarms else "insufficient_history" if unjudged else "ok",
        "alarms": alarms,
        "already_reported": known,
        "warnings": warnings,
        "watch": watch,
        "window": traffic.windows.name,
        "timezone": timezone if traffic.windows.timed else None,
        "false_alarm_rate": false_alarm_rate,
        "turns": len(traffic.event),
        "skipped": traffic.skipped,
        "last_turn": traffic.frame["timestamp"].max().isoformat() if traffic.windows.timed else None,
        "series": series,
    }
    return Spikes(data, state, reported)


def _relate(traffic: Traffic, alarms: list[Alarm], watch: str) -> None:
    """Name each alarm, tie a group's to the overall one it is part of, and say which classifiers it rests on."""
    for alarm in alarms:
        identity = json.dumps([watch, *(alarm.data[name] for name in ("column", "group", "start"))])
        alarm.data["id"] = hashlib.sha256(identity.encode()).hexdigest()[:12]
        ids = traffic.frame.get("labeler_id")
        used = [] if ids is None else ids.iloc[np.r_[alarm.before, alarm.during]].dropna().unique()
        alarm.data["labeler_ids"] = [str(name) for name in used]
    overall = [alarm for alarm in alarms if alarm.data["column"] is None]
    for alarm in alarms:
        parents = (whole.data["id"] for whole in overall if alarm.data["column"] and _belongs(alarm, whole))
        alarm.data["part_of"] = next(parents, None)


def _belongs(part: Alarm, whole: Alarm) -> bool:
    """A small group takes longer to show a general rise. A later and much steeper rise is an event of its own."""
    lag = part.incident.start - whole.incident.start
    if lag < -_SAME_ONSET or part.incident.start > whole.incident.end or part.incident.end < whole.incident.start:
        return False
    steeper = part.data["rate"] * whole.data["baseline_rate"] > 2 * whole.data["rate"] * part.data["baseline_rate"]
    return lag <= _SAME_ONSET or not steeper
