"""Parquet and Arrow files, a batch at a time."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

import pyarrow as pa

from labeler.errors import InputError
from labeler.readers.files.hub import with_class_names
from labeler.readers.values import is_private

_BATCH_ROWS = 512


def read_columnar(
    stream: IO[bytes], name: str, head: bytes, advance: Callable[[float], None]
) -> Iterator[tuple[str, Any]]:
    """Rows of a Parquet or Arrow file. `stream` must be seekable."""
    try:
        if head.startswith(b"PAR1"):
            yield from batch_records(_parquet_batches(stream, advance), name)
        elif head.startswith(b"ARROW1"):
            file = pa.ipc.open_file(stream)
            yield from batch_records(map(file.get_batch, range(file.num_record_batches)), name)
        else:
            yield from batch_records(pa.ipc.open_stream(stream), name)
    except (pa.ArrowException, OSError, ValueError, OverflowError, KeyError) as error:
        raise InputError(f"{name}: not a readable Parquet or Arrow file ({str(error).strip()[:200]})") from None


def _parquet_batches(stream: IO[bytes], advance: Callable[[float], None]) -> Iterator[pa.RecordBatch]:
    import pyarrow.parquet as pq

    # Without a buffer size, Arrow loads a whole row group, which may be the whole file.
    file = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
    names = file.schema_arrow.names
    wanted = [name for name in names if not is_private(name) and not name.startswith("__index_level_")]
    done = 0
    for batch in file.iter_batches(_BATCH_ROWS, columns=None if wanted == names else wanted, use_threads=False):
        yield batch
        done += batch.num_rows
        advance(done / max(file.metadata.num_rows, 1))


def batch_records(batches: Iterable[pa.RecordBatch], name: str) -> Iterator[tuple[str, Any]]:
    number = 0
    for whole in batches:
        whole.validate(full=True)
        for start in range(0, whole.num_rows, _BATCH_ROWS):
            batch = whole.slice(start, _BATCH_ROWS)
            names, classes = batch.schema.names, _class_names(batch.schema)
            for row in zip(*map(_values, batch.columns), strict=True):
                number += 1
                yield f"{name}, row {number}", with_class_names(dict(zip(names, row, strict=True)), classes)


def _class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """The names behind the numbers in a saved dataset's class-label columns."""
    described = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    return {key: one["names"] for key, one in described.items() if isinstance(one, dict) and "names" in one}


def _values(column: pa.Array) -> list[Any]:
    if pa.types.is_timestamp(column.type):  # Arrow holds UTC. Nanoseconds and zones would bring in pandas.
        moments = column.cast(pa.timestamp("us"), safe=False).to_pylist()
        return [moment and moment.isoformat() + ("Z" if column.type.tz else "") for moment in moments]
    if pa.types.is_map(column.type):
        return [None if pairs is None else {str(key): value for key, value in pairs} for pairs in column.to_pylist()]
    return column.to_pylist()
