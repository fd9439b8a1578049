"""Numbers, names and tables as text for people, alike on every page and in the terminal."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from rich.cells import cell_len


def _missing(value: float | None) -> bool:
    return value is None or not math.isfinite(value)


def percent(value: float | None) -> str:
    """A share as "12%" or "1.2%", never rounded to 0% or 100% unless it is that."""
    if value is None or _missing(value):
        return "n/a"
    if 0 < value < 0.0001:
        return "<0.01%"
    if 0.999 < value < 1:
        return ">99.9%"
    digits = 0 if value in (0, 1) or 0.0995 <= value <= 0.99 else 2 if value < 0.001 else 1
    return f"{100 * value:.{digits}f}%"


def points(value: float | None) -> str:
    """A difference of shares in signed percentage points."""
    if value is None or _missing(value):
        return "n/a"
    size = abs(100 * value)
    text = f"{size:.{0 if size >= 9.95 else 1 if size >= 0.095 else 2}f}"
    return "0" if float(text) == 0 else ("+" if value > 0 else "−") + text


def p_value(value: float | None) -> str:
    """A p-value, without claiming more precision than an approximation has."""
    if value is None or _missing(value):
        return "n/a"
    return "<0.001" if value < 0.001 else f"{value:.3f}" if value < 0.1 else f"{value:.2f}"


def count(value: float | None) -> str:
    """A whole number with thousands separators."""
    return "n/a" if value is None or _missing(value) else f"{round(value):,}"


def p_clause(value: float) -> str:
    text = p_value(value)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"


def plural(n: int, noun: str) -> str:
    return f"{count(n)} {noun}{'' if n == 1 else 's'}"


def listing(names: Iterable[object], limit: int = 40) -> str:
    """Names for an error message."""
    items = [str(name)[:60] for name in names]
    return ", ".join(items[:limit]) + (f" and {len(items) - limit:,} more" if len(items) > limit else "")


def printable(text: str) -> str:
    """Users' text with a space for each character that could steer a terminal, fake a line or fail to encode."""
    return "".join(character if character.isprintable() else " " for character in text)


def table_lines(rows: Sequence[Sequence[str]], *, align_right: bool = False) -> list[str]:
    """An indented table for a terminal, where some characters take two cells. The first column is always flush left."""
    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(column: int, cell: str) -> str:
        gap = " " * (widths[column] - cell_len(cell))
        return gap + cell if align_right and column else cell + gap

    return ["  ".join(["", *(padded(*each) for each in enumerate(row))]).rstrip() for row in cells]
