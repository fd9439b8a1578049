"""Datasets on the Hugging Face Hub, streamed. The only input that uses the network, so it needs the hf: prefix."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from labeler.errors import InputError, missing_extra
from labeler.readers.values import plain

_NAME = re.compile(r"hf:(?://(?:datasets/)?)?([\w.-]+/[\w.-]+)(?:/([\w.-]+))?(?::([\w.-]+))?")


def read_hub(name: str) -> Iterator[tuple[str, Any]]:
    """Rows of hf:OWNER/NAME[/CONFIG][:SPLIT]; without a split, of every split."""
    match = _NAME.fullmatch(name)
    if match is None:
        raise InputError(f"{name}: write a hub dataset as hf:OWNER/NAME, optionally followed by /CONFIG and :SPLIT")
    try:
        import datasets
    except ImportError:
        raise missing_extra("Reading from the hub", "train") from None
    try:
        loaded = datasets.load_dataset(match[1], match[2], split=match[3], streaming=True)
        for split, rows in ({match[3]: loaded} if match[3] else loaded).items():
            for number, row in enumerate(dataset_rows(rows), 1):
                yield f"{name}, {split} row {number}", {"split": str(split)} | plain(row)
    except Exception as error:  # Network, permission and parsing errors share no base class.
        raise InputError(f"{name}: could not be read from the hub ({str(error).strip()[:300]})") from None


def dataset_rows(dataset: Any) -> Iterator[dict[str, Any]]:
    """A dataset's rows, with the names of its class labels in place of their numbers."""
    classes = {key: feature.names for key, feature in (dataset.features or {}).items() if hasattr(feature, "names")}
    return (with_class_names(row, classes) for row in dataset)


def with_class_names(row: dict[str, Any], classes: dict[str, list[str]]) -> dict[str, Any]:
    for key, names in classes.items():
        if isinstance(number := row.get(key), int):
            row[key] = names[number] if 0 <= number < len(names) else None
    return row
