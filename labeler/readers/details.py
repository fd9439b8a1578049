"""A turn's model, time, domain and code, from the fields of its record or of its message."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import islice
from typing import Any

from labeler.readers.columns import CONTAINERS, DETAILS, Layout, column_path
from labeler.readers.context import Context, Conversation, Record
from labeler.readers.messages import TIME_KEYS, first_of
from labeler.readers.problems import BadRecord, NeedsFlag
from labeler.readers.timestamps import AmbiguousDate, infer_order, parse_timestamp
from labeler.readers.values import dig, fold, name_text, parse_flag
from labeler.turn import is_blank, parse_code

_SURVEY_RECORDS = 5000
_SURVEY_VALUES = 200
_MEANINGS = {"timestamp": "dates", "sensitive": "true or false", "code": "NP, FR or MN"}
_CHECKS: dict[str, Callable[[Any], Any]] = {"timestamp": parse_timestamp, "sensitive": parse_flag, "code": parse_code}


class DetailReader:
    """Finds details by column name or by flag, and remembers what it has learnt about one source's columns."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._order = context.options.date_order
        self._mapped = context.options.columns()
        wanted = (role for role in (*DETAILS, "id") if self._mapped.get(role, "").lower() not in ("none", ""))
        self.named = {role: self._mapped[role] for role in wanted}
        self._unseen = {role for role, name in self._mapped.items() if name.lower() not in ("none", "")} - {"response"}
        self._verdicts: dict[tuple[str, str], bool] = {}
        self._parsers = _CHECKS | {"id": name_text, "model": name_text, "domain": _domain, "timestamp": self._timestamp}

    def missing_columns(self) -> list[str]:
        """The flags whose column no record has had."""
        return [f"--{role}-column {self._mapped[role]}" for role in sorted(self._unseen)]

    def of_record(self, conversation: Conversation, layout: Layout, used: list[str]) -> Record:
        """The details by role. Columns that became details are added to `used`, so as not to pass through too."""
        fields = conversation.fields
        values: Record = {}
        for role, key in layout.details:
            if role in values or key in used:
                continue
            value = fields[key]
            if value is None or value == "":
                if key.lower() == role or self._verdicts.get((role, key)):
                    used.append(key)
            elif role not in _MEANINGS or self._verdicts.get((role, key)) or self._holds(role, key, value):
                if role == "timestamp" and len(layout.found[role]) > 1:
                    value = _with_clock(value, fields, layout)
                used.append(key)
                if (parsed := self._parse(role, key, value)) is not None:
                    values[role] = parsed
        if self._unseen:
            self._unseen.difference_update(role for role in ("prompt", "role") if role in layout.named)
        for container in layout.containers:
            self._contained_values(fields[container], values)
        for role in self.named:
            for record in (fields, conversation.origin):
                if record is not None and role not in values:
                    self._named_value(role, record, values, used)
        return values

    def _contained_values(self, inner: Any, values: Record) -> None:
        for role in ("model", "domain", "sensitive", "timestamp") if type(inner) is dict else ():
            if inner.get(role) is not None and role not in values and role not in self._mapped:
                try:
                    values[role] = self._parsers[role](inner[role])
                except ValueError:
                    continue  # It stays in the column that passes through.

    def _named_value(self, role: str, record: Record, values: Record, used: list[str]) -> None:
        path = self._context.layout(record).named.get(role)
        if path is None:
            return
        value = dig(record, path)
        if value is not None or len(path) == 1:
            self._unseen.discard(role)
        parsed = self._parse(role, self.named[role], value)
        if parsed is not None:
            values[role] = parsed
        if path == (role,) or path == ("conversation_id",):
            used.append(path[0])

    def of_message(self, notes: Record) -> Record:
        values: Record = {}
        mapped = self._mapped
        if "timestamp" not in mapped and (moment := first_of(notes, TIME_KEYS)) is not None:
            try:
                values["timestamp"] = self._timestamp(moment)
            except NeedsFlag:
                raise
            except ValueError as error:
                if "timestamp" in notes:
                    raise BadRecord(f"a message's timestamp: {error}") from None
        for role in ("domain", "sensitive"):
            if role in notes and role not in mapped:
                values[role] = self._parse(role, role, notes[role])
        for key in ("label", "code"):
            if key in notes and "code" not in mapped and _like_code(notes[key], key):
                values["code"] = self._parse("code", key, notes[key])
        values = {role: value for role, value in values.items() if value is not None}
        for container in CONTAINERS:
            self._contained_values(notes.get(container), values)
        for role in self.named:
            self._named_value(role, notes, values, [])
        return values

    def _parse(self, role: str, column: str, value: Any) -> Any:
        try:
            return self._parsers[role](value)
        except NeedsFlag:
            raise
        except ValueError as error:
            raise BadRecord(f"column {column!r}: {error}") from None

    def _holds(self, role: str, key: str, value: Any) -> bool:
        """Whether at least half of a column's values fit the role. Then one that does not is a mistake."""
        verdict = self._verdicts.get((role, key))
        if verdict is None:
            records = islice(self._context.survey(), _SURVEY_RECORDS)
            column = (record.get(key) for record in records if isinstance(record, dict))
            filled = (item for item in column if not is_blank(item))
            sample = list(islice(filled, _SURVEY_VALUES)) or [value]
            fitting = sum(_fits(role, item) for item in sample)
            verdict = self._verdicts[role, key] = 2 * fitting >= len(sample)
            if not verdict and (fitting or fold(key) == role):
                self._context.notice(f"column {key!r} does not hold {_MEANINGS[role]}, so it only passes through")
        return verdict

    def _timestamp(self, value: Any) -> datetime | None:
        try:
            moment = parse_timestamp(value, self._order)
        except AmbiguousDate as error:
            self._order = infer_order(self._dates())
            if self._order is None:
                raise NeedsFlag(str(error)) from None
            return parse_timestamp(value, self._order)
        if self._order is None and type(value) is str and value[4:5] != "-":
            self._order = infer_order([value])  # From here on, a date the other way round is an error.
        return moment

    def _dates(self) -> Iterator[Any]:
        for record in self._context.survey():
            if isinstance(record, dict):
                yield from (record[key] for key in self._context.layout(record).found.get("timestamp", ()))
                if path := column_path(self.named.get("timestamp", ""), record):
                    yield dig(record, path)
                for messages in record.values():
                    if isinstance(messages, list):
                        yield from (first_of(item, TIME_KEYS) for item in messages if isinstance(item, dict))


def _with_clock(day: Any, fields: Record, layout: Layout) -> Any:
    """Join a date to the time of day in a column of its own."""
    clock = next((fields[key] for key in layout.found["timestamp"] if fold(key) == "time"), None)
    text = str(day).removesuffix(" 00:00:00")
    return f"{text} {clock}" if ":" in str(clock)[:3] and ":" not in text and not text.isdigit() else day


def _domain(value: Any) -> str | None:
    name = name_text(value)
    return None if name != "none" and is_blank(name) else name


def _fits(role: str, value: Any) -> bool:
    try:
        _CHECKS[role](value)
    except ValueError as error:
        return isinstance(error, AmbiguousDate)
    return True


def _like_code(value: Any, key: str) -> bool:
    """Whether a message's field is meant as a code, rightly spelt or not."""
    mistyped = key == "code" and isinstance(value, str) and len(value) <= 3 and value.isalpha()
    return mistyped or _fits("code", value)
