"""Records of any table file, for inputs that are not transcripts: codes, and other tools' labels."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

from labeler.errors import InputError
from labeler.readers.files.detect import FileReader, Member, Records
from labeler.readers.options import ReadOptions
from labeler.readers.problems import Unreadable
from labeler.readers.sources import open_file


def read_records(
    path: str | os.PathLike[str], name: str | None = None, *, name_rows: bool = False
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield (location, record) for a CSV, TSV, xlsx, JSON, JSON Lines or Parquet file, compressed or not.

    Column names are as written, without surrounding spaces. CSV cells are text, with "" for a blank.
    Locations call the file `name`, if that is given. With `name_rows`, they add a CSV's row where it is not the line.
    """
    name = name or os.fspath(path)
    with nullcontext(sys.stdin.buffer) if path == "-" else open_file(path) as stream:
        yield from _checked(FileReader(ReadOptions(), name_rows=name_rows).records(stream, name))


def _checked(records: Records) -> Iterator[tuple[str, dict[str, Any]]]:
    for place, record in records:
        if isinstance(record, dict):
            yield place, record
        elif isinstance(record, Member):
            yield from _checked(record.records(FileReader(ReadOptions())))
        else:
            cause = record.cause if isinstance(record, Unreadable) else "expected an object with named fields"
            raise InputError(f"{place}: {cause}")
