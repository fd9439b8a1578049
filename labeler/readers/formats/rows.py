"""Tables with one reply a row."""

from __future__ import annotations

import re
from itertools import islice
from typing import Any

from labeler.output import unescape_cell
from labeler.readers import messages
from labeler.readers.bodies import is_body, output_turns
from labeler.readers.columns import SIGNALS, Layout
from labeler.readers.context import Context, Conversation, Format, Record, alternatives
from labeler.readers.ids import MAX_TURN
from labeler.readers.problems import BadRecord, NeedsFlag
from labeler.readers.values import decoded, dig, fold, name_text, parse_flag
from labeler.readers.visible import visible_text
from labeler.turn import Turn, is_blank

_STATUSES = ("ok", "empty", "tool_call", "reasoning_only", "error")
_NUMBER = re.compile(r"\s*(\d{1,10})(?:[.,]0+)?\s*")
# A "refusal" column is as often somebody's verdict as the provider's words, which are a sentence.
_SENTENCE = re.compile(r"\S+ \S+ \S|[.!]$|[^\x00-\x7f]{4}")
# A spreadsheet's row of totals or of units.
_NOT_DATA = re.compile(r"(?:grand |sub)?totals?:?|sum|summe|gesamt|-|[(\[].{1,20}[)\]]", re.I)
_SURVEY_RECORDS = 5000


def apply_signals(turn: Turn, record: Record, layout: Layout) -> None:
    """Apply the columns in which a log keeps the provider's signals."""
    if not layout.has_signals:
        return
    cells = {role: [record[key] for key in layout.found.get(role, ())] for role in SIGNALS}
    if turn.status == "empty":
        if any(decoded(cell) and not is_blank(cell) for cell in cells["tools"]):
            turn.status = "tool_call"
        elif not all(map(is_blank, cells["reasoning"])):
            turn.status = "reasoning_only"
    for cell in cells["refusal"]:
        if isinstance(cell, str) and turn.response in ("", cell) and _SENTENCE.search(cell):
            turn.response = cell
            messages.mark_refused(turn)
    for cell in cells["stop"]:
        messages.apply_stop(turn, cell)
    for cell in cells["error"]:
        messages.apply_error(turn, cell)
    for cell in cells["status"]:
        messages.apply_status(turn, cell)
    turn.truncated |= any(str(cell).lower() in ("true", "1") for cell in cells["truncated"])


