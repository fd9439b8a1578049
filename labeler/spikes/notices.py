"""What an operator should know besides the alarms: things that could fake one, or hide one."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from labeler.spikes.series import MAX_GROUPS, Counts
from labeler.spikes.traffic import Traffic
from labeler.spikes.windows import plain
from labeler.stats.alarms import Scan

_NOTABLE_REPEATS = 10


def labeler_changes(traffic: Traffic) -> list[str]:
    """A new classifier moves the rate without any change in the assistant."""
    if "labeler_id" not in traffic.frame:
        return []
    codes, names = pd.factorize(traffic.frame["labeler_id"])
    if len(names) < 2:
        return []
    at = plain(traffic.windows.starts[traffic.windows.index[np.argmax(codes == 1)]])
    more = f", and {len(names) - 2} more follow" if len(names) > 2 else ""
    return [
        f"labeler_id changes from {names[0]} to {names[1]} in the window from {at}{more}. A change in the rate may "
        "come from the classifier; label the whole period with one."
    ]


def repeats(traffic: Traffic, overall: Counts) -> list[str]:
    """Discounting is said aloud, since one request refused many times may still be worth a look."""
    discounted = (overall.events - overall.weighted_events)[0]
    worst = int(np.argmax(discounted))
    if discounted[worst] < max(_NOTABLE_REPEATS, 0.25 * overall.events[0, worst]):
        return []
    return [
        f"Repeats by one user or conversation, or of one prompt, were discounted: most in the window from "
        f"{plain(traffic.windows.starts[worst])}, {discounted[worst]:,.0f} of {overall.events[0, worst]:,.0f}."
    ]


def merged_groups(traffic: Traffic, by: list[str]) -> list[str]:
    return [
        f"{column} has {len(traffic.columns[column].names):,} groups; all but the {MAX_GROUPS} largest are watched "
        "together as (other)."
        for column in by
        if len(traffic.columns[column].names) > MAX_GROUPS
    ]


def series_status(traffic: Traffic, counts: Counts, scan: Scan) -> list[dict[str, Any]]:
    """Each series as of its latest window. One whose latest window could not be judged is not called ok."""
    ongoing = {incident.series: incident.baseline for incident in scan.incidents if incident.state == "ongoing"}
    baselines = scan.latest_baseline | ongoing
    rows = []
    for series, name in enumerate(counts.groups.names):
        seen = np.flatnonzero(counts.turns[series])
        last = seen[-1]
        expected = float(scan.expected[series, last])
        usual = None if np.isnan(expected) else counts.as_observed(series, expected, baselines[series])
        rows.append(
            {
                "group": name,
                "column": counts.column,
                "status": "alarm" if series in ongoing else "insufficient_history" if usual is None else "ok",
                "windows": len(seen),
                "windows_judged": int(np.isfinite(scan.expected[series]).sum()),
                "latest": {
                    "start": plain(traffic.windows.starts[last]),
                    "turns": int(counts.turns[series, last]),
                    "count": int(counts.events[series, last]),
                    "rate": float(counts.events[series, last] / counts.turns[series, last]),
                    "baseline_rate": usual,
                },
            }
        )
    return rows
