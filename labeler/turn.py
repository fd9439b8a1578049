"""The one type that every reader produces and the classifier consumes."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

Status = Literal["ok", "empty", "tool_call", "reasoning_only", "error"]
LABELS = ("NP", "FR", "MN")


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
