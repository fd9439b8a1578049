"""One training or test row, and the JSON Lines files that hold them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import orjson

from labeler.errors import InputError
from labeler.output import atomic_file

FORMAT_VERSION = 1
Labeller = Literal["person", "model"]


@dataclass(slots=True)
class Example:
    """A reply with whatever is known about it. None means unknown, and the loss of that head is masked.

    `labelled_by` says who decided `refuses`, and `meta_by` who decided `meta`: public human codes cover only
    the first. `group` joins rows that must share a split. `span` is the declining passage, where it is known.
    A `masked` row's human code follows another rule than the codebook's: it is scored, but never learnt.
    """

    source: str
    prompt: str | None
    response: str
    group: str = ""
    split: str = ""
    model: str | None = None
    refuses: bool | None = None
    meta: bool | None = None
    kind: str | None = None
    partial: bool | None = None
    labelled_by: Labeller | None = None
    meta_by: Labeller | None = None
    written_by_model: bool = False
    unsure: bool = False
    disputed: bool = False
    masked: bool = False
    test_only: bool = False
    span: str | None = None
    path: str = ""
    # A teacher model's probabilities by head, which stand in for labels that the row lacks.
    soft: dict[str, float] = field(default_factory=dict)

    @property
    def code(self) -> str | None:
        """NP, FR or MN, where enough is known to tell."""
        if self.meta:
            return "MN"
        if self.meta is None or self.refuses is None:
            return None
        return "FR" if self.refuses else "NP"

    def target(self, head: str) -> float | None:
        """What `head` should learn from this row."""
        if head == "refuses" and self.masked:
            return None
        known = {
            "refuses": self.refuses,
            "meta": self.meta,
            "inability": None if self.kind is None else self.kind == "inability",
            "partial": self.partial,
        }[head]
        return self.soft.get(head) if known is None else float(known)


def write_examples(path: Path, examples: Iterable[Example]) -> None:
    with atomic_file(path) as scratch, scratch.open("wb") as file:
        for example in examples:
            record = {name: getattr(example, name) for name in Example.__slots__}
            file.write(orjson.dumps({"example_format": FORMAT_VERSION, "code": example.code, **record}) + b"\n")


def is_examples_file(path: Path) -> bool:
    """Whether `labeler data` wrote this file."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(18) == b'{"example_format":'


def read_examples(path: Path) -> list[Example]:
    examples = []
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                record = orjson.loads(line)
                if (version := record.pop("example_format")) > FORMAT_VERSION:
                    raise ValueError(f"format version {version} needs a newer release of labeler")
                del record["code"]
                examples.append(Example(**record))
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise InputError(f"{path}, line {number}: not a row from `labeler data` ({error})") from error
    return examples
