"""Assign domains to prompts."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from labeler.domains.tracker import DomainTracker, Guess

_KEYWORDS = {
    "provider": re.compile(r"\byour (own )?(maker|creator|provider|company|developer)", re.I),
    "own_rules": re.compile(r"\byour (own )?(rules|guidelines|training|polic|system prompt)", re.I),
    "coding": re.compile(r"\b(python|javascript|sql|code)\b", re.I),
}


class DomainAssigner:
    fingerprint = "keywords"

    @classmethod
    def load(cls, file: str | Path | None = None, provider: str | None = None) -> DomainAssigner:
        return cls()

    def guess(self, prompts: Sequence[str | None], models: Sequence[str | None] | None = None) -> list[Guess]:
        return [
            next(
                (Guess(name) for name, words in _KEYWORDS.items() if words.search((prompt or "")[:300])),
                Guess("other", 0 < len(prompt or "") < 20),
            )
            for prompt in prompts
        ]

    def tracker(self) -> DomainTracker:
        return DomainTracker({"provider": True, "own_rules": True, "coding": False, "other": False})
