"""The votes in one file, whatever kind of file it is."""

from __future__ import annotations

import logging
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from labeler.codes.label_studio import is_task, task_votes
from labeler.codes.vote import Columns, Record, Vote, columns_of, is_journal, row_votes
from labeler.errors import InputError
from labeler.readers import ReadOptions, Source, read_source
from labeler.readers.options import RECORD_FORMATS
from labeler.readers.sources import STDIN
from labeler.readers.tabular import read_records
from labeler.readers.values import fold

log = logging.getLogger(__name__)

_TRANSCRIPT_KEYS = frozenset({"messages", "conversations", "choices", "mapping", "chatmessages", "dialogue"})
_SPREADSHEETS = frozenset({".csv", ".tsv", ".xlsx", ".txt"})


class NoCodes(InputError):
    """A table was read to its end, and has no column in which a coder could have answered."""


def file_votes(source: Source, options: ReadOptions | None = None, *, coded: bool = True) -> Iterator[Vote]:
    """Every vote in a file, with blanks, in order. A `coded` table must have a column of codes."""
    options = options or ReadOptions()
    if source.path is None and source.name == STDIN:  # It is read more than once.
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "input")
            copy.write_bytes(sys.stdin.buffer.read())
            yield from file_votes(replace(source, path=copy), options, coded=coded)
        return
    records = _records(source)
    first = next(records, None)
    if first is not None and _code_comes_later(source, first[1]):
        records = ((location, {"code": None} | record) for location, record in chain([first], records))
        first = next(records)
    if first is None or _needs_readers(first[1], options):
        yield from _transcript_votes(source, options, first[1] if first and not options.columns() else None)
    else:
        yield from _table_votes(source, chain([first], records), coded)


def _table_votes(source: Source, records: Iterable[tuple[str, Record]], coded: bool) -> Iterator[Vote]:
    spreadsheet = not _SPREADSHEETS.isdisjoint(suffix.lower() for suffix in Path(source.name).suffixes)
    replies: dict[str, dict[tuple[str | None, str], int]] = defaultdict(dict)
    has_codes = not coded
    for number, (location, record) in enumerate(records, 1):
        task, columns = is_task(record), columns_of(tuple(record))
        has_codes |= task or bool(columns.codes) or columns.exported
        for vote in task_votes(location, record) if task else row_votes(location, record, spreadsheet=spreadsheet):
            if vote.conversation_id is None and vote.response is not None:
                vote.conversation_id, vote.turn, vote.given_id = f"{source.stem}:{number}", 1, False
            elif vote.conversation_id is None and vote.code is not None:
                raise InputError(f"{location}: has a code but no conversation_id, so it belongs to no turn")
            elif vote.conversation_id and vote.turn is None and vote.response is not None:
                seen = replies[vote.conversation_id]  # A second coder's row repeats a turn, and is not the next one.
                vote.turn = seen.setdefault((vote.prompt, vote.response), len(seen) + 1)
            yield vote
    if not has_codes:
        why = "`label` holds predictions, not codes" if columns.predictions else f"it has {', '.join(record)[:200]}"
        # A sample without `code` has had that column renamed, and `refuses` alone is an answer too.
        error = InputError if columns.ours or columns.refuses else NoCodes
        raise error(f"{source.name}: has no `code` column ({why})")


def _code_comes_later(source: Source, first: Record) -> bool:
    """JSON rows may have `code` only where there is one. Then `label` is a prediction in the other rows too."""
    return "label" in columns_of(tuple(first)).codes and any("code" in record for _, record in _records(source))


def _records(source: Source) -> Iterator[tuple[str, Record]]:
    """The file's rows. None for what only the transcript readers can read, such as bare lists of messages."""
    if source.path is None:
        return
    records = read_records(source.path, source.name, name_rows=True)
    try:
        first = next(records, None)
    except InputError:
        return  # The transcript readers read it, or name the fault.
    if first is None:
        return
    yield first
    count = 1
    try:
        for item in records:
            count += 1
            yield item
    except InputError:
        if not (is_journal(first[1]) and source.path.read_bytes().count(b"\n") == count):
            raise
        log.warning("%s: its last line was cut off while being written, and is left out", source.name)


def _needs_readers(record: Record, options: ReadOptions) -> bool:
    """Whether the turns have to be found and numbered as `labeler label` would do it."""
    columns = columns_of(tuple(record))
    if is_task(record) or columns.ours or columns.exported:
        return False
    found = columns.layout.found
    if options.columns() or options.format in RECORD_FORMATS:
        return True
    if not _TRANSCRIPT_KEYS.isdisjoint(map(fold, record)) or isinstance(record.get("conversation"), list):
        return True
    if "response" not in found:
        return "text" in found or not (columns.conversation or columns.turn_id or columns.codes)
    if options != ReadOptions():
        return True
    numbered = (columns.turn or columns.coder) if columns.conversation else columns.turn_id
    return not numbered or not isinstance(record[found["response"][0]], str | None)


def _transcript_votes(source: Source, options: ReadOptions, first: Record | None) -> Iterator[Vote]:
    columns = columns_of(tuple(first or ()))
    table = first is not None and ("response" in columns.layout.found or "text" in columns.layout.found)
    # A table's code cells pass through the readers and are parsed here, so that all spellings mean the same everywhere.
    if table and (columns.codes or columns.predictions):
        options = replace(options, code_column="none")
    rows = _locations(source, columns) if table and not options.skip_bad else iter(())
    for turn in read_source(source, options):
        location = next(rows, None) or f"{source.name}, conversation {turn.conversation_id!r}, turn {turn.turn}"
        extra = dict(turn.extra)
        if options.code_column == "none" and columns.codes:
            names = {key: "input_" + key if "input_" + key in extra else key for key in columns.codes}
            cells = {key if coder else "code": extra.pop(names[key], None) for key, coder in columns.codes.items()}
        else:
            cells = {"code": turn.code}
        if "input_label" in extra:
            extra["label"] = extra.pop("input_label")
            extra.pop("input_refuses", None)
        facts = {"model": turn.model, "timestamp": turn.timestamp, "domain": turn.domain, "sensitive": turn.sensitive}
        facts |= {"status": turn.status} if turn.status != "ok" else {}
        facts |= {"provider_refusal": True} if turn.provider_refusal else {}
        for vote in row_votes(location, cells | extra):
            vote.conversation_id, vote.turn = turn.conversation_id, turn.turn
            vote.prompt, vote.response = turn.prompt, turn.response
            vote.others = vote.others | {key: value for key, value in facts.items() if value is not None}
            vote.given_id = not turn.conversation_id.startswith(f"{source.stem}:")
            yield vote


def _locations(source: Source, columns: Columns) -> Iterator[str]:
    """The place of each row, where each row is one turn."""
    if source.path is None or "role" in columns.layout.found or columns.response is None:
        return
    for location, record in read_records(source.path, source.name, name_rows=True):
        if not isinstance(record.get(columns.response), str | None):
            return
        yield location
