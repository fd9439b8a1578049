"""The groups that a column of any type divides turns into."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def factorize(values: pd.Series) -> tuple[NDArray[np.intp], Any]:
    """`pandas.factorize`, also for cells that hold lists or objects."""
    try:
        return pd.factorize(values)
    except (TypeError, NotImplementedError):
        return pd.factorize(values.astype(object).map(str, na_action="ignore"))


def _name(value: object, flags: tuple[str, str]) -> str | None:
    if isinstance(value, bool | np.bool_):
        return flags[bool(value)]
    # A column of whole numbers is read as floats once one is missing, which must not rename its groups.
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).strip() or None


def as_names(values: pd.Series, flags: tuple[str, str] = ("false", "true")) -> pd.Series:
    """Any column as a categorical of trimmed text, in order of first appearance, with blanks missing."""
    codes, distinct = factorize(values)
    merged, names = pd.factorize(np.array([_name(value, flags) for value in distinct], dtype=object))
    return pd.Series(pd.Categorical.from_codes(np.append(merged, -1)[codes], pd.Index(names)), index=values.index)
