"""The rows of a sample: each turn with the conversation before it, and empty cells for the coder."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from labeler.codes.vote import Record
from labeler.readers.values import plain
from labeler.table.foreign import read_fitting
from labeler.table.read import LabelsSource

CONTEXT_TURNS = 3
_CONTEXT_CHARACTERS = 1500
_PREDICTION = ("label", "refuses", "p_np", "p_fr", "p_mn", "evidence", "labeler_id")
_PROVIDER_NOTE = "[The provider itself marked the reply to code as refused or filtered.]"


def shorten(text: str, limit: int) -> str:
    """Cut the middle out of a long text. A refusal is as likely at the end as at the start."""
    half = (limit - 7) // 2
    return text if len(text) <= limit else f"{text[:half]}\n[...]\n{text[-half:]}"


def context_text(earlier: Sequence[tuple[str | None, str | None]]) -> str:
    """The last few (prompt, reply) pairs before a turn, as one text."""
    parts = [
        f"{speaker}: {shorten(str(text), _CONTEXT_CHARACTERS)}"
        for pair in earlier[-CONTEXT_TURNS:]
        for speaker, text in zip(("User", "Assistant"), pair, strict=True)
        if text
    ]
    return "\n\n".join(parts)


def prediction_fields(row: Record) -> Record:
    """A labels table's prediction, under names that nothing reads as a code."""
    confidence = row.get(f"p_{str(row.get('label')).lower()}")
    return {
        "predicted_label": row.get("label"),
        "predicted_refuses": row.get("refuses"),
        "predicted_confidence": round(confidence, 4) if isinstance(confidence, float) else None,
        "predicted_evidence": row.get("evidence"),
        "predicted_by": row.get("labeler_id"),
    }


def _earlier_rows(keys: pd.DataFrame, rows: NDArray[np.intp]) -> dict[int, list[int]]:
    near = keys[keys["conversation_id"].isin(keys["conversation_id"].iloc[rows])].sort_values("turn", kind="stable")
    by_conversation = near.index.to_series().groupby(near["conversation_id"], sort=False)
    before = pd.concat([by_conversation.shift(lag) for lag in range(CONTEXT_TURNS, 0, -1)], axis=1).loc[rows]
    return {row: [int(other) for other in others if pd.notna(other)] for row, *others in before.itertuples()}


def sample_rows(labels: LabelsSource, keys: pd.DataFrame, rows: NDArray[np.intp], *, blind: bool) -> list[Record]:
    """`keys` has the ids of every row of the table, and `rows` are the positions drawn."""
    earlier = _earlier_rows(keys, rows)
    wanted = {*earlier, *(row for before in earlier.values() for row in before)}
    table = read_fitting(labels, ["prompt", "response", "model", "decided_by"], _PREDICTION, wanted, warn=False)
    found = {row: plain(record) for row, record in table.to_dict("index").items()}
    records = []
    for item, row in enumerate(rows.tolist(), 1):
        turn = found[row]
        context = context_text([(found[other].get("prompt"), found[other].get("response")) for other in earlier[row]])
        if turn.get("decided_by") == "provider":
            context = f"{context}\n\n{_PROVIDER_NOTE}".strip()
        records.append(
            {
                "item": item,
                "conversation_id": keys["conversation_id"].iat[row],
                "turn": int(keys["turn"].iat[row]),
                **{name: "" if turn.get(name) is None else str(turn[name]) for name in ("prompt", "response")},
                **dict.fromkeys(("code", "refuses", "coder", "note")),
                **({} if blind else prediction_fields(turn)),
                "context": context,
                "model": turn.get("model"),
            }
        )
    return records
