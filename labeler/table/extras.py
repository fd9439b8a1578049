"""The user's other columns. They travel as one JSON column, since their types are known only at the end of a run."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

import orjson
import pyarrow as pa

from labeler.table.schema import SCHEMA

EXTRA = "_extra"
WORKING_SCHEMA = SCHEMA.append(pa.field(EXTRA, pa.binary()))
_MOST_FIELDS = 200
_NOT_ARROW = (pa.ArrowException, OverflowError, TypeError, ValueError)

# A batch of the table as Python lists, named as in WORKING_SCHEMA.
Columns = dict[str, list[Any]]
# A column's type, or None where its values share none and are kept as text.
Types = dict[str, pa.DataType | None]


def encode(value: Any) -> bytes:
    try:
        return orjson.dumps(value, option=orjson.OPT_UTC_Z)
    except TypeError:  # Integers beyond 64 bits.
        return json.dumps(value, ensure_ascii=False, default=str).encode("utf-8", "replace")


def to_arrow(batch: Columns) -> pa.RecordBatch:
    return pa.RecordBatch.from_pydict(batch, schema=WORKING_SCHEMA)


def as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else encode(value).decode()


def _columns(batch: pa.RecordBatch) -> Columns:
    packed = batch.column(EXTRA)
    if packed.null_count == len(packed):
        return {}
    rows = json.loads(b"[" + b",".join(cell or b"{}" for cell in packed.to_pylist()) + b"]")
    return {name: [row.get(name) for row in rows] for name in dict.fromkeys(name for row in rows for name in row)}


def _common(first: pa.DataType | None, second: pa.DataType | None) -> pa.DataType | None:
    if first is None or second is None:
        return None
    try:
        schemas = [pa.schema([("value", kind)]) for kind in (first, second)]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except _NOT_ARROW:
        return None


def _fits_parquet(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind) and not 0 < kind.num_fields <= _MOST_FIELDS:
        return False
    return all(_fits_parquet(kind.field(index).type) for index in range(kind.num_fields))


def merge_types(parts: Iterable[Types]) -> Types:
    types: Types = {}
    for part in parts:
        for name, kind in part.items():
            common = _common(types.get(name, kind), kind)
            types[name] = common if common is None or common.num_fields <= _MOST_FIELDS else None
    return types


def types_in(batch: pa.RecordBatch) -> Types:
    types: Types = {}
    for name, values in _columns(batch).items():
        try:
            types[name] = pa.array(values).type
        except _NOT_ARROW:
            types[name] = None
    return types


def _stored_type(kind: pa.DataType | None) -> pa.DataType | None:
    return kind if kind is not None and _fits_parquet(kind) and not pa.types.is_null(kind) else None


def final_schema(types: Types) -> pa.Schema:
    return pa.schema([*SCHEMA, *(pa.field(name, _stored_type(kind) or pa.string()) for name, kind in types.items())])


def unpack(batch: pa.RecordBatch, types: Types) -> pa.RecordBatch:
    """Replace the JSON column with the columns of `types`."""
    columns, arrays = _columns(batch), batch.columns[:-1]
    for name, kind in types.items():
        values = columns.get(name) or [None] * len(batch)
        if (stored := _stored_type(kind)) is None:
            arrays.append(pa.array([as_text(value) for value in values], pa.string()))
        else:
            arrays.append(
                pa.array(values).cast(stored, safe=False) if pa.types.is_floating(stored) else pa.array(values, stored)
            )
    return pa.RecordBatch.from_arrays(arrays, schema=final_schema(types))
