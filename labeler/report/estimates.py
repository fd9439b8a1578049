"""Rates and contrasts as they stand in report.json: raw or corrected, or null with the reason."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, fields
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from labeler.report.turns import OUTCOMES
from labeler.stats.dependence import Design, Mask, Series
from labeler.stats.rates import Contrast, estimate_contrast, estimate_rate, holm

Json = dict[str, Any]

MIN_TURNS = 5


class Corrector(Protocol):
    """Estimates corrected by human codes. `outcome` is one of `OUTCOMES`; masks run over all of `Turns.frame`.

    A result has the keys of the raw estimate that it replaces (rate, low, high; or difference, low, high, p_value
    and the ratio's), or only `reason` where the codes cannot correct it.
    """

    def rate(self, outcome: str, rows: Mask) -> Json: ...

    def contrast(self, outcome: str, first: Mask, second: Mask) -> Json: ...


def no_contrast(reason: str) -> Json:
    """A contrast that could not be estimated."""
    return {**dict.fromkeys(field.name for field in fields(Contrast)), "corrected": False, "reason": reason}


def too_few(sizes: dict[str, int], unit: str = "labelled turns") -> str | None:
    """Why named groups of these sizes cannot be compared, or None if they can."""
    name = min(sizes, key=sizes.__getitem__)
    if sizes[name] >= MIN_TURNS:
        return None
    return (
        f"Too little data: a comparison needs {MIN_TURNS} {unit} on each side, and there are {sizes[name]} in {name}."
    )


def with_correction(raw: Json, correction: Json | None) -> Json:
    """Put a corrected estimate in the raw one's place, and keep that under `raw`."""
    if correction is None:
        return {**raw, "corrected": False}
    if correction.get("low") is None:
        return {**raw, "corrected": False, "not_corrected": correction.get("reason")}
    counts = {key: raw[key] if key in ("count", "n") else None for key in raw}
    return {**counts, **correction, "corrected": True, "raw": raw}


class Groups:
    """Estimates for groups of the cells into which `cell` sorts the rows of `frame`, a part of `Turns.frame`."""

    def __init__(
        self,
        frame: pd.DataFrame,
        cell: ArrayLike,
        corrector: Corrector | None = None,
        total: int | None = None,
        outcomes: Sequence[str] = OUTCOMES,
    ) -> None:
        self.keys, position = np.unique(np.asarray(cell), return_inverse=True)
        self.design = Design(frame["cluster"].to_numpy(), position)
        self.series = {outcome: Series(self.design, frame[outcome].to_numpy()) for outcome in outcomes}
        self.corrector, self.index, self.total = corrector, frame.index.to_numpy(), total or len(frame)

    def size(self, group: Mask) -> int:
        return int(self.design.sizes[group].sum())

    def rows(self, group: Mask) -> Mask:
        """A group of cells as a mask over all the turns."""
        mask = np.zeros(self.total, dtype=bool)
        mask[self.index] = group[self.design.cell]
        return mask

    def rates(self, group: Mask) -> dict[str, Json] | None:
        """Each outcome's rate, or None for an empty group."""
        if not self.size(group):
            return None
        return {
            outcome: with_correction(
                asdict(estimate_rate(series, group)),
                self.corrector.rate(outcome, self.rows(group)) if self.corrector else None,
            )
            for outcome, series in self.series.items()
        }

    def contrasts(self, first: Mask, second: Mask, names: tuple[str, str], unit: str = "labelled turns") -> Json:
        """Each outcome's rate in the first group minus that in the second."""
        if reason := too_few(dict(zip(names, (self.size(first), self.size(second)), strict=True)), unit):
            return {outcome: no_contrast(reason) for outcome in self.series}
        return {
            outcome: self.corrected(outcome, estimate_contrast(series, first, second), first, second)
            for outcome, series in self.series.items()
        }

    def corrected(self, outcome: str, raw: Contrast, first: Mask, second: Mask) -> Json:
        fixed = self.corrector.contrast(outcome, self.rows(first), self.rows(second)) if self.corrector else None
        return {**with_correction(asdict(raw), fixed), "reason": None}


def adjust(family: Sequence[Json]) -> None:
    """Add Holm's `p_adjusted` to a family of results of `Groups.contrasts`, outcome by outcome."""
    for outcome in family[0] if family else ():
        members = [contrasts[outcome] for contrasts in family]
        for member, adjusted in zip(members, holm([member["p_value"] for member in members]), strict=True):
            member["p_adjusted"] = adjusted
