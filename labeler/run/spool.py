"""The answers that a run has reached so far, on disk, so that a stopped run can carry on.

A spool is a header line and then frames, each a batch's answers with a digest of the turns that they are for. A resumed
run reads its input again, which is quick, and reuses answers for as long as the digests match. So any change to the
input is noticed, whatever the file's size and date say, and a frame torn by a kill or a full disk is simply dropped.
"""

from __future__ import annotations

import logging
import struct
import sys
import zlib
from pathlib import Path
from typing import IO, Any

import orjson

from labeler import __version__
from labeler.errors import InputError
from labeler.table.extras import Columns, encode

log = logging.getLogger(__name__)

_LAYOUT = 2  # A spool of another layout is begun anew.
_FRAME = struct.Struct("<QI32s")  # length, checksum, digest


class Busy(InputError):
    """Another process holds the spool."""


def _read_frame(file: IO[bytes], end: int) -> tuple[bytes, Columns] | None:
    header = file.read(_FRAME.size)
    if len(header) < _FRAME.size:
        return None
    length, checksum, digest = _FRAME.unpack(header)
    if not 0 < length <= end - file.tell() or zlib.crc32(payload := file.read(length)) != checksum:
        return None
    return digest, orjson.loads(payload)


class Spool:
    def __init__(self, path: Path, fingerprint: Any) -> None:
        path.touch()
        self._file = path.open("r+b")
        self._lock(path)
        header = encode([__version__, _LAYOUT, fingerprint]) + b"\n"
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

    def reuse(self, digest: bytes) -> Columns | None:
        """The next stored answers, if they are for the turns with this digest."""
        start = self._file.tell()
        frame = _read_frame(self._file, self._end)
        if frame is not None and frame[0] == digest:
            self._reused += len(frame[1]["label"])
            return frame[1]
        if frame is not None:
            log.warning("The input changed since the stopped run, so labelling starts again from where it differs")
        self._file.seek(start)
        return None

    def drop_rest(self) -> None:
        if self._reused:
            log.info("Resuming after %s turns", f"{self._reused:,}")
        self._file.truncate()

    def append(self, digest: bytes, answers: Columns) -> None:
        payload = orjson.dumps(answers)
        self._file.write(_FRAME.pack(len(payload), zlib.crc32(payload), digest))
        self._file.write(payload)
        self._file.flush()

    def close(self) -> None:
        self._file.close()
