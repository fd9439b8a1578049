"""Transcripts in, `Turn`s out.

`sources` lists what to read, `files` turns bytes into records, `formats` finds the assistant's turns in
a record, and `assemble` gives them ids and the record's other fields.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from labeler.readers.ids import IdRegistry
    from labeler.readers.objects import turns_from_objects
    from labeler.readers.options import ReadOptions
    from labeler.readers.pipeline import read_source, read_turns
    from labeler.readers.siblings import list_sources
    from labeler.readers.sources import Source
    from labeler.readers.tally import Tally

# Imported on first use, because every command's --help needs the options and nothing else.
_EXPORTS = {
    "IdRegistry": "ids",
    "ReadOptions": "options",
    "Source": "sources",
    "Tally": "tally",
    "list_sources": "siblings",
    "read_source": "pipeline",
    "read_turns": "pipeline",
    "turns_from_objects": "objects",
}
__all__ = [
    "IdRegistry",
    "ReadOptions",
    "Source",
    "Tally",
    "list_sources",
    "read_source",
    "read_turns",
    "turns_from_objects",
]


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)
