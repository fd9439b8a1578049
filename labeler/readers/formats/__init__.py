"""The kinds of record that hold assistant turns, each a small module behind `Format`."""

from __future__ import annotations

from labeler.readers.context import Format
from labeler.readers.formats.chat import MessageList
from labeler.readers.formats.rows import MessageRows, TurnRows

# Most particular first: a record goes to the first format that takes it.
FORMATS: tuple[type[Format], ...] = (MessageList, MessageRows, TurnRows)
