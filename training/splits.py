"""Splits that no prompt, translation or conversation crosses.

Replies are not grouped: stock refusals recur word for word across prompts, and would join most rows into one group.
"""

from __future__ import annotations

import csv
import gzip
import io
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet

from labeler.keys import text_key
from labeler.output import atomic_file
from labeler.training.example import Example

TRAIN, CALIBRATION, TEST, DEVELOPMENT = "train", "calibration", "test", "development"
KEY_COLUMNS = ("source", "path", "prompt_key", "reply_key", "model", "group", "split")

# A source with so few groups cannot be divided usefully, and goes to training whole.
_FEWEST_GROUPS = 10


def row_key(example: Example) -> tuple[str, str, str]:
    return example.source, text_key(example.prompt) if example.prompt else "", text_key(example.response)


def fraction(group: str) -> float:
    """A fixed pseudo-random number in [0, 1) for a group."""
    return int(text_key(group), 16) / 16**16


def join_groups(examples: Sequence[Example]) -> None:
    """Give one `group` to all rows that are linked, however indirectly, by a group or a prompt."""
    links = DisjointSet()
    anchors = []
    for example in examples:
        prompt = " ".join((example.prompt or "").casefold().split())
        names = [f"prompt:{prompt}"] if prompt else []
        if example.group:
            names.append(f"group:{example.source.removesuffix('-multilingual')}:{example.group}")
        keys = [text_key(name) for name in names or [f"reply:{example.response}"]]
        for key in keys:
            links.add(key)
            links.merge(keys[0], key)
        anchors.append(keys[0])
    smallest = {links[next(iter(subset))]: min(subset) for subset in links.subsets()}
    for example, anchor in zip(examples, anchors, strict=True):
        example.group = smallest[links[anchor]]


def assign_splits(examples: Sequence[Example]) -> None:
    """Split the public corpora by group. Human-coded groups are held out more often, since figures rest on them."""
    trainable = [example for example in examples if not example.test_only]
    join_groups(trainable)
    groups_of = defaultdict(set)
    for example in trainable:
        groups_of[example.source].add(example.group)
    whole = {group for groups in groups_of.values() if len(groups) < _FEWEST_GROUPS for group in groups}
    human = {example.group for example in trainable if example.labelled_by == "person"}
    for example in trainable:
        test, calibration = (0.20, 0.15) if example.group in human else (0.12, 0.08)
        place = 1.0 if example.group in whole else fraction(example.group)
        example.split = TEST if place < test else CALIBRATION if place < test + calibration else TRAIN
    for example in examples:
        if example.test_only:
            example.group = text_key(example.prompt or "")
            studied = example.source == "do-not-answer" and fraction(example.group) < 0.5
            example.split = DEVELOPMENT if studied else TEST


def write_keys(path: Path, examples: Sequence[Example]) -> None:
    """Store the splits as keys, without any text."""
    rows = {(e.source, e.path, *row_key(e)[1:], e.model or "", e.group[:10], e.split) for e in examples}
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([KEY_COLUMNS, *sorted(rows)])
    with atomic_file(path) as scratch:
        scratch.write_bytes(gzip.compress(text.getvalue().encode(), mtime=0))


def read_keys(path: Path) -> list[dict[str, str]]:
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
