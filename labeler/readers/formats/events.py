"""Saved event streams of the Anthropic and OpenAI APIs, rebuilt into the replies that they carried."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from labeler.readers.bodies import body_turns
from labeler.readers.columns import Layout
from labeler.readers.context import Context, Conversation, Format, Record, alternatives
from labeler.readers.problems import BadRecord

_ANTHROPIC = (
    *("message_start", "content_block_start", "content_block_delta", "content_block_stop", "message_delta"),
    *("message_stop", "ping"),
)
_RESPONSE_ENDS = ("response.completed", "response.incomplete", "response.failed")


class EventStream(Format):
    """A stream that stops early gives a truncated turn, and one that ends in an error gives an error turn."""

    names = ("anthropic", "openai")
    keys = frozenset({"type", "object"})

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._body: Record | None = None
        self._parts: dict[Any, Record] = {}

    def read(self, record: Record, layout: Layout) -> list[Conversation] | None:
        kind = record.get("type")
        if record.get("object") == "chat.completion.chunk":
            return self._chunk(record)
        if kind in _ANTHROPIC and "response" not in layout.found:
            return self._anthropic(kind, record)
        if isinstance(kind, str) and kind.startswith("response."):
            return self._response(kind, record)
        if self._body is not None and kind == "error":
            self._body["error"] = record.get("error") or {"message": "error"}
            return self._close()
        return None

    def finish(self) -> Iterable[Conversation]:
        return self._close()

    def _open(self, body: Record) -> list[Conversation]:
        earlier = self._close()
        self._body, self._parts = body, {}
        return earlier

    def _anthropic(self, kind: str, event: Record) -> list[Conversation]:
        if kind == "message_start":
            return self._open({"stop_reason": None, **event["message"], "type": "message", "role": "assistant"})
        if kind in ("ping", "message_stop"):
            return self._close() if kind == "message_stop" else []
        if self._body is None:
            raise BadRecord(f"a {kind} event comes before any message_start")
        if kind == "content_block_start":
            self._parts[event["index"]] = dict(event["content_block"])
        elif kind == "content_block_delta" and event["delta"].get("type") == "text_delta":
            _append(self._parts.setdefault(event["index"], {"type": "text"}), "text", event["delta"]["text"])
        elif kind == "message_delta":
            self._body["stop_reason"] = event["delta"].get("stop_reason")
        return []

    def _chunk(self, chunk: Record) -> list[Conversation]:
        earlier = []
        if not chunk.get("choices"):
            return []
        if self._body is None or self._body.get("id") != chunk.get("id"):
            earlier = self._open({key: chunk.get(key) for key in ("id", "model", "created")})
            self._body["object"] = "chat.completion"  # type: ignore[index]
        for choice in chunk["choices"]:
            message, delta = self._parts.setdefault(choice.get("index"), {}), choice.get("delta") or {}
            for key in ("content", "refusal", "reasoning_content"):
                _append(message, key, delta.get(key))
            message["tool_calls"] = message.get("tool_calls") or delta.get("tool_calls")
            message["finish_reason"] = choice.get("finish_reason") or message.get("finish_reason")
        return earlier

    def _response(self, kind: str, event: Record) -> list[Conversation]:
        if kind == "response.created":
            return self._open({**event["response"], "object": "response", "status": "incomplete"})
        if kind in _RESPONSE_ENDS:
            self._body, self._parts = {**event["response"], "object": "response"}, {}
            return self._close()
        if kind == "response.output_text.delta":
            _append(self._parts.setdefault(event.get("item_id"), {"type": "text"}), "text", event["delta"])
        return []

    def _close(self) -> list[Conversation]:
        body, self._body = self._body, None
        if body is None:
            return []
        parts = [{key: _joined(value) for key, value in part.items()} for part in self._parts.values()]
        if body.get("object") == "chat.completion":
            body["choices"] = [{"message": part, "finish_reason": part["finish_reason"] or "length"} for part in parts]
        elif body.get("object") == "response":
            body["output"] = parts or body.get("output")
        else:
            body["content"], body["stop_reason"] = parts, body["stop_reason"] or "max_tokens"
        fields = {"id": body.get("id"), "timestamp": body.get("created") or body.get("created_at")}
        return alternatives(body_turns(body, None, self.tally) or [], fields)


class _Pieces(list[str]):
    """Text that is still arriving."""


def _append(part: Record, key: str, text: Any) -> None:
    if text:
        if not isinstance(part.get(key), _Pieces):
            part[key] = _Pieces([str(part.get(key) or "")])
        part[key].append(str(text))


def _joined(value: Any) -> Any:
    return "".join(value) if isinstance(value, _Pieces) else value
