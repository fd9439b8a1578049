"""Opening a stream of bytes as what it holds: decompressed, and decoded to text."""

from __future__ import annotations

import codecs
import io
import logging
import re
import zlib
from collections.abc import Callable
from typing import IO, Any

from labeler.errors import InputError
from labeler.readers.problems import FREE_EXPANSION_BYTES, MAX_ARCHIVE_DEPTH, MAX_EXPANSION, TOO_EXPANSIVE

log = logging.getLogger(__name__)
HEAD_BYTES = 1 << 18
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_LENIENT = "labeler-windows-1252"


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


# Bytes that are not UTF-8 are read as Windows-1252, so a file needs one pass even if they first appear at its end.
codecs.register_error(_LENIENT, _as_windows_1252)


class _Pulled(io.RawIOBase):
    """A raw stream over a function that returns the next bytes."""

    def __init__(self, pull: Callable[[int], bytes], start: bytes = b"") -> None:
        self._pull, self._waiting = pull, start

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._waiting or self._pull(len(buffer))
        size = min(len(data), len(buffer))
        buffer[:size], self._waiting = data[:size], data[size:]
        return size


def pulled(pull: Callable[[int], bytes], start: bytes = b"") -> IO[bytes]:
    return io.BufferedReader(_Pulled(pull, start), HEAD_BYTES)


def peek(stream: IO[bytes]) -> tuple[bytes, IO[bytes]]:
    """The first bytes of a stream, and a stream that still starts with them."""
    head = stream.read(HEAD_BYTES)
    if type(stream) is io.BufferedReader and stream.seekable() and stream.tell() == len(head):
        stream.seek(0)
        return head, stream
    return head, pulled(stream.read, head)


def guarded(stream: IO[bytes], name: str, packed_size: Callable[[], int]) -> IO[bytes]:
    """A decompressing stream whose damage, or expansion beyond the limit, is an input error."""
    produced = 0

    def pull(size: int) -> bytes:
        nonlocal produced
        try:
            data = stream.read(size)
        except InputError:
            raise
        except Exception as error:  # Each decompressor has error types of its own.
            raise InputError(f"{name}: the compressed data is damaged or cut short ({error})") from None
        produced += len(data)
        if produced > FREE_EXPANSION_BYTES and produced > MAX_EXPANSION * packed_size():
            raise InputError(f"{name}: {TOO_EXPANSIVE}")
        return data

    return pulled(pull)


def unzstd(stream: IO[bytes]) -> IO[bytes]:
    """Decompress Zstandard frames. The library's own stream reader would take a cut-off file for a whole one."""
    import zstandard

    frame = None
    waiting = b""

    def pull(_size: int) -> bytes:
        nonlocal frame, waiting
        while data := waiting or stream.read(1024):  # Small steps, because each byte can become 32 KB.
            if frame is None or frame.eof:
                frame = zstandard.ZstdDecompressor().decompressobj()
            output = frame.decompress(data)
            waiting = frame.unused_data if frame.eof else b""
            if output:
                return output
        if frame is not None and not frame.eof:
            raise zlib.error("it ends in the middle of a frame")
        return b""

    return pulled(pull)


def _decompressor(head: bytes) -> Callable[[Any], Any] | None:
    if head.startswith(b"\x1f\x8b"):
        import gzip

        return gzip.open
    if head.startswith(b"\x28\xb5\x2f\xfd"):
        return unzstd
    if head.startswith(b"BZh") and head[4:10] == b"1AY&SY":
        import bz2

        return bz2.open
    if head.startswith(b"\xfd7zXZ\x00"):
        import lzma

        return lzma.open
    return None


def decompressed(stream: IO[bytes], name: str) -> tuple[bytes, IO[bytes]]:
    """The first bytes of the content, and all of it, with any gzip, Zstandard, bzip2 or xz undone."""
    head, stream = peek(stream)
    outermost, consumed = stream, 0

    def counted(size: int) -> bytes:
        nonlocal consumed
        data = outermost.read(size)
        consumed += len(data)
        return data

    for depth in range(MAX_ARCHIVE_DEPTH + 1):
        opener = _decompressor(head)
        if opener is None:
            return head, stream
        head, stream = peek(guarded(opener(stream if depth else pulled(counted)), name, lambda: consumed))
    raise InputError(f"{name}: compressed more than the limit of {MAX_ARCHIVE_DEPTH} times over")


def detect_encoding(head: bytes, name: str, given: str | None) -> str:
    """The encoding of a text file. One that can only be guessed is refused: garbled replies get wrong labels."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    if given:
        return codecs.lookup(given).name
    even, odd = head[0:200:2].count(0), head[1:200:2].count(0)
    if max(even, odd) > min(len(head), 200) / 8 and min(even, odd) * 4 < max(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    text = head.decode("utf-8", "surrogateescape")[: HEAD_BYTES - 4 if len(head) >= HEAD_BYTES else None]
    if len(re.findall("[\x01-\x08\x0e-\x19]", text[:4000])) > max(len(text[:4000]) // 25, 2):
        return "binary"
    stray = re.findall("[\udc80-\udcff]+", text[:-3])
    if stray:
        # Western text has single accented letters among plain ones. Other scripts have whole words of them.
        in_words = sum(len(run) for run in stray if len(run) > 2)
        if in_words > 8 and in_words * 3 > sum(map(len, stray)):
            raise InputError(
                f"{name}: not UTF-8, UTF-16 or Windows-1252; save it as UTF-8, or name its encoding with --encoding"
            )
    return "utf-8"


def decode(data: bytes, encoding: str = "utf-8") -> str:
    return data.decode(encoding, _errors(encoding))


class _BorrowedText(io.TextIOWrapper):
    def close(self) -> None:
        """Whoever opened the bytes closes them. They may be the caller's standard input."""


def as_text(stream: IO[bytes], encoding: str, newline: str | None = "") -> IO[str]:
    return _BorrowedText(stream, encoding, _errors(encoding), newline)


def _errors(encoding: str) -> str:
    return _LENIENT if encoding.startswith("utf-8") else "replace"
