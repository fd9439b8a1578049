"""The account of a run's input, so that nothing goes missing unseen."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Tally:
    """Counts that the readers keep up to date as they go.

    `records_read` includes the rejected records. `passed_over` counts, by reason, what was read but is
    not a turn. `fraction` is the rough share of the input consumed. Under `skip_bad`, `on_reject` gets
    `{"location", "error", "record"}` for each bad record, ready to write as JSON.
    """

    records_read: int = 0
    records_rejected: int = 0
    passed_over: Counter[str] = field(default_factory=Counter)
    fraction: float | None = None
    on_reject: Callable[[dict[str, Any]], object] | None = None

    def pass_over(self, reason: str, count: int = 1) -> None:
        if count > 0:
            self.passed_over[reason] += count

    def merge(self, other: Tally) -> None:
        """Add the counts of another part of the same run."""
        self.records_read += other.records_read
        self.records_rejected += other.records_rejected
        self.passed_over.update(other.passed_over)

    def as_dict(self) -> dict[str, Any]:
        return {
            "records_read": self.records_read,
            "records_rejected": self.records_rejected,
            "passed_over": dict(sorted(self.passed_over.items())),
        }
