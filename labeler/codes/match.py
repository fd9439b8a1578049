"""Finding the row of a labels table that each code belongs to."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from labeler.codes.read import text_mark
from labeler.errors import InputError
from labeler.table.cells import each_distinct, whole_number
from labeler.table.foreign import read_fitting
from labeler.table.read import LabelsSource, label_columns, read_labels, read_rows, read_untyped, source_name


def read_keys(labels: LabelsSource) -> pd.DataFrame:
    """The `conversation_id` and `turn` by which codes name each row of a labels table.

    Without an id, a row is a conversation named by its number. The report groups such rows in another way, but stored
    samples depend on this one. Without a turn number, a row has its place in the conversation.
    """
    table = read_fitting(labels, ["conversation_id"], ["turn"], warn=False)
    if "turn" not in table and "turn" in label_columns(labels):
        # Cell by cell, since one stray word must not renumber the other turns and move their codes.
        table["turn"] = each_distinct(read_untyped(labels, "turn"), _turn_or_none)
    numbers = pd.Series(np.arange(1, len(table) + 1), index=table.index).astype(str)
    names = table["conversation_id"].astype("string").fillna(numbers) if "conversation_id" in table else numbers
    order = names.groupby(names, sort=False).cumcount() + 1
    turn = pd.to_numeric(table["turn"]).fillna(order) if "turn" in table else order
    return pd.DataFrame({"conversation_id": names, "turn": turn.astype("int64")})


def _turn_or_none(cell: Any) -> int | None:
    try:
        return whole_number(cell)
    except ValueError:
        return None


def _rows_by_key(table: pd.DataFrame, names: pd.Series) -> dict[Any, list[int]]:
    """The rows of each of these conversations, under its id, and of each of their turns, under (id, turn)."""
    rows: dict[Any, list[int]] = defaultdict(list)
    for row, name, turn in table.loc[table["conversation_id"].isin(names), ["conversation_id", "turn"]].itertuples():
        rows[name].append(row)
        rows[name, turn].append(row)
    return rows


def _texts(labels: LabelsSource, rows: list[int]) -> dict[int, str]:
    replies = read_rows(labels, rows, ["response"]) if rows else pd.DataFrame()
    return replies["response"].dropna().astype(str).to_dict() if "response" in replies else {}


def _rows_by_text(labels: LabelsSource, replies: pd.Series) -> dict[Any, list[int]]:
    """Rows under (prompt, reply) and under (None, reply), for codes that came without ids."""
    rows: dict[Any, list[int]] = defaultdict(list)
    table = read_labels(labels, ["prompt", "response"]).reindex(columns=["prompt", "response"]).astype("string")
    table = table.fillna("").apply(lambda column: column.str.strip())
    for row, prompt, reply in table[table["response"].isin(replies.fillna("").str.strip())].itertuples():
        rows[None, reply].append(row)
        if prompt:
            rows[prompt, reply].append(row)
    return rows


def _same_text(first: str, second: str) -> bool:
    """Lenient, as a spreadsheet may have garbled every character outside ASCII, or read "1.50" as a number."""
    a, b = (text_mark(text.encode("ascii", "ignore").decode())[:100] for text in (first, second))
    return a.startswith(b) or b.startswith(a) or first.startswith("#")


def match_rows(coded: pd.DataFrame, labels: LabelsSource) -> NDArray[np.intp]:
    """The position in the table of each row of `Codes.turns`. A code that fits no turn, or several, is an error."""
    name = source_name(labels)
    by_key = _rows_by_key(read_keys(labels), coded["conversation_id"])
    keys = [
        row.conversation_id if row.keyed_by == "conversation" else (row.conversation_id, row.turn)
        for row in coded[["conversation_id", "turn", "keyed_by"]].itertuples()
    ]
    replies = _texts(labels, [by_key[key][0] for key in keys if key in by_key] * bool(coded["response"].notna().any()))
    by_text = None
    taken: dict[int, str] = {}
    for key, code in zip(
        keys, coded[["conversation_id", "turn", "keyed_by", "prompt", "response", "location"]].itertuples(), strict=True
    ):
        which = f"conversation {code.conversation_id!r}" + f", turn {code.turn}" * (code.keyed_by != "conversation")
        rows = by_key.get(key, [])
        differs = len(rows) == 1 and code.response and not _same_text(code.response, replies.get(rows[0], ""))
        if code.keyed_by == "text" and (differs or not rows):
            by_text = _rows_by_text(labels, coded["response"]) if by_text is None else by_text
            reply, prompt = (code.response or "").strip(), (code.prompt or "").strip()
            twins = by_text.get((prompt, reply)) or by_text.get((None, reply), [])
            rows, differs, which = [row for row in twins if row not in taken][:1], False, "such reply"
        if not rows:
            raise InputError(f"{code.location}: {name} has no {which}")
        if len(rows) > 1:
            advice = (
                "add a `turn` column" if code.keyed_by == "conversation" else "give each a conversation_id of its own"
            )
            raise InputError(f"{code.location}: {name} has {len(rows)} rows for {which}; {advice}")
        if differs:
            raise InputError(f"{code.location}: {name} has a different reply for {which}; are these codes for it?")
        if rows[0] in taken:
            raise InputError(
                f"{code.location}: names the same turn as {taken[rows[0]]} in another way; use the same ids"
            )
        taken[rows[0]] = code.location
    return np.fromiter(taken, np.intp, len(taken))
