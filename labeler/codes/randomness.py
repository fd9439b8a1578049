"""Whether codes without inclusion probabilities can pass for a simple random sample."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

_NOT_RANDOM_P = 0.001


def looks_random(columns: Iterable[NDArray[np.integer]], positions: NDArray[np.integer]) -> bool:
    """Whether the turns at `positions` fall on each column's groups, numbered from 0, about as chance would have it."""
    for column in columns:
        expected = np.bincount(column) * len(positions) / len(column)
        seen, usable = np.bincount(column[positions], minlength=len(expected)), expected > 0
        statistic = ((seen - expected)[usable] ** 2 / np.maximum(expected[usable], 3)).sum()
        if usable.sum() > 1 and chdtrc(usable.sum() - 1, statistic) < _NOT_RANDOM_P:
            return False
    return True


def plain_note(plain: int, codes: int) -> str:
    which = "The codes" if plain == codes else f"{plain:,} of the codes"
    return f"{which} have no inclusion probabilities, so they are treated as a simple random sample."


def not_random_note(figures: str) -> str:
    """Follows `plain_note`. `figures` names what is biased, and when."""
    return (
        f"They do not look like one: some labels or domains were coded far more often than others. {figures} are "
        "biased; draw a sample with `labeler sample`, and keep its columns."
    )
