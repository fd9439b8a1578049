"""From any labels table to the turns that are watched, each placed in a window."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from labeler.errors import InputError
from labeler.spikes.windows import DAY, Windows, parse_window, parse_zone, time_windows, turn_windows
from labeler.stats.baseline import Ints
from labeler.table.foreign import USER_COLUMNS, read_usable, require_columns, user_column, why_unlabelled
from labeler.table.groups import as_names, factorize
from labeler.table.read import UNNAMED, LabelsSource, source_name

WATCHES = {"refusal": "refusals", "FR": "FR turns", "MN": "MN turns"}
MISSING = "(missing)"
_OPTIONAL = ("conversation_id", "turn", "status", "domain", "model", "labeler_id", "prompt")
_MAX_WINDOWS = 50_000


@dataclass(frozen=True)
class Column:
    """A column as a code for each turn, and the name of each code."""

    codes: Ints
    names: list[str]


@dataclass(frozen=True)
class Traffic:
    """The watched turns, sorted by window. `frame` is indexed by row of the table.

    `actor` numbers users, or else conversations; `request` numbers equal prompts. Both are -1 where unknown.
    """

    frame: pd.DataFrame
    event: NDArray[np.bool_]
    windows: Windows
    columns: dict[str, Column]
    actor: Ints
    request: Ints
    skipped: dict[str, int]
    warnings: list[str]

    def between(self, first: int, last: int) -> Ints:
        """The turns of these windows, inclusive."""
        return np.arange(*np.searchsorted(self.windows.index, [first, last + 1]))


def load_traffic(
    source: LabelsSource, *, window: str | int | None, by: Sequence[str], watch: str, timezone: str, user: str | None
) -> Traffic:
    """Read only the columns needed."""
    length, zone = None if window is None else parse_window(window), parse_zone(timezone)
    frame = read_usable(source, ["label", "refuses", "timestamp", *by, *([user] if user else USER_COLUMNS)], _OPTIONAL)
    require_columns(frame, source, ["label", *by, *([user] if user else [])])
    return place_turns(frame, length, zone, name=source_name(source), by=by, watch=watch, user=user)


def place_turns(
    frame: pd.DataFrame,
    length: pd.Timedelta | int | None,
    zone: ZoneInfo,
    *,
    name: str = UNNAMED,
    by: Sequence[str] = (),
    watch: str = "refusal",
    user: str | None = None,
) -> Traffic:
    """Window a frame as `read_labels` gives it. Turns without a reply or a time are counted and left out."""
    frame = frame.reset_index(drop=True).assign(_position=_positions(frame))
    frame, skipped = _labelled(frame)
    if frame.empty:
        raise InputError(f"{name}: holds no labelled turn")

    warnings: list[str] = []
    dated = frame["timestamp"].notna() if "timestamp" in frame else pd.Series(False, index=frame.index)
    if isinstance(length, int):
        if dated.all():
            frame["_position"] = frame.sort_values(["timestamp", "_position"]).assign(n=1)["n"].cumsum()
        windows = turn_windows(frame["_position"].to_numpy(), length)
    elif length is None and dated.any() and _one_sitting(frame):
        windows = turn_windows(frame["_position"].to_numpy(), None)
        warnings.append(f"The table is one conversation within a day, so windows are {windows.name} each.")
    elif dated.mean() >= 0.5 or (length is not None and dated.any()):
        if not dated.all():
            skipped["no_timestamp"] = int((~dated).sum())
            warnings.append(f"{skipped['no_timestamp']:,} of {len(frame):,} turns have no timestamp and are left out.")
            frame = frame[dated]
        windows = time_windows(pd.DatetimeIndex(frame["timestamp"]), length or DAY, zone)
    else:
        windows = turn_windows(frame["_position"].to_numpy(), None)
        warnings.append(
            f"{'Most turns have no timestamp' if dated.any() else 'There are no timestamps'}, "
            f"so windows are {windows.name} each, in the table's order."
        )
    if len(windows.starts) > _MAX_WINDOWS:
        raise InputError(f"{name}: makes {len(windows.starts):,} windows of {windows.name}; give a longer --window")

    order = np.argsort(windows.index, kind="stable")
    frame = frame.iloc[order]
    windows = Windows(windows.name, windows.index[order], windows.starts, windows.ends, windows.calendar)
    named = dict.fromkeys([*by, *(c for c in ("domain", "model") if c in frame and frame[c].notna().any())])
    columns = {column: _column(frame[column]) for column in named}
    actor, request = _sources(frame, user)
    kept = frame[[column for column in ("timestamp", "turn", "labeler_id") if column in frame]]
    return Traffic(kept, _events(frame, watch), windows, columns, actor, request, skipped, warnings)


def _one_sitting(frame: pd.DataFrame) -> bool:
    """One conversation that is too short for daily windows."""
    brief = frame["timestamp"].max() - frame["timestamp"].min() < DAY
    return brief and "conversation_id" in frame and frame["conversation_id"].nunique(dropna=False) == 1


def _labelled(frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, int]]:
    reasons = why_unlabelled(frame)
    return frame[reasons.isna()].copy(), {str(reason): int(count) for reason, count in reasons.value_counts().items()}


def _events(frame: pd.DataFrame, watch: str) -> NDArray[np.bool_]:
    event = frame["label"] == ("MN" if watch == "MN" else "FR")
    if watch == "refusal" and "refuses" in frame:
        event |= (frame["label"] == "MN") & frame["refuses"].astype("boolean").fillna(False)
    return event.to_numpy(bool)


def _positions(frame: pd.DataFrame) -> Ints:
    """Turn numbers for one conversation; otherwise row numbers."""
    if "turn" in frame:
        turn = pd.to_numeric(frame["turn"], errors="coerce")
        if turn.notna().all() and turn.is_unique and (turn % 1 == 0).all():
            return turn.to_numpy(np.int64) + int((turn == 0).any())
    return np.arange(1, len(frame) + 1)


def _codes(values: pd.Series) -> Ints:
    codes, names = factorize(values)
    blank = np.flatnonzero(np.asarray(names.astype(str) == ""))
    return np.where(np.isin(codes, blank), -1, codes).astype(np.int64)


def _column(values: pd.Series) -> Column:
    groups = as_names(values, flags=("False", "True")).cat  # State files and Prometheus series hold this spelling.
    names, merged = np.unique(np.array([*groups.categories, MISSING], dtype=object), return_inverse=True)
    used, codes = np.unique(merged[groups.codes.to_numpy()], return_inverse=True)
    return Column(codes, names[used].tolist())


def _sources(frame: pd.DataFrame, user: str | None) -> tuple[Ints, Ints]:
    """Who sent each turn. Where the user is unknown, the same prompt in new conversations may be one user retrying."""
    unknown = np.full(len(frame), -1)
    user = user or user_column(frame)
    users, conversations, prompts = (
        _codes(frame[column]) if column in frame else unknown for column in (user, "conversation_id", "prompt")
    )
    actor = np.where(users >= 0, users, np.where(conversations >= 0, conversations + users.max() + 1, -1))
    return actor, np.where((users >= 0) & (users.max() > 0), -1, prompts)
