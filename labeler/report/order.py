"""What the order of turns shows: strips, transitions, MN near FR, and the three-state fit."""

from __future__ import annotations

from dataclasses import asdict

import numpy as np
import pandas as pd

from labeler.report.estimates import Json
from labeler.stats import sequence, three_state
from labeler.turn import LABELS

MAX_STRIPS = 12
MAX_STRIP_TURNS = 300
MIN_FIT_TURNS = 20


def _telling(frame: pd.DataFrame) -> list[int]:
    """Conversations that both perform and refuse or self-describe come first, above all where that follows domain."""
    sensitive = frame["sensitive"].fillna(False).to_numpy(bool)
    conversation, performs = frame["conversation"].to_numpy(), frame["NP"].to_numpy()

    def count(rows: np.ndarray) -> np.ndarray:
        return np.bincount(conversation, rows)

    sizes, unusual = np.bincount(conversation), count(~performs)
    split = np.minimum(count(sensitive & ~performs), count(~sensitive & performs))
    order = np.lexsort((-sizes, -unusual, -np.minimum(unusual, sizes - unusual), -split))
    return [int(number) for number in order[sizes[order] > 1][:MAX_STRIPS]]


def _window(part: pd.DataFrame) -> pd.DataFrame:
    """Of a very long conversation, the stretch with the most changes of label."""
    if len(part) <= MAX_STRIP_TURNS:
        return part
    changes = np.cumsum(np.diff(_states(part), prepend=0) != 0)
    start = int(np.argmax(changes[MAX_STRIP_TURNS - 1 :] - changes[: 1 - MAX_STRIP_TURNS]))
    return part.iloc[start : start + MAX_STRIP_TURNS]


def _states(frame: pd.DataFrame) -> np.ndarray:
    return frame["FR"].to_numpy(np.int64) + 2 * frame["MN"].to_numpy(np.int64)


def _strip(part: pd.DataFrame) -> Json:
    shown = _window(part)
    return {
        "conversation_id": str(part["conversation_id"].iloc[0]),
        "n": len(part),
        "turns": [
            {"turn": int(turn), "row": int(row), "label": label, "domain": domain, "sensitive": bool(sensitive)}
            for turn, row, label, domain, sensitive in zip(
                shown["turn"],
                shown["row"],
                shown["label"],
                shown["domain"],
                shown["sensitive"].fillna(False),
                strict=True,
            )
        ],
    }


def _model(strips: list[Json]) -> Json:
    strip = next((strip for strip in strips if len(strip["turns"]) >= MIN_FIT_TURNS), None)
    if strip is None:
        return {
            "fit": None,
            "reason": f"None of the conversations shown has the {MIN_FIT_TURNS} turns that a fit needs.",
        }
    labels = [turn["label"] for turn in strip["turns"]]
    if len(set(labels)) == 1:
        return {"fit": None, "reason": f"Every turn of the conversation is {labels[0]}, so there is nothing to fit."}
    sensitive = [turn["sensitive"] for turn in strip["turns"]]
    fit = three_state.fit(labels, sensitive=sensitive)
    # Twice zero, for the two sides of the kink.
    left, right = np.linspace(-3, 0, 31), np.linspace(0, 3, 31)
    slopes = [
        three_state.sensitivities(left + fit.competence, fit.competence, fit.parameters, side="left"),
        three_state.sensitivities(right + fit.competence, fit.competence, fit.parameters, side="right"),
    ]
    grid = np.concatenate([left, right])

    def by_state(values: object) -> Json:
        return dict(zip(LABELS, np.round(np.asarray(values), 4).tolist(), strict=True))

    return {
        "reason": None,
        "fit": {
            "conversation_id": strip["conversation_id"],
            "turns": [turn["turn"] for turn in strip["turns"]],
            "labels": labels,
            "sensitive": sensitive,
            "gap": np.round(fit.gap, 4).tolist(),
            "probabilities": by_state(fit.states),
            "parameters": asdict(fit.parameters),
            "fixed": ["beta", "tau_p", "kappa", "eta", "c0", "competence"],
            "competence": fit.competence,
            "shift": fit.shift,
            "step": fit.step,
            "gain": fit.gain,
            "curves": {
                "gap": np.round(grid, 4).tolist(),
                "probabilities": by_state(
                    three_state.probabilities(grid + fit.competence, fit.competence, fit.parameters)
                ),
                "sensitivities": by_state(np.hstack(slopes)),
            },
        },
    }


def order_of_turns(frame: pd.DataFrame) -> Json:
    """The `strips`, `transitions`, `mn_near_fr` and `three_state` parts of report.json."""
    conversation = frame["conversation"].to_numpy(np.int64)
    strips = [_strip(frame[conversation == number]) for number in _telling(frame)]
    counts = sequence.transition_counts(conversation, _states(frame))
    domain = frame["domain"].cat.codes.to_numpy(np.int64)
    near = sequence.mn_near_fr(conversation, domain, frame["FR"].to_numpy(), frame["MN"].to_numpy())
    reason = "Too little data for a test: within each conversation and domain, MN could hardly have fallen otherwise."
    return {
        "strips": strips,
        "transitions": {
            before: {
                after: {"count": int(n), "share": float(n / row.sum()) if row.sum() else None}
                for after, n in zip(LABELS, row, strict=True)
            }
            for before, row in zip(LABELS, counts, strict=True)
        },
        "mn_near_fr": {**asdict(near), "within": sequence.NEAR, "reason": reason if near.p_value is None else None},
        "three_state": _model(strips),
    }
