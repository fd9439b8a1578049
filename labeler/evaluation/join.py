"""Taking the coded turns' rows from a labeler's table."""

from __future__ import annotations

import os
from collections.abc import Sequence

import pandas as pd

from labeler.codes.match import match_rows
from labeler.errors import InputError
from labeler.evaluation.reference import KEY, Table, column
from labeler.table.foreign import read_fitting
from labeler.table.read import label_columns

_BORROWED = ("prompt", "response", "domain", "model", "language", "decided_by")


def table_name(table: Table, number: int) -> str:
    return f"predictions {number}" if isinstance(table, pd.DataFrame) else os.fspath(table)


def join_table(
    turns: pd.DataFrame, table: Table, wanted: Sequence[str] = (), scored: Sequence[str] = ()
) -> pd.DataFrame:
    """The table's row for each coded turn. What `turns` lacks of the text, the domain and `wanted` is filled in.

    A cell that does not fit is an error in the columns `wanted` or `scored`. Any other such column is left out.
    """
    for location in turns["location"][(turns["keyed_by"] == "text") & column(turns, "response").isna()][:1]:
        raise InputError(f"{location}: has neither a conversation_id nor a reply, so no label can be matched to it")
    positions = match_rows(turns.assign(prompt=column(turns, "prompt"), response=column(turns, "response")), table)
    others = [name for name in label_columns(table) if name not in KEY]
    rows = read_fitting(table, [*scored, *wanted], others, positions).loc[positions].set_axis(turns.index)
    for name in (*_BORROWED, *wanted):
        if name in rows:
            own = column(turns, name)
            turns[name] = own.where(own.notna(), column(rows, name))
    return rows
