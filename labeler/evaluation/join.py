"""Taking the coded turns' rows from a labeler's table."""

from __future__ import annotations

import os
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from labeler.codes.coders import KEY
from labeler.codes.match import match_rows
from labeler.codes.randomness import looks_random, not_random_note, plain_note
from labeler.errors import InputError
from labeler.evaluation.reference import Table, column
from labeler.table.foreign import read_fitting
from labeler.table.read import label_columns

_BORROWED = ("prompt", "response", "domain", "model", "language", "decided_by")


def table_name(table: Table, number: int) -> str:
    return f"predictions {number}" if isinstance(table, pd.DataFrame) else os.fspath(table)


def _positions(turns: pd.DataFrame, table: Table) -> NDArray[np.intp]:
    return match_rows(turns.assign(prompt=column(turns, "prompt"), response=column(turns, "response")), table)


def join_table(
    turns: pd.DataFrame, table: Table, wanted: Sequence[str] = (), scored: Sequence[str] = ()
) -> pd.DataFrame:
    """The table's row for each coded turn. What `turns` lacks of the text, the domain and `wanted` is filled in.

    A cell that does not fit is an error in the columns `wanted` or `scored`. Any other such column is left out.
    """
    for location in turns["location"][(turns["keyed_by"] == "text") & column(turns, "response").isna()][:1]:
        raise InputError(f"{location}: has neither a conversation_id nor a reply, so no label can be matched to it")
    positions = _positions(turns, table)
    others = [name for name in label_columns(table) if name not in KEY]
    rows = read_fitting(table, [*scored, *wanted], others, positions).loc[positions].set_axis(turns.index)
    for name in (*_BORROWED, *wanted):
        if name in rows:
            own = column(turns, name)
            turns[name] = own.where(own.notna(), column(rows, name))
    return rows


def sampling_warning(turns: pd.DataFrame, table: Table) -> str | None:
    """A warning if the codes that came without weights do not look like a random sample of the table's turns."""
    plain = turns[turns["unweighted"]]
    if plain.empty or (rows := read_fitting(table, [], ["label", "domain"], warn=False)).empty:
        return None
    labelled = rows["label"].notna().to_numpy() if "label" in rows else np.ones(len(rows), dtype=bool)
    coded = np.isin(np.arange(len(rows)), _positions(plain, table))[labelled]
    groups = (pd.factorize(rows[name].astype("string")[labelled])[0] + 1 for name in rows)
    if not coded.any() or looks_random(groups, np.flatnonzero(coded)):
        return None
    return f"{plain_note(len(plain), len(turns))} {not_random_note('As estimates for the whole table, the figures')}"
