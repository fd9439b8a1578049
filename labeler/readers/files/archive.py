"""Zip files: workbooks, Inspect logs, and archives of other files. Nothing is unpacked to a named path."""

from __future__ import annotations

import struct
import zipfile
from collections.abc import Iterator
from typing import IO, Any

from labeler.errors import InputError
from labeler.readers.files import streams
from labeler.readers.files.jsonfile import parse_json
from labeler.readers.problems import (
    FREE_EXPANSION_BYTES,
    MAX_EXPANSION,
    MAX_RECORD_BYTES,
    TOO_EXPANSIVE,
    TOO_LARGE,
    BadRecord,
    Unreadable,
)
from labeler.readers.sources import natural_order

_ZSTANDARD = 93
_INSPECT_HEADERS = ("header.json", "_journal/start.json")


class Archive:
    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file, self._name = file, name
        try:
            self._zip = zipfile.ZipFile(file)
        except (zipfile.BadZipFile, ValueError, NotImplementedError, OSError) as error:
            raise InputError(f"{name}: the zip file is damaged or cut short ({error})") from None
        # A name that occurs twice means its last copy, as when Inspect logs a sample again.
        self.members = {info.filename: info for info in self._zip.infolist() if not info.filename.endswith("/")}
        unpacked = sum(info.file_size for info in self.members.values())
        if unpacked > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * file.seek(0, 2)):
            raise InputError(f"{name}: {TOO_EXPANSIVE}")

    def open(self, member: str) -> IO[bytes]:
        info, name = self.members[member], f"{self._name}/{member}"
        if info.flag_bits & 1:
            raise InputError(f"{name}: it is encrypted; unpack it first")
        try:
            stream = streams.unzstd(self._packed(info)) if info.compress_type == _ZSTANDARD else self._zip.open(info)
        except (zipfile.BadZipFile, ValueError, NotImplementedError, OSError, struct.error) as error:
            raise InputError(f"{name}: the zip file is damaged ({error})") from None
        return streams.guarded(stream, name, lambda: info.compress_size)

    def _packed(self, info: zipfile.ZipInfo) -> IO[bytes]:
        """A member's compressed bytes, since zipfile knows Zstandard only from Python 3.14."""
        self._file.seek(info.header_offset + 26)
        position = info.header_offset + 30 + sum(struct.unpack("<HH", self._file.read(4)))
        end = position + info.compress_size

        def pull(size: int) -> bytes:
            nonlocal position
            self._file.seek(position)
            data = self._file.read(min(size, end - position))
            position += len(data)
            return data

        return streams.pulled(pull)

    def is_workbook(self) -> bool:
        return "[Content_Types].xml" in self.members

    def is_inspect_log(self) -> bool:
        return any(name in self.members for name in _INSPECT_HEADERS) or (
            bool(self.members) and all(name.startswith("samples/") and "_epoch_" in name for name in self.members)
        )

    def inspect_samples(self) -> Iterator[tuple[str, Any]]:
        """Each sample, with the run's description under "eval"."""
        header = next((self._json(name) for name in _INSPECT_HEADERS if name in self.members), None)
        run = header.get("eval") if isinstance(header, dict) else None
        for member in sorted(self.members, key=natural_order):
            if member.startswith("samples/"):
                sample = self._json(member)
                yield f"{self._name}/{member}", (sample | {"eval": run} if isinstance(sample, dict) else sample)

    def _json(self, member: str) -> Any:
        if self.members[member].file_size > MAX_RECORD_BYTES:
            return Unreadable(TOO_LARGE)
        try:
            return parse_json(self.open(member).read(self.members[member].file_size))
        except BadRecord as error:
            return Unreadable(str(error))
