"""Coded rows that are not codes files in the strict sense, because a row may lack a code or name no turn.

These are the prepared corpora, tables that answer only `refuses`, and bare pairs of a code and a label.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from labeler.codes.vote import Record, columns_of, row_votes
from labeler.errors import InputError
from labeler.readers import ReadOptions, Source
from labeler.readers.tabular import read_records
from labeler.readers.values import decoded, parse_flag, parse_number
from labeler.training.example import FORMAT_VERSION as EXAMPLE_FORMAT

_USUAL_NAMES = {"id": "conversation_id"}


def _records(source: Source, options: ReadOptions) -> Iterator[tuple[str, Record]]:
    """The rows, with the columns that the user named under their usual names."""
    named = {name: _USUAL_NAMES.get(role, role) for role, name in options.columns().items()}
    for location, record in read_records(source.path or source.name, source.name, name_rows=True):
        yield location, record | {usual: record[name] for name, usual in named.items() if name in record}


def holds_plain_rows(source: Source, options: ReadOptions) -> bool:
    if source.path is None:
        return False
    try:
        _, first = next(_records(source, options))
    except (InputError, StopIteration):
        return False  # `read_codes` reads it, or names the fault.
    columns = columns_of(tuple(first))
    if "example_format" in first or (columns.refuses and not columns.codes):
        return True
    nested = any(isinstance(decoded(value), list | dict) for value in first.values())
    textless = "text" not in columns.layout.found and (columns.response or "prediction").lower() == "prediction"
    # Given a column's name, `read_codes` looks for transcripts, which such a table is not.
    readable = (columns.conversation or columns.turn_id) and not options.columns()
    return len(columns.codes) == 1 and textless and not (readable or nested or columns.exported)


def plain_rows(source: Source, options: ReadOptions) -> Iterator[dict[str, Any]]:
    """Rows with the columns of `Codes.turns`, those without any answer included."""
    for number, (location, record) in enumerate(_records(source, options), 1):
        prepared, columns = "example_format" in record, columns_of(tuple(record))
        vote = row_votes(location, record)[0]
        try:
            _check_version(record)
            if vote.refuses is None:  # Beside a classifier's columns, `refuses` is a prediction.
                name = "refuses" if prepared and not columns.predictions else columns.refuses
                vote.refuses = parse_flag(record.get(name or ""))
        except ValueError as error:
            raise InputError(f"{location}: {error}") from None
        row = vote.others | {
            "conversation_id": vote.conversation_id or f"{source.stem}:{number}",
            "turn": vote.turn_number,
            "code": vote.code,
            "refuses": vote.refuses,
            "inclusion_probability": vote.probability,
            "purpose": vote.purpose,
            "prompt": vote.prompt,
            "response": vote.response,
            "location": location,
            "keyed_by": vote.keyed_by,
        }
        if columns.predictions and "refuses" in record:
            row["predicted_refuses"] = record["refuses"]
        yield row | {"cluster": record.get("group") or None, "prepared": True} if prepared else row


def _check_version(record: Record) -> None:
    version = parse_number(record.get("example_format")) or EXAMPLE_FORMAT
    if not version <= EXAMPLE_FORMAT:
        raise ValueError(f"has example format {version:g}, but this version reads {EXAMPLE_FORMAT}; upgrade labeler")
