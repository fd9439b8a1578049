"""Reading a labels table, ours or another tool's, into a DataFrame."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from labeler.table.schema import run_record_path

LabelsSource = str | os.PathLike[str] | pd.DataFrame


def read_labels(source: LabelsSource, columns: Iterable[str] | None = None) -> pd.DataFrame:
    """Read those of `columns` that the table has, or all of them."""
    if isinstance(source, pd.DataFrame):
        frame = source
    elif str(source).endswith(".csv"):
        frame = pd.read_csv(source, dtype={"conversation_id": str})
    elif str(source).endswith(".jsonl"):
        frame = pd.read_json(source, lines=True, dtype={"conversation_id": str})
    else:
        frame = pd.read_parquet(source)
    if columns is not None:
        frame = frame[[name for name in dict.fromkeys(columns) if name in frame]]
    return frame.reset_index(drop=True)


def label_columns(source: LabelsSource) -> list[str]:
    """The table's column names."""
    return list(read_labels(source).columns)


def read_rows(source: LabelsSource, rows: Iterable[int], columns: Iterable[str] | None = None) -> pd.DataFrame:
    """Read only the rows at these positions, indexed by position, without holding the rest in memory."""
    return read_labels(source, columns).iloc[sorted(set(rows))]


def read_run_record(source: LabelsSource) -> dict[str, Any] | None:
    """What the run that wrote the table read, labelled and skipped; None for a table from elsewhere."""
    if isinstance(source, pd.DataFrame) or not run_record_path(Path(source)).exists():
        return None
    return json.loads(run_record_path(Path(source)).read_text())
