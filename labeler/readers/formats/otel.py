"""OpenTelemetry spans and events that follow the GenAI conventions, as OTLP JSON or as the SDKs print them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from labeler.readers import messages
from labeler.readers.bodies import output_turns
from labeler.readers.columns import Layout
from labeler.readers.context import Context, Conversation, Format, Record, alternatives
from labeler.readers.problems import BadRecord
from labeler.readers.spill import SpillMap
from labeler.readers.values import decoded
from labeler.turn import Turn

_ENVELOPES = (("resourceSpans", "scopeSpans", "spans"), ("resourceLogs", "scopeLogs", "logRecords"))
_NUMBERED = re.compile(r"gen_ai\.(prompt|completion)\.(\d+)\.(\w+)")
_REPLYING = (None, "chat", "text_completion", "generate_content", "invoke_agent", "invoke_workflow")


class OtelSpans(Format):
    """Only a span's output is read: its input is history, which earlier spans have already given."""

    names = ("otel",)
    keys = frozenset({"resourcespans", "resourcelogs", "attributes"})

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._seen: SpillMap[str] = SpillMap()

    def read(self, record: Record, layout: Layout) -> list[Conversation] | None:
        if any(outer in record for outer, _, _ in _ENVELOPES):
            spans = sorted(_enveloped(record), key=lambda span: int(_field(span, "startTimeUnixNano") or 0))
        elif "response" not in layout.found and (_identity(record)[1] or "gen_ai." in str(record.get("attributes"))):
            spans = [record]
        else:
            return None
        return [conversation for span in spans for conversation in self._span(span)]

    def _span(self, span: Record) -> list[Conversation]:
        attributes = _attributes(span.get("attributes"))
        choices = []
        for event in [span, *(span.get("events") or ())]:
            details = _attributes(event.get("attributes"))
            attributes = details | attributes
            if "gen_ai.choice" in (event.get("name"), _field(event, "eventName"), details.get("event.name")):
                choices.append(decoded(_value(event.get("body")) or details.get("gen_ai.event.content")) or details)
        operation = attributes.get("gen_ai.operation.name")
        if operation not in _REPLYING or not (choices or any(key.startswith("gen_ai.") for key in attributes)):
            self.tally.pass_over("spans that are not model calls")
            return []
        turns = self._turns(span, attributes, choices)
        if not turns or self._repeated(span, operation, turns):
            return []
        given = attributes.get("gen_ai.conversation.id") or attributes.get("session.id")
        fields: Record = {
            "conversation_id": given or _identity(span)[0],
            "model": attributes.get("gen_ai.response.model") or attributes.get("gen_ai.request.model"),
            "timestamp": _field(span, "startTimeUnixNano") or _field(span, "timeUnixNano") or span.get("start_time"),
            **{key: attributes[key] for key in ("domain", "sensitive") if key in attributes},
        }
        conversations = alternatives(turns, fields)
        for conversation in conversations:
            conversation.origin = attributes
        return conversations

    def _turns(self, span: Record, attributes: Record, choices: list[Record]) -> list[Turn]:
        asked = attributes.get("gen_ai.input.messages") or attributes.get("gen_ai.prompt")
        prompt = messages.last_prompt(asked or _numbered(attributes, "prompt"), self.tally)
        output = decoded(attributes.get("gen_ai.output.messages"))
        if isinstance(output, str) and output:
            output = _cut_short(output)
        output = output or decoded(attributes.get("gen_ai.completion")) or _numbered(attributes, "completion")
        output = output or [_choice_message(choice) for choice in choices]
        turns = output_turns(output, prompt, self.tally) if output else []
        reasons = decoded(attributes.get("gen_ai.response.finish_reasons"))
        for turn, reason in zip(turns, reasons if isinstance(reasons, list) else [reasons], strict=False):
            messages.apply_stop(turn, reason)
        status = span.get("status") or {}
        code = status.get("code", status.get("status_code")) if isinstance(status, dict) else status
        if attributes.get("error.type") or code in (2, "STATUS_CODE_ERROR", "ERROR"):
            turns = turns or [Turn("", 0, prompt, "")]
            for turn in turns:
                messages.apply_error(turn, {"code": attributes.get("error.type") or "error"})
        if not turns:
            self.tally.pass_over("model calls whose content was not recorded")
        return turns

    def _repeated(self, span: Record, operation: str | None, turns: list[Turn]) -> bool:
        """Whether this reply was exported before, or is an agent's or a wrapper's copy of a call inside it."""
        trace, own, parent = _identity(span)
        if not own:
            return False
        key = f"{trace} {hash(tuple((turn.response, turn.status) for turn in turns))}"
        earlier = (self._seen.get(key) or "").split("\n")
        related = len(earlier) == 3 and (earlier[0] != str(operation) or own == earlier[2] or parent == earlier[1])
        if related or self._seen.get(f"{key} {own}"):
            self.tally.pass_over("replies repeated in another span", len(turns))
            return True
        self._seen.set(key, f"{operation}\n{own}\n{parent}")
        self._seen.set(f"{key} {own}", "seen")
        return False


