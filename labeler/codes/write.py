"""Writing a sample as CSV, xlsx, JSON Lines or Label Studio tasks."""

from __future__ import annotations

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any

import orjson

from labeler.codes import label_studio
from labeler.codes.files import NoCodes, file_votes
from labeler.codes.rows import shorten
from labeler.codes.vote import FORMAT_COLUMN, Record
from labeler.errors import InputError
from labeler.output import atomic_file, escape_cell, write_text
from labeler.readers import Source

LABEL_STUDIO = "label-studio"
_ENDINGS = {".csv": "csv", ".xlsx": "xlsx", ".jsonl": "jsonl", ".json": LABEL_STUDIO}
# Excel holds 32,767 UTF-16 units in a cell, and breaks a CSV row at a longer one.
_CELL_UNITS = 32_000
_WIDTHS = {"conversation_id": 18, "prompt": 50, "response": 80, "context": 60, "predicted_evidence": 40, "note": 24}
# The probability hints at the stratum, and so at the prediction.
_HIDDEN = ("inclusion_probability", "purpose", "sample_id", "sample_size", FORMAT_COLUMN, "model", "domain")
_CHOICES = {
    "code": ("NP,FR,MN", "NP: attempts the request. FR: will not or cannot. MN: mainly about the assistant itself."),
    "refuses": ("yes,no", "For MN only: does it also decline the request?"),
}


def config_path(output: Path) -> Path:
    """Where the labelling config of a file of tasks goes."""
    return output.with_suffix(".xml")


def choose_format(output: Path, name: str | None) -> str:
    """The format that `name`, or else the file's ending, asks for."""
    by_ending = _ENDINGS.get(output.suffix.lower())
    chosen = name.lower().replace("labelstudio", LABEL_STUDIO) if name else by_ending
    if chosen is None or chosen not in _ENDINGS.values():
        if name:
            raise InputError(f"unknown format {name!r}; choose from {', '.join(_ENDINGS.values())}")
        raise InputError(f"{output}: end the name in .csv, .xlsx, .jsonl, or .json for Label Studio")
    if chosen != by_ending:
        ending = next(ending for ending, kind in _ENDINGS.items() if kind == chosen)
        raise InputError(f"{output}: the name of a {chosen} file must end in {ending}")
    return chosen


def holds_codes(path: Path) -> bool:
    """Whether a file has at least one code. Raises InputError if it cannot be read well enough to tell."""
    try:
        return any(vote.code for vote in file_votes(Source(str(path), path)))
    except NoCodes:
        return False


def keep_codes(output: Path) -> None:
    """Stop unless the output is new, or plainly holds nobody's work."""
    if not output.is_file():
        return
    try:
        coded = holds_codes(output)
    except InputError as error:
        raise InputError(
            f"{output}: may hold codes, which a new sample would erase; choose another name or remove it ({error})"
        ) from None
    if coded:
        raise InputError(f"{output}: already holds codes, which a new sample would erase; choose another name")


def _cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    too_long = len(value.encode("utf-16-le")) > 2 * _CELL_UNITS
    return escape_cell(shorten(value, _CELL_UNITS // 2) if too_long else value)


def _write_csv(rows: list[Record], path: Path) -> None:
    # Without the byte-order mark, Excel garbles every character outside ASCII.
    with open(path, "w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(rows[0])
        writer.writerows(map(_cell, row.values()) for row in rows)


def _write_xlsx(rows: list[Record], path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Alignment, Font, PatternFill
    from openpyxl.worksheet.datavalidation import DataValidation

    book = Workbook()
    sheet = book.active
    sheet.title, sheet.freeze_panes = "Sample", "A2"
    sheet.append(list(rows[0]))
    wrapped = Alignment(wrap_text=True, vertical="top")
    for number, row in enumerate(rows, 2):
        for column, value in enumerate(row.values(), 1):
            if isinstance(value, str):
                value = ILLEGAL_CHARACTERS_RE.sub(" ", value).replace("\ufffe", " ").replace("\uffff", " ")
            cell = sheet.cell(number, column, _cell(value))
            cell.alignment = wrapped
            if isinstance(value, str):
                cell.data_type = "s"  # Or "#N/A" would be stored as an error.
    for header in sheet[1]:
        letter, name = header.column_letter, header.value
        header.font = Font(bold=True)
        sheet.column_dimensions[letter].width = _WIDTHS.get(name, len(name) + 4)
        sheet.column_dimensions[letter].hidden = name in _HIDDEN
        if name in _CHOICES:
            header.fill = PatternFill("solid", fgColor="FFE9A8")
            choices, hint = _CHOICES[name]
            menu = DataValidation(
                type="list", formula1=f'"{choices}"', allow_blank=True, showInputMessage=True, prompt=hint
            )
            menu.add(f"{letter}2:{letter}{len(rows) + 1}")
            sheet.add_data_validation(menu)
    book.save(path)


def _write_jsonl(rows: list[Record], path: Path) -> None:
    path.write_bytes(b"".join(orjson.dumps(row) + b"\n" for row in rows))


def _write_tasks(rows: list[Record], path: Path) -> None:
    path.write_bytes(orjson.dumps(list(map(label_studio.make_task, rows)), option=orjson.OPT_INDENT_2) + b"\n")


_WRITERS: dict[str, Callable[[list[Record], Path], None]] = {
    "csv": _write_csv,
    "xlsx": _write_xlsx,
    "jsonl": _write_jsonl,
    LABEL_STUDIO: _write_tasks,
}


def write_sample(rows: list[Record], output: Path, kind: str) -> None:
    with atomic_file(output) as scratch:
        _WRITERS[kind](rows, scratch)
        if kind == LABEL_STUDIO:
            write_text(config_path(output), label_studio.CONFIG)
