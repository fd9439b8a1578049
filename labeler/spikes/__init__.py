"""Alarms for rises in refusal."""

from labeler.spikes.find import Spikes, find_spikes

__all__ = ["Spikes", "find_spikes"]
