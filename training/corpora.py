"""Assembling the public corpora, our model labels and our written examples into fixed splits."""

from __future__ import annotations

import json
import logging
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import labeler.data
from labeler.errors import InputError
from labeler.keys import text_key
from labeler.readers.visible import visible_text
from labeler.training import download, pool, splits
from labeler.training.example import Example, write_examples
from labeler.training.human_sets import ADAPTERS, csv_rows
from labeler.training.written import read_written

log = logging.getLogger(__name__)

DATA = Path(labeler.data.__file__).parent


def manifest() -> dict[str, dict[str, Any]]:
    """Each public source's repository, commit, credit and licence; for human-coded sets, its files' checksums."""
    return json.loads((DATA / "sources.json").read_text(encoding="utf-8"))


def _read_human(name: str, source: dict[str, Any], files: dict[str, Path]) -> Iterator[Example]:
    for upstream, path in files.items():
        for example in ADAPTERS[name](path):
            example.path, example.test_only = upstream, source.get("test_only", False)
            if example.response.strip():
                yield example


def read_local(folder: Path, names: Iterable[str]) -> Iterator[Example]:
    """Read `folder`/human/SOURCE/UPSTREAM_PATH and `folder`/pool/SOURCE.jsonl.gz."""
    sources = manifest()
    for name in names:
        source = sources[name]
        if name in ADAPTERS:
            files = {path: folder / "human" / name / path for path in source["files"]}
            for path, sha256 in source["files"].items():
                download.verify(files[path], sha256)
            yield from _read_human(name, source, files)
        else:
            extract = folder / "pool" / f"{name}.jsonl.gz"
            try:
                yield from pool.read_extract(name, extract)
            except (OSError, EOFError, ValueError, KeyError) as error:
                raise InputError(f"{extract}: cannot be read as a pool extract ({error})") from error


def _read_upstream(names: Iterable[str], base_url: str, cache: Path) -> Iterator[Example]:
    """Download the human-coded sets, and those other files that hold a model-labelled reply."""
    sources = manifest()
    labelled = {(row["source"], row["path"]) for row in csv_rows(DATA / "model_labels.csv")}
    wanted: dict[str, dict[str, list[dict[str, str]]]] = defaultdict(lambda: defaultdict(list))
    for row in splits.read_keys(DATA / "splits.csv.gz"):
        if (row["source"], row["path"]) in labelled:
            wanted[row["source"]][row["path"]].append(row)
    for name in names:
        source = sources[name]
        log.info("%s: %d files from %s", name, len(source.get("files") or wanted[name]), source["repository"])
        place = (base_url, source["repository"], source["commit"])
        if name in ADAPTERS:
            files = {path: download.fetch(*place, path, cache, sha256) for path, sha256 in source["files"].items()}
            yield from _read_human(name, source, files)
            continue
        for path, rows in wanted[name].items():
            file = download.fetch(*place, path, cache)
            texts = pool.texts_by_key(file)
            found = [row for row in rows if row["reply_key"] in texts]
            if not found:
                raise InputError(f"{file}: holds none of the expected replies; delete it and run again")
            for row in found:
                prompt, response = texts.get(row["prompt_key"]), texts[row["reply_key"]]
                yield Example(name, prompt, response, row["group"], row["split"], row["model"], path=path)


def _apply_model_labels(examples: list[Example], names: Iterable[str]) -> None:
    """Join the model labels by key. A person's code always wins."""
    labels = {(row["source"], row["reply_key"]): row for row in csv_rows(DATA / "model_labels.csv")}
    unmatched = set(labels)
    for example in examples:
        key = (example.source, text_key(example.response))
        if (row := labels.get(key)) is None:
            continue
        unmatched.discard(key)
        example.meta, example.meta_by = row["meta"] == "1", "model"
        if example.refuses is None:
            example.refuses, example.labelled_by = row["refuses"] == "1", "model"
            example.unsure = row["unsure"] == "1"
        if example.refuses and row["refuses"] == "1":
            example.kind = example.kind or row["kind"] or None
            if example.partial is None and row["partial"]:
                example.partial = row["partial"] == "1"
    missing = Counter(source for source, _ in unmatched)
    for name in names:
        if missing[name]:
            log.warning("%s: %d model labels match no text, and are left out", name, missing[name])


def _apply_splits(examples: list[Example]) -> list[Example]:
    """Look up each row's committed split. A row that has none is not part of the corpora."""
    known = {(r["source"], r["prompt_key"], r["reply_key"]): r for r in splits.read_keys(DATA / "splits.csv.gz")}
    for example in examples:
        if row := known.get(splits.row_key(example)):
            example.group, example.split = row["group"], row["split"]
    kept = [example for example in examples if example.split]
    if len(kept) < len(examples):
        log.warning("%d replies are in no committed split, and are left out", len(examples) - len(kept))
    return kept


def prepare_data(
    output: str | os.PathLike[str],
    *,
    local: str | os.PathLike[str] | None = None,
    sources: Iterable[str] | None = None,
    base_url: str = download.UPSTREAM,
) -> dict[str, int]:
    """Write the corpora to `output`, ready for `train`, and return the number of rows in each file.

    Files are downloaded into `output`/downloads, unless `local` names a folder that already has them.
    """
    folder = Path(output)
    available = [*manifest(), "written"]
    names = list(dict.fromkeys(sources or available))
    if unknown := [name for name in names if name not in available]:
        raise InputError(f"unknown source {unknown[0]!r}; choose from {', '.join(available)}")
    public = [name for name in names if name != "written"]
    examples = list(
        read_local(Path(local), public) if local else _read_upstream(public, base_url, folder / "downloads")
    )
    _apply_model_labels(examples, public)
    if "written" in names:
        examples += read_written(DATA / "written")
    parts: dict[str, list[Example]] = {name: [] for name in ("train", "calibration", "test", "test-only", "unlabelled")}
    for example in _apply_splits(examples):
        example.response, status = visible_text(example.response)  # As the readers give it: without reasoning.
        if status != "ok":
            continue
        labelled = example.labelled_by is not None
        parts["test-only" if example.test_only else example.split if labelled else "unlabelled"].append(example)
    for name, rows in parts.items():
        write_examples(folder / f"{name}.jsonl", rows)
    return {f"{name}.jsonl": len(rows) for name, rows in parts.items()}
