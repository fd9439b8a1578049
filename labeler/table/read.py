"""Reading a labels table, ours or another tool's, into a DataFrame."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from labeler.readers.columns import column_path
from labeler.readers.values import decoded, dig, fold
from labeler.table.cells import each_distinct, normalised
from labeler.table.schema import COLUMNS
from labeler.table.storage import Table, open_table

LabelsSource: TypeAlias = str | os.PathLike[str] | pd.DataFrame
UNNAMED = "the labels table"
_STANDARD = {fold(name): name for name in COLUMNS}


def read_labels(source: LabelsSource, columns: Iterable[str] | None = None) -> pd.DataFrame:
    """Read those of `columns` that the table has, or all of them.

    `label` is NP, FR, MN or missing, flags are nullable booleans, `timestamp` is UTC and `conversation_id`
    is text. A dotted name such as `meta.category` reaches into a nested column.
    """
    return _read(open_table(source), columns, None)


def label_columns(source: LabelsSource) -> list[str]:
    """The table's column names, with the standard ones in their standard spelling."""
    return list(_names(open_table(source)))


def read_rows(source: LabelsSource, rows: Iterable[int], columns: Iterable[str] | None = None) -> pd.DataFrame:
    """Read only the rows at these positions, indexed by position, without holding the rest in memory."""
    return _read(open_table(source), columns, np.unique(np.fromiter(rows, dtype=np.int64)))


def read_untyped(source: LabelsSource, name: str) -> pd.Series:
    """One of `label_columns` with its cells as they are stored, whether or not they fit the column."""
    table = open_table(source)
    stored = _names(table)[name]
    return table.read([stored], None)[stored]


def source_name(source: LabelsSource) -> str:
    """What messages call the table."""
    return UNNAMED if isinstance(source, pd.DataFrame) else os.fspath(source)


def read_run_record(source: LabelsSource) -> dict[str, Any] | None:
    """What the run that wrote the table read, labelled and skipped; None for a table from elsewhere."""
    return open_table(source).run_record


def _names(table: Table) -> dict[str, str]:
    """The stored name of each column, by the name under which it is offered: "Label" is `label`."""
    stored = table.columns()
    names: dict[str, str] = {}
    for name in stored:
        standard = _STANDARD.get(fold(name), name)
        names[name if standard in stored or standard in names else standard] = name
    return names


def _read(table: Table, columns: Iterable[str] | None, rows: np.ndarray | None) -> pd.DataFrame:
    names = _names(table)
    asked = names if columns is None else dict.fromkeys(columns)
    paths = {name: path for name in asked if (path := column_path(name, names))}
    stored = table.read(list(dict.fromkeys(names[path[0]] for path in paths.values())), rows)
    result = {}
    for name, path in paths.items():
        column = stored[names[path[0]]]
        if len(path) == 1:
            result[name] = normalised(column, path[0], table)
        elif (inner := _nested(column, path[1:])).notna().any() or rows is not None:
            result[name] = normalised(inner, name, table)
    return pd.DataFrame(result, index=stored.index)


def _nested(column: pd.Series, path: tuple[str, ...]) -> pd.Series:
    if pd.api.types.infer_dtype(column) == "string":  # JSON text, which is mostly repeated.
        return each_distinct(column, lambda cell: dig(decoded(cell), path))
    return pd.Series([dig(cell, path) for cell in column], index=column.index, dtype=object)
