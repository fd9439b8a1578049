"""Giving turns their ids, and the model, time, domain, code and other fields of their record."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import islice
from typing import Any

from labeler.readers.columns import Layout, Path, column_path
from labeler.readers.context import Context, Conversation, Record
from labeler.readers.ids import Numbering
from labeler.readers.messages import TIME_KEYS, first_of
from labeler.readers.problems import BadRecord, NeedsFlag
from labeler.readers.timestamps import AmbiguousDate, infer_order, parse_timestamp
from labeler.readers.values import dig, fold, name_text, parse_flag, plain
from labeler.turn import Turn, is_blank, parse_code

_SURVEY_RECORDS = 5000
_SURVEY_VALUES = 200
_CONTAINERS = ("metadata", "meta")
_ROLES = ("model", "timestamp", "domain", "sensitive", "code")
_MEANINGS = {"timestamp": "dates", "sensitive": "true or false", "code": "NP, FR or MN"}


class Assembler:
    """Finishes the conversations of one source."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._numbering = Numbering()
        self._order = context.options.date_order
        self._named = {
            role: name for role, name in context.options.columns().items() if name.lower() not in ("none", "")
        }
        self._unseen = {role for role in self._named if role in (*_ROLES, "id")}
        self._verdicts: dict[tuple[str, str], bool] = {}
        self._parsers: dict[str, Callable[[Any], Any]] = {
            "model": name_text,
            "domain": _domain,
            "timestamp": self._timestamp,
            "sensitive": parse_flag,
            "code": parse_code,
        }

    def turns(self, conversation: Conversation, layout: Layout, number: int) -> list[Turn]:
        """The finished turns. `number` is the record's place in the source, for a conversation without an id."""
        turns, fields = conversation.turns, conversation.fields
        used = list(conversation.used)
        values = self._record_values(conversation, layout, used)
        name, continues = self._identity(fields, layout, values, used)
        extra = {}
        for key, column in layout.extras(tuple(used)):
            value = fields[key]
            extra[column] = value if type(value) is str else plain(value, public=True)
        for index, turn in enumerate(turns):
            notes = conversation.notes and conversation.notes[index]
            given = values | self._message_values(notes) if notes else values
            if given:
                turn.model = given.get("model") if turn.model is None or "model" in self._named else turn.model
                turn.timestamp, turn.domain = given.get("timestamp"), given.get("domain")
                turn.sensitive, turn.code = given.get("sensitive"), given.get("code")
            turn.extra = extra | turn.extra if index or turn.extra else extra
        name = (name or f"{self._context.stem}:{number}") + conversation.branch
        if turns[0].turn:
            for turn in turns:
                self._numbering.place(name, turn)
            return turns
        fresh = self._numbering.add(name, turns, continues=continues, history=conversation.history)
        if len(fresh) < len(turns):
            self._context.tally.pass_over("replies repeated as history", len(turns) - len(fresh))
        return fresh

    def missing_columns(self) -> list[str]:
        """The flags whose column no record has had."""
        return [f"--{role}-column {self._named[role]}" for role in sorted(self._unseen)]

    def _identity(self, fields: Record, layout: Layout, values: Record, used: list[str]) -> tuple[str | None, bool]:
        """The given id, and whether it names a conversation that may go on in later records."""
        if "id" in values:
            return values["id"], True
        for role in ("conversation", "id"):
            for key in layout.found.get(role, ()):
                if key not in used and not isinstance(value := fields[key], list | dict):
                    name = name_text(value)
                    if name or key == "conversation_id":
                        used.append(key)
                    if name:
                        return name, role == "conversation"
        return None, False

    def _record_values(self, conversation: Conversation, layout: Layout, used: list[str]) -> Record:
        fields = conversation.fields
        values: Record = {}
        for role in _ROLES:
            for key in layout.found.get(role, ()):
                if key not in used and self._take(role, key, fields, layout, values, used):
                    break
        for container in _CONTAINERS:
            if type(inner := fields.get(container)) is dict:
                self._contained_values(inner, values)
        for role in self._named:
            for record in (fields, conversation.origin):
                if record is not None and role not in values:
                    self._named_value(role, record, values, used)
        return values

    def _take(self, role: str, key: str, fields: Record, layout: Layout, values: Record, used: list[str]) -> bool:
        """Read a column that was found by its name, unless its values show that it is something else."""
        value = fields[key]
        if value is None or value == "":
            if key.lower() == role or self._verdicts.get((role, key)):
                used.append(key)
            return False
        if role in _MEANINGS and not self._holds(role, key, value):
            return False
        if role == "timestamp" and fold(key) == "date" and isinstance(value, str | datetime):
            clock = next((fields[other] for other in layout.found[role] if fold(other) == "time"), None)
            if clock and ":" in str(clock)[:3] and ":" not in str(value).removesuffix(" 00:00:00"):
                value = f"{str(value).removesuffix(' 00:00:00')} {clock}"
        used.append(key)
        if (parsed := self._parse(role, key, value)) is not None:
            values[role] = parsed
        return parsed is not None

    def _contained_values(self, inner: Record, values: Record) -> None:
        for role in ("model", "domain", "sensitive", "timestamp"):
            if role in inner and role not in values and role not in self._context.options.columns():
                try:
                    values[role] = self._parsers[role](inner[role])
                except ValueError:
                    continue  # It stays in the column that passes through.

    def _named_value(self, role: str, record: Record, values: Record, used: list[str]) -> None:
        path = self._context.layout(record).named.get(role)
        if path is None or role not in (*_ROLES, "id"):
            return
        value = dig(record, path)
        if value is not None or len(path) == 1:
            self._unseen.discard(role)
        parsed = name_text(value) if role == "id" else self._parse(role, self._named[role], value)
        if parsed is not None:
            values[role] = parsed
        if path == (role,) or path == ("conversation_id",):
            used.append(path[0])

    def _message_values(self, notes: Record) -> Record:
        values: Record = {}
        mapped = self._context.options.columns()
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
        for container in _CONTAINERS:
            if type(inner := notes.get(container)) is dict:
                self._contained_values(inner, values)
        for role in self._named:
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
            filled = (item for item in islice(self._column((key,)), _SURVEY_RECORDS) if not is_blank(item))
            sample = list(islice(filled, _SURVEY_VALUES)) or [value]
            verdict = self._verdicts[role, key] = 2 * sum(_fits(role, item) for item in sample) >= len(sample)
            if not verdict and fold(key) == role:
                self._context.notice(f"column {key!r} does not hold {_MEANINGS[role]}, so it only passes through")
        return verdict

    def _column(self, path: Path) -> Iterator[Any]:
        return (dig(record, path) for record in self._context.survey() if isinstance(record, dict))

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
                if path := column_path(self._named.get("timestamp", ""), record):
                    yield dig(record, path)
                for messages in record.values():
                    if isinstance(messages, list):
                        yield from (first_of(item, TIME_KEYS) for item in messages if isinstance(item, dict))


def _domain(value: Any) -> str | None:
    name = name_text(value)
    return None if name != "none" and is_blank(name) else name


def _fits(role: str, value: Any) -> bool:
    parse: Callable[[Any], Any] = {"timestamp": parse_timestamp, "sensitive": parse_flag, "code": parse_code}[role]  # type: ignore[assignment]
    try:
        parse(value)
    except ValueError as error:
        return isinstance(error, AmbiguousDate)
    return True


def _like_code(value: Any, key: str) -> bool:
    """Whether a message's field is meant as a code, rightly spelt or not."""
    mistyped = key == "code" and isinstance(value, str) and len(value) <= 3 and value.isalpha()
    return mistyped or _fits("code", value)
