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
from labeler.readers.files import delimited, jsonfile, sse, streams
from labeler.readers.options import FILE_FORMATS, ReadOptions
from labeler.readers.problems import MAX_ARCHIVE_DEPTH, MAX_RECORD_BYTES, TOO_LARGE, NotTranscript, Unreadable
from labeler.readers.sources import unrotated, worth_reading
from labeler.readers.speakers import opens_dialogue, split_dialogue
from labeler.readers.values import valid_text

Records = Iterator[tuple[str, Any]]
_JSON_START = re.compile(r'\{\s*(?:["}]|$)|\[\s*(?:[\[{"\]]|$)')
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"


@dataclass
class FileReader:
    """Reads one file's records. Afterwards `kind` says how it was stored."""

    options: ReadOptions
    advance: Callable[[float], None] = lambda fraction: None
    kind: str = ""
    name_rows: bool = False

    def records(self, stream: IO[bytes], name: str, depth: int = 0) -> Records:
        head, stream = streams.decompressed(stream, name)
        if head.startswith((b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")):
            from labeler.readers.files.columnar import read_columnar

            self.kind = "parquet"
            with _seekable(stream) as file:
                yield from read_columnar(file, name, head, self.advance)
        elif head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            with _seekable(stream) as file:
                yield from self._zip_records(file, name, depth)
        elif head.startswith(_OLD_OFFICE):
            raise NotTranscript(f"{name}: an old or password-protected Office file; save it as .xlsx or CSV")
        elif head and (self.options.format in ("parquet", "xlsx") or name.lower().endswith((".parquet", ".xlsx"))):
            raise InputError(f"{name}: not a readable Parquet or Excel file")
        else:
            yield from self._text_records(head, stream, name)

    def _zip_records(self, file: IO[bytes], name: str, depth: int) -> Records:
        from labeler.readers.files.archive import Archive
        from labeler.readers.files.workbook import read_workbook

        if depth >= MAX_ARCHIVE_DEPTH:
            raise InputError(f"{name}: archives are nested deeper than the limit of {MAX_ARCHIVE_DEPTH}")
        archive = Archive(file, name)
        if archive.is_workbook():
            if not any(member.startswith("xl/") for member in archive.members):
                raise NotTranscript(f"{name}: an Office document that is not a workbook; save it as plain text")
            yield from read_workbook(file, name, header_names(self.options))
        elif archive.is_inspect_log():
            yield from archive.inspect_samples()
        elif "mimetype" in archive.members:
            raise NotTranscript(f"{name}: an OpenDocument file; save it as .xlsx or CSV")
        else:
            for member in worth_reading(archive.members, archive=True):
                inner = valid_text(f"{name}/{member}")

                def records(reader: FileReader, member: str = member, inner: str = inner) -> Records:
                    return reader.records(archive.open(member), inner, depth + 1)

                yield inner, Member(records)

    def _text_records(self, head: bytes, stream: IO[bytes], name: str) -> Records:
        encoding = streams.detect_encoding(head, name, self.options.encoding)
        if encoding == "binary" or head.startswith(b"%PDF"):
            raise NotTranscript(f"{name}: not text, nor any format that can be read; see docs/formats.md")
        top = streams.decode(head, encoding)
        names = header_names(self.options)
        forced = self.options.format if self.options.format in FILE_FORMATS else None
        self.kind = (None if forced in ("json", "jsonl") else forced) or _text_kind(top, name, names, forced)
        if self.kind == "jsonl":
            lines = stream if encoding.startswith("utf-8") else streams.as_text(stream, encoding, "\n")
            yield from jsonfile.read_json_lines(lines, name)
        elif self.kind == "json":
            yield from jsonfile.read_json_document(streams.as_text(stream, encoding), name)
        elif self.kind == "events":
            yield from sse.read_events(streams.as_text(stream, encoding), name)
        elif self.kind == "text":
            yield name, _pasted(streams.as_text(stream, encoding), name)
        else:
            dialect, _ = delimited.sniff(top, names, "\t" if self.kind == "tsv" else None)
            self.kind = "csv"
            yield from delimited.read_delimited(streams.as_text(stream, encoding), name, dialect, names, self.name_rows)


@dataclass(frozen=True)
class Member:
    """Stands in an archive's records for a file inside it, which can be read while the archive is open."""

    records: Callable[[FileReader], Records]


def _text_kind(top: str, name: str, names: frozenset[str], forced: str | None) -> str:
    top, name = top.lstrip("\ufeff\x1e \t\r\n"), unrotated(name).lower()
    code = top[jsonfile.FILLER.match(top).end() :]  # type: ignore[union-attr]
    if _JSON_START.match(code) or forced == "json":
        return "jsonl" if jsonfile.is_json_lines(code, f"{name}.{forced}") else "json"
    if forced or not top or re.search(r"\.(?:jsonl|ndjson)(?:\.\w+)?$", name):
        return "jsonl"
    if sse.EVENTS_START.match(top):
        return "events"
    if name.endswith(".json") and top[0] in "[{":
        return "json"
    known = delimited.sniff(top, names, None)[1]
    if re.search(r"\.[ct]sv(?:\.\w+)?$", name) and (known or not opens_dialogue(top)):
        return "csv"
    if opens_dialogue(top) or (known < 2 and len(split_dialogue(top)) > 1):
        return "text"
    return "text" if not known and name.endswith((".txt", ".md", ".markdown")) and "\t" not in top else "csv"


def _pasted(stream: IO[str], name: str) -> dict[str, Any] | Unreadable:
    text = stream.read(MAX_RECORD_BYTES)
    if len(text) == MAX_RECORD_BYTES:
        return Unreadable(TOO_LARGE)
    messages = split_dialogue(text)
    if not messages:
        raise NotTranscript(f'{name}: found no speakers; start each message with "User:" or "Assistant:"')
    return {"messages": messages}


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
