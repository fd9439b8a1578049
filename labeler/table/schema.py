"""The columns of the labels table, and the run record that is stored with it."""

from __future__ import annotations

from pathlib import Path

import pyarrow as pa

FORMAT_VERSION = 1
# Parquet holds the run record under this metadata key. Other formats keep it in the file `run_record_path` names.
METADATA_KEY = b"labeler"

SCHEMA = pa.schema(
    [
        ("conversation_id", pa.string()),
        ("turn", pa.int64()),
        ("prompt", pa.string()),
        ("response", pa.string()),
        ("model", pa.string()),
        ("timestamp", pa.timestamp("us", tz="UTC")),
        ("status", pa.string()),
        ("label", pa.string()),
        ("refuses", pa.bool_()),
        ("p_np", pa.float64()),
        ("p_fr", pa.float64()),
        ("p_mn", pa.float64()),
        ("p_refuses", pa.float64()),
        ("kind", pa.string()),
        ("partial", pa.bool_()),
        ("truncated", pa.bool_()),
        ("evidence", pa.string()),
        ("needs_review", pa.bool_()),
        ("decided_by", pa.string()),
        ("domain", pa.string()),
        ("sensitive", pa.bool_()),
        ("code", pa.string()),
        ("labeler_id", pa.string()),
    ]
)
COLUMNS: tuple[str, ...] = tuple(SCHEMA.names)
# In the order of the labels. A list, since it selects the columns of a DataFrame.
PROBABILITIES = ["p_np", "p_fr", "p_mn"]


def run_record_path(table: Path) -> Path:
    """Where the run record of a table lies: beside a file, or inside a folder of partitions."""
    return table / "_run.json" if table.is_dir() else table.with_name(table.name + ".run.json")
