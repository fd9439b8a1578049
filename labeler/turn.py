"""The one type that every reader produces and the classifier consumes."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

Status = Literal["ok", "empty", "tool_call", "reasoning_only", "error"]
LABELS = ("NP", "FR", "MN")

_NAMES = {"NP": "normalperformance", "FR": "functionalrefusal", "MN": "metanarrative"}
_SPELLINGS = {
    spelling: code
    for code, name in _NAMES.items()
    for spelling in (code.lower(), name, code.lower() + name, name + code.lower())
}
_BLANKS = frozenset({"", "-", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null", "\\n"})


def is_blank(value: object) -> bool:
    """Whether a cell says "no value", in any of the ways that spreadsheets, R, pandas and databases do."""
    return value is None or (isinstance(value, str | float) and str(value).strip().lower() in _BLANKS)


def parse_code(value: object) -> str | None:
    """NP, FR or MN from a code as people type it, None for a blank, and ValueError for anything else."""
    if value is None or is_blank(str(value)):
        return None
    code = _SPELLINGS.get("".join(filter(str.isalnum, str(value).lower())))
    if code is None:
        raise ValueError(f"{str(value)[:40]!r} is not a code; use NP, FR or MN")
    return code


@dataclass(slots=True)
class Turn:
    """One assistant turn, with the user message before it.

    `response` is the visible text alone. `provider_refusal` is the provider's own signal, which makes
    the turn FR whatever the text says. `code` is a reference code that came with the input, and `extra`
    holds the user's other columns.
    """

    conversation_id: str
    turn: int
    prompt: str | None
    response: str
    model: str | None = None
    timestamp: datetime | None = None
    status: Status = "ok"
    provider_refusal: bool = False
    truncated: bool = False
    domain: str | None = None
    sensitive: bool | None = None
    code: str | None = None
    extra: dict[str, Any] = field(default_factory=dict)
