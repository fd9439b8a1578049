"""Records of any table file, for inputs that are not transcripts: codes, and other tools' labels."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

from labeler.errors import InputError
from labeler.readers.files.detect import FileReader
from labeler.readers.options import ReadOptions
from labeler.readers.problems import Unreadable
from labeler.readers.sources import open_file


def read_records(path: str | os.PathLike[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield (location, record) for a CSV, TSV, xlsx, JSON, JSON Lines or Parquet file, compressed or not.

    Column names are as written, without surrounding spaces. CSV cells are text, with "" for a blank.
    """
    name = os.fspath(path)
    with nullcontext(sys.stdin.buffer) if name == "-" else open_file(name) as stream:
        for place, record in FileReader(ReadOptions()).records(stream, name):
            if isinstance(record, Unreadable):
                raise InputError(f"{place}: {record.cause}")
            if not isinstance(record, dict):
                raise InputError(f"{place}: expected an object with named fields")
            yield place, record
