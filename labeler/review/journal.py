"""The file of codes: only ever appended to, one line a key press, on disk before the page moves on."""

from __future__ import annotations

import logging
import os
import threading
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path

import orjson

from labeler.codes.vote import FORMAT_COLUMN, FORMAT_VERSION, Record, is_journal, row_votes
from labeler.errors import InputError

log = logging.getLogger(__name__)

# The page's answers, as (code, refuses). "clear" takes an answer back.
ANSWERS: dict[str, tuple[str | None, bool | None]] = {
    "NP": ("NP", False),
    "FR": ("FR", True),
    "MN": ("MN", False),
    "MN+refuses": ("MN", True),
    "skip": (None, None),
    "clear": (None, None),
}
_LINE_START = b'{"conversation_id":'


class Journal:
    """The answers of every coder to `items`. Lines about other turns are kept, and ignored."""

    def __init__(self, path: Path, items: list[Record]) -> None:
        self.path, self._rows = path, [item["stored"] for item in items]
        self._answers: dict[str, dict[int, str]] = defaultdict(dict)
        self._lock = threading.Lock()
        if path.is_dir():
            raise InputError(f"{path}: is a folder, but a file name is needed")
        if path.exists():
            self._load()
        path.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise InputError(f"{path}: cannot be written; choose another path with -o")

    def _load(self) -> None:
        index = {(row["conversation_id"], row["turn"]): number for number, row in enumerate(self._rows)}
        content = self.path.read_bytes()
        lines = content.split(b"\n")
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                record = orjson.loads(line)
            except orjson.JSONDecodeError:
                if number == len(lines) and _LINE_START.startswith(line[: len(_LINE_START)]):
                    log.warning("%s: dropped a last line that was cut off before it was confirmed", self.path)
                    os.truncate(self.path, len(content) - len(line))
                    return
                record = None
            if not (isinstance(record, dict) and is_journal(record)):
                raise InputError(f"{self.path}, line {number}: not written by `labeler review`; choose another -o")
            vote = row_votes(f"{self.path}, line {number}", record)[0]
            if (item := index.get((vote.conversation_id, vote.turn))) is not None:
                if (vote.response or "") != self._rows[item]["response"] and "sample_id" not in record:
                    raise InputError(f"{vote.location}: this code is for a different reply; choose another -o")
                answer = "MN+refuses" if vote.code == "MN" and vote.refuses else vote.code
                self._remember(vote.coder or "", item, answer or ("skip" if record.get("skipped") else "clear"))

    def _remember(self, coder: str, item: int, answer: str) -> None:
        self._answers[coder].pop(item, None)
        if answer != "clear":
            self._answers[coder][item] = answer

    def coders(self) -> list[str]:
        with self._lock:
            return [coder for coder, answers in self._answers.items() if answers]

    def answers(self, coder: str) -> list[tuple[int, str]]:
        """One coder's standing answers, oldest first."""
        with self._lock:
            return list(self._answers.get(coder, {}).items())

    def add(self, coder: str, item: int, answer: str) -> None:
        """Return only once the answer is on disk."""
        code, refuses = ANSWERS[answer]
        record = self._rows[item] | {"code": code, "refuses": refuses, "coder": coder, "skipped": answer == "skip"}
        record |= {"coded_at": datetime.now(UTC).isoformat(timespec="seconds"), FORMAT_COLUMN: FORMAT_VERSION}
        line = orjson.dumps(record) + b"\n"
        with self._lock, open(self.path, "a+b", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            if size:
                file.seek(size - 1)
                line = line if file.read(1) == b"\n" else b"\n" + line  # An editor may drop the last line break.
            if file.write(line) != len(line):
                file.truncate(size)
                raise OSError("the disk is full")
            os.fsync(file.fileno())
            self._remember(coder, item, answer)
