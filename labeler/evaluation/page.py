"""The evaluation as one HTML page, with its reliability diagrams."""

from __future__ import annotations

import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from labeler.evaluation import tables
from labeler.evaluation.tables import Data
from labeler.report.page import PALETTE, figure_style, figure_svg, render

_AXES = {
    "code": ("The label", "Probability given to the label", "Share of labels that are right"),
    "refuses": ("Refusal", "Probability given to refusal", "Share of turns that refuse"),
}
_MARKS = ((PALETTE["NP"], "o"), (PALETTE["sensitive"], "s"), (PALETTE["MN"], "^"), (PALETTE["muted"], "D"))


def _diagram(name: str, curves: dict[str, list[Data]]) -> Markup:
    """Stated probability against what happened, above the number of turns behind each point."""
    title, across, up = _AXES[name]
    with figure_style():
        figure = Figure(figsize=(4.3, 4.7), layout="constrained")
        top, bottom = figure.subplots(2, 1, sharex=True, height_ratios=[4, 1])
        top.plot([0, 1], [0, 1], color=PALETTE["muted"], linestyle="--", linewidth=0.8)
        for number, ((labeler, bins), (colour, marker)) in enumerate(zip(curves.items(), _MARKS, strict=False)):
            stated = np.array([each["probability"] for each in bins])
            value, low, high = (np.array([each["observed"][key] for each in bins]) for key in ("value", "low", "high"))
            spread = [value - low, high - value]
            top.errorbar(stated, value, spread, fmt=marker, color=colour, ms=5, elinewidth=1, label=labeler[-40:])
            width = 0.09 / len(curves)
            left = np.clip(np.ceil(stated * 10) - 1, 0, 9) / 10 + 0.005 + number * width
            bars = bottom.bar(left, [each["n"] for each in bins], width, align="edge", color=colour)
            if len(curves) == 1:
                bottom.bar_label(bars, fmt="{:,.0f}", fontsize=7.5, color=PALETTE["muted"])
        top.set(title=title, ylabel=up, xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
        top.grid()
        top.yaxis.set_major_formatter(PercentFormatter(1))
        bottom.set(xlabel=across, ylabel="Turns")
        bottom.xaxis.set_major_formatter(PercentFormatter(1))
        bottom.yaxis.set_major_locator(MaxNLocator(2, integer=True))
        if len(curves) > 1:
            figure.legend(loc="outside lower left")
        return figure_svg(figure)


def _diagrams(block: Data) -> list[Markup]:
    diagrams = []
    for name in _AXES:
        found = ((each["labeler"], tables.questions(each).get(name)) for each in (block, *block["comparisons"]))
        if curves := {labeler: s["calibration"]["bins"] for labeler, s in found if s and s["calibration"]}:
            diagrams.append(_diagram(name, curves))
    return diagrams


def evaluation_page(data: Data) -> str:
    blocks = [(block, _diagrams(block)) for block in (data, data["model_labelled"]) if block]
    return render("evaluation.html.j2", data=data, blocks=blocks, tables=tables)
