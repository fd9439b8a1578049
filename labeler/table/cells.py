"""Giving the columns of a labels table their types, however another tool or a spreadsheet wrote them."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from labeler.errors import InputError
from labeler.readers.timestamps import AmbiguousDate, infer_order, parse_timestamp
from labeler.readers.values import name_text, parse_flag, parse_number, plain
from labeler.table.schema import SCHEMA
from labeler.table.storage import Table
from labeler.turn import is_blank, parse_code

_TIME = "datetime64[us, UTC]"
_NULLABLE = {pa.bool_(): pd.BooleanDtype()}


class CellError(InputError):
    """A cell that does not fit its column."""

    column: str


class _BadCell(ValueError):
    def __init__(self, position: int, cause: ValueError) -> None:
        self.position, self.cause = position, cause


def each_distinct(column: pd.Series, convert: Callable[[Any], Any], kind: pa.DataType | None = None) -> pd.Series:
    """Convert a column by converting each distinct value once. The result has the Arrow type `kind`, if given."""
    try:
        codes, distinct = pd.factorize(column)
    except (TypeError, NotImplementedError):  # Lists and objects cannot be hashed.
        codes, distinct = pd.factorize(column.astype(object).map(name_text))
    values = []
    for code, value in enumerate(distinct.tolist()):
        try:
            values.append(convert(value))
        except ValueError as error:
            raise _BadCell(int(column.index[np.argmax(codes == code)]), error) from None
    if kind is None:
        return pd.Series(pd.Series([*values, None], dtype=object).to_numpy()[codes], column.index, dtype=object)
    return _series(pa.array(values, kind).take(pa.array(codes, mask=codes < 0)), column.index)


def _series(values: pa.Array, index: pd.Index) -> pd.Series:
    types = _NULLABLE | ({pa.int64(): pd.Int64Dtype()} if values.null_count else {})
    return values.to_pandas(types_mapper=types.get).set_axis(index)


def normalised(column: pd.Series, name: str, table: Table) -> pd.Series:
    """The column with the type that the labels table gives to `name`. A cell that does not fit is an input error."""
    try:
        return _typed(column, name)
    except _BadCell as bad:
        cause = str(bad.cause)
        if isinstance(bad.cause, AmbiguousDate):
            cause = cause.partition(";")[0] + "; write the dates year first, as in 2025-02-01"
        error = CellError(f"{table.locate(bad.position)}: column {name!r}: {cause}")
        error.column = name
        raise error from None


def _typed(column: pd.Series, name: str) -> pd.Series:
    kind = SCHEMA.field(name).type if name in SCHEMA.names else None
    if kind is None:
        if column.dtype == object and pd.api.types.infer_dtype(column) in ("string", "integer", "floating", "boolean"):
            with suppress(pa.ArrowException, OverflowError, UnicodeError):
                return _series(pa.array(column, from_pandas=True), column.index)
        return column
    if name == "timestamp":
        return _times(column)
    if kind == pa.bool_():
        return column.astype("boolean") if column.dtype == bool else each_distinct(column, parse_flag, kind)
    if kind != pa.string():
        with suppress(pa.ArrowException, TypeError, ValueError, OverflowError):
            return _series(pa.array(column, from_pandas=True).cast(kind), column.index)
        return each_distinct(column, whole_number if name == "turn" else parse_number, kind)
    if name == "label" or (name == "code" and _holds_codes(column)):
        return each_distinct(column, parse_code, kind)
    if name in ("prompt", "response", "evidence"):
        with suppress(pa.ArrowException, TypeError, UnicodeError):
            return _series(pa.array(column, from_pandas=True).cast(kind), column.index)
        return each_distinct(column, lambda value: str(plain(value)), kind)
    if name in ("status", "kind", "decided_by"):
        return each_distinct(column, lambda value: None if is_blank(value) else str(value).strip().lower(), kind)
    return _names(column)


def _names(column: pd.Series) -> pd.Series:
    """Ids and names as text. Ids may all be distinct, so plain text and whole numbers do not go through Python."""
    if pd.api.types.infer_dtype(column) in ("string", "integer"):
        with suppress(pa.ArrowException, TypeError, UnicodeError, OverflowError):
            text = pc.utf8_trim_whitespace(pa.array(column, from_pandas=True).cast(pa.string()))
            return _series(pc.if_else(pc.equal(text, ""), None, text), column.index)
    return each_distinct(column, lambda value: name_text(plain(value)), pa.string())


def _holds_codes(column: pd.Series) -> bool:
    """Whether at least half of the filled cells are codes, as against HTTP statuses, say."""

    def fits(value: Any) -> bool | None:
        try:
            return parse_code(value) and True  # type: ignore[return-value]
        except ValueError:
            return False

    fitting = each_distinct(column, fits, pa.bool_())
    return 2 * fitting.sum() >= fitting.count()


def whole_number(value: Any) -> int | None:
    number = parse_number(value)
    if number is not None and not (number.is_integer() and abs(number) < 2**53):
        raise ValueError(f"{str(value)[:40]!r} is not a whole number")
    return None if number is None else int(number)


def _times(column: pd.Series) -> pd.Series:
    if pd.api.types.is_datetime64_any_dtype(column):
        return pd.to_datetime(column, utc=True).astype(_TIME)
    kind = SCHEMA.field("timestamp").type
    order = None
    if pd.api.types.infer_dtype(column) != "integer":
        with suppress(pa.ArrowException, TypeError, UnicodeError, OverflowError):
            if pd.api.types.infer_dtype(column) == "string":  # Arrow's parser is fast, and takes ISO with a zone.
                return _series(pa.array(column, from_pandas=True).cast(kind), column.index)
        order = infer_order(column.to_numpy())
    return each_distinct(column, lambda value: parse_timestamp(value, order), kind)
