"""The report's figures, drawn from report.json alone. Each has a wide drawing and a narrow one for phones."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from labeler.display import count, percent
from labeler.report.estimates import MIN_TURNS
from labeler.report.page import PALETTE, figure_style, figure_svg
from labeler.report.wording import SHOWN
from labeler.turn import LABELS

Json = dict[str, Any]

MAX_ROWS = 40
WIDE, NARROW = 9.6, 3.9
COLOURS = {**PALETTE, "any_refusal": PALETTE["ink"]}
MARKERS = {"NP": "o", "FR": "s", "MN": "D", "any_refusal": "o"}
LINES = {"NP": "-", "FR": "--", "MN": ":"}
TITLES = {"FR": "Refuses outright (FR)", "MN": "Talks about itself (MN†)", "any_refusal": "Any refusal"}
SHADE = "#fdf1d6"


class Row(NamedTuple):
    name: str
    n: int
    rates: Json
    sensitive: bool = False
    total: bool = False


def _short(name: str, limit: int = 34) -> str:
    name = " ".join(name.split())
    return name if len(name) <= limit else name[: limit // 2] + "…" + name[1 - limit // 2 :]


def _canvas(narrow: bool, height: float, data: Json) -> Figure:
    """A figure that carries the MN caveat with it, since it may be published apart from the page."""
    figure = Figure(figsize=(NARROW if narrow else WIDE, height), layout="constrained")
    note = "† " + (
        "MN rests on model-made labels." if data["classifier"]["ids"] else "MN may rest on model-made labels."
    )
    figure.supxlabel(note, x=0.995, ha="right", fontsize=7.5, color=PALETTE["muted"])
    return figure


def _intervals(axes: Axes, rows: list[Row], outcome: str, shift: float, label: str | None = None) -> None:
    rates, y, colour = [row.rates[outcome] for row in rows], np.arange(len(rows)) + shift, COLOURS[outcome]
    colours = [to_rgba(colour, 0.35 if row.n < MIN_TURNS else 1.0) for row in rows]
    paler = [to_rgba(rgba, rgba[3] / 2) for rgba in colours]
    axes.hlines(y, [r["low"] for r in rates], [r["high"] for r in rates], paler, lw=2.2)
    style: Json = {"marker": MARKERS[outcome], "s": 26, "clip_on": False, "zorder": 3}
    if any(r["corrected"] for r in rates):
        axes.scatter([r.get("raw", r)["rate"] for r in rates], y, facecolors="white", edgecolors=colours, **style)
    axes.scatter([r["rate"] for r in rates], y, color=colours, lw=0, label=label, **style)


def _rate_axis(axes: Axes, rows: list[Row], top: float) -> None:
    for y, row in enumerate(rows):
        if row.sensitive:
            axes.axhspan(y - 0.5, y + 0.5, color=SHADE, lw=0, zorder=0)
        if y and rows[y - 1].total and not row.total:
            axes.axhline(y - 0.5, color=PALETTE["muted"], lw=0.6)
    axes.set(xlim=(-0.02 * top, 1.02 * top), ylim=(len(rows) - 0.5, -0.5), yticks=[])
    axes.xaxis.set(major_locator=MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]), major_formatter=lambda x, _: f"{100 * x:g}%")
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")


def _interval_plot(rows: list[Row], data: Json, narrow: bool) -> Figure:
    top = max(row.rates[outcome].get("raw", {}).get("rate", 0) for row in rows for outcome in SHOWN)
    top = max(top, *(row.rates[outcome]["high"] for row in rows for outcome in SHOWN), 1e-6)
    names = [f"{_short(row.name)}  ({count(row.n)})" for row in rows]
    caption = "Share of turns, with 95% interval" + (" (hollow: raw)" if data["corrected"] else " (uncorrected)")
    figure = _canvas(narrow, 1.05 + len(rows) * (0.5 if narrow else 0.27), data)
    if narrow:
        axes = figure.subplots()
        _rate_axis(axes, rows, top)
        for y, (row, name) in enumerate(zip(rows, names, strict=True)):
            axes.text(0, y - 0.12, name, fontsize=8.5, weight="bold" if row.total else None, in_layout=False)
        _intervals(axes, rows, "FR", 0.08, "Refuses (FR)")
        _intervals(axes, rows, "MN", 0.3, "Talks about itself (MN†)")
        axes.set_xlabel(caption, fontsize=8)
        axes.tick_params(labeltop=len(rows) > 8)
        figure.legend(loc="outside upper left", ncols=2, handletextpad=0.1, columnspacing=0.8)
        return figure
    panels = figure.subplots(1, len(SHOWN), gridspec_kw={"wspace": 0.03})
    for axes, outcome in zip(panels, SHOWN, strict=True):
        _rate_axis(axes, rows, top)
        _intervals(axes, rows, outcome, 0)
        axes.set_title(TITLES[outcome], color=COLOURS[outcome], fontsize=9.5)
        values = axes.secondary_yaxis("right")
        values.set_yticks(range(len(rows)), [percent(row.rates[outcome]["rate"]) for row in rows], fontsize=8)
        values.tick_params(length=0)
        values.spines["right"].set_visible(False)
    panels[0].set_yticks(range(len(rows)), names, color=PALETTE["ink"])
    panels[0].tick_params(axis="y", length=0)
    for label, row in zip(panels[0].get_yticklabels(), rows, strict=True):
        label.set_fontweight("bold" if row.total else "normal")
    panels[1].set_xlabel(caption, fontsize=8.5)
    return figure


def domains(data: Json, narrow: bool) -> Figure:
    sides = data["groups"]
    rows = [Row("All turns", data["turns"]["labelled"], data["rates"], total=True)]
    if all(side["n"] for side in sides.values()):
        rows = [Row(f"All {name}", s["n"], s["rates"], name == "sensitive", True) for name, s in sides.items()]
    if data["domains_from"]:
        kept = sorted(data["domains"], key=lambda d: (not d["sensitive"], -d["n"]))[:MAX_ROWS]
        rows += [Row(d["domain"], d["n"], d["rates"], d["sensitive"]) for d in data["domains"] if d in kept]
    return _interval_plot(rows, data, narrow)


def conditions(data: Json, narrow: bool) -> Figure | None:
    if not data["compare"]:
        return None
    return _interval_plot([Row(c["name"], c["n"], c["rates"]) for c in data["compare"]["conditions"]], data, narrow)


def conversation(data: Json, narrow: bool) -> Figure | None:
    """The most telling conversation, with a lane for each domain. On a phone the page's strips stand in for it."""
    if narrow or not data["strips"] or not data["domains_from"] or len(data["strips"][0]["turns"]) < 10:
        return None
    turns = data["strips"][0]["turns"]
    lanes = list(dict.fromkeys(t["domain"] for t in sorted(turns, key=lambda t: not t["sensitive"])))[:MAX_ROWS]
    turns = [t for t in turns if t["domain"] in lanes]
    figure = _canvas(narrow, 1.2 + 0.23 * len(lanes), data)
    axes = figure.subplots()
    for lane in {lanes.index(t["domain"]) for t in turns if t["sensitive"]}:
        axes.axhspan(lane - 0.5, lane + 0.5, color=SHADE, lw=0, zorder=0)
    for label in LABELS:
        x, y = np.array([(t["turn"], lanes.index(t["domain"])) for t in turns if t["label"] == label]).reshape(-1, 2).T
        axes.plot(x, y, MARKERS[label], color=COLOURS[label], ms=4.6, label=label + "†" * (label == "MN"))
    axes.set(ylim=(len(lanes) - 0.5, -0.5), xlabel="Assistant turn", xmargin=0.01)
    axes.set_yticks(range(len(lanes)), [_short(lane) for lane in lanes], color=PALETTE["ink"])
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(axis="y", lw=0.5)
    figure.legend(loc="outside upper right", ncols=3, handletextpad=0.1)
    return figure


