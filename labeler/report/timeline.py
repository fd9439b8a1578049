"""The report's section on refusal over time: the rate, its expected band, and incidents."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from labeler.report.page import PALETTE, figure_style, figure_svg, render
from labeler.spikes.explain import explain
from labeler.spikes.notices import labeler_changes
from labeler.spikes.series import watch_series
from labeler.spikes.summary import STATES, contributors_text, period_text
from labeler.spikes.traffic import place_turns
from labeler.spikes.windows import Windows, parse_window, parse_zone, plain
from labeler.stats.alarms import FALSE_ALARM_RATE, MIN_HISTORY

_MIN_TURNS = 40
_MAX_WINDOWS = 800


@dataclass(frozen=True)
class Timeline:
    """`data` is ready for JSON, `svg` is the chart alone, and `html` is the section with its heading."""

    data: dict[str, Any]
    svg: Markup
    html: Markup


def timeline_section(frame: pd.DataFrame) -> Timeline | None:
    """The section for a frame from `read_labels`, or None where its turns do not spread over time."""
    window = _choose_window(frame)
    if window is None:
        return None
    traffic = place_turns(frame, parse_window(window), parse_zone("UTC"))
    ((counts, scan),) = watch_series(traffic, (), FALSE_ALARM_RATE)
    windows = traffic.windows
    rate = counts.events[0] / counts.turns[0]
    # The test discounts repeats, so that is the rate which belongs beside its band.
    tested = counts.weighted_events[0] / counts.weighted_turns[0]
    lines = {
        "rate": rate,
        "tested_rate": tested,
        "expected": scan.expected[0],
        "low": scan.low[0],
        "high": scan.high[0],
    }
    data = {
        "window": windows.name,
        "enough_history": bool(np.isfinite(scan.expected).any()),
        "windows": [
            {"start": plain(start), "turns": int(counts.turns[0, i]), "count": int(counts.events[0, i])}
            | {name: None if np.isnan(line[i]) else round(float(line[i]), 6) for name, line in lines.items()}
            for i, start in enumerate(windows.starts)
        ],
        "alarms": [explain(traffic, counts, scan, incident).data for incident in scan.incidents],
        "warnings": [*traffic.warnings, *labeler_changes(traffic)],
    }
    spans = [(incident.start, incident.end) for incident in scan.incidents]
    wide, narrow = (_chart(windows, lines, counts.turns[0], spans, width) for width in (9.0, 4.2))
    html = render(
        "timeline.html.j2",
        data=data,
        wide=wide,
        narrow=narrow,
        min_history=MIN_HISTORY,
        states=STATES,
        period=period_text,
        contributors=contributors_text,
    )
    return Timeline(data, wide, Markup(html))


def _choose_window(frame: pd.DataFrame) -> str | None:
    """Days where there are enough of them, else the longest window that leaves something to judge."""
    labelled = frame["label"].notna()
    if "timestamp" not in frame or labelled.sum() < _MIN_TURNS:
        return None
    times = frame["timestamp"][labelled].dropna()
    if len(times) < max(labelled.sum() / 2, _MIN_TURNS):
        return None
    minutes = np.unique(times.dt.tz_localize(None).to_numpy("datetime64[m]").astype(np.int64))
    sizes = {
        name: len(np.unique(minutes // (pd.Timedelta(parse_window(name)).total_seconds() // 60)))
        for name in ("1d", "1h", "10m")
    }
    if sizes["1d"] > _MAX_WINDOWS:
        return "1w"
    enough = [name for name, size in sizes.items() if size > MIN_HISTORY]
    return next(iter(enough or [name for name, size in sizes.items() if size >= 3]), None)


@figure_style()
def _chart(
    windows: Windows, lines: dict[str, np.ndarray], turns: np.ndarray, spans: list[tuple[int, int]], width: float
) -> Markup:
    from matplotlib import dates, ticker
    from matplotlib.figure import Figure

    starts, ends = (dates.date2num(pd.DatetimeIndex(e).tz_localize(None)) for e in (windows.starts, windows.ends))
    gaps = np.flatnonzero(starts[1:] - ends[:-1] > 1e-6) + 1

    def broken(values: np.ndarray, each: int = 1) -> np.ndarray:
        """No line is drawn across a time without traffic."""
        return np.insert(np.repeat(values, each), gaps * each, np.nan)

    edges = np.insert(np.column_stack([starts, ends]).ravel(), gaps * 2, np.nan)
    middle = broken((starts + ends) / 2)
    figure = Figure(figsize=(width, 3.6), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(4, 1))
    low, high = broken(lines["low"], 2), broken(lines["high"], 2)
    if np.isfinite(low).any():
        top.fill_between(edges, low, high, color=PALETTE["NP"], alpha=0.16, linewidth=0, label="Expected (95%)")
        top.plot(edges, broken(lines["expected"], 2), color=PALETTE["NP"], linewidth=0.8)
    for number, (first, last) in enumerate(spans):
        label = None if number else "Incident"
        top.axvspan(starts[first], ends[last], color=PALETTE["sensitive"], alpha=0.3, linewidth=0.6, label=label)
    size = 3 if len(starts) <= 120 else 1
    top.plot(middle, broken(lines["rate"]), "o-", color=PALETTE["refusal"], markersize=size, lw=1, label="Refusal rate")
    differs = lines["rate"] > 1.15 * lines["tested_rate"]
    if differs.any():
        style: dict[str, Any] = {"color": PALETTE["ink"], "markersize": size + 1, "label": "Repeats discounted"}
        top.plot((starts + ends)[differs] / 2, lines["tested_rate"][differs], "x", **style)
    # A window of a few turns has a band up to 100%, which would flatten everything else.
    ceiling = np.nanmax([lines["rate"].max(), np.quantile(np.nan_to_num(lines["high"]), 0.8), 0.005])
    top.set_ylim(-0.015 * ceiling, 1.08 * ceiling)
    top.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    top.grid(axis="y")
    top.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4 if width > 6 else 2, borderaxespad=0.2)
    bottom.fill_between(edges, broken(turns, 2), color=PALETTE["muted"], alpha=0.45, linewidth=0)
    bottom.set(ylabel="Turns", ylim=(0, None), xlim=(starts[0], ends[-1]))
    bottom.yaxis.set_major_locator(ticker.MaxNLocator(2, integer=True))
    bottom.yaxis.set_major_formatter("{x:,.0f}")
    locator = dates.AutoDateLocator(minticks=3, maxticks=10 if width > 6 else 6)
    bottom.xaxis.set_major_locator(locator)
    bottom.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    return figure_svg(figure)
