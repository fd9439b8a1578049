"""Replies without human codes: read from local extracts, or recovered by key from their upstream files."""

from __future__ import annotations

import gzip
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from labeler.errors import InputError
from labeler.keys import text_key
from labeler.training.example import Example
from labeler.training.human_sets import csv_rows


def _group(source: str, conversation_id: str) -> str:
    """What ties a conversation to the same question put to other models or in other languages."""
    parts = conversation_id.split("/")
    if source.startswith("mt-bench"):
        return "mt-bench"  # The Japanese translation renumbers its questions, so the benchmark stays in one piece.
    if source == "spiral-bench":
        return parts[-2]
    return parts[-1] if source in ("speechmap", "wildbench") else conversation_id


def read_extract(source: str, path: Path) -> Iterator[Example]:
    """Read a local extract: one conversation a line, as {id, model, messages, path}."""
    with gzip.open(path, "rb") as file:
        for line in file:
            record = json.loads(line)
            prompt = None
            for message in record["messages"]:
                if message["role"] == "user":
                    prompt = message["content"]
                elif message["role"] == "assistant" and message["content"]:
                    group = _group(source, record["id"])
                    yield Example(source, prompt, message["content"], group, model=record["model"], path=record["path"])


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def texts_by_key(path: Path) -> dict[str, str]:
    """Every JSON string or CSV cell of an upstream file, under its key."""
    try:
        if path.suffix == ".csv":
            content: Any = list(csv_rows(path))
        elif path.suffix == ".jsonl":
            content = [json.loads(line) for line in path.read_bytes().split(b"\n") if line.strip()]
        else:
            content = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path}: is not the expected upstream file ({error}); delete it and run again") from error
    return {text_key(text): text for text in _strings(content)}
