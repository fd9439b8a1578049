"""From rows of cells, as in a CSV file or a sheet, to records."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from labeler.readers.problems import Unreadable
from labeler.readers.values import fold

HEADER_ROWS = 50
Row = Sequence[Any]
_RULE = re.compile(r"\s*:?-{3,}:?\s*")


def _filled(row: Row) -> list[Any]:
    return [cell for cell in row if cell is not None and str(cell).strip()]


def known_names(row: Row, names: frozenset[str]) -> int:
    return sum(isinstance(cell, str) and len(cell) < 80 and fold(cell) in names for cell in row)


def find_header(rows: list[Row], names: frozenset[str]) -> int:
    """The index of the header, below any title: the first row that names a known column and is as wide as the table."""
    widths = [len(_filled(row)) for row in rows]
    usual = Counter(width for width in widths if width).most_common(1)
    if not usual:
        return 0
    known = [known_names(row, names) for row in rows]
    fullest = usual[0][0]
    first_full = next(index for index, width in enumerate(widths) if width >= fullest - (fullest > 2))
    for index, width in enumerate(widths):
        if known[index] > 1:
            return index
        # One known word may be a title above a wider header, or a cell such as "user" below an unfamiliar one.
        if known[index] and (index == first_full or (fullest == 1 and width == 1) or widths[first_full] < width):
            wider = (n for n in range(index + 1, len(rows)) if known[n] > 1 and widths[n] > width)
            return next(wider, index)
    return 0 if known[0] else first_full


def _column_names(header: Row) -> list[str]:
    names: list[str] = []
    counts: Counter[str] = Counter()
    for number, cell in enumerate(header, 1):
        name = ("" if cell is None else str(cell)).replace("\ufeff", "").strip() or f"column_{number}"
        counts[name] += 1
        # Trailing underscores keep a repeated name recognisable, so that two reply columns are still ambiguous.
        names.append(name + "_" * (counts[name] - 1))
    return names


def grid_records(rows: Iterable[tuple[str, Row | Unreadable]], names: frozenset[str]) -> Iterator[tuple[str, Any]]:
    """A record for each row below the header, leaving out empty rows and repeats of the header."""
    rows = iter(rows)
    top = list(islice((item for item in rows if isinstance(item[1], Unreadable) or _filled(item[1])), HEADER_ROWS))
    cells = [() if isinstance(row, Unreadable) else row for _, row in top]
    if not any(cells):
        yield from top
        return
    start = find_header(cells, names)
    header = list(cells[start])
    columns = _column_names(header)
    # A column without a name or a value is a spreadsheet's margin.
    margins = [
        columns[index]
        for index, cell in enumerate(header)
        if not _filled([cell]) and not any(_filled(row[index : index + 1]) for row in cells[start:])
    ]
    width, first = len(columns), header[0]
    below = _filled(cells[start + 1]) if start + 1 < len(cells) else []
    ruled = len(below) > 1 and all(_RULE.fullmatch(str(cell)) for cell in below)  # As in a Markdown table.
    for place, row in chain(top[start + 1 + ruled :], rows):
        if isinstance(row, Unreadable):
            yield place, row
            continue
        if not row or (not (row[0] and str(row[0]).strip()) and not _filled(row)):
            continue
        if row[0] in (first, f"\ufeff{first}") and list(row[1:]) == header[1:]:
            continue
        if len(row) != width:
            if len(row) > width and _filled(row[width:]):
                cause = f"the row has {len(row)} cells but the header has {width}; is a quote missing?"
                yield place, Unreadable(cause, ",".join(map(str, row)))
                continue
            if len(row) < width and _cut_short(columns[len(row) :], names):
                cause = f"the row has only {len(row)} of the header's {width} cells; is a quote missing?"
                yield place, Unreadable(cause, ",".join(map(str, row)))
                continue
            row = [*row, *[""] * (width - len(row))]
        record = dict(zip(columns, row, strict=False))
        for name in margins:
            if not record[name]:
                del record[name]
        yield place, record


def _cut_short(missing: list[str], names: frozenset[str]) -> bool:
    """Some programs leave out trailing empty cells, but a row that stops before the reply is a broken one."""
    return any(fold(name) in names and fold(name) not in ("code", "label") for name in missing)
