"""Writing files safely: whole or not at all, never over an input, and with text that stays text."""

from __future__ import annotations

import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from labeler.errors import InputError

# What a spreadsheet would run as a formula. Leading apostrophes are matched too, so that escaping can be undone.
FORMULA_START = r"'*(?:[\t\r]|\s*[=+\-@])"
_FORMULA = re.compile(FORMULA_START)


def escape_cell(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return "'" + text if _FORMULA.match(text) else text


def unescape_cell(text: str) -> str:
    """Undo `escape_cell`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text


def refuse_overwrite(output: str | os.PathLike[str], inputs: Iterable[object]) -> None:
    """Stop if `output` is one of the `inputs`, under any name. Inputs that are not paths are ignored."""
    if not os.path.exists(output):
        return
    for source in inputs:
        if isinstance(source, str | os.PathLike) and os.path.exists(source) and os.path.samefile(source, output):
            raise InputError(f"{os.fspath(output)}: the output would overwrite an input; choose another path")


def _scratch_beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.stem}.{uuid.uuid4().hex[:8]}.tmp{path.suffix}")


@contextmanager
def atomic_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path with the same ending, which replaces `path` only if the block succeeds."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{target}: is a folder, but a file name is needed")
    scratch = _scratch_beside(target)
    try:
        yield scratch
        os.replace(scratch, target)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic_file(path) as scratch:
        scratch.write_bytes(text.encode("utf-8", "replace"))


def require_new_folder(path: str | os.PathLike[str]) -> None:
    """Stop unless `path` is absent or an empty folder."""
    target = Path(path)
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target}: already exists; choose a new folder")


@contextmanager
def atomic_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch folder that becomes `path`, which must be new or empty, only if the block succeeds."""
    require_new_folder(path)
    target = Path(path).absolute()
    scratch = _scratch_beside(target)
    scratch.mkdir()
    try:
        yield scratch
        if target.exists():
            target.rmdir()
        scratch.rename(target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
