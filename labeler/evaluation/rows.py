"""Coded rows that are not codes files in the strict sense, because a row may lack a code or name no turn.

These are the prepared corpora, tables that answer only `refuses`, and bare pairs of a code and a label.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from labeler.codes.vote import Record, columns_of, row_votes
from labeler.errors import InputError
from labeler.readers import Source
from labeler.readers.tabular import read_records
from labeler.readers.values import parse_flag

EXAMPLE_FORMAT = 1


def holds_plain_rows(source: Source) -> bool:
    if source.path is None:
        return False
    try:
        _, first = next(read_records(source.path or source.name))
    except (InputError, StopIteration):
        return False  # `read_codes` reads it, or names the fault.
    columns = columns_of(tuple(first))
    if "example_format" in first or (columns.refuses and not columns.codes):
        return True
    nested = any(isinstance(value, list | dict) for value in first.values())
    named = columns.conversation or columns.turn_id or "text" in columns.layout.found
    bare = columns.response is None or columns.response.lower() == "prediction"
    return len(columns.codes) == 1 and bare and not (named or nested or columns.exported)


def plain_rows(source: Source) -> Iterator[dict[str, Any]]:
    """Rows with the columns of `Codes.turns`, those without any answer included."""
    for number, (location, record) in enumerate(read_records(source.path or source.name), 1):
        prepared = "example_format" in record
        vote = row_votes(location, record)[0]
        try:
            _check_version(record)
            if prepared or vote.code is None:
                column = "refuses" if prepared else columns_of(tuple(record)).refuses
                vote = replace(vote, refuses=parse_flag(record.get(column or "")))
        except ValueError as error:
            raise InputError(f"{location}: {error}") from None
        row = vote.others | {
            "conversation_id": vote.conversation_id or f"{source.stem}:{number}",
            "turn": vote.turn or 1,
            "code": vote.code,
            "refuses": vote.refuses,
            "inclusion_probability": vote.probability,
            "purpose": vote.purpose,
            "prompt": vote.prompt,
            "response": vote.response,
            "location": location,
            "keyed_by": "text" if vote.conversation_id is None else "conversation" if vote.turn is None else "turn",
        }
        yield row | {"cluster": record.get("group") or None, "prepared": True} if prepared else row


def _check_version(record: Record) -> None:
    version = record.get("example_format", EXAMPLE_FORMAT)
    if not float(version or 0) <= EXAMPLE_FORMAT:
        raise ValueError(f"has example format {version}, but this version reads {EXAMPLE_FORMAT}; upgrade labeler")
