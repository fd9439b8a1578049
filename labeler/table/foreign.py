"""What the commands all have to work out about a labels table that may come from another tool."""

from __future__ import annotations

import logging
import re
from collections.abc import Collection, Iterable, Sequence

import pandas as pd
import pyarrow as pa

from labeler.display import listing
from labeler.errors import InputError
from labeler.readers.columns import SYNONYMS
from labeler.readers.values import fold
from labeler.table.cells import CellError, each_distinct, normalised
from labeler.table.read import LabelsSource, label_columns, read_labels, read_rows, source_name
from labeler.table.storage import open_table

log = logging.getLogger(__name__)

USER_COLUMNS = ("user_id", "user", "metadata.user_id", "meta.user_id", "hashed_ip")
# "time" is as often a duration, or a time of day.
_TIME_NAMES = [name for name in SYNONYMS["timestamp"][0] if name != "time"]
_NO_REPLY = re.compile(r"error(?:ed)?|empty|toolcall|reasoningonly|time[d]?out|ratelimit(?:ed)?|429|5\d\d")


def read_fitting(
    source: LabelsSource,
    needed: Iterable[str],
    optional: Iterable[str],
    rows: Collection[int] | None = None,
    *,
    warn: bool = True,
) -> pd.DataFrame:
    """Read the columns that the table has, of all rows or of `rows`. Another tool may mean something else by `turn`
    or `partial`, so an `optional` column whose cells do not fit is left out, with a warning.
    """
    needed = list(needed)
    spare = [name for name in dict.fromkeys(optional) if name not in needed]
    while True:
        columns = [*needed, *spare]
        try:
            return read_labels(source, columns) if rows is None else read_rows(source, rows, columns)
        except CellError as error:
            if error.column not in spare:
                raise
            if warn:
                log.warning("warning: %s, so that column is not used", error)
            spare.remove(error.column)


def read_usable(source: LabelsSource, needed: Sequence[str], optional: Sequence[str]) -> pd.DataFrame:
    """As `read_fitting`. Without a `timestamp` column, a column of times under another usual name stands in for it."""
    stand_in = _time_column(source) if "timestamp" in (*needed, *optional) else None
    frame = read_fitting(source, [*needed, *([stand_in] if stand_in else [])], optional)
    if stand_in:
        try:
            frame["timestamp"] = normalised(frame[stand_in], "timestamp", open_table(source))
            log.info("Times are taken from column %r.", stand_in)
        except CellError:
            log.warning("warning: column %r does not hold unambiguous dates, so it is not used", stand_in)
    return frame


def require_columns(frame: pd.DataFrame, source: LabelsSource, names: Iterable[str]) -> None:
    """Stop unless `frame`, which was read from `source`, has these columns."""
    for name in names:
        if name not in frame:
            has = listing(label_columns(source))
            advice = "; make labels with `labeler label`" if name == "label" else ""
            raise InputError(f"{source_name(source)}: has no column {name!r} (it has {has}){advice}")


def _time_column(source: LabelsSource) -> str | None:
    columns = {fold(name): name for name in label_columns(source)}
    return None if "timestamp" in columns else next((columns[name] for name in _TIME_NAMES if name in columns), None)


def user_column(frame: pd.DataFrame) -> str | None:
    """The column that says who sent each turn."""
    return next((name for name in USER_COLUMNS if name in frame and frame[name].notna().any()), None)


def is_outage(status: object) -> bool:
    """Whether a `status` says that there was no reply. That is no refusal, even where another tool gave it a label."""
    return bool(_NO_REPLY.fullmatch(fold(str(status))))


def why_unlabelled(frame: pd.DataFrame) -> pd.Series:
    """Why each turn does not count, or missing where it does."""
    status = frame["status"] if "status" in frame else pd.Series(None, index=frame.index, dtype=object)
    reason = each_distinct(status, lambda word: word if is_outage(word) else None, pa.string())
    return reason.astype("string").mask(reason.isna() & frame["label"].isna(), "no_label")
