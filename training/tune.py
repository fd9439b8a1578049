"""Calibration and the cascade's gate, fitted on held-out rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from labeler.models.calibration import Doubles, Platt, fit_platt
from labeler.models.tfidf import HEADS, META, REFUSES, Floats
from labeler.training.example import Example, Labeller
from labeler.training.targets import target_matrix

_FEWEST_ROWS = 20
# The share of held-out labels that the cascade may decide otherwise than the always-on blend, on each side of a gate.
_TOLERANCE = 0.002
# The least reach of a gate, in logits. Few replies lie above the boundary, so doubting them costs less.
_BELOW, _ABOVE = 2.0, 2.5


def _rows_for(head: int, examples: Sequence[Example], targets: Floats) -> tuple[list[int], Labeller | None]:
    """The rows to calibrate a head on: human codes where there are enough, and otherwise whatever is known."""
    known = [row for row, e in enumerate(examples) if not np.isnan(targets[row, head]) and not e.disputed]
    human = [row for row in known if (examples[row].meta_by if head == META else examples[row].labelled_by) == "person"]
    if head in (REFUSES, META) and len(human) >= _FEWEST_ROWS:
        return human, "person"
    if len(known) < _FEWEST_ROWS:
        return [], None
    return known, "person" if len(human) == len(known) else "model"


def calibrate_heads(logits: Floats, examples: Sequence[Example]) -> tuple[dict[str, Platt], dict[str, Labeller | None]]:
    """Each head's map, and whose labels it was fitted to."""
    targets = target_matrix(examples)
    maps, labellers = {}, {}
    for head, name in enumerate(HEADS):
        rows, labellers[name] = _rows_for(head, examples, targets)
        maps[name] = fit_platt(logits[rows, head], targets[rows, head], prior_strength=2.0)
    return maps, {name: labellers[name] for name in HEADS[:2]}


def choose_gate(first: Floats, first_maps: dict[str, Platt], decisions: Doubles) -> dict[str, list[float]]:
    """The narrowest ranges of first-stage logits outside which the encoder hardly ever changes the answer.

    `decisions` are the calibrated logits of the always-on blend. No labels are needed.
    """
    gate, allowed = {}, int(_TOLERANCE * len(first))
    for head in (REFUSES, META):
        platt = first_maps[HEADS[head]]
        boundary = -platt.intercept / platt.slope
        raised = np.sort(first[decisions[:, head] > 0, head])[allowed:]
        lowered = np.sort(first[decisions[:, head] <= 0, head])[::-1][allowed:]
        low, high = min([boundary - _BELOW, *raised[:1]]), max([boundary + _ABOVE, *lowered[:1]])
        gate[HEADS[head]] = [round(float(low) - 0.01, 2), round(float(high) + 0.01, 2)]
    return gate
