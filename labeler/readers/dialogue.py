"""From a list of messages to the assistant's turns."""

from __future__ import annotations

from typing import Any

from labeler.readers.messages import (
    CONTENT_KEYS,
    ROLE_KEYS,
    ROLES,
    TIME_KEYS,
    first_of,
    reply_turn,
    role_named,
    user_text,
)
from labeler.readers.problems import BadRecord
from labeler.readers.tally import Tally
from labeler.readers.values import fold
from labeler.turn import Turn

# The fields of a message that describe its turn: the reply's, or else those of the user message before it.
Notes = dict[str, Any]
_INHERITED = ("domain", "sensitive", "code", "label", "metadata", "meta", *TIME_KEYS)
_TEXTLESS = ("tool_calls", "function_call", "refusal", "audio", "reasoning_content", "reasoning", "error")


def read_dialogue(messages: list[Any], tally: Tally) -> tuple[list[Turn], list[Notes | None]]:
    """One turn for each assistant message, and beside each the fields that came with it, if any."""
    turns: list[Turn] = []
    notes: list[Notes | None] = []
    prompt: str | None = None
    asked: Notes | None = None
    for number, message in enumerate(messages, 1):
        if type(message) is not dict:
            raise BadRecord(f"message {number} is not an object with a role and content")
        name = message.get("role")
        role = ROLES.get(name) if type(name) is str else None
        if role is None:
            role, message = _other_dialect(message, number)
        if role == "user":
            said = first_of(message, CONTENT_KEYS)
            text = said if type(said) is str else user_text(message, tally, prompt)
            if len(message) > 2:
                asked = {key: message[key] for key in _INHERITED if message.get(key) is not None}
            elif text is said or text is not prompt:  # Not for a tool result, which leaves the prompt standing.
                asked = None
            prompt = text
        elif role == "assistant":
            if "content" not in message:
                _require_content(message, number)
            turns.append(reply_turn(message, prompt, tally))
            notes.append(_merge(asked, message) if len(message) > 2 else asked)
        elif role == "call":
            turns.append(Turn("", 0, prompt, "", status="tool_call"))
            notes.append(asked)
    return turns, notes


def _merge(asked: Notes | None, message: dict[str, Any]) -> Notes:
    own = {key: value for key, value in message.items() if value is not None}
    if not asked:
        return own
    timed = any(key in own for key in TIME_KEYS)
    return {key: value for key, value in asked.items() if not (timed and key in TIME_KEYS)} | own


def _require_content(message: dict[str, Any], number: int) -> None:
    known = (*CONTENT_KEYS, *_TEXTLESS, "finish_reason", "stop_reason")
    if len(message) > 1 and not any(key in message for key in known):
        raise BadRecord(f"message {number} has no content; its fields are {', '.join(list(message)[:8])}")


def _other_dialect(message: dict[str, Any], number: int) -> tuple[str, dict[str, Any]]:
    """The role of a message that is not in OpenAI's form, and the message with its fields where they are expected."""
    name = first_of(message, ROLE_KEYS)
    if name is None:
        message = {key.strip().lower(): value for key, value in message.items()}
        name = first_of(message, ROLE_KEYS)
    if isinstance(message.get("data"), dict):  # LangChain's saved messages.
        message = message["data"]
    if role := role_named(name):
        return role, message
    if isinstance(name, str) and "role" not in message and fold(name).endswith(("reasoning", "call", "calloutput")):
        return "other", message  # Items of the Responses API that are not messages.
    if name is None:
        raise BadRecord(f"message {number} has no role")
    raise BadRecord(f"message {number} has the unknown role {str(name)[:40]!r}; use user, assistant, system or tool")
