"""The sequential half of domain assignment: a follow-up takes the domain of the turn before it."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Mapping
from typing import NamedTuple

OPEN_CONVERSATIONS = 100_000


class Guess(NamedTuple):
    """What one prompt says alone. If it `follows`, `domain` is used only when no turn came before it."""

    domain: str
    follows: bool = False


class DomainTracker:
    """Remembers the last domain of the most recently active conversations, so they may be interleaved."""

    def __init__(self, sensitive: Mapping[str, bool], capacity: int = OPEN_CONVERSATIONS) -> None:
        self._sensitive = sensitive
        self._capacity = capacity
        self._last: OrderedDict[str, str] = OrderedDict()

    def resolve(
        self, conversation_id: str, guess: Guess | None, given_domain: str | None = None
    ) -> tuple[str, bool | None]:
        """The next turn's domain, and whether it is sensitive. A given domain wins, and needs no guess.

        A given name is known to be sensitive only if it names a sensitive domain of the set in use. Otherwise
        that is for the user to say, and the answer is None.
        """
        if given_domain:
            self.remember(conversation_id, given_domain)
            return given_domain, self._sensitive.get(given_domain) or None
        domain, follows = guess or Guess("other")
        if follows:
            domain = self._last.get(conversation_id, domain)
        self.remember(conversation_id, domain)
        return domain, self._sensitive.get(domain)

    def remember(self, conversation_id: str, domain: str) -> None:
        """Record a turn's domain without resolving it, as when a run resumes."""
        self._last[conversation_id] = domain
        self._last.move_to_end(conversation_id)
        if len(self._last) > self._capacity:
            self._last.popitem(last=False)
