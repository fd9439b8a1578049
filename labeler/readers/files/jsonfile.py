"""JSON Lines, and JSON documents of any size, one record at a time."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import IO, Any

import orjson

from labeler.errors import InputError
from labeler.readers.files.streams import decode
from labeler.readers.files.wrappers import WRAPPER_KEYS, unwrap
from labeler.readers.problems import MAX_RECORD_BYTES, TOO_DEEP, TOO_LARGE, BadRecord, Unreadable
from labeler.readers.values import plain

# The standard parser is slower than orjson, but takes what Python programs write: NaN and lone surrogates.
_DECODER = json.JSONDecoder(strict=False)
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
# What may stand between values: white space, stray marks, comment lines and the fences of a pasted code block.
FILLER = re.compile(r"(?:[\s\ufeff\x1a\x1e]++|(?://|#|```)[^\r\n]*+)*+")
_CHUNK = 1 << 20
# An object larger than this is opened up, in case it only wraps a long list of records.
_WHOLE_OBJECT = 8 << 20


def parse_json(data: bytes | str) -> Any:
    """One JSON value, or BadRecord."""
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        text = data if isinstance(data, str) else decode(data)
    try:
        return plain(_DECODER.decode(text.strip("\ufeff\x1a\x1e\x00\u00a0 \t\r\n").removesuffix(",")))
    except RecursionError:
        raise BadRecord(TOO_DEEP) from None
    except json.JSONDecodeError as error:
        raise BadRecord(f"not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})") from None
    except ValueError as error:
        raise BadRecord(str(error).partition(":")[0]) from None


def is_json_lines(head: str, name: str) -> bool:
    """Whether text that starts like JSON has one value a line, even if its first line is broken."""
    first, *rest = [line for line in head.split("\n", 200)[:200] if not FILLER.fullmatch(line)][:6] or [""]
    if _parses(first):
        return bool(rest)
    if not rest:
        return first.startswith("{") and ".jsonl" in name.lower() and "}\r{" not in first
    opens_document = first.strip() == "{" or first.lstrip().startswith("[") or first.rstrip().endswith("[")
    return not opens_document and any(line.startswith(("{", "[")) and _parses(line) for line in rest)


def _parses(line: str) -> bool:
    try:
        return isinstance(parse_json(line), dict | list)
    except BadRecord:
        return False


def read_json_lines(stream: IO[Any], name: str) -> Iterator[tuple[str, Any]]:
    """Records of a binary or text stream that is split on line feeds alone."""
    readline = partial(stream.readline, MAX_RECORD_BYTES)
    number = 0
    while line := readline():
        number += 1
        if line.isspace():
            continue
        try:
            record = orjson.loads(line)
        except orjson.JSONDecodeError:
            if len(line) == MAX_RECORD_BYTES:
                yield f"{name}, line {number}", Unreadable(TOO_LARGE)
                while line and line[-1:] not in (b"\n", "\n"):
                    line = stream.readline(_CHUNK)
                continue
            text = line if isinstance(line, str) else decode(line)
            if FILLER.fullmatch(text):
                continue
            try:
                record = parse_json(text)
            except BadRecord as error:
                record = Unreadable(str(error), text.rstrip("\r\n"))
        yield f"{name}, line {number}", record


class _Scanner:
    """A window on a long JSON text, from which whole values are parsed one at a time."""

    def __init__(self, stream: IO[str], name: str) -> None:
        self._stream, self._name = stream, name
        self._text, self._position = "", 0
        self._line, self._counted = 1, 0

    def place(self) -> str:
        self._line += self._text.count("\n", self._counted, self._position)
        self._counted = self._position
        return f"{self._name}, line {self._line}"

    def _extend(self, size: int) -> bool:
        more = self._stream.read(size)
        if more:
            self.place()
            self._text, self._position, self._counted = self._text[self._position :] + more, 0, 0
        return bool(more)

    def next_character(self) -> str:
        while True:
            self._position = FILLER.match(self._text, self._position).end()  # type: ignore[union-attr]
            if self._position < len(self._text) or not self._extend(_CHUNK):
                return self._text[self._position : self._position + 1]

    def take(self, character: str) -> bool:
        found = self.next_character() == character
        self._position += found
        return found

    def expect(self, character: str) -> None:
        if not self.take(character):
            cause = f"expected {character!r}" if self.next_character() else "the file is cut short"
            raise InputError(f"{self.place()}: not valid JSON ({cause})")

    def value(self, limit: int = MAX_RECORD_BYTES) -> Any:
        """The next value. Raises OverflowError, having consumed nothing, if it is longer than `limit`."""
        self.next_character()
        while True:
            held = len(self._text) - self._position
            try:
                value, end = _DECODER.raw_decode(self._text, self._position)
                if end < len(self._text) or not self._extend(_CHUNK):
                    start, self._position = self._position, end
                    return plain(value) if _SURROGATE_ESCAPE.search(self._text, start, end) else value
            except json.JSONDecodeError as error:
                cut_off = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 12
                if cut_off and held >= limit:
                    raise OverflowError from None
                if not (cut_off and self._extend(max(min(3 * held, limit - held), _CHUNK))):
                    self._position = error.pos
                    cause = "the file is cut short" if cut_off else error.msg.removesuffix(" at")
                    raise InputError(f"{self.place()}: not valid JSON ({cause})") from None
            except (RecursionError, BadRecord):
                raise InputError(f"{self.place()}: {TOO_DEEP}") from None
            except ValueError as error:
                raise InputError(f"{self.place()}: {str(error).partition(':')[0]}") from None


def read_json_document(stream: IO[str], name: str) -> Iterator[tuple[str, Any]]:
    """The items of a top-level array, or of an object that wraps one, or each of several top-level values."""
    scanner = _Scanner(stream, name)
    try:
        while start := scanner.next_character():
            if start == "[":
                yield from _items(scanner)
            else:
                place = scanner.place()
                try:
                    value = scanner.value(_WHOLE_OBJECT if start == "{" else MAX_RECORD_BYTES)
                except OverflowError:
                    yield from _large_object(scanner)
                else:
                    yield from unwrap(place, value)
            scanner.take(",")
    except OverflowError:
        raise InputError(f"{scanner.place()}: {TOO_LARGE}") from None


def _items(scanner: _Scanner) -> Iterator[tuple[str, Any]]:
    scanner.expect("[")
    number = 0
    while not scanner.take("]"):
        number += 1
        yield f"{scanner.place()}, record {number}", scanner.value()
        if not scanner.take(","):
            scanner.expect("]")
            return


def _large_object(scanner: _Scanner) -> Iterator[tuple[str, Any]]:
    place = scanner.place()
    scanner.expect("{")
    fields: dict[str, Any] = {}
    streamed = False
    while not scanner.take("}"):
        key = str(scanner.value())
        scanner.expect(":")
        if key in WRAPPER_KEYS and scanner.next_character() == "[" and not streamed and "columns" not in fields:
            try:
                fields[key] = scanner.value(_WHOLE_OBJECT)
            except OverflowError:
                streamed = True
                for item_place, item in _items(scanner):
                    yield from ((item_place, record) for _, record in unwrap(place, fields | {key: [item]}))
        else:
            fields[key] = scanner.value()
        scanner.take(",")
    if not streamed:
        yield from unwrap(place, fields)
