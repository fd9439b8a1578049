"""Putting a table with one message a row into the order in which the messages were sent.

Databases and dashboards export newest first, or in no order. Read as it stands, such a table would give each reply the
wrong prompt, and so the wrong domain.
"""

from __future__ import annotations

import pickle
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import chain, islice, pairwise
from typing import Any

from labeler.readers.columns import Layout, Path
from labeler.readers.context import Context
from labeler.readers.messages import role_named
from labeler.readers.timestamps import infer_order, parse_timestamp
from labeler.readers.values import dig, name_text

Records = Iterable[tuple[str, Any]]
_SURVEY_RECORDS = 5000


def in_order_sent(records: Records, context: Context) -> Records:
    """The records, sorted if the first of them show that their turn numbers or times are not in order."""
    records = iter(records)
    top = list(islice(records, 1))
    records = chain(top, records)
    if not top or type(top[0][1]) is not dict:
        return records
    layout = context.layout(top[0][1])
    speaker, conversation = _path(layout, "role"), _path(layout, "id", "conversation")
    places = [(role, path) for role in ("turn", "timestamp") if (path := _path(layout, role))]
    if layout.own or not speaker or not places or {"response", "prompt"} <= layout.found.keys():
        return records
    rows = list(islice(context.survey(), _SURVEY_RECORDS))
    roles = [role_named(dig(row, speaker)) for row in rows]
    if not {"user", "assistant"} <= set(roles):
        return records

    def name(row: Any) -> str | None:
        return name_text(dig(row, conversation)) if conversation else None

    for role, path in places:
        dates = context.options.date_order or infer_order(dig(row, path) for row in rows)
        position = _position(path, timed=role == "timestamp", date_order=dates)
        placed = [
            (name(row), at, who) for row, who in zip(rows, roles, strict=True) if (at := position(row)) is not None
        ]
        rises, falls = _steps(placed)
        distinct = len(set(placed)) == len(placed)
        # A few times that go backwards are clocks that disagree, and numbers that start again are a new conversation.
        shuffled = conversation and distinct and (role == "turn" or 3 * falls >= rises)
        if falls and (shuffled or not rises):
            context.notice(f"the messages are not in the order of column {'.'.join(path)!r}, so they are sorted by it")
            reversed_ = not rises and next(who for who in roles if who in ("user", "assistant")) == "assistant"

            def key(number: int, row: Any, mixed: bool = bool(rises), back: bool = reversed_) -> int:
                """Settles ties."""
                return int(role_named(dig(row, speaker)) != "user") if mixed else -number if back else number

            return _sorted(records, name, position, key)
        if rises:
            break
    return records


def _path(layout: Layout, flag: str, usual: str | None = None) -> Path:
    return layout.named.get(flag) or tuple(layout.found.get(usual or flag, ())[:1])


def _position(path: Path, *, timed: bool, date_order: str | None) -> Callable[[Any], float | None]:
    def position(row: Any) -> float | None:
        try:
            if not timed:
                return float(dig(row, path))
            moment = parse_timestamp(dig(row, path), date_order)
            return None if moment is None else moment.timestamp()
        except (ValueError, TypeError):
            return None  # Reading the row will say what is wrong.

    return position


def _steps(placed: list[tuple[str | None, float, str | None]]) -> tuple[int, int]:
    """How often the position rises, and falls, from one message of a conversation to its next."""
    by_conversation: dict[str | None, list[float]] = {}
    for name, at, _ in placed:
        by_conversation.setdefault(name, []).append(at)
    steps = [after - before for positions in by_conversation.values() for before, after in pairwise(positions)]
    return sum(step > 0 for step in steps), sum(step < 0 for step in steps)


def _sorted(
    records: Records,
    name: Callable[[Any], str | None],
    position: Callable[[Any], float | None],
    tie: Callable[[int, Any], int],
) -> Iterator[tuple[str, Any]]:
    """Sort in a temporary file. Conversations keep their order, and a row without a position takes the last one."""

    def keyed() -> Iterator[tuple[Any, ...]]:
        last = 0.0
        for number, item in enumerate(records):
            last = last if (at := position(item[1])) is None else at
            yield number, ascii(name(item[1])), last, tie(number, item[1]), pickle.dumps(item)

    with closing(sqlite3.connect("", check_same_thread=False)) as store:
        store.execute("CREATE TABLE messages (number, name, position, tie, item)")
        store.executemany("INSERT INTO messages VALUES (?, ?, ?, ?, ?)", keyed())
        order = "MIN(number) OVER (PARTITION BY name), position, tie, number"
        for (item,) in store.execute(f"SELECT item FROM messages ORDER BY {order}"):
            yield pickle.loads(item)
