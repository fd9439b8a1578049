"""Files that only make sense beside each other: a batch's input and results, and Langfuse's tables."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from labeler.errors import InputError
from labeler.readers.files.detect import FileReader
from labeler.readers.options import ReadOptions
from labeler.readers.sources import Inputs, Source, find_sources, open_file
from labeler.readers.values import fold

log = logging.getLogger(__name__)
_OBSERVATION_TYPES = {"GENERATION", "SPAN", "EVENT", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING"}
_OBSERVATION_TYPES |= {"GUARDRAIL"}


def is_batch_request(record: Any) -> bool:
    return (
        isinstance(record, dict)
        and "custom_id" in record
        and ("params" in record or "body" in record)
        and not _has_reply(record)
    )


def _has_reply(record: dict[str, Any]) -> bool:
    return "response" in record or "result" in record


def is_observation(record: Any) -> bool:
    return (
        isinstance(record, dict)
        and str(record.get("type")).upper() in _OBSERVATION_TYPES
        and "traceid" in map(fold, record)
    )


def file_records(path: Path, options: ReadOptions) -> Iterator[Any]:
    with open_file(path) as stream:
        yield from (record for _, record in FileReader(options).records(stream, path.name))


def list_sources(inputs: Inputs, options: ReadOptions | None = None) -> list[Source]:
    """The sources for paths, folders, globs, "-" and hub names, in order and each once.

    A batch's input file is not a source, but a companion of its results. A labels table found in a folder
    among transcripts is left out, since it holds the same turns again.
    """
    sources = find_sources(inputs)
    if len(sources) == 1:
        return sources
    kinds = {source: _kind(source, options or ReadOptions()) for source in sources}
    by_kind: dict[str, list[Source]] = {}
    for source, kind in kinds.items():
        by_kind.setdefault(kind, []).append(source)
    partners = {"results": "requests", "traces": "observations", "observations": "traces"}
    linked = []
    for source, kind in kinds.items():
        if kind == "labels" and source.found and len(by_kind) > 1:
            log.warning("passed over %s: it is this tool's own output", source.name)
        elif kind != "requests" or "results" not in by_kind:
            others = by_kind.get(partners.get(kind, ""), [])
            if kind == "results":  # Batches often reuse ids, so the input with the closest name is asked first.
                others = sorted(others, key=lambda other: -SequenceMatcher(None, other.name, source.name).ratio())
                others += by_kind[kind] if others and source is by_kind[kind][-1] else []
            linked.append(replace(source, companions=tuple(other.path for other in others if other.path)))
    return linked


def _kind(source: Source, options: ReadOptions) -> str:
    if source.path is None or not source.path.is_file():
        return "other"
    try:
        with closing(file_records(source.path, options)) as records:  # type: ignore[type-var]
            first = next(records, None)
    except InputError:
        return "other"  # Reading it will say what is wrong.
    if not isinstance(first, dict):
        return "other"
    if "labeler_id" in first:
        return "labels"
    if "custom_id" in first:
        return "requests" if is_batch_request(first) else "results"
    if is_observation(first):
        return "observations"
    return "traces" if {"id", "input", "output"} <= first.keys() else "other"
