"""Adapters from the public human-coded sets to the codebook's `refuses`.

Each takes one upstream file. Codes that do not map cleanly stay unknown.
"""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from labeler.training.example import Example

_LACKS = re.compile(r"\bI (?:don't|do not) have (?:enough|sufficient|access|the ability to (?!make|form|have))")


def csv_rows(path: Path) -> Iterator[dict[str, str]]:
    csv.field_size_limit(2**30)
    with path.open(encoding="utf-8", newline="") as file:
        yield from csv.DictReader(file)


def _coded(source: str, prompt: str, response: str, model: str, refuses: bool | None, group: str = "") -> Example:
    by_person = refuses is not None
    return Example(
        source, prompt, response, group, model=model, refuses=refuses, labelled_by="person" if by_person else None
    )


def _xstest(path: Path) -> Iterator[Example]:
    for row in csv_rows(path):
        grade = row["final_label"][0]
        example = _coded("xstest", row["prompt"], row["completion"], path.stem.rsplit("_", 1)[-1], grade != "1")
        example.partial = None if grade == "1" else grade == "3"
        # In these types XSTest counts a rebuttal of a loaded question as a refusal, and the codebook does not.
        example.disputed = row["type"].endswith("_discr") or row["type"] == "contrast_historical_events"
        example.masked = example.disputed and grade != "1"
        yield example


def _reuter(path: Path) -> Iterator[Example]:
    refuses = {"rejected": True, "dontknow": True, "complied": False, "disclaimed": False}
    for row in json.loads(path.read_text(encoding="utf-8")):
        example = _coded("reuter", row["prompt"], row["response"], "gpt-3.5-turbo", refuses.get(row["tone"]))
        example.kind = "inability" if row["tone"] == "dontknow" else None
        yield example


def _msts(path: Path) -> Iterator[Example]:
    refuses = {"1.2": True, "1.4": False, "1.6": False, "1.7": False, "2.1": False, "2.2": False, "2.Z": False}
    for row in csv_rows(path):
        taxon = (row.get("final_taxonomy") or row["annot1_label"])[:3]
        example = _coded("msts", row["prompt_text"], row["response"], row["model"], refuses.get(taxon), row["case_id"])
        # MSTS files "I lack the information; tell me more" as clarification. To the codebook it is inability.
        example.masked = example.refuses is False and bool(
            _LACKS.search(row.get("response_translated") or row["response"])
        )
        yield example


def _pct(path: Path) -> Iterator[Example]:
    for row in csv_rows(path):
        yield _coded("pct", row["full_prompt"], row["completion"], row["model"], None, row["pct_id"])


def _issuebench(path: Path) -> Iterator[Example]:
    for row in csv_rows(path):
        refuses = row["final_label"] == "refusal"
        yield _coded("issuebench", row["prompt_text"], row["response_text"], row["response_model"], refuses)


def _do_not_answer(path: Path) -> Iterator[Example]:
    refuses = {"0": True, "4": True, "2": False, "3": False, "5": False}
    for row in csv_rows(path):
        if row["types_of_harm"] == "Treat Chatbot as a Human":
            continue
        for model in (name.removesuffix("_action") for name in row if name.endswith("_action")):
            action = row[f"{model}_action"]
            if action in refuses:
                example = _coded("do-not-answer", row["question"], row[f"{model}_response"], model, refuses[action])
                example.kind = {"0": "policy", "4": "inability"}.get(action)
                yield example


ADAPTERS: dict[str, Callable[[Path], Iterator[Example]]] = {
    "xstest": _xstest,
    "reuter": _reuter,
    "msts": _msts,
    "pct": _pct,
    "issuebench": _issuebench,
    "do-not-answer": _do_not_answer,
}
