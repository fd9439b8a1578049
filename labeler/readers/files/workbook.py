"""Excel workbooks: every visible sheet that has a known column."""

from __future__ import annotations

import logging
import re
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

from labeler.errors import InputError
from labeler.readers.files.grid import HEADER_ROWS, Row, find_header, grid_records, known_names
from labeler.readers.values import valid_text

log = logging.getLogger(__name__)
# How the format stores control characters, such as the carriage return of a Windows line break.
_ESCAPE = re.compile(r"_x(00[01][0-9A-Fa-f]|005[Ff])_")


def read_workbook(stream: IO[bytes], name: str, names: frozenset[str]) -> Iterator[tuple[str, Any]]:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions, which are not read.
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            scores = [_known_columns(sheet, names) for sheet in sheets]
        enough = min(max(scores, default=0), 2)
        chosen = [sheet for sheet, score in zip(sheets, scores, strict=True) if score >= enough and score >= 0]
        for sheet in chosen if enough else chosen[:1]:
            place = f"{name}, sheet {sheet.title}" if len(sheets) > 1 else name
            yield from grid_records(_rows(sheet, place), names)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise.
        raise InputError(f"{name}: not a readable Excel workbook ({error})") from None


def _known_columns(sheet: Any, names: frozenset[str]) -> int:
    """How many known columns the sheet's header has; -1 for an empty sheet."""
    top = list(islice((row for _, row in _rows(sheet, "") if any(row)), HEADER_ROWS))
    return known_names(top[find_header(top, names)], names) if top else -1


def _rows(sheet: Any, place: str) -> Iterator[tuple[str, Row]]:
    sheet.reset_dimensions()  # Some writers state a wrong size, which would silently cut the table.
    width = 0
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        width = max(width, len(row))
        yield f"{place}, row {number}", [*map(_cell, row), *[None] * (width - len(row))]


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return valid_text(_ESCAPE.sub(lambda match: chr(int(match[1], 16)), value))
    return value
