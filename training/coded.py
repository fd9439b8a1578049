"""What `labeler train` is given: prepared corpora, and users' own codes."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from labeler.errors import InputError
from labeler.readers import ReadOptions
from labeler.training import splits
from labeler.training.example import Example, is_examples_file, read_examples

log = logging.getLogger(__name__)


def _prepared(path: Path) -> list[Example]:
    examples = read_examples(path)
    if any(example.test_only for example in examples):
        raise InputError(f"{path}: holds test-only sources, which never enter training")
    usable = [e for e in examples if e.split in (splits.TRAIN, splits.CALIBRATION) and e.labelled_by]
    if len(usable) < len(examples):
        log.warning("%s: left out %d rows that are unlabelled or in the test split", path, len(examples) - len(usable))
    return usable


def _own_codes(paths: Sequence[Path], options: ReadOptions | None) -> list[Example]:
    import pandas as pd

    from labeler.codes import read_codes

    codes = read_codes(paths, options)
    examples = []
    for row in codes.turns.to_dict("records"):
        if not isinstance(row["response"], str):
            raise InputError(f"{row['location']}: training needs the reply's text beside its code")
        if row["response"].strip():
            example = Example("own codes", row["prompt"], row["response"], row["conversation_id"])
            example.refuses = None if pd.isna(row["refuses"]) else bool(row["refuses"])
            example.meta, example.labelled_by, example.meta_by = row["code"] == "MN", "person", "person"
            examples.append(example)
    if empty := len(codes.turns) - len(examples):
        log.warning("Left out %d coded turns that have no visible text", empty)
    splits.join_groups(examples)
    return examples


def load_coded(paths: Iterable[str | os.PathLike[str]], options: ReadOptions | None = None) -> list[Example]:
    """Prepared rows come with their split. A user's own have none yet."""
    examples, own = [], []
    for path in map(Path, paths):
        if is_examples_file(path / "train.jsonl"):
            examples += _prepared(path / "train.jsonl") + _prepared(path / "calibration.jsonl")
        elif is_examples_file(path):
            examples += _prepared(path)
        else:
            own.append(path)
    return examples + (_own_codes(own, options) if own else [])