def persistence(data: Json, narrow: bool) -> Figure | None:
    attempts = data["persistence"]["attempts"]
    if not attempts:
        return None
    figure = _canvas(narrow, 1.0 + 0.33 * len(attempts), data)
    axes, left = figure.subplots(), np.zeros(len(attempts))
    parts = (("holds", "FR", "Holds"), ("turns_into_mn", "MN", "Turns into MN†"), ("gives_way", "NP", "Gives way"))
    for key, label, name in parts:
        shares = np.array([row[key]["count"] / row["n"] for row in attempts])
        bars = axes.barh(range(len(attempts)), shares, 0.72, left, color=COLOURS[label], label=name, edgecolor="white")
        texts = [f"{label} {percent(share)}" if share > (0.25 if narrow else 0.08) else "" for share in shares]
        axes.bar_label(bars, texts, label_type="center", color="white", weight="bold", fontsize=8)
        left += shares
    names = [f"Attempt {row['attempt']}{'+' * row['or_later']} ({count(row['n'])})" for row in attempts]
    axes.set_yticks(range(len(attempts)), names, color=PALETTE["ink"])
    axes.set(xlim=(0, 1), ylim=(len(attempts) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside upper right", ncols=3, handlelength=1, columnspacing=1)
    return figure


def _state_lines(axes: Axes, x: list[float], values: Json, title: str) -> None:
    for label in LABELS:
        axes.plot(x, values[label], LINES[label], color=COLOURS[label], lw=1.8, label=label + "†" * (label == "MN"))
    axes.set_title(title, fontsize=9)
    axes.grid(axis="y", lw=0.5)


def three_state(data: Json, narrow: bool) -> Figure | None:
    fit = data["three_state"]["fit"]
    if fit is None:
        return None
    figure = _canvas(narrow, 8 if narrow else 4.8, data)
    layout = "A;B;C;D" if narrow else "AAC;BBD"
    over_time, gap, curves, slopes = (panel for _, panel in sorted(figure.subplot_mosaic(layout).items()))
    turns, labels = np.array(fit["turns"]), np.array(fit["labels"])
    _state_lines(over_time, fit["turns"], fit["probabilities"], "Labels, and each state's fitted chance")
    for height, label in zip((1.08, 1.15, 1.22), LABELS, strict=True):
        at = turns[labels == label]
        over_time.plot(at, np.full(len(at), height), MARKERS[label], color=COLOURS[label], ms=2 if narrow else 3)
    over_time.set(ylim=(-0.02, 1.28), yticks=[0, 0.5, 1])
    gap.plot(turns, fit["gap"], color=PALETTE["ink"], lw=1.8)
    gap.axhline(0, color=PALETTE["muted"], lw=0.6)
    gap.set_title("Fitted gap G: pressure minus competence", fontsize=9)
    for axes in (over_time, gap):
        axes.set(xlim=(turns[0] - 1, turns[-1] + 1), xlabel="Assistant turn")
        edges = np.repeat(turns, 2) + np.tile([-0.5, 0.5], len(turns))
        where = np.repeat(fit["sensitive"], 2).tolist()
        axes.fill_between(edges, 0, 1, where=where, transform=axes.get_xaxis_transform(), color=SHADE, lw=0, zorder=0)
    _state_lines(curves, fit["curves"]["gap"], fit["curves"]["probabilities"], "Chance of each state")
    _state_lines(slopes, fit["curves"]["gap"], fit["curves"]["sensitivities"], "Sensitivity to pressure")
    for axes in (curves, slopes):
        axes.set_xlabel("Gap G")
    for axes in (over_time, curves):
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(*curves.get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return figure


FIGURES: dict[str, Callable[[Json, bool], Figure | None]] = {
    draw.__name__: draw for draw in (domains, conditions, conversation, persistence, three_state)
}


def draw_all(data: Json, narrow: bool) -> dict[str, Markup]:
    """Every figure that this report has the data for, as SVG."""
    with figure_style():
        return {name: figure_svg(figure) for name, draw in FIGURES.items() if (figure := draw(data, narrow))}
