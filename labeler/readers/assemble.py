"""Giving turns their ids, their details and the other fields of their record."""

from __future__ import annotations

from labeler.readers.columns import Layout
from labeler.readers.context import Context, Conversation, Record
from labeler.readers.details import DetailReader
from labeler.readers.ids import Numbering
from labeler.readers.values import name_text, plain
from labeler.turn import Turn


class Assembler:
    """Finishes the conversations of one source."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._numbering = Numbering()
        self.details = DetailReader(context)
        self._model_is_named = "model" in self.details.named

    def turns(self, conversation: Conversation, layout: Layout, number: int) -> list[Turn]:
        """The finished turns. `number` is the record's place in the source, for a conversation without an id."""
        turns, fields, notes = conversation.turns, conversation.fields, conversation.notes
        used = list(conversation.used)
        values = self.details.of_record(conversation, layout, used)
        name, continues = (values["id"], True) if "id" in values else _identity(fields, layout, used)
        extra = {}
        for key, column in layout.extras(tuple(used)):
            value = fields[key]
            extra[column] = value if type(value) is str else plain(value, public=True)
        for index, turn in enumerate(turns):
            given = values | self.details.of_message(own) if notes and (own := notes[index]) else values
            if given:
                get = given.get
                if turn.model is None or self._model_is_named:
                    turn.model = get("model")
                turn.timestamp, turn.domain = get("timestamp"), get("domain")
                turn.sensitive, turn.code = get("sensitive"), get("code")
            turn.extra = extra | turn.extra if index or turn.extra else extra
        name = (name or f"{self._context.stem}:{number}") + conversation.branch
        if turns[0].turn:
            for turn in turns:
                self._numbering.place(name, turn)
            return turns
        fresh = self._numbering.add(name, turns, continues=continues, history=conversation.history)
        if fresh is not turns:
            self._context.tally.pass_over("replies repeated as history", len(turns) - len(fresh))
        return fresh


def _identity(fields: Record, layout: Layout, used: list[str]) -> tuple[str | None, bool]:
    """The given id, and whether it names a conversation that may go on in later records."""
    for key, continues in layout.ids:
        value = fields[key]
        if key not in used and (type(value) is str or not isinstance(value, list | dict)):
            name = name_text(value)
            if name or key == "conversation_id":
                used.append(key)
            if name:
                return name, continues
    return None, False
