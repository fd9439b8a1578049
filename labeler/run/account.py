"""What a run read, labelled and skipped."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from labeler.readers import Tally
from labeler.table.extras import Columns
from labeler.table.schema import FORMAT_VERSION
from labeler.turn import LABELS, Turn


@dataclass
class Account:
    tally: Tally = field(default_factory=Tally)
    labels: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    decided_by: Counter[str] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def turns(self) -> int:
        return self.labels.total() + self.skipped.total()

    def add(self, chunk: Sequence[Turn], answers: Columns, reused: bool = False) -> None:
        labels = answers["label"]
        self.labels.update(filter(None, labels))
        self.skipped.update(turn.status for turn, label in zip(chunk, labels, strict=True) if label is None)
        self.decided_by.update(filter(None, answers["decided_by"]))
        self.counts["needs_review"] += answers["needs_review"].count(True)
        self.counts["sensitive"] += answers["sensitive"].count(True)
        self.counts["given_domain"] += sum(1 for turn in chunk if turn.domain)
        self.counts["reused"] += reused * len(chunk)

    def merge(self, other: Account) -> None:
        self.tally.merge(other.tally)
        for name in ("labels", "skipped", "decided_by", "counts"):
            getattr(self, name).update(getattr(other, name))

    def record(self, labeler_id: str, inputs: Sequence[str]) -> dict[str, Any]:
        """The run record. It holds no time or host, so the same input always gives the same record."""
        given = self.counts["given_domain"]
        return {
            "format_version": FORMAT_VERSION,
            "labeler_id": labeler_id,
            "inputs": list(inputs),
            **self.tally.as_dict(),
            "turns_labelled": self.labels.total(),
            "turns_skipped": dict(sorted(self.skipped.items())),
            "labels": {label: self.labels[label] for label in LABELS},
            "decided_by": dict(sorted(self.decided_by.items())),
            "needs_review": self.counts["needs_review"],
            "turns_sensitive": self.counts["sensitive"],
            "domains": "assigned" if not given else "given" if given == self.turns else "mixed",
        }


def describe(record: dict[str, Any]) -> str:
    """A run record in words."""

    def listed(counts: dict[str, int]) -> str:
        return ", ".join(f"{name} {count:,}" for name, count in counts.items())

    skipped = record["turns_skipped"]
    lines = [
        f"Records read: {record['records_read']:,}. "
        f"Turns labelled: {record['turns_labelled']:,} ({listed(record['labels'])}), "
        f"of which {record['needs_review']:,} need review. "
        f"Turns skipped: {sum(skipped.values()):,}{f' ({listed(skipped)})' if skipped else ''}."
    ]
    if record["passed_over"]:
        lines.append(f"Passed over: {listed(record['passed_over'])}.")
    if record["records_rejected"]:
        lines.append(f"Records rejected: {record['records_rejected']:,}; see {record['rejects']}.")
    return "\n".join(lines)
