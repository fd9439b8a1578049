"""Tables: one reply a row, or one message a row."""

from __future__ import annotations

import re
from collections import OrderedDict
from itertools import islice
from typing import Any

from labeler.output import unescape_cell
from labeler.readers import messages
from labeler.readers.bodies import is_body, output_turns
from labeler.readers.columns import Layout
from labeler.readers.context import Context, Conversation, Format, Record, alternatives
from labeler.readers.ids import MAX_TURN
from labeler.readers.problems import BadRecord, NeedsFlag
from labeler.readers.values import decoded, dig, fold, name_text, parse_flag
from labeler.readers.visible import visible_text
from labeler.turn import Turn, is_blank

_STATUSES = ("ok", "empty", "tool_call", "reasoning_only", "error")
_SIGNALS = frozenset({"stop", "error", "status", "refusal", "tools", "reasoning", "truncated"})
_NUMBER = re.compile(r"\s*(\d{1,10})(?:[.,]0+)?\s*")
# A "refusal" column is as often somebody's verdict as the provider's words, which are a sentence.
_SENTENCE = re.compile(r"\S+ \S+ \S|[^\x00-\x7f]{4}")
_SURVEY_RECORDS = 5000
_OPEN_CONVERSATIONS = 20_000


def apply_signals(turn: Turn, record: Record, layout: Layout) -> None:
    """Apply the columns in which a log keeps the provider's signals."""
    if _SIGNALS.isdisjoint(layout.found):
        return
    cells = {role: [record[key] for key in layout.found.get(role, ())] for role in _SIGNALS}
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
            return None
        if layout.own and not path:
            return [self._own_row(record)]
        reply = record[key] if not path or len(path) == 1 else self._nested_reply(record, path)
        prompt, used = self._prompt(record, layout, key)
        if type(reply) is str and reply[:1] not in "{[":
            text, status = visible_text(reply)
            turns = [Turn("", 0, prompt, text, status=status)]
        else:
            stored = decoded(reply)  # A reply that is itself JSON stays text, unless it is a provider's object.
            if not (is_body(stored) or messages.is_message(stored[0] if stored and type(stored) is list else stored)):
                stored = reply
            turns = output_turns(stored, prompt, self.tally)
            if is_body(stored) and "timestamp" not in layout.found:
                record = record | {"timestamp": messages.first_of(stored, messages.TIME_KEYS)}
        for turn in turns:
            apply_signals(turn, record, layout)
        if "reasoning" in layout.found:
            used += ("reasoning_content",)
        if "turn" in layout.found and len(turns) == 1:
            used += self._keep_number(turns[0], record, layout)
        return alternatives(turns, record, used)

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
        for key in layout.found.get("prompt") or layout.found.get("history", ()):
            if key != reply_key:
                prompt = record[key]
                if type(prompt) is not str or prompt[:1] in "[{":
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
        status = record.get("status") or "ok"
        if status not in _STATUSES:
            raise BadRecord(f"unknown status {str(status)[:40]!r}; use one of {', '.join(_STATUSES)}")
        prompt, response = record.get("prompt"), record.get("response")
        turn = Turn("", _whole_number(record.get("turn")) or 0, None, "" if response is None else str(response))
        turn.prompt = None if prompt is None or (prompt == "" and self.context.escaped) else str(prompt)
        turn.provider_refusal = record.get("decided_by") == "provider"
        turn.status = "empty" if status == "ok" and not (turn.response or turn.provider_refusal) else status
        turn.truncated = bool(parse_flag(record.get("truncated")))
        return Conversation([turn], record)


def _whole_number(value: Any) -> int | None:
    if type(value) is not int:
        match = _NUMBER.fullmatch(str(value))
        value = int(match[1]) if match else -1
    return value if 0 <= value < MAX_TURN else None


class MessageRows(Format):
    """One message a row, in order within each conversation. Conversations may be interleaved."""

    names = ("message-rows", "table", "messages", "sharegpt")

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._asked: OrderedDict[str | None, tuple[str | None, Record]] = OrderedDict()
        self._chosen: dict[str, bool] = {}
        self._shared_ids: bool | None = None

    def read(self, record: Record, layout: Layout) -> list[Conversation] | None:
        role_path = layout.named.get("role") or tuple(layout.found.get("role", ())[:1])
        if not role_path or layout.own:
            return None
        text_path = layout.named.get("response") or tuple(layout.found.get("text", ())[:1])
        name = dig(record, role_path)
        role = messages.role_named(name)
        if not self._is_message_table(record, layout, role_path, text_path):
            return None
        if role is None:
            raise BadRecord(f"unknown role {str(name)[:40]!r}; use user, assistant, system or tool")
        used = (role_path[0], *text_path[:1])
        conversation = self._conversation(record, layout)
        content = dig(record, text_path) if text_path else None
        prompt, asked = self._asked.get(conversation, (None, {}))
        if role == "user":
            prompt = messages.user_text({"content": content}, self.tally, prompt)
            carried = [key for role in ("domain", "sensitive", "timestamp") for key in layout.found.get(role, ())]
            carried += [path[0] for role, path in layout.named.items() if role in ("domain", "timestamp")]
            self._asked[conversation] = prompt, {key: record[key] for key in carried}
            self._asked.move_to_end(conversation)
            if len(self._asked) > _OPEN_CONVERSATIONS:
                self._asked.popitem(last=False)
        if role in ("user", "other"):
            return []
        turn = messages.reply_turn(
            {"content": content, "refusal": None, "audio": record.get("audio")}, prompt, self.tally
        )
        if role == "call":
            turn.response, turn.status = "", "tool_call"
        apply_signals(turn, record, layout)
        fields = record | {key: value for key, value in asked.items() if is_blank(record.get(key))}
        fields["conversation_id"] = conversation or self.context.stem
        return [Conversation([turn], fields, used)]

    def _is_message_table(self, record: Record, layout: Layout, role: tuple[str, ...], text: tuple[str, ...]) -> bool:
        """A "role" beside a reply column may be the user's job, so the column has to name the assistant somewhere."""
        if "role" in layout.named:
            return bool(text)
        if ("response" in layout.found or "response" in layout.named) and ("prompt" in layout.found or not text):
            return False
        if not text and (self.context.options.response_column or not messages.is_message(record)):
            return False
        if "response" not in layout.found and "response" not in layout.named:
            return True
        if role[0] not in self._chosen:
            rows = islice(self.context.survey(), _SURVEY_RECORDS)
            self._chosen[role[0]] = any(messages.role_named(dig(row, role)) == "assistant" for row in rows)
        return self._chosen[role[0]]

    def _conversation(self, record: Record, layout: Layout) -> str | None:
        if path := layout.named.get("id"):
            return name_text(dig(record, path))
        if key := layout.first("conversation"):
            return name_text(record[key])
        if key := layout.first("id"):  # It names the conversation if rows share it, and the message if not.
            if self._shared_ids is None:
                ids = [name_text(dig(row, (key,))) for row in islice(self.context.survey(), 200)]
                self._shared_ids = len(set(filter(None, ids))) < len(list(filter(None, ids)))
            return name_text(record[key]) if self._shared_ids else None
        return None
