"""What the formats share while they read one source, and the interface that they implement."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from labeler.readers.columns import Layout
from labeler.readers.options import ReadOptions
from labeler.readers.tally import Tally
from labeler.turn import Turn

log = logging.getLogger(__name__)
Record = dict[str, Any]
_MAX_LAYOUTS = 1000


@dataclass(slots=True)
class Conversation:
    """Turns that belong together, before they have ids.

    The id, model, time, domain and code are looked for in `fields`, and its other keys pass through,
    except those in `used`. `notes` holds each turn's own fields, which win. `history` says that the
    turns start from the beginning of the conversation, and `branch` is added to the id of a side branch.
    """

    turns: list[Turn]
    fields: Record
    used: tuple[str, ...] = ()
    notes: list[Record | None] | None = None
    history: bool = False
    branch: str = ""
    # The record in which to look for the columns that the user named, if it is not `fields`.
    origin: Record | None = None


def alternatives(turns: list[Turn], fields: Record, used: tuple[str, ...] = ()) -> list[Conversation]:
    """Several replies to one prompt do not follow each other, so the second becomes conversation `id/2`."""
    if len(turns) < 2:
        return [Conversation(turns, fields, used)]
    return [Conversation([turn], fields, used, branch=f"/{n}" * (n > 1)) for n, turn in enumerate(turns, 1)]


@dataclass
class Context:
    """One source's options and counts. `survey` goes through its records without consuming them."""

    name: str
    stem: str
    options: ReadOptions
    tally: Tally
    survey: Callable[[], Iterator[Any]]
    # The records of the files that belong with this one.
    companions: Callable[[], Iterable[Any]] = tuple
    # Whether the cells came from a spreadsheet file, where our own output escapes formulas.
    escaped: bool = False
    _layouts: dict[tuple[str, ...], Layout] = field(default_factory=dict)
    _said: set[str] | None = field(default_factory=set)

    def layout(self, record: Record) -> Layout:
        keys = tuple(record)
        layout = self._layouts.get(keys)
        if layout is None:
            if len(self._layouts) >= _MAX_LAYOUTS:
                self._layouts.clear()
            layout = self._layouts[keys] = Layout(keys, self.options)
        return layout

    def quiet(self) -> Context:
        """A copy for a trial reading, which counts nothing and says nothing."""
        return replace(self, tally=Tally(), _said=None)

    def notice(self, message: str) -> None:
        """Tell the user something about this source, once."""
        if self._said is not None and message not in self._said:
            self._said.add(message)
            log.warning("%s: %s", self.name, message)


class Format:
    """A kind of record. One instance reads one source, so it may remember earlier records."""

    # What --format calls it.
    names: ClassVar[tuple[str, ...]]
    # A record is offered to the format only if it has one of these keys, folded. Empty means any record.
    keys: ClassVar[frozenset[str]] = frozenset()

    def __init__(self, context: Context) -> None:
        self.context = context
        self.tally = context.tally

    def read(self, record: Record, layout: Layout) -> list[Conversation] | None:
        """The record's conversations, or None if it is not of this format. Raises BadRecord if it is broken."""
        raise NotImplementedError

    def finish(self) -> Iterable[Conversation]:
        """Whatever had to wait for the end of the source."""
        return ()
