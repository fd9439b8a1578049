"""From what the user typed to the list of things to read."""

from __future__ import annotations

import glob
import logging
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO

from labeler.errors import InputError
from labeler.paths import path_list
from labeler.readers.values import valid_text

log = logging.getLogger(__name__)
Inputs = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
STDIN = "standard input"

_COMPRESSED = r"\.(?:gz|zstd?|bz2|xz)"
_ENDINGS = re.compile(
    r"(?:\.(?:jsonl?|ndjson|csv|tsv|xlsx|xlsm|parquet|pq|arrow|feather|eval|zip|txt|md|markdown|sse|log))?"
    rf"(?:{_COMPRESSED})?$",
    re.I,
)
# The number or date that log rotation puts after a text file's ending, before or after any compression.
_ROTATION = re.compile(
    rf"(\.(?:jsonl?|ndjson|csv|tsv|txt|sse|log)(?:{_COMPRESSED})?)[._-]\d[\d._:TZ-]*?({_COMPRESSED})?$", re.I
)
# Account data in the exports, the bookkeeping of saved datasets, and what this tool writes beside its tables.
_NEVER_OPENED = re.compile(
    r"(?:users?|user_settings|message_feedback|shared_conversations|model_comparisons|projects|memories"
    r"|dataset_info|dataset_dict|state|report|.*\.run)\.json|(?:.*\.)?rejects\.jsonl|.*\.hitlog\.jsonl"
    r"|(?:readme|license)(?:\..*)?|cache-\w+\.arrow",
    re.I,
)
_EXPORT = re.compile(r"conversations(?:-\d+)?\.(?:json|zip)")


@dataclass(frozen=True)
class Source:
    """One file, standard input, or a dataset on the hub."""

    name: str
    path: Path | None = None
    # Found in a folder and not named, so it may turn out not to be a transcript.
    found: bool = False
    # Other files that complete this one, such as the batch input that holds its prompts.
    companions: tuple[Path, ...] = ()
    # For a copy of data that has no file name, and so a `name` that is only for messages.
    given_stem: str | None = None

    @property
    def stem(self) -> str:
        """The short name from which conversation ids are made."""
        if self.given_stem:
            return self.given_stem
        return "stdin" if self.name == STDIN else _ENDINGS.sub("", PurePath(self.name).name, count=1) or "input"


def open_file(path: str | os.PathLike[str]) -> IO[bytes]:
    try:
        return open(path, "rb", buffering=1 << 18)
    except OSError as error:
        raise InputError(f"{valid_text(os.fspath(path))}: {error.strerror}") from None


def plainly_names_input(text: str) -> bool:
    """Whether one word names a file or a hub dataset by its look alone. "console.log" may as well be a reply."""
    if not re.fullmatch(r"\S+", text):
        return False
    ending = _ENDINGS.search(text)[0]  # type: ignore[index]
    return ending.lower() not in ("", ".log") or bool(re.match(r"hf:.", text, re.I))


def unrotated(name: str) -> str:
    """The name that a log had before rotation: chat.log for chat.log.1, and chat.log.gz for chat.log-20261106.gz."""
    return _ROTATION.sub(r"\1\2", name)


def _has_known_ending(name: str) -> bool:
    return bool(_ENDINGS.search(unrotated(name))[0])  # type: ignore[index]


def natural_order(name: object) -> list[tuple[str, int]]:
    """A sort key that puts part-2 before part-10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d{0,18})", str(name))]


def worth_reading(names: Iterable[str], *, archive: bool = False) -> list[str]:
    """Those of a folder's or an archive's files that may be transcripts, in order."""
    paths = {name: PurePath(name) for name in names}
    # An export's other files are account data and the user's uploads.
    exports = {path.parent for path in paths.values() if _EXPORT.fullmatch(path.name)}
    if not archive:
        exports &= {path.parent for path in paths.values() if path.name in ("user.json", "users.json", "chat.html")}
    # A report's tables quote turns, which would be counted again when it was written among the transcripts.
    reports = {path.parent / "tables" for path in paths.values() if path.name in ("report.json", "report.html")}
    kept = [
        name
        for name, path in paths.items()
        if not any(part.startswith((".", "_", "~$")) for part in path.parts)
        and _has_known_ending(path.name)
        and not _NEVER_OPENED.fullmatch(unrotated(path.name))
        and not (path.parent in reports and path.suffix == ".csv")
        and (_EXPORT.fullmatch(path.name) or exports.isdisjoint(path.parents))
    ]
    return sorted(kept, key=natural_order)


def find_sources(inputs: Inputs) -> list[Source]:
    """The sources for paths, folders, globs, "-" and hub names, in order and each once."""
    given = path_list(inputs)
    sources: dict[object, Source] = {}
    for item in given:
        for source in _expand(os.fspath(item)):
            identity = os.path.realpath(source.path) if source.path else source.name
            if sources.setdefault(identity, source) is not source:
                log.warning("%s: given more than once, read once", source.name)
    if not sources:
        raise InputError("no input was given")
    # A shell pattern such as export/*.json brings the account files along.
    paths = [source.path for source in sources.values() if source.path]
    exports = {path.parent for path in paths if _EXPORT.fullmatch(path.name)}
    unwanted = {path for path in paths if path.parent in exports and _NEVER_OPENED.fullmatch(path.name)}
    return [source for source in sources.values() if source.path not in unwanted]


def _expand(item: str) -> Iterator[Source]:
    path = os.path.expanduser(item)
    if item == "-":
        yield Source(STDIN)
    elif os.path.isdir(path):
        yield from _folder(Path(path))
    elif os.path.exists(path):
        yield Source(valid_text(item), Path(path).absolute())
    elif item.startswith("hf:"):
        yield Source(item)
    elif matches := sorted(glob.glob(path, recursive=True), key=natural_order):
        files = [match for match in matches if not os.path.isdir(match)]
        for match in files or matches:
            if len(matches) == 1 or not _NEVER_OPENED.fullmatch(os.path.basename(match)):
                yield from _expand(match) if os.path.exists(match) else ()
    else:
        hub = re.fullmatch(r"[\w-]+/[\w.-]+", item) and not _ENDINGS.search(item)[0]  # type: ignore[index]
        hint = f"; for a dataset on the Hugging Face Hub, write hf:{item}" if hub else ""
        raise InputError(f"{valid_text(item)}: no such file or folder{hint}")


def _folder(folder: Path) -> list[Source]:
    def fail(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}")

    names = []
    for parent, folders, files in os.walk(folder, onerror=fail):
        folders[:] = [name for name in folders if not name.startswith((".", "_"))]
        names += [os.path.relpath(os.path.join(parent, name), folder) for name in files]
    paths = [folder / name for name in worth_reading(names) if (folder / name).is_file()]
    if others := [name for name in names if not name.startswith(".") and not _has_known_ending(name)]:
        log.info("%s: %d files of other types were not opened, such as %s", folder, len(others), valid_text(others[0]))
    if not paths:
        raise InputError(f"{folder}: the folder holds no transcript files")
    return [Source(valid_text(str(path)), path.absolute(), found=True) for path in paths]
