"""The state file, which lets a scheduled run over growing logs report each incident once.

It holds only the periods already reported. Detection always starts afresh from the table, so late rows, a rerun or a
lost file cannot corrupt a baseline. Late rows can move an incident's edges, so incidents are matched by overlap.
"""

from __future__ import annotations

import json
import os
from datetime import datetime
from pathlib import Path
from typing import Any

from labeler.errors import InputError
from labeler.output import write_text
from labeler.spikes.traffic import MISSING

FORMAT_VERSION = 1
_FIELDS = ("id", "watch", "column", "group", "start", "end")

Entry = dict[str, Any]


def read_state(path: str | os.PathLike[str]) -> list[Entry]:
    """The incidents reported so far: none if the file is absent or empty."""
    raw = Path(path).read_bytes() if os.path.exists(path) else b""
    if not raw.strip():
        return []
    try:
        state = json.loads(raw)
        newer = state["format_version"] > FORMAT_VERSION
        entries = [] if newer else [{name: entry[name] for name in _FIELDS} for entry in state["reported"]]
        for entry in entries:
            span(entry)
    except (ValueError, KeyError, TypeError, OverflowError):
        raise InputError(f"{os.fspath(path)}: is not a state file of `labeler spikes`; give another path") from None
    if newer:
        raise InputError(f"{os.fspath(path)}: has format version {state['format_version']}; upgrade labeler to read it")
    return entries


def write_state(path: str | os.PathLike[str], reported: list[Entry]) -> None:
    write_text(path, json.dumps({"format_version": FORMAT_VERSION, "reported": reported}, indent=1) + "\n")


def split_new(alarms: list[Entry], reported: list[Entry], watch: str) -> tuple[list[Entry], list[Entry], list[Entry]]:
    """The new alarms, those already reported, and the next state. A known alarm keeps the id it was reported with."""
    state = [dict(entry) for entry in reported]
    known: dict[str, str] = {}
    for alarm in alarms:
        entry = {name: (alarm | {"watch": watch})[name] for name in _FIELDS}
        match = next((old for old in state[: len(reported)] if _same(old, entry)), None)
        # Two incidents may overlap one entry after a jump on top of a rise. Only the first is the old one.
        if match is None or match["id"] in known.values():
            state.append(entry)
        else:
            known[alarm["id"]] = match["id"]
            match.update(start=alarm["start"], end=alarm["end"])
    new: list[Entry] = []
    old: list[Entry] = []
    for alarm in alarms:
        renamed = alarm | {name: known.get(alarm[name], alarm[name]) for name in ("id", "part_of")}
        (old if alarm["id"] in known or alarm["part_of"] in known else new).append(renamed)
    return new, old, state


def span(entry: Entry) -> tuple[float, float]:
    """The period of an entry or an alarm as numbers, with the end excluded."""
    if isinstance(entry["start"], int):
        return entry["start"], entry["end"] + 1
    return datetime.fromisoformat(entry["start"]).timestamp(), datetime.fromisoformat(entry["end"]).timestamp()


def _series(entry: Entry) -> tuple[Any, ...]:
    """A state file may name a group with the spaces that were around it in the table."""
    return entry["watch"], entry["column"], str(entry["group"]).strip() or MISSING


def _same(one: Entry, other: Entry) -> bool:
    (start, end), (other_start, other_end) = span(one), span(other)
    return _series(one) == _series(other) and start < other_end and other_start < end
