"""Server-sent events, as saved from a streaming API call."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import IO, Any

from labeler.readers.files.jsonfile import parse_json
from labeler.readers.problems import MAX_RECORD_BYTES, BadRecord, Unreadable

EVENTS_START = re.compile(r"(?::[^\n]*\s*)?(?:event: ?[\w.]+\r?\n|data: ?\{)")


def read_events(stream: IO[str], name: str) -> Iterator[tuple[str, Any]]:
    """The JSON in each event's data."""
    data: list[str] = []
    for number, line in enumerate(chain(iter(partial(stream.readline, MAX_RECORD_BYTES), ""), [""]), 1):
        # An event may spread its data over lines, but saved streams also lose the blank lines between events.
        if data and (not line.startswith("data:") or line[5:].lstrip(" ").startswith(('{"', "[DONE]"))):
            text, place = "".join(data).strip(), f"{name}, line {number - len(data)}"
            data = []
            try:
                yield from () if text in ("[DONE]", "") else [(place, parse_json(text))]
            except BadRecord as error:
                yield place, Unreadable(str(error), text)
        if line.startswith("data:"):
            data.append(line[5:])
