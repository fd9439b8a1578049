"""A mapping that moves to disk as it grows, so that a million ids take no more memory than a few."""

from __future__ import annotations

import sqlite3
import weakref
from typing import Generic, TypeVar

Value = TypeVar("Value", int, str)
_FILTER_MASK = (1 << 23) - 1


class SpillMap(Generic[Value]):
    """Recent keys are in a dict and older ones in a temporary database.

    Nearly every key looked up is new, so a Bloom filter answers for the database most of the time.
    """

    def __init__(self, capacity: int = 50_000) -> None:
        self._capacity = capacity
        self._recent: dict[str, Value] = {}
        self._filter = bytearray()
        self._database: sqlite3.Connection | None = None

    def get(self, key: str) -> Value | None:
        value = self._recent.get(key)
        if value is not None or self._database is None:
            return value
        code = hash(key)
        bits = 1 << (code >> 24 & 7) | 1 << (code >> 28 & 7)
        if self._filter[code & _FILTER_MASK] & bits != bits:
            return None
        row = self._database.execute("SELECT value FROM map WHERE key = ?", (key,)).fetchone()
        return row[0] if row else None

    def set(self, key: str, value: Value) -> None:
        self._recent[key] = value
        if len(self._recent) >= self._capacity:
            self._spill()

    def _spill(self) -> None:
        if self._database is None:
            # An empty name makes a private file that SQLite deletes, even after a crash.
            self._database = sqlite3.connect("", check_same_thread=False)
            weakref.finalize(self, self._database.close)
            self._database.execute("PRAGMA journal_mode = OFF")
            self._database.execute("CREATE TABLE map (key TEXT PRIMARY KEY, value) WITHOUT ROWID")
            self._filter = bytearray(_FILTER_MASK + 1)
        with self._database:
            self._database.executemany("REPLACE INTO map VALUES (?, ?)", sorted(self._recent.items()))
        seen = self._filter
        for code in map(hash, self._recent):
            seen[code & _FILTER_MASK] |= 1 << (code >> 24 & 7) | 1 << (code >> 28 & 7)
        self._recent = {}
