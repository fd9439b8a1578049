"""CSV and TSV, with the separator and the quoting worked out from the top of the file."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import islice
from typing import IO, Any

from labeler.readers.files.grid import HEADER_ROWS, Row, find_header, grid_records, known_names
from labeler.readers.files.streams import HEAD_BYTES
from labeler.readers.problems import MAX_RECORD_BYTES, TOO_LARGE, Unreadable

_SEPARATORS = ",\t;|"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*\n')
# Lines that are not rows: Excel's hint, an old end-of-file mark, and the fences of a pasted code block.
_NOT_A_ROW = re.compile(r"sep=.?|\x1a|```\w*")


def _sample(head: str, dialect: dict[str, Any]) -> tuple[list[Row], bool]:
    """The first rows, and whether they parsed without a quoting error."""
    rows: list[Row] = []
    try:
        rows.extend(
            islice(filter(any, csv.reader(io.StringIO(head, newline=""), strict=True, **dialect)), 4 * HEADER_ROWS)
        )
    except csv.Error as error:
        return rows, "end of data" in str(error) and len(head) >= HEAD_BYTES // 4 - 1  # The head may end in a cell.
    return rows, True


def _fit(head: str, dialect: dict[str, Any], names: frozenset[str]) -> tuple[int, bool, bool, float]:
    """How well a dialect reads the file; greater is better."""
    rows, clean = _sample(head, dialect)
    if not rows:
        return 0, False, False, 0
    start = find_header(rows[:HEADER_ROWS], names)
    header, body = rows[start], rows[start + 1 : -1] or rows[start:]
    regular = sum(len(row) == len(header) for row in body) / len(body)
    return known_names(header, names), len(header) > 1, clean, regular


@lru_cache(maxsize=2)
def sniff(head: str, names: frozenset[str], separator: str | None = None) -> tuple[dict[str, Any], int]:
    """The arguments for `csv.reader`, and how many known column names they find."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
    if hint := _EXCEL_HINT.match(head):
        separator, head = (hint[1] if hint[1] in _SEPARATORS else separator), head[hint.end() :]
    separators = separator or [mark for mark in _SEPARATORS if mark in head] or ","
    dialects: list[dict[str, Any]] = [{"delimiter": mark} for mark in separators]
    dialects += [{"delimiter": mark, "skipinitialspace": True} for mark in separators]
    if '\\"' in head:
        dialects += [{"delimiter": mark, "escapechar": "\\"} for mark in separators]
    if "\t" in separators:  # Databases and scripts write tabs without any quoting.
        dialects.append({"delimiter": "\t", "quoting": csv.QUOTE_NONE})
    dialect, fit = dialects[0], _fit(head, dialects[0], names)
    for other in dialects[1:]:
        if fit[0] > 1 and fit[1:] == (True, True, 1):
            break
        other_fit = _fit(head, other, names)
        if other_fit > fit and (len(other) == 1 or other_fit[2:] == (True, 1)):  # Odd quoting has to fit perfectly.
            dialect, fit = other, other_fit
    rows = _sample(head, dialect)[0]
    if rows and fit[1] and all(cell.startswith(" ") for cell in rows[find_header(rows[:HEADER_ROWS], names)][1:]):
        dialect = dialect | {"skipinitialspace": True}
    return dialect, fit[0]


def read_delimited(
    stream: IO[str], name: str, dialect: dict[str, Any], names: frozenset[str], name_rows: bool = False
) -> Iterator[tuple[str, Any]]:
    """With `name_rows`, a place also gives the row that a spreadsheet shows, where cells span lines."""
    return grid_records(_rows(stream, name, dialect, name_rows), names)


def _rows(
    stream: IO[str], name: str, dialect: dict[str, Any], name_rows: bool
) -> Iterator[tuple[str, Row | Unreadable]]:
    # Strict, because a lenient parser lets one stray quote swallow the rows after it.
    reader = csv.reader(iter(partial(stream.readline, MAX_RECORD_BYTES + 2), ""), strict=True, **dialect)
    line = number = 1

    def place() -> str:
        return f"{name}, line {line} (row {number})" if name_rows and number != line else f"{name}, line {line}"

    while True:
        try:
            for row in reader:
                if row and not (_NOT_A_ROW.fullmatch(row[0]) and not any(row[1:])):
                    yield place(), row
                line, number = reader.line_num + 1, number + 1
            return
        except csv.Error as error:
            cause = f"a quote is not closed, or not doubled inside a cell (lines {line} to {reader.line_num})"
            yield place(), Unreadable(TOO_LARGE if "larger" in str(error) else cause)
            line, number = reader.line_num + 1, number + 1
