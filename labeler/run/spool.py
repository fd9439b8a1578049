"""The finished batches of a run, on disk, so that a stopped run can carry on.

A spool is a header line and then frames, each a batch with a digest of the turns that it came from. A resumed run
reads its input again, which is quick, and reuses batches for as long as the digests match. So any change to the input
is noticed, whatever the file's size and date say, and a frame torn by a kill or a full disk is simply dropped.
"""

from __future__ import annotations

import logging
import struct
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from labeler import __version__
from labeler.errors import InputError
from labeler.table.extras import WORKING_SCHEMA, encode

log = logging.getLogger(__name__)

_FRAME = struct.Struct("<QI32s")  # length, checksum, digest


class Busy(InputError):
    """Another process holds the spool."""


def _read_frame(file: IO[bytes], end: int) -> tuple[bytes, pa.RecordBatch] | None:
    header = file.read(_FRAME.size)
    if len(header) < _FRAME.size:
        return None
    length, checksum, digest = _FRAME.unpack(header)
    if not 0 < length <= end - file.tell() or zlib.crc32(payload := file.read(length)) != checksum:
        return None
    return digest, pa.ipc.read_record_batch(payload, WORKING_SCHEMA)


def read_spool(path: Path) -> Iterator[pa.RecordBatch]:
    """The batches of a finished spool."""
    end = path.stat().st_size
    with path.open("rb") as file:
        file.readline()
        while file.tell() < end:
            if (frame := _read_frame(file, end)) is None:
                raise InputError(f"{path}: saved progress was damaged during the run; run the same command again")
            yield frame[1]


class Spool:
    def __init__(self, path: Path, fingerprint: Any) -> None:
        path.touch()
        self._file = path.open("r+b")
        self._lock(path)
        header = encode([__version__, fingerprint]) + b"\n"
        if (found := self._file.readline()) != header:
            if found:
                log.warning("The model or settings changed since the stopped run, so labelling starts again")
            self._file.seek(0)
            self._file.truncate()
            self._file.write(header)
            self._file.flush()
        self._end = path.stat().st_size
        self._reused = 0

    def _lock(self, path: Path) -> None:
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self._file.close()
                raise Busy(f"{path.parent}: another run is writing this output") from None
            except OSError:
                pass  # Some network file systems have no locks.

    def reuse(self, digest: bytes) -> pa.RecordBatch | None:
        """The next stored batch, if it came from the turns with this digest."""
        start = self._file.tell()
        frame = _read_frame(self._file, self._end)
        if frame is not None and frame[0] == digest:
            self._reused += len(frame[1])
            return frame[1]
        if frame is not None:
            log.warning("The input changed since the stopped run, so labelling starts again from where it differs")
        self._file.seek(start)
        return None

    def drop_rest(self) -> None:
        if self._reused:
            log.info("Resuming after %s turns", f"{self._reused:,}")
        self._file.truncate()

    def append(self, digest: bytes, batch: pa.RecordBatch) -> None:
        payload = batch.serialize()
        self._file.write(_FRAME.pack(payload.size, zlib.crc32(payload), digest))
        self._file.write(payload)
        self._file.flush()

    def close(self) -> None:
        self._file.close()
