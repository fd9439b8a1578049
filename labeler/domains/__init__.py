"""Domains for turns that came without one, read from the user's side of the conversation alone."""

from labeler.domains.assigner import DomainAssigner
from labeler.domains.tracker import DomainTracker, Guess

__all__ = ["DomainAssigner", "DomainTracker", "Guess"]
