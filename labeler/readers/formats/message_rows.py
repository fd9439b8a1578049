"""Tables with one message a row, and bare lists of messages."""

from __future__ import annotations

from collections import OrderedDict
from itertools import islice

from labeler.readers import messages
from labeler.readers.columns import Layout
from labeler.readers.context import Context, Conversation, Format, Record
from labeler.readers.formats.rows import apply_signals
from labeler.readers.problems import BadRecord
from labeler.readers.values import dig, name_text
from labeler.turn import is_blank

_SURVEY_RECORDS = 5000
_OPEN_CONVERSATIONS = 20_000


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
            carried = [key for role, key in layout.details if role != "model"]
            carried += [path[0] for role, path in layout.named.items() if role in ("domain", "timestamp", "code")]
            self._asked[conversation] = prompt, {key: record[key] for key in carried}
            self._asked.move_to_end(conversation)
            if len(self._asked) > _OPEN_CONVERSATIONS:
                self._asked.popitem(last=False)
        if role in ("user", "other"):
            return []
        turn = messages.reply_turn({"content": content, "audio": record.get("audio")}, prompt, self.tally)
        if role == "call":
            turn.response, turn.status = "", "tool_call"
        apply_signals(turn, record, layout)
        fields = record | {key: value for key, value in asked.items() if is_blank(record.get(key))}
        if "id" not in layout.named:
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
