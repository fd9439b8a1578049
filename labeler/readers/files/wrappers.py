"""JSON documents that are not a record but hold records: API pages, and the shapes that pandas saves."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from labeler.readers.messages import is_message

WRAPPER_KEYS = (
    *("conversations", "data", "records", "rows", "items", "results", "samples", "examples", "chats", "logs"),
    *("observations", "traces", "threads", "sessions", "codes", "labels", "resourceSpans"),
)
# An object with one of these is a record, whatever lists it also has.
_RECORD_KEYS = frozenset(
    {"messages", "mapping", "chat_messages", "choices", "content", "output", "response", "completion", "role"}
    | {"entry_type", "chosen", "conversation", "custom_id", "resourceSpans", "traceId", "answer", "reply"}
    | {"candidates", "resourceLogs", "chat", "turns", "dialogue"}
)


def unwrap(place: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The records in a top-level JSON value, which is usually the one record itself."""
    records = _records(value) if isinstance(value, dict) and value else None
    if records is None:
        yield place, value
    else:
        yield from ((f"{place}, record {number}", record) for number, record in enumerate(records, 1))


def _records(value: dict[str, Any]) -> list[Any] | None:
    first = next(iter(value.values()))
    if isinstance(value.get("columns"), list) and _all(value.get("data"), list):
        return [dict(zip(map(str, value["columns"]), row, strict=False)) for row in value["data"]]
    numbered = isinstance(first, dict) and first and all(str(key).isdigit() for key in first)
    if numbered and all(isinstance(column, dict) and column.keys() == first.keys() for column in value.values()):
        return [{name: column[row] for name, column in value.items()} for row in first]
    if _is_columns(value):
        return [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True)]
    if not _RECORD_KEYS.isdisjoint(value):
        return None
    if isinstance(value.get("eval"), dict) and _all(value.get("samples"), dict):  # An Inspect log saved as JSON.
        return [sample | {"eval": value["eval"]} for sample in value["samples"]]
    if all(isinstance(item, dict) and not _RECORD_KEYS.isdisjoint(item) for item in value.values()):
        return [item if "id" in item else {"id": key} | item for key, item in value.items()]
    if "conversations" not in value and len(value) > 1 and all(map(_is_dialogue, value.values())):
        return [{"id": key, "messages": item} for key, item in value.items()]
    lists = [key for key in WRAPPER_KEYS if key in value] or [key for key in value if len(value) == 1]
    for key in lists:
        if _all(value[key], dict | list) and not _is_dialogue(value[key]):
            return [item["row"] if "row_idx" in item and "row" in item else item for item in value[key]]
    return None


def _all(items: Any, kind: Any) -> bool:
    return isinstance(items, list) and bool(items) and all(isinstance(item, kind) for item in items)


def _is_dialogue(items: Any) -> bool:
    return isinstance(items, list) and any(map(is_message, items[:5]))


def _is_columns(value: dict[str, Any]) -> bool:
    columns = list(value.values())
    same_length = _all(columns, list) and len(set(map(len, columns))) == 1
    return same_length and "messages" not in value and all(_all(column, str | int | float | None) for column in columns)
