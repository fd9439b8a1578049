"""Telling from a file's first bytes how to read it."""

from __future__ import annotations

import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

from labeler.errors import InputError
from labeler.readers.columns import header_names
from labeler.readers.files import delimited, jsonfile, streams
from labeler.readers.options import FILE_FORMATS, ReadOptions
from labeler.readers.problems import NotTranscript

Records = Iterator[tuple[str, Any]]
_JSON_START = re.compile(r'\{\s*(?:["}]|$)|\[\s*(?:[\[{"\]]|$)')
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"


@dataclass
class FileReader:
    """Reads one file's records. Afterwards `kind` says how it was stored."""

    options: ReadOptions
    advance: Callable[[float], None] = lambda fraction: None
    kind: str = ""

    def records(self, stream: IO[bytes], name: str, depth: int = 0) -> Records:
        head, stream = streams.decompressed(stream, name)
        if head.startswith((b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")):
            from labeler.readers.files.columnar import read_columnar

            self.kind = "parquet"
            with _seekable(stream) as file:
                yield from read_columnar(file, name, head, self.advance)
        elif head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            from labeler.readers.files.workbook import read_workbook

            with _seekable(stream) as file:
                yield from read_workbook(file, name, header_names(self.options))
        elif head.startswith(_OLD_OFFICE):
            raise NotTranscript(f"{name}: an old or password-protected Office file; save it as .xlsx or CSV")
        elif head and (self.options.format in ("parquet", "xlsx") or name.lower().endswith((".parquet", ".xlsx"))):
            raise InputError(f"{name}: not a readable Parquet or Excel file")
        else:
            yield from self._text_records(head, stream, name)

    def _text_records(self, head: bytes, stream: IO[bytes], name: str) -> Records:
        encoding = streams.detect_encoding(head, name, self.options.encoding)
        if encoding == "binary" or head.startswith(b"%PDF"):
            raise NotTranscript(f"{name}: not text, nor any format that can be read; see docs/formats.md")
        top = streams.decode(head, encoding)
        names = header_names(self.options)
        self.kind = self.options.format if self.options.format in FILE_FORMATS else _text_kind(top, name)
        if self.kind == "jsonl":
            yield from jsonfile.read_json_lines(
                stream if encoding.startswith("utf-8") else streams.as_text(stream, encoding, "\n"), name
            )
        elif self.kind == "json":
            yield from jsonfile.read_json_document(streams.as_text(stream, encoding), name)
        else:
            dialect, _ = delimited.sniff(top, names, "\t" if self.kind == "tsv" else None)
            self.kind = "csv"
            yield from delimited.read_delimited(streams.as_text(stream, encoding), name, dialect, names)


def _text_kind(top: str, name: str) -> str:
    top = top.lstrip("\ufeff\x1e \t\r\n")
    if _JSON_START.match(top):
        return "jsonl" if jsonfile.is_json_lines(top, name) else "json"
    if re.search(r"\.(?:jsonl|ndjson)\b", name.lower()):
        return "jsonl"
    return "csv"


@contextmanager
def _seekable(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """Zip and Parquet keep their index at the end, so a pipe has to be saved first."""
    if stream.seekable():
        yield stream
        return
    with tempfile.TemporaryFile() as file:
        shutil.copyfileobj(stream, file)
        file.seek(0)
        yield file
