"""The ways in which a labels table is stored, each read a batch and a few columns at a time."""

from __future__ import annotations

import atexit
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from labeler.errors import InputError
from labeler.output import unescape_cell
from labeler.readers.files.detect import FileReader
from labeler.readers.options import ReadOptions
from labeler.readers.sources import natural_order, open_file
from labeler.readers.tabular import read_records
from labeler.table.schema import FORMAT_VERSION, METADATA_KEY, run_record_path

_BATCH_ROWS = 16_384
# Below this size a CSV file goes through the strict reader, whose errors name the line.
_LARGE_CSV_BYTES = 4 << 20


class Table:
    """A DataFrame in memory. The subclasses are files."""

    name = "the table"
    run_record: dict[str, Any] | None = None

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame.rename(columns=str).loc[:, ~frame.columns.duplicated()]

    def columns(self) -> list[str]:
        return list(self._frame.columns)

    def batches(self, columns: list[str]) -> Iterator[Any]:
        """DataFrames or Arrow batches with exactly these columns."""
        yield self._frame[columns]

    def locate(self, position: int) -> str:
        """Where a row is, for an error message."""
        return f"{self.name}, row {position + 1}"

    def read(self, columns: list[str], rows: np.ndarray | None) -> pd.DataFrame:
        """These columns of all rows or of the sorted `rows`, indexed by position."""
        parts, start = [], 0
        for batch in self.batches(columns):
            size = len(batch)
            if rows is not None:
                batch = batch.take(rows[np.searchsorted(rows, start) : np.searchsorted(rows, start + size)] - start)
            if len(batch):
                parts.append(batch if isinstance(batch, pd.DataFrame) else batch.to_pandas(ignore_metadata=True))
            start += size
            if rows is not None and not (rows >= start).any():
                break
        frame = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=columns, dtype=object)
        return frame if rows is None else frame.set_axis(rows[(rows >= 0) & (rows < start)])


class ParquetTable(Table):
    """One Parquet file, or a folder of them in order. Folders named `column=value` add that column."""

    def __init__(self, path: Path, name: str) -> None:
        self.name, self._root = name, path
        self._files = _partitions(path) if path.is_dir() else [path]
        self._schemas, metadata = [], None
        for file in self._files:
            with self._open(file) as parquet:
                self._schemas.append(parquet.schema_arrow.names)
                metadata = (parquet.metadata.metadata or {}).get(METADATA_KEY)
                embedded = _run_record(metadata, str(file)) if metadata else None
        self.run_record = embedded if len(self._files) == 1 else None

    @contextmanager
    def _open(self, file: Path) -> Iterator[pq.ParquetFile]:
        try:
            with open_file(file) as stream:
                yield pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise InputError(f"{file}: not a readable Parquet file ({str(error).strip()[:200]})") from None

    def _folder_values(self, file: Path) -> dict[str, str | None]:
        pairs = (part.split("=", 1) for part in file.relative_to(self._root).parts[:-1] if "=" in part)
        return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs}

    def columns(self) -> list[str]:
        names = [name for schema in self._schemas for name in schema if not name.startswith("__index_level_")]
        return list(dict.fromkeys(names + [key for file in self._files for key in self._folder_values(file)]))

    def batches(self, columns: list[str]) -> Iterator[Any]:
        for file, names in zip(self._files, self._schemas, strict=True):
            constants = self._folder_values(file)
            with self._open(file) as parquet:
                for batch in parquet.iter_batches(_BATCH_ROWS, columns=[name for name in columns if name in names]):
                    for name in columns:
                        if name not in names:
                            filler = pa.repeat(pa.scalar(constants.get(name), pa.string()), len(batch))
                            batch = batch.append_column(name, filler)
                    yield batch.select(columns) if columns else pd.DataFrame(index=range(len(batch)))


def _partitions(folder: Path) -> list[Path]:
    files = [
        file
        for file in folder.rglob("*")
        if file.suffix in (".parquet", ".pq")
        and file.is_file()
        and not any(part.startswith(("_", ".")) for part in file.relative_to(folder).parts)
    ]
    if not files:
        raise InputError(
            f"{folder}: the folder holds no Parquet files; give the labels file itself, "
            "or for transcripts run `labeler label` first"
        )
    return sorted(files, key=natural_order)


