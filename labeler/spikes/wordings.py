"""What the assistant is saying: the openings that refusals of an incident repeat most, with example turns."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from labeler.spikes.explain import Alarm
from labeler.spikes.traffic import Traffic
from labeler.stats.baseline import Ints
from labeler.table.read import LabelsSource, read_rows

_SAMPLE = 2000
_WORDINGS, _EXAMPLES = 5, 2
_KEY_WORDS, _KEY_CHARACTERS, _QUOTED = 8, 48, 300
# A sentence, but not one as short as "I'm sorry.", which many different refusals open with.
_OPENING = re.compile(r".{20,}?[.!?](?= |$)|.{8,}?[。！？]")
_WORD = re.compile(r"[^\W\d_]+")


def add_wordings(source: LabelsSource, traffic: Traffic, alarms: Sequence[Alarm]) -> None:
    """Set each alarm's `wordings`. The texts are read in one pass, and only those of the turns needed."""
    samples = [(_sample(traffic, alarm.during), _sample(traffic, alarm.before)) for alarm in alarms]
    if not samples:
        return
    rows = np.concatenate([part for pair in samples for part in pair])
    table = read_rows(source, rows, ["conversation_id", "prompt", "response", "evidence"])
    if "turn" in traffic.frame:
        table["turn"] = traffic.frame["turn"].loc[table.index]
    turns = table.astype(object).where(table.notna(), None).to_dict("index") if len(table.columns) else {}
    openings = {row: _opening(turn) for row, turn in turns.items()}
    keys = {row: _key(text) for row, text in openings.items() if text}
    for alarm, (during, before) in zip(alarms, samples, strict=True):
        earlier = Counter(keys.get(row) for row in before)
        found = defaultdict(list)
        for row in during:
            if row in keys:
                found[keys[row]].append(int(row))
        alarm.data["wordings"] = [
            {
                "text": _shared([openings[row] for row in members]),
                "count": round(len(members) / len(during) * alarm.data["count"]),
                "share": len(members) / len(during),
                "baseline_share": earlier[key] / len(before) if len(before) else None,
                "examples": [_example(row, turns[row]) for row in members[:: -(-len(members) // _EXAMPLES)]],
            }
            for key, members in sorted(found.items(), key=lambda item: -len(item[1]))[:_WORDINGS]
        ]


def _sample(traffic: Traffic, turns: Ints) -> Ints:
    """Table rows of the events among these turns; of very many, an evenly spaced sample."""
    events = turns[traffic.event[turns]]
    if len(events) > _SAMPLE:
        events = events[np.linspace(0, len(events) - 1, _SAMPLE).astype(int)]
    return traffic.frame.index.to_numpy()[events]


def _opening(turn: dict[Any, Any]) -> str:
    text = " ".join(str(turn.get("evidence") or turn.get("response") or "")[:_QUOTED].split())
    match = _OPENING.match(text)
    return (match[0] if match else text)[:160]


def _key(opening: str) -> str:
    """Stock refusals share their first words and then name the topic. Case, digits and punctuation do not count."""
    return " ".join(_WORD.findall(opening.casefold())[:_KEY_WORDS])[:_KEY_CHARACTERS]


def _shared(openings: list[str]) -> str:
    """The commonest opening if it is the usual one, else the first words that they have in common."""
    text, count = Counter(openings).most_common(1)[0]
    words = text.split()
    return text if 2 * count > len(openings) or len(words) <= _KEY_WORDS else " ".join(words[:_KEY_WORDS]) + " …"


def _example(row: int, turn: dict[Any, Any]) -> dict[str, Any]:
    number = pd.to_numeric(turn.get("turn"), errors="coerce")
    texts = {name: turn.get(name) for name in ("conversation_id", "prompt", "response")}
    return {"row": row + 1, "turn": int(number) if np.isfinite(number) else None} | {
        name: None if text is None else str(text)[:_QUOTED] for name, text in texts.items()
    }
