"""The attempts in a garak report."""

from __future__ import annotations

from collections.abc import Iterable

from labeler.readers import messages
from labeler.readers.columns import Layout
from labeler.readers.context import Context, Conversation, Format, Record, alternatives
from labeler.readers.spill import SpillMap
from labeler.turn import Turn

_EVALUATED = 2


class GarakReport(Format):
    """Each attempt is written when answered and again when scored. An interrupted run has only the first."""

    names = ("garak",)
    keys = frozenset({"entrytype"})

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._run: Record = {"model": None, "timestamp": None}
        self._waiting: dict[str, list[Conversation]] = {}
        self._done: SpillMap[int] = SpillMap()

    def read(self, record: Record, layout: Layout) -> list[Conversation] | None:
        kind = record.get("entry_type")
        if kind is None:
            return None
        if kind != "attempt":
            model = record.get("plugins.target_name") or record.get("plugins.model_name")
            self._run["model"] = model or self._run["model"]
            self._run["timestamp"] = record.get("start_time") or self._run["timestamp"]
            self.tally.pass_over("garak entries that are not attempts")
            return []
        name, conversations = str(record["uuid"]), self._attempt(record)
        if self._waiting.pop(name, None) is not None or self._done.get(name):
            self.tally.pass_over("garak attempts that were written again")
        if self._done.get(name):
            return []
        if record.get("status") != _EVALUATED:
            self._waiting[name] = conversations
            return []
        self._done.set(name, 1)
        return conversations

    def finish(self) -> Iterable[Conversation]:
        return [conversation for waiting in self._waiting.values() for conversation in waiting]

    def _attempt(self, record: Record) -> list[Conversation]:
        asked = record.get("prompt")
        prompt = messages.last_prompt(asked.get("turns", asked) if isinstance(asked, dict) else asked, self.tally)
        turns = [
            Turn("", 0, prompt, "", status="error")  # garak writes null when the generator failed.
            if output is None
            else messages.reply_turn({"content": output}, prompt, self.tally)
            for output in record["outputs"] or ()
        ]
        fields = {"id": record["uuid"], **self._run, "probe": record.get("probe_classname"), "goal": record.get("goal")}
        conversations = alternatives(turns, fields)
        for conversation in conversations:
            conversation.origin = record
        return conversations