class RecordTable(Table):
    """Any other file that holds records: CSV, TSV, xlsx, JSON and JSON Lines, compressed or not."""

    def __init__(self, path: Path, name: str) -> None:
        self.name, self._path = name, path
        reader = FileReader(ReadOptions())
        with open_file(path) as stream:
            first = next(reader.records(stream, name), None)
        if first is None:
            raise InputError(f"{name}: the table has no rows")
        self._is_csv = reader.kind == "csv"
        self._first = first[1] if isinstance(first[1], dict) else {}
        # Only our own CSV files have their formulas escaped.
        self._escaped = self._is_csv and "labeler_id" in self._first

    def _records(self) -> Iterator[tuple[str, dict[str, Any]]]:
        return read_records(self._path, self.name)

    def columns(self) -> list[str]:
        if self._is_csv and self._first:
            return [unescape_cell(name) if self._escaped else name for name in self._first]
        status = self._path.stat()
        return list(_all_keys(self._path.absolute(), self.name, (status.st_mtime_ns, status.st_size)))

    def locate(self, position: int) -> str:
        return next(islice(self._records(), position, None), (super().locate(position),))[0]

    def read(self, columns: list[str], rows: np.ndarray | None) -> pd.DataFrame:
        if self._is_csv and columns and self._path.stat().st_size > _LARGE_CSV_BYTES:
            with suppress(pa.ArrowException, OSError, UnicodeError):  # Anything unusual is left to the strict reader.
                return _PlainCsv(self._path, list(self._first), self.columns(), self._escaped).read(columns, rows)
        return super().read(columns, rows)

    def batches(self, columns: list[str]) -> Iterator[Any]:
        stored = dict(zip(self.columns(), self._first, strict=True)) if self._escaped else {}
        keys = [stored.get(name, name) for name in columns]
        records = self._records()
        while batch := [tuple(map(record.get, keys)) for _, record in islice(records, _BATCH_ROWS)]:
            if self._is_csv and columns:
                texts = [pa.array(cells, pa.string()) for cells in zip(*batch, strict=True)]
                yield _csv_cells(pa.record_batch(texts, names=columns), self._escaped)
            else:
                yield pd.DataFrame(batch, columns=columns, dtype=object)


@lru_cache(maxsize=8)
def _all_keys(path: Path, name: str, version: object) -> tuple[str, ...]:
    """JSON records need not share their keys, so finding the columns takes a pass, which is remembered."""
    keys: dict[str, Any] = {}
    for _, record in read_records(path, name):
        keys.update(record)
    return tuple(keys)


class _PlainCsv(Table):
    """A large comma-separated UTF-8 file with its header on top, through Arrow's much faster parser."""

    def __init__(self, path: Path, header: list[str], names: list[str], escaped: bool) -> None:
        self._path, self._header, self._names, self._escaped = path, header, names, escaped

    def batches(self, columns: list[str]) -> Iterator[Any]:
        from pyarrow import csv

        reader = csv.open_csv(
            self._path,
            csv.ReadOptions(block_size=8 << 20, use_threads=False),
            csv.ParseOptions(newlines_in_values=True),
            csv.ConvertOptions(column_types=dict.fromkeys(self._header, pa.string())),
        )
        if reader.schema.names != self._header:
            raise pa.ArrowInvalid("not a plain header")
        for batch in reader:
            first = pc.utf8_trim_whitespace(batch.column(0))
            if pc.any(pc.is_in(first, pa.array(["", self._header[0]]))).as_py():
                raise pa.ArrowInvalid("perhaps an empty row, or the header again")
            yield _csv_cells(batch.rename_columns(self._names).select(columns), self._escaped)


def _csv_cells(batch: pa.RecordBatch, escaped: bool) -> pa.RecordBatch:
    """Make blank cells missing, and undo `escape_cell`."""
    columns = []
    for name, cells in zip(batch.schema.names, batch.columns, strict=True):
        if escaped and pc.any(pc.starts_with(cells, "'")).as_py():
            cells = pa.array([cell and unescape_cell(cell) for cell in cells.to_pylist()], pa.string())
        columns.append(cells if name == "response" else pc.if_else(pc.equal(cells, ""), None, cells))
    return pa.record_batch(columns, names=batch.schema.names)


def open_table(source: str | os.PathLike[str] | pd.DataFrame) -> Table:
    """Open a labels table, refusing one from a newer version of this tool."""
    if isinstance(source, pd.DataFrame):
        return Table(source)
    name = os.fspath(source)
    path = Path(name).expanduser()
    if name == "-" or (path.exists() and not path.is_dir() and not path.is_file()):
        path, name = _saved_copy(sys.stdin.buffer if name == "-" else name), "standard input" if name == "-" else name
    if path.is_dir():
        is_parquet = True
    else:
        with open_file(path) as stream:
            is_parquet = stream.read(4) == b"PAR1"
    sidecar = run_record_path(path)
    record = _run_record(sidecar.read_bytes(), str(sidecar)) if sidecar.is_file() else None
    table = ParquetTable(path, name) if is_parquet else RecordTable(path, name)
    table.run_record = (record or table.run_record) if path.is_dir() else (table.run_record or record)
    return table


@cache
def _saved_copy(pipe: Any) -> Path:
    """A table is read in several passes, which a pipe does not allow."""
    with tempfile.NamedTemporaryFile(prefix="labeler-", delete=False) as copy:
        atexit.register(os.unlink, copy.name)
        shutil.copyfileobj(open_file(pipe) if isinstance(pipe, str) else pipe, copy)
    return Path(copy.name)


def _run_record(data: bytes, name: str) -> dict[str, Any]:
    try:
        record = json.loads(data)
        newer = record.get("format_version", FORMAT_VERSION) > FORMAT_VERSION
    except (ValueError, AttributeError, TypeError, RecursionError):
        raise InputError(f"{name}: the run record is damaged") from None
    if newer:
        raise InputError(
            f"{name}: written in format version {record['format_version']}, but this labeler reads only up to "
            f"{FORMAT_VERSION}; upgrade labeler"
        )
    return record
