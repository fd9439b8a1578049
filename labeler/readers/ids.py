"""Keeping (conversation_id, turn) unique, since codes join to labels on that pair."""

from __future__ import annotations

from typing import TYPE_CHECKING

from labeler.readers.spill import SpillMap
from labeler.turn import Turn

if TYPE_CHECKING:
    from labeler.readers.sources import Source

_TURN_BITS = 32
_TURN_MASK = (1 << _TURN_BITS) - 1
MAX_TURN = _TURN_MASK >> 1


def _digest(turns: list[Turn]) -> int:
    return hash(tuple([(turn.prompt, len(turn.response), turn.response[:200]) for turn in turns])) & 0x7FFFFFFF


class Numbering:
    """Gives ids and turn numbers within one source. A second conversation with an id becomes `id#2`."""

    def __init__(self) -> None:
        # For each id, its highest turn number, and above that a digest of its turns.
        self._state: SpillMap[int] = SpillMap()
        # Repeat counts, and the turn numbers of conversations that did not come as 1, 2, 3.
        self._notes: SpillMap[int] = SpillMap()

    def add(self, name: str, turns: list[Turn], *, continues: bool, history: bool) -> list[Turn]:
        """Number the turns of one record, and return those that were not read before.

        With `continues`, a known id means more turns of that conversation. With `history`, the record
        may begin by repeating the last record of that id, as a log written after every reply does.
        """
        state = self._state.get(name)
        digest = _digest(turns) if history else 0
        last = 0
        if state is not None:
            last = state & _TURN_MASK
            if history and last < len(turns) and _digest(turns[:last]) == state >> _TURN_BITS:
                turns = turns[last:]
            elif not continues:
                name, last = self._rename(name), 0
        gaps = last and self._notes.get(f"run\n{name}") is not None
        for turn in turns:
            last += 1
            if gaps:
                self._notes.set(f"turn\n{last}\n{name}", 1)
            turn.conversation_id, turn.turn = name, last
        self._state.set(name, digest << _TURN_BITS | last)
        return turns

    def place(self, name: str, turn: Turn) -> None:
        """Keep the number that a turn came with. If it is taken, the turn belongs to another conversation."""
        given = name
        if not self._take(name, turn.turn):
            counter = f"copies\n{turn.turn}\n{given}"
            copy = (self._notes.get(counter) or 1) + 1
            while not self._take(name := f"{given}#{copy}", turn.turn):
                copy += 1
            self._notes.set(counter, copy)
        turn.conversation_id = name

    def _take(self, name: str, number: int) -> bool:
        last = (self._state.get(name) or 0) & _TURN_MASK
        # Turns 1 to `run` are taken. Any others have a note each.
        run = self._notes.get(f"run\n{name}") if last else None
        if run is None and number == last + 1:
            self._state.set(name, number)
            return True
        if run is None:
            run = last
            self._notes.set(f"run\n{name}", run)
        if number <= run or self._notes.get(f"turn\n{number}\n{name}"):
            return False
        self._notes.set(f"turn\n{number}\n{name}", 1)
        self._state.set(name, max(last, number))
        return True

    def _rename(self, name: str) -> str:
        copy = (self._notes.get(f"name\n{name}") or 1) + 1
        while self._state.get(f"{name}#{copy}") is not None:
            copy += 1
        self._notes.set(f"name\n{name}", copy)
        return f"{name}#{copy}"


class IdRegistry:
    """Keeps conversations of different sources apart: an id that an earlier source used becomes `id@file`."""

    def __init__(self) -> None:
        self._sources: dict[str, int] = {}
        # Twice the number of the source that holds an id, plus one if the id was made here.
        self._owners: SpillMap[int] = SpillMap()

    def claim(self, conversation_id: str, source: Source) -> str:
        """The id to use. Asking again with the same id and source gives the same answer."""
        number = self._sources.setdefault(source.name, len(self._sources))
        name, mark, attempt = conversation_id, 2 * number, 0
        while (owner := self._owners.get(name)) != mark:
            if owner is None:
                self._owners.set(name, mark)
                break
            attempt += 1
            suffix = "" if attempt == 1 else f"~{number + attempt - 1}"
            name, mark = f"{conversation_id}@{source.stem}{suffix}", 2 * number + 1
        return name
