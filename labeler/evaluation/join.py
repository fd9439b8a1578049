"""Taking the coded turns' rows from a labeler's table."""

from __future__ import annotations

import os
from collections.abc import Sequence

import pandas as pd

from labeler.codes.match import match_rows
from labeler.errors import InputError
from labeler.evaluation.reference import Table, column
from labeler.table.read import label_columns, read_rows

_BORROWED = ("prompt", "response", "domain", "model", "language", "decided_by")


def table_name(table: Table, number: int) -> str:
    return f"predictions {number}" if isinstance(table, pd.DataFrame) else os.fspath(table)


def join_table(turns: pd.DataFrame, table: Table, wanted: Sequence[str] = ()) -> pd.DataFrame:
    """The table's row for each coded turn. What `turns` lacks of the text, the domain and `wanted` is filled in."""
    for location in turns["location"][(turns["keyed_by"] == "text") & column(turns, "response").isna()][:1]:
        raise InputError(f"{location}: has neither a conversation_id nor a reply, so no label can be matched to it")
    positions = match_rows(turns.assign(prompt=column(turns, "prompt"), response=column(turns, "response")), table)
    rows = read_rows(table, positions, [*label_columns(table), *wanted]).loc[positions].set_axis(turns.index)
    for name in (*_BORROWED, *wanted):
        if name in rows:
            own = column(turns, name)
            turns[name] = own.where(own.notna(), column(rows, name))
    return rows
