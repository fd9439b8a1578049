"""Cutting turns into windows: by the clock of a time zone, or by position. Only windows that hold turns exist."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TypeAlias
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from labeler.errors import InputError
from labeler.stats.alarms import Calendar
from labeler.stats.baseline import Ints

HOUR, DAY, WEEK = pd.Timedelta(hours=1), pd.Timedelta(days=1), pd.Timedelta(days=7)
_SECONDS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1}
_WINDOW = re.compile(
    r"(\d{1,9}(?:\.\d+)?)? ?(w(?:eeks?|eekly|k)?|d(?:ays?|aily)?|h(?:ours?|ourly|rs?)?|m(?:ins?|inutes?)?"
    r"|s(?:ecs?|econds?)?|t(?:urns?)?)?"
)
_MONDAY = pd.Timestamp("1970-01-05").as_unit("us")
_TURN_SIZES = (5, 10, 20, 50, 100, 200, 500, 1000)

Edge: TypeAlias = pd.Timestamp | int


@dataclass(frozen=True)
class Windows:
    """`index` is each turn's window. A time window stops short of its end; a window of turns includes it."""

    name: str
    index: Ints
    starts: list[Edge]
    ends: list[Edge]
    calendar: Calendar

    @property
    def timed(self) -> bool:
        return not isinstance(self.starts[0], int)


def plain(edge: Edge) -> str | int:
    """An edge as JSON holds it."""
    return edge if isinstance(edge, int) else edge.isoformat()


def parse_window(window: str | int) -> pd.Timedelta | int:
    """A length of time from "15m", "1h", "1d" or "1w", or a number of turns from "200"."""
    match = _WINDOW.fullmatch(str(window).strip().lower())
    if match and match[0] and not str(window).strip().endswith("M"):  # Some mean months by "M", some minutes.
        number, unit = float(match[1] or 1), (match[2] or "t")[0]
        if unit == "t" and number >= 1 and number.is_integer():
            return int(number)
        if unit != "t" and 1 <= number * _SECONDS[unit] <= 366 * 86_400:
            return pd.Timedelta(seconds=round(number * _SECONDS[unit]))
    raise InputError(f"--window {str(window)!r}: give a time such as 15m, 1h, 1d or 1w, or a number of turns")


def parse_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo("UTC" if name.upper() in ("UTC", "Z") else name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"--timezone {name!r}: not a time zone; give a name such as Europe/Berlin") from None


def time_windows(times: pd.DatetimeIndex, length: pd.Timedelta, zone: ZoneInfo) -> Windows:
    """Windows that start on the zone's wall clock, weeks on Monday. A day has 23 or 25 hours when clocks change."""
    times = times.as_unit("us")
    wall = times.tz_convert(zone).tz_localize(None)
    into = (wall - _MONDAY) % length
    if length <= HOUR:  # The hour that comes twice in autumn makes two windows.
        index, edges = pd.factorize(times - into, sort=True)
        starts = pd.DatetimeIndex(edges).tz_convert(zone)
        ends = starts + length
    else:
        index, edges = pd.factorize(wall - into, sort=True)
        starts, ends = (
            pd.DatetimeIndex(edge).tz_localize(zone, ambiguous=np.ones(len(edge), bool), nonexistent="shift_forward")
            for edge in (edges, edges + length)
        )
    seconds = int(length.total_seconds())
    name = next(f"{seconds // size}{unit}" for unit, size in _SECONDS.items() if seconds % size == 0)
    return Windows(name, index, list(starts), list(ends), _calendar(starts.tz_localize(None), length))


def _calendar(wall: pd.DatetimeIndex, length: pd.Timedelta) -> Calendar:
    position = np.asarray((wall - wall[0]) / length, dtype=float)
    day = np.asarray(wall.day_of_week, dtype=np.int64)
    weekend, gap = (day >= 5).astype(np.int64), max(3 * DAY / length, 3)
    if length > DAY:
        return Calendar(position, gap=gap)
    if length == DAY:
        return Calendar(position, gap=gap, cycles=(weekend, day), periods=(7,))
    hour = np.asarray(wall.hour, dtype=np.int64)
    memory = int(np.clip(4 * WEEK / length, 56, 672))
    settle = int(np.clip(3 * DAY / length, 14, memory // 2))
    cycles = (weekend, hour // 4, hour, hour + 24 * weekend)
    return Calendar(position, memory, settle, gap, cycles, (DAY / length, WEEK / length))


def turn_windows(position: Ints, size: int | None) -> Windows:
    """Windows of `size` positions, counted from 1. By default, a round size that gives at least 20 windows."""
    size = size or max(step for step in _TURN_SIZES if step <= max(len(position) / 20, _TURN_SIZES[0]))
    numbers, index = np.unique((position - 1) // size, return_inverse=True)
    starts: list[Edge] = [int(number) * size + 1 for number in numbers]
    ends: list[Edge] = [min((int(number) + 1) * size, int(position.max())) for number in numbers]
    return Windows(f"{size} turns", index, starts, ends, Calendar(numbers.astype(float), settle=28))