def _cut_short(text: str) -> list[Record]:
    """The messages in an attribute that an exporter's length limit ended in the middle of a part's text."""
    for end in range(len(text), len(text) - len(r"\u0000"), -1):  # The cut may be inside an escape.
        output = decoded(text[:end] + '"}]}]')
        if isinstance(output, list) and isinstance(last := output[-1], dict):
            part = (last.get("parts") or [{}])[-1]
            if "type" in part and list(part)[-1] == "content":
                return [*output[:-1], last | {"role": "assistant", "truncated": True}]
    raise BadRecord("gen_ai.output.messages is not valid JSON; the exporter may have cut it short")


def _field(span: Record, name: str) -> Any:
    return span.get(name) or span.get(re.sub("[A-Z]", r"_\g<0>", name).lower())


def _identity(span: Record) -> tuple[Any, Any, Any]:
    """The ids of the trace, the span and its parent."""
    ids = span["context"] if isinstance(span.get("context"), dict) else span
    return _field(ids, "traceId"), _field(ids, "spanId"), _field(span, "parentSpanId") or span.get("parent_id")


def _enveloped(record: Record) -> Iterator[Record]:
    for outer, middle, inner in _ENVELOPES:
        for resource in record.get(outer) or ():
            for scope in resource.get(middle) or ():
                yield from scope.get(inner) or ()


def _attributes(listed: Any) -> Record:
    listed = decoded(listed)
    return (
        dict(listed) if isinstance(listed, dict) else {item["key"]: _value(item.get("value")) for item in listed or ()}
    )


def _value(value: Any) -> Any:
    """Unwrap OTLP's typed values, such as {"stringValue": "x"}."""
    if not isinstance(value, dict) or len(value) != 1 or not (kind := next(iter(value))).endswith("Value"):
        return value
    if kind == "arrayValue":
        return [_value(item) for item in value[kind].get("values") or ()]
    return _attributes(value[kind].get("values")) if kind == "kvlistValue" else value[kind]


def _numbered(attributes: Record, side: str) -> list[Record]:
    """Messages from the older attributes gen_ai.completion.0.content and so on."""
    listed: dict[int, Record] = {}
    for key, value in attributes.items():
        if (match := _NUMBERED.match(key)) and match[1] == side:
            listed.setdefault(int(match[2]), {"role": "user" if side == "prompt" else "assistant"})[match[3]] = value
    return [listed[index] for index in sorted(listed)]


def _choice_message(choice: Record) -> Record:
    message = decoded(choice.get("message")) or {}
    message = message if isinstance(message, dict) else {"content": message}
    return {**message, "role": "assistant", "finish_reason": choice.get("finish_reason")}
