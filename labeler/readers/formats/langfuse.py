"""Langfuse observations and traces, from its API or its exports."""

from __future__ import annotations

from contextlib import suppress
from itertools import chain, islice
from typing import Any

from labeler.readers import messages
from labeler.readers.bodies import output_turns
from labeler.readers.columns import Layout
from labeler.readers.context import Context, Conversation, Format, Record, alternatives
from labeler.readers.files.jsonfile import parse_json
from labeler.readers.problems import BadRecord
from labeler.readers.siblings import is_observation
from labeler.readers.spill import SpillMap
from labeler.readers.values import decoded, fold, name_text

_TRACE_MARKS = frozenset({"bookmarked", "public", "htmlpath", "projectid", "release", "environment", "tags", "scores"})


def _folded(record: Record) -> Record:
    """The API writes traceId where the exports write trace_id."""
    return {fold(key): value for key, value in record.items()}


def _stored(value: Any) -> Any:
    """Inputs and outputs are JSON, which the exports write as text, even when the JSON is a string."""
    if isinstance(value, str) and ((value.startswith('"') and value.endswith('"')) or value == "null"):
        with suppress(BadRecord):
            value = parse_json(value)
    return decoded(value)


def _is_generation(record: Any) -> bool:
    return is_observation(record) and str(_folded(record)["type"]).upper() == "GENERATION"


class Langfuse(Format):
    """Generations are read. A trace's own output repeats them, so it is read only if it has none."""

    names = ("langfuse",)
    keys = frozenset({"traceid", "input", "observations"})

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._generated: SpillMap[int] | None = None
        self._sessions: SpillMap[str] = SpillMap()
        self._seen: SpillMap[int] = SpillMap()
        self._present: bool | None = None

    def read(self, record: Record, layout: Layout) -> list[Conversation] | None:
        if "type" in record and is_observation(record):
            return self._observation(record)
        if "id" not in record:
            return None
        nested = record.get("observations")
        if isinstance(nested, list) and any(isinstance(item, dict) and "type" in item for item in nested):
            trace = _folded(record)
            inherited = {"traceId": record["id"], "sessionId": trace.get("sessionid")}
            calls = [inherited | {key: value for key, value in item.items() if value is not None} for item in nested]
            calls = sorted(filter(_is_generation, calls), key=lambda call: str(_folded(call).get("starttime")))
            found = [conversation for call in calls for conversation in self._observation(call, trace.get("metadata"))]
            return found if calls else self._call(trace)
        if self._has_generations(str(record["id"])):
            self.tally.pass_over("traces whose generations were read instead")
            return []
        if "output" in record and len(_TRACE_MARKS.intersection(map(fold, record))) > 2:
            return self._call(_folded(record))
        return None

    def _has_generations(self, trace: str) -> bool:
        if self._present is None:
            nearby = chain(islice(self.context.companions(), 1), islice(self.context.survey(), 5000))
            self._present = any(map(is_observation, nearby))
        return self._present and bool(self._index().get(trace))

    def _index(self) -> SpillMap[int]:
        """Which traces have generations, and the sessions of the traces, wherever in the input those are."""
        if self._generated is None:
            self._generated = SpillMap()
            for record in chain(self.context.survey(), self.context.companions()):
                fields = _folded(record) if isinstance(record, dict) else {}
                if _is_generation(record):
                    self._generated.set(str(fields["traceid"]), 1)
                elif fields.get("sessionid") and "traceid" not in fields:
                    self._sessions.set(str(fields.get("id")), str(fields["sessionid"]))
        return self._generated

    def _observation(self, record: Record, metadata: Any = None) -> list[Conversation]:
        if not _is_generation(record):
            self.tally.pass_over("observations that are not generations")
            return []
        fields = _folded(record)
        if name := name_text(fields.get("id")):
            if self._seen.get(key := f"{fields['traceid']} {name}"):
                self.tally.pass_over("observations that were exported again")
                return []
            self._seen.set(key, 1)
        if "sessionid" not in fields:
            self._index()
            fields["sessionid"] = self._sessions.get(str(fields["traceid"]))
        fields["metadata"] = fields.get("metadata") or metadata
        return self._call(fields)

    def _call(self, fields: Record) -> list[Conversation]:
        failed = str(fields.get("level")).upper() == "ERROR"
        if "output" not in fields and "input" not in fields and not failed:
            self.tally.pass_over("model calls whose content was not recorded")
            return []
        prompt = messages.last_prompt(_stored(fields.get("input")), self.tally)
        turns = output_turns(_stored(fields.get("output")), prompt, self.tally)
        for turn in turns:
            if failed:
                blocked = "content_filter" in str(fields.get("statusmessage"))
                messages.apply_error(turn, {"code": "content_filter" if blocked else "error"})
            if turn.status == "empty":
                self.context.notice("some replies are empty; Langfuse's OpenAI wrapper stores a refusal field that way")
        metadata = decoded(fields.get("metadata"))
        kept: Record = {
            "conversation_id": fields.get("sessionid") or fields.get("traceid") or fields.get("id"),
            "model": fields.get("model") or fields.get("providedmodelname"),
            "timestamp": fields.get("starttime") or fields.get("timestamp"),
            "metadata": metadata or None,
            **{key: fields[key] for key in ("name", "environment", "domain", "sensitive") if key in fields},
        }
        return alternatives(turns, kept)
