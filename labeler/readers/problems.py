"""What can be wrong with an input, and the limits beyond which it is refused."""

from __future__ import annotations

from dataclasses import dataclass

from labeler.errors import InputError

MAX_RECORD_BYTES = 128 << 20
MAX_NESTING = 100
# Text compresses about 5 to 1 and repetitive logs about 100 to 1. Small files may expand as they like.
MAX_EXPANSION = 500
FREE_EXPANSION_BYTES = 64 << 20
MAX_ARCHIVE_DEPTH = 3

TOO_LARGE = f"the record is larger than the limit of {MAX_RECORD_BYTES >> 20} MB"
TOO_DEEP = f"the record is nested deeper than the limit of {MAX_NESTING} levels"
TOO_EXPANSIVE = f"it expands more than the limit of {MAX_EXPANSION} times; if it is genuine, unpack it first"


class BadRecord(ValueError):
    """One record cannot be read. The message is the cause alone: the caller knows the place."""


class NeedsFlag(ValueError):
    """The input has two readings and only the user can choose, so skipping records would not help."""


class NotTranscript(InputError):
    """A file holds something else. That is an error if it was named, but not if it was found in a folder."""


@dataclass(frozen=True)
class Unreadable:
    """Stands in the stream of records for one that could not be parsed, so that reading can go on."""

    cause: str
    text: str = ""
