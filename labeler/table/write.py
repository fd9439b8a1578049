"""Writing the labels table as JSON Lines, CSV or Parquet, a batch at a time."""

from __future__ import annotations

import csv
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import IO, Any

import orjson
import pyarrow as pa

from labeler.errors import InputError
from labeler.output import escape_cell
from labeler.table import extras
from labeler.table.schema import COLUMNS, METADATA_KEY

ENDINGS = (".jsonl", ".csv", ".parquet")
_ROW_GROUP_BYTES = 24 << 20
# Columns of long, distinct text, for which dictionaries and statistics are wasted work.
_FREE_TEXT = ("prompt", "response", "evidence")

Batches = Iterable[pa.RecordBatch]


def check_ending(path: Path) -> None:
    if path.suffix.lower() not in ENDINGS:
        raise InputError(f"{path}: the output's name must end in {', '.join(ENDINGS)}")
    if path.is_dir():
        raise InputError(f"{path}: is a folder, but a file name is needed")


def write_json_lines(file: IO[bytes], batches: Iterable[extras.Columns]) -> None:
    """Arrow is not used here, since it would copy all the text twice and import pandas."""
    dump = partial(orjson.dumps, option=orjson.OPT_UTC_Z)
    for batch in batches:
        rows = zip(*(batch[name] for name in COLUMNS), strict=True)
        pairs = zip(map(dump, map(dict, map(zip, repeat(COLUMNS), rows))), batch[extras.EXTRA], strict=True)
        file.write(b"\n".join([*(line[:-1] + b"," + extra[1:] if extra else line for line, extra in pairs), b""]))
        file.flush()


def stage(path: Path, batches: Iterable[extras.Columns]) -> extras.Types:
    """Set the rows aside for a second pass, and return the types of the user's columns."""
    types: extras.Types = {}
    with path.open("wb") as file, pa.ipc.new_stream(file, extras.WORKING_SCHEMA) as writer:
        for batch in map(extras.to_arrow, batches):
            writer.write_batch(batch)
            types = extras.merge_types([types, extras.types_in(batch)])
    return types


def staged(path: Path) -> Batches:
    with pa.OSFile(str(path)) as file:
        yield from pa.ipc.open_stream(file)


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return escape_cell(value).replace("\0", "\ufffd")
    if isinstance(value, datetime):
        return value.isoformat()
    return extras.as_text(value) if isinstance(value, bool | dict | list) else value


def _write_csv(path: Path, batches: Batches, types: extras.Types) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([_cell(name) for name in (*COLUMNS, *types)])
        for batch in batches:
            columns = ([_cell(value) for value in column.to_pylist()] for column in extras.unpack(batch, types).columns)
            writer.writerows(zip(*columns, strict=True))


def write_parquet(path: Path, batches: Batches, types: extras.Types, record: dict[str, Any]) -> None:
    import pyarrow.parquet as pq

    schema = extras.final_schema(types).with_metadata({METADATA_KEY: extras.encode(record)})
    short = [name for name in schema.names if name not in _FREE_TEXT]
    with pq.ParquetWriter(path, schema, use_dictionary=short, write_statistics=short) as writer:
        group: list[pa.RecordBatch] = []
        size = 0
        for batch in batches:
            group.append(extras.unpack(batch, types))
            size += batch.nbytes
            if size >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0
        if group:
            writer.write_table(pa.Table.from_batches(group))


def write_table(path: Path, batches: Iterable[extras.Columns], record: Callable[[], dict[str, Any]]) -> None:
    """Write by the path's ending. `record` is called once `batches` is used up.

    CSV and Parquet must know every column first, so their rows wait in a file beside `path`, which the caller removes.
    """
    ending = path.suffix.lower()
    if ending == ".jsonl":
        with path.open("wb") as file:
            write_json_lines(file, batches)
        return
    rows = path.with_suffix(".rows")
    types = stage(rows, batches)
    if ending == ".csv":
        _write_csv(path, staged(rows), types)
    else:
        write_parquet(path, staged(rows), types, record())