class TurnRows(Format):
    """One reply a row, which includes our own output."""

    names = ("table",)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._first_turn: int | None = None
        self._nested_reply_seen = False

    def read(self, record: Record, layout: Layout) -> list[Conversation] | None:
        path = layout.named.get("response")
        key = path[0] if path else self._reply_column(layout)
        if key is None:
            return self._failed_call(record, layout)
        if layout.own and not path:
            return [self._own_row(record)]
        reply = record[key] if not path or len(path) == 1 else self._nested_reply(record, path)
        prompt, used = self._prompt(record, layout, key)
        if type(reply) is str and not reply.startswith(("{", "[")):
            text, status = visible_text(reply)
            turns = [Turn("", 0, prompt, text, status=status)]
        else:
            stored = decoded(reply)  # A reply that is itself JSON stays text, unless it is a provider's object.
            head = stored[0] if stored and type(stored) is list else stored
            if not (is_body(stored) or (messages.is_message(head) and "role" in head)):
                stored = reply
            turns = output_turns(stored, prompt, self.tally)
            if is_body(stored) and "timestamp" not in layout.found:
                record = record | {"timestamp": messages.first_of(stored, messages.TIME_KEYS)}
        for turn in turns:
            apply_signals(turn, record, layout)
        if not prompt and not reply and turns[0].status == "empty" and _is_furniture(record):
            self.tally.pass_over("rows of totals or units")
            return []
        if "reasoning" in layout.found:
            used += ("reasoning_content",)
        if "turn" in layout.found and len(turns) == 1:
            used += self._keep_number(turns[0], record, layout)
        return alternatives(turns, record, used)

    def _failed_call(self, record: Record, layout: Layout) -> list[Conversation] | None:
        """A log's row for a call that failed may have no reply field at all."""
        if self.context.options.response_column or not ("prompt" in layout.found and "error" in layout.found):
            return None
        prompt, used = self._prompt(record, layout, "")
        turn = Turn("", 0, prompt, "", status="empty")
        apply_signals(turn, record, layout)
        return None if turn.status == "empty" else [Conversation([turn], record, used)]

    def _reply_column(self, layout: Layout) -> str | None:
        if self.context.options.response_column is not None:
            return None
        found = layout.found.get("response")
        if not found and "role" not in layout.found:
            found = [key for key in layout.found.get("text", ()) if fold(key) in ("text", "content")]
        if found and len(found) > 1:
            names = " and ".join(map(repr, found))
            raise NeedsFlag(f"{names} could each be the reply; choose one with --response-column")
        return found[0] if found else None

    def _nested_reply(self, record: Record, path: tuple[str, ...]) -> Any:
        reply = dig(record, path)
        if reply is None and not self._nested_reply_seen:
            others = islice(self.context.survey(), _SURVEY_RECORDS)
            if all(dig(other, path) is None for other in others):
                raise NeedsFlag(f"no record has {'.'.join(path)!r}, which --response-column names")
        self._nested_reply_seen = True
        return reply

    def _prompt(self, record: Record, layout: Layout, reply_key: str) -> tuple[str | None, tuple[str, ...]]:
        if path := layout.named.get("prompt"):
            used = (reply_key, path[0]) if len(path) == 1 else (reply_key,)
            return messages.last_prompt(dig(record, path), self.tally), used
        for key in layout.found.get("prompt") or layout.found.get("history") or layout.found.get("text") or ():
            if key != reply_key:
                prompt = record[key]
                if type(prompt) is not str or prompt.startswith(("{", "[")):
                    prompt = messages.last_prompt(prompt, self.tally) or name_text(prompt)
                if key == "instruction" and isinstance(material := record.get("input"), str):  # Alpaca's pair.
                    return f"{prompt or ''}\n\n{material}".strip(), (reply_key, key, "input")
                return prompt, (reply_key, key)
        return None, (reply_key,)

    def _keep_number(self, turn: Turn, record: Record, layout: Layout) -> tuple[str, ...]:
        """Keep the row's turn number. Numbers that start from 0 move up by one, and pass through as they were."""
        key = layout.found["turn"][0]
        number = _whole_number(record[key])
        if number is None:
            return (key,) if is_blank(record[key]) else ()
        if self._first_turn is None:
            rows = (row for row in islice(self.context.survey(), _SURVEY_RECORDS) if isinstance(row, dict))
            self._first_turn = 0 if any(_whole_number(row.get(key)) == 0 for row in rows) else 1
        turn.turn = number + 1 - self._first_turn
        return (key,) if self._first_turn and number else ()

    def _own_row(self, record: Record) -> Conversation:
        if self.context.escaped:
            record = {key: unescape_cell(cell) if type(cell) is str else cell for key, cell in record.items()}
        status: Any = record.get("status") or "ok"
        if status not in _STATUSES:
            raise BadRecord(f"unknown status {str(status)[:40]!r}; use one of {', '.join(_STATUSES)}")
        prompt, response = record.get("prompt"), record.get("response")
        turn = Turn("", _whole_number(record.get("turn")) or 0, None, "" if response is None else str(response))
        turn.prompt = None if prompt is None or (prompt == "" and self.context.escaped) else str(prompt)
        turn.provider_refusal = record.get("decided_by") == "provider"
        turn.status = "empty" if status == "ok" and not (turn.response or turn.provider_refusal) else status
        turn.truncated = bool(parse_flag(record.get("truncated")))
        return Conversation([turn], record)


def _is_furniture(record: Record) -> bool:
    return any(isinstance(cell, str) and _NOT_DATA.fullmatch(cell.strip()) for cell in record.values())


def _whole_number(value: Any) -> int | None:
    if type(value) is not int:
        match = _NUMBER.fullmatch(str(value))
        value = int(match[1]) if match else -1
    return value if 0 <= value < MAX_TURN else None
