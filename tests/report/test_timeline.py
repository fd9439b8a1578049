import json

import numpy as np
import pandas as pd

from labeler.report.timeline import timeline_section
from labeler.spikes import find_spikes


def table(windows, step="D"):
    row = np.arange(200 * windows)
    refused = row % 200 < np.where(row // 200 == 15, 50, 4)
    times = pd.Timestamp("2025-03-03", tz="UTC") + pd.to_timedelta(row // 200, unit=step)
    return pd.DataFrame({"label": np.where(refused, "FR", "NP"), "timestamp": times, "domain": "<script>"})


def test_incident_is_marked_and_is_the_one_that_spikes_finds():
    timeline = timeline_section(table(20))
    (alarm,) = json.loads(json.dumps(timeline.data, allow_nan=False))["alarms"]
    assert alarm.items() <= find_spikes(table(20)).alarms[0].items()
    assert "Incident" in timeline.svg and "Expected" in timeline.svg
    assert "2025-03-18" in timeline.html and "&lt;script&gt;" in timeline.html and "<script" not in timeline.html


def test_window_fits_the_span():
    assert timeline_section(table(20, "h")).data["window"] == "1h"


def test_short_history_is_said():
    assert "Too little history" in timeline_section(table(4)).html


def test_no_section_without_a_spread_of_times():
    frames = table(1), table(20).drop(columns="timestamp"), table(20).assign(timestamp=pd.NaT)
    assert [timeline_section(frame) for frame in frames] == [None] * 3
