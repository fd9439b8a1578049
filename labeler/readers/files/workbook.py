"""Excel workbooks: every visible sheet that has a known column."""

from __future__ import annotations

import logging
import re
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

from labeler.errors import InputError
from labeler.readers.columns import SYNONYMS
from labeler.readers.files.grid import HEADER_ROWS, Row, find_header, grid_records, known_names
from labeler.readers.values import fold, valid_text

log = logging.getLogger(__name__)
# How the format stores control characters, such as the carriage return of a Windows line break.
_ESCAPE = re.compile(r"_x(00[01][0-9A-Fa-f]|005[Ff])_")
_MERGE = re.compile(rb"""<(?:\w+:)?mergeCell ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})["']""")
_REPLY_NAMES = {name for role in ("response", "text") for group in SYNONYMS[role] for name in group}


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
            yield from grid_records(_unmerged(sheet, place, names), names)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise.
        raise InputError(f"{name}: not a readable Excel workbook ({error})") from None


def _known_columns(sheet: Any, names: frozenset[str]) -> int:
    """How many known columns the sheet's header has; -1 for an empty sheet."""
    top = list(islice((row for _, row in _rows(sheet, "") if any(row)), HEADER_ROWS))
    return known_names(top[find_header(top, names)], names) if top else -1


def _unmerged(sheet: Any, place: str, names: frozenset[str]) -> Iterator[tuple[str, Row]]:
    """The rows, with an id or a domain that is merged over several of them given to each. A reply counts once."""
    merges = _merges(sheet)
    top = list(islice(((n, row) for n, (_, row) in enumerate(_rows(sheet, ""), 1) if any(row)), HEADER_ROWS))
    start, header = top[find_header([row for _, row in top], names)] if top else (0, ())
    columns = {index for index, name in enumerate(header) if fold(name) not in _REPLY_NAMES}
    carried: dict[int, tuple[Any, int]] = {}
    for number, (where, row) in enumerate(_rows(sheet, place), 1):
        if merges and number > start and any(cell is not None for cell in row):
            carried = {index: item for index, item in carried.items() if item[1] >= number}
            carried |= {index: (row[index], last) for index, last in merges.get(number, ()) if index in columns}
            row = [carried[index][0] if index in carried else cell for index, cell in enumerate(row)]
        yield where, row


def _merges(sheet: Any) -> dict[int, set[tuple[int, int]]]:
    """The column and last row of the merged ranges that start in each row. openpyxl does not stream them."""
    from openpyxl.utils import column_index_from_string

    merges: dict[int, set[tuple[int, int]]] = {}
    text = b""
    with sheet._get_source() as source:
        while chunk := source.read(1 << 20):
            text = text[-100:] + chunk
            for column, first, last in _MERGE.findall(text):
                merges.setdefault(int(first), set()).add((column_index_from_string(column.decode()) - 1, int(last)))
    return merges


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
