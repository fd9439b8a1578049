"""A record that holds a list of messages: OpenAI and Anthropic requests, ShareGPT, WildChat and LMSYS."""

from __future__ import annotations

import html
import re
from typing import Any

from labeler.readers.bodies import is_body
from labeler.readers.columns import Layout
from labeler.readers.context import Conversation, Format, Record
from labeler.readers.dialogue import read_dialogue
from labeler.readers.formats.rows import apply_signals
from labeler.readers.messages import ROLE_KEYS, first_of, is_message, last_prompt, role_named
from labeler.readers.problems import BadRecord
from labeler.readers.values import decoded, fold
from labeler.readers.visible import visible_text
from labeler.turn import Turn

_CERTAIN = ("messages", "conversations")
_LISTS = (
    *_CERTAIN,
    *("conversation", "chat", "dialog", "dialogue", "turns", "history", "chathistory", "transcript"),
    *("contents", "items", "chatmessages"),
)
# Instructions and tool definitions are bulky and the same in every row.
_BULK = ("system", "tools", "functions")
# In WildChat and LMSYS these locate the user, or describe single messages.
_CORPUS_FIELDS = ("country", "state", "openai_moderation", "detoxify_moderation", "turn")
_WEB_PAGE = re.compile(r'<div(?: class="[^"]*markdown[^"]*")?>\s*<(?:p|ol|ul|pre|h\d)\b|<div class="[^"]*markdown')
_BLOCK_END = re.compile(r"</(?:p|li|pre|h\d|tr|div)>|<br\s*/?>")


class MessageList(Format):
    names = ("messages", "sharegpt", "wildchat", "lmsys", "openai", "anthropic")
    keys = frozenset(_LISTS)

    def read(self, record: Record, layout: Layout) -> list[Conversation] | None:
        key, messages = "messages", record.get("messages")
        if type(messages) is not list:
            key, messages = find_messages(record)
            if messages is None:
                return self._not_a_list(key, layout)
        if "response" in layout.found and _is_request(messages, record[layout.found["response"][0]]):
            earlier = sum(_role(message) == "assistant" for message in messages)
            self.tally.pass_over("replies repeated as history", earlier)
            return None
        turns, notes = read_dialogue(messages, self.tally)
        used: tuple[str, ...] = (key, *_BULK)
        if "openai_moderation" in record or "conversation_hash" in record or "hashed_ip" in record:
            used += _CORPUS_FIELDS
        if key == "conversations":
            for turn in turns:
                if _WEB_PAGE.match(turn.response):
                    turn.response, turn.status = visible_text(_page_text(turn.response))
        if layout.has_signals and turns and _role(messages[-1]) == "assistant":
            apply_signals(turns[-1], record, layout)
        elif layout.has_signals:  # The last request got no reply, and the record may say why.
            unanswered = Turn("", 0, last_prompt(messages, self.tally), "", status="empty")
            apply_signals(unanswered, record, layout)
            if unanswered.status in ("ok", "error"):
                turns, notes = [*turns, unanswered], [*notes, None]
        return [Conversation(turns, record, used, notes, history=True)]

    @staticmethod
    def _not_a_list(key: str, layout: Layout) -> None:
        if fold(key) in _CERTAIN and "response" not in layout.found:
            raise BadRecord(f"{key!r} is not a list of messages")


def find_messages(record: Record) -> tuple[str, list[Any] | None]:
    """The field that holds the record's messages, and the messages if they are a list."""
    candidates = sorted((key for key in record if fold(key) in _LISTS), key=lambda key: _LISTS.index(fold(key)))
    for key in candidates:
        value = decoded(record[key])
        if isinstance(value, dict):
            value = value.get("messages")
        if isinstance(value, list) and (fold(key) in _CERTAIN or not value or any(map(is_message, value))):
            return key, value
    return (candidates[0] if candidates else ""), None


def _role(message: Any) -> str | None:
    return role_named(first_of(message, ROLE_KEYS)) if isinstance(message, dict) else None


def _is_request(messages: list[Any], reply: Any) -> bool:
    """Whether the messages are what was sent, and the reply is in a field of its own."""
    return not messages or _role(messages[-1]) != "assistant" or is_body(reply)


def _page_text(markup: str) -> str:
    """The text of a reply that raw ShareGPT stores as the chat page's HTML."""
    return html.unescape(re.sub(r"<[^<>]*>", "", _BLOCK_END.sub("\n", markup))).strip()
