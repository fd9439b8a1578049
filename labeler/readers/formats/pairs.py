"""Preference pairs such as hh-rlhf, and records that hold a whole dialogue as one string."""

from __future__ import annotations

import re
from typing import Any

from labeler.readers.columns import Layout
from labeler.readers.context import Conversation, Format, Record
from labeler.readers.dialogue import read_dialogue
from labeler.readers.formats.chat import find_messages
from labeler.readers.messages import is_message
from labeler.readers.speakers import opens_dialogue, split_dialogue
from labeler.readers.values import decoded, fold
from labeler.turn import Turn

# Only with its two line breaks, since a turn may have a speaker's name inside it.
_MARKER = re.compile(r"(?:\A|\r?\n\r?\n)(Human|Assistant): ?")
_INLINE_MARKER = re.compile(r"### (Human|Assistant): ?")
_STRINGS = ("transcript", "text", "conversation", "dialogue", "dialog", "chat")


def _marked_messages(text: Any) -> list[Record] | None:
    """The messages of a string that starts with a speaker's marker."""
    if isinstance(text, str):
        for marker in (_MARKER, _INLINE_MARKER):
            if marker.match(text):
                pieces = marker.split(text)[1:]
                pairs = zip(pieces[::2], pieces[1::2], strict=True)
                return [{"role": name.lower(), "content": said} for name, said in pairs]
    return None


class PreferencePair(Format):
    """Both sides were really written by a model, so both are read, and the start that they share only once."""

    names = ("hh-rlhf", "sharegpt", "messages")
    keys = frozenset({"chosen"})

    def read(self, record: Record, layout: Layout) -> list[Conversation] | None:
        sides = [key for key in ("chosen", "rejected") if isinstance(record.get(key), str | list | dict)]
        if "chosen" not in sides or ("response" in layout.found and len(sides) < 2):
            return None
        key, opening = find_messages(record)
        if opening is None:
            key = layout.first("prompt") or ""
            prompt = decoded(record.get(key))
            opening = prompt if isinstance(prompt, list) else _marked_messages(prompt)
            opening = opening or [{"role": "user", "content": prompt}]
            if opening[-1] == {"role": "assistant", "content": ""}:
                opening = opening[:-1]
        used = (*sides, key, "system", "tools")
        conversations: list[Conversation] = []
        for side in sides:
            turns, notes = read_dialogue(_side(decoded(record[side]), opening), self.tally)
            shared = _shared(turns, conversations[0].turns) if conversations else 0
            self.tally.pass_over("replies repeated as history", shared)
            for number, turn in enumerate(turns, 1):
                turn.turn, turn.extra = number, {"side": side}
            if turns[shared:] or not conversations:
                branch = "/rejected" if conversations else ""
                conversations.append(Conversation(turns[shared:], record, used, notes[shared:], branch=branch))
        return conversations


def _shared(turns: list[Turn], others: list[Turn]) -> int:
    same = [(one.prompt, one.response) == (two.prompt, two.response) for one, two in zip(turns, others, strict=False)]
    return [*same, False].index(False)


def _side(value: Any, opening: list[Any]) -> list[Any]:
    listed = _marked_messages(value) or (value if isinstance(value, list) else [value])
    listed = [item if is_message(item) else {"role": "assistant", "content": item} for item in listed]
    return listed if len(listed) > 1 else [*opening, *listed]


class DialogueString(Format):
    names = ("hh-rlhf",)
    keys = frozenset(_STRINGS)

    def read(self, record: Record, layout: Layout) -> list[Conversation] | None:
        if "response" in layout.found or "role" in layout.found:
            return None
        for key, text in record.items():
            if fold(key) in _STRINGS and isinstance(text, str) and opens_dialogue(text):
                listed = _marked_messages(text) or []
                listed = listed if len(listed) > 1 else split_dialogue(text)
                if len(listed) > 1:
                    return [Conversation(read_dialogue(listed, self.tally)[0], record, (key,), history=True)]
        return None
