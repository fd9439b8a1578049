"""From one source's records to its turns: choosing each record's format, and accounting for every record."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from labeler.errors import InputError
from labeler.readers.assemble import Assembler
from labeler.readers.columns import Layout
from labeler.readers.context import Context, Conversation, Format, Record
from labeler.readers.formats import FORMATS
from labeler.readers.options import RECORD_FORMATS
from labeler.readers.order import in_order_sent
from labeler.readers.problems import TOO_DEEP, BadRecord, NeedsFlag, NotTranscript, Unreadable
from labeler.readers.values import fold, plain
from labeler.turn import Turn

_MAX_SHAPES = 1000
# If this many records in a row lack a column that a flag names, the flag is wrong.
_PATIENCE = 20_000


class _Unrecognised(BadRecord):
    """No format takes the record."""


class RecordReader:
    """Reads the records of one source. They need not all have the same format."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._assembler = Assembler(context)
        options = context.options
        wanted = options.format if options.format in RECORD_FORMATS else None
        wanted = wanted or ("table" if options.response_column else None)
        self._formats = [kind(context) for kind in FORMATS if wanted is None or wanted in kind.names]
        self._candidates: dict[Layout, list[Format]] = {}
        self._recognised = False

    def turns(self, records: Iterable[tuple[str, Any]]) -> Iterator[Turn]:
        tally = self._context.tally
        number = 0
        for number, (place, record) in enumerate(in_order_sent(records, self._context), 1):
            try:
                turns = self._read(record, number)
            except NeedsFlag as error:
                raise InputError(f"{place}: {error}") from None
            except (ValueError, TypeError, AttributeError, LookupError, RecursionError) as error:
                self._reject(place, record, error)
                turns = []
            tally.records_read += 1
            yield from turns
            if number == _PATIENCE:
                self._check_columns()
        for kind in self._formats:
            for conversation in kind.finish():
                number += 1
                try:
                    yield from self._finish([conversation], None, None, number)
                except (NeedsFlag, BadRecord) as error:
                    raise InputError(f"{self._context.name}: {error}") from None
        self._check_columns()

    def _check_columns(self) -> None:
        if self._recognised and (missing := self._assembler.details.missing_columns()):
            raise InputError(f"{self._context.name}: no record has the column of {' or '.join(missing)}")

    def _read(self, record: Any, number: int) -> list[Turn]:
        if type(record) is not dict:
            record = _as_record(record)
        layout = self._context.layout(record)
        for kind in self._candidates.get(layout) or self._choose(layout):
            conversations = kind.read(record, layout)
            if conversations is not None:
                return self._finish(conversations, record, layout, number)
        raise _Unrecognised(self._no_reply(record))

    def _choose(self, layout: Layout) -> list[Format]:
        if len(self._candidates) >= _MAX_SHAPES:
            self._candidates.clear()
        keys = set(map(fold, layout.keys))
        chosen = [kind for kind in self._formats if not kind.keys or not kind.keys.isdisjoint(keys)]
        self._candidates[layout] = chosen[-1:] if layout.own else chosen
        return self._candidates[layout]

    def _finish(
        self, conversations: list[Conversation], record: Record | None, layout: Layout | None, number: int
    ) -> list[Turn]:
        turns: list[Turn] = []
        for conversation in conversations:
            if not conversation.turns:
                self._context.tally.pass_over("conversations without an assistant turn")
                continue
            if conversation.fields is record and layout is not None:
                turns += self._assembler.turns(conversation, layout, number)
            else:
                conversation.origin = conversation.origin or record
                turns += self._assembler.turns(conversation, self._context.layout(conversation.fields), number)
            self._recognised = True
        return turns

    def _no_reply(self, record: Record) -> str:
        options = self._context.options
        fields = ", ".join(repr(key[:40]) for key in list(record)[:20]) or "none"
        if options.response_column:
            return f"no column {options.response_column!r}, which --response-column names; the columns are {fields}"
        if options.format in RECORD_FORMATS:
            return f"not in the {options.format} format; the fields are {fields}"
        return f"found no messages and no reply column among {fields}; name the reply's column with --response-column"

    def _reject(self, place: str, record: Any, error: Exception) -> None:
        if isinstance(error, RecursionError):
            cause = TOO_DEEP
        elif isinstance(error, InputError):
            raise error
        elif isinstance(error, ValueError):
            cause = str(error)
        else:  # The formats take the documented shape for granted, so this is a field of the wrong type.
            cause = f"a field is missing or has the wrong type ({error})"
        if isinstance(error, _Unrecognised) and not self._recognised and self._nothing_recognisable():
            raise NotTranscript(f"{place}: {cause}")
        if not self._context.options.skip_bad:
            raise InputError(f"{place}: {cause}" + " (--skip-bad sets such records aside)" * self._recognised)
        tally = self._context.tally
        tally.records_rejected += 1
        if tally.on_reject is not None:
            tally.on_reject({"location": place, "error": cause, "record": _for_rejects(record)})

    def _nothing_recognisable(self) -> bool:
        """Whether the source as a whole is something else, and not a transcript that starts with a bad record."""
        probe = RecordReader(self._context.quiet())
        for number, record in zip(range(1, 101), self._context.survey(), strict=False):
            try:
                probe._read(record, number)
            except _Unrecognised:
                continue
            except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
                if isinstance(record, Unreadable):
                    continue
            self._recognised = True
            return False
        return True


def _as_record(value: Any) -> Record:
    if isinstance(value, Unreadable):
        raise BadRecord(value.cause)
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        return {"messages": value}
    raise _Unrecognised(f"expected an object or a list of messages, not {str(value)[:40]!r}")


def _for_rejects(record: Any) -> Any:
    if isinstance(record, Unreadable):
        return record.text
    try:
        return plain(record, public=True)
    except BadRecord:
        return None
