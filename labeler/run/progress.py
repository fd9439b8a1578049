"""Progress on standard error: one line that is rewritten on a terminal, and a plain line now and then in a log."""

from __future__ import annotations

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import TypeVar

from labeler.run.account import Account

log = logging.getLogger(__name__)
Item = TypeVar("Item")

_TERMINAL_SECONDS, _LOG_SECONDS = 0.5, 10.0


def progress_line(turns: int, new_turns: int, seconds: float, fraction: float | None) -> str:
    rate = new_turns / max(seconds, 1e-9)
    line = f"{turns:,} turns, {rate:,.0f} turns/s"
    if fraction and rate:
        line += f", {fraction:.0%}, {timedelta(seconds=round(turns * (1 - fraction) / fraction / rate))} left"
    return line


def with_progress(batches: Iterable[Item], account: Account) -> Iterator[Item]:
    """Silent unless the `labeler` logger is at INFO, as it is on the command line."""
    on_terminal = log.isEnabledFor(logging.INFO) and sys.stderr.isatty()
    began = shown = time.monotonic()
    drawn = False
    try:
        for batch in batches:
            now, new_turns = time.monotonic(), account.turns - account.counts["reused"]
            if not new_turns:
                began = shown = now
            elif now - shown > (_TERMINAL_SECONDS if on_terminal else _LOG_SECONDS):
                line, shown = progress_line(account.turns, new_turns, now - began, account.tally.fraction), now
                if on_terminal:
                    print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)
                    drawn = True
                else:
                    log.info("%s", line)
            yield batch
    finally:
        if drawn:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
