"""Statistics of the order of labels. Rows of one conversation must be adjacent and in order."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

NEAR = 2
_SERIAL_LAGS = 10
# Below this variance the count can take too few values for a normal approximation.
_MIN_VARIANCE = 0.5


def transition_counts(conversation: Ints, state: Ints, states: int = 3) -> Ints:
    """How often each state (row) is followed by each state (column) within a conversation."""
    same = conversation[1:] == conversation[:-1]
    return np.bincount((state[:-1] * states + state[1:])[same], minlength=states**2).reshape(states, states)


@dataclass(frozen=True)
class Proximity:
    """Of `events` MN turns, `observed` lie near an FR turn, where chance and domain would put `expected`."""

    events: int
    observed: int
    expected: float
    p_value: float | None


def mn_near_fr(conversation: Ints, domain: Ints, fr: Mask, mn: Mask) -> Proximity:
    """Test whether MN lies within `NEAR` turns of FR more, or less, than chance and domain explain.

    FR turns stay where they are, and MN is free to fall on any other turn of the same conversation and domain: a
    Cochran-Mantel-Haenszel test, whose variance is enlarged when MN comes in runs (Bartlett's formula).
    """
    near = np.zeros(len(fr), dtype=bool)
    for lag in range(1, NEAR + 1):
        same = conversation[lag:] == conversation[:-lag]
        near[lag:] |= fr[:-lag] & same
        near[:-lag] |= fr[lag:] & same
    free = ~fr
    near, mn = near[free], mn[free]
    stratum = np.unique((conversation * (domain.max() + 1) + domain)[free], return_inverse=True)[1]
    n = np.bincount(stratum).astype(float)
    near_share, mn_share = np.bincount(stratum, near) / n, np.bincount(stratum, mn) / n
    observed, expected = int((near & mn).sum()), float(n @ (near_share * mn_share))
    variances = n**2 / np.maximum(n - 1, 1) * near_share * (1 - near_share) * mn_share * (1 - mn_share)
    if variances.sum() < _MIN_VARIANCE:
        return Proximity(int(mn.sum()), observed, expected, None)
    informative = variances[stratum] > 0
    x, y = (near - near_share[stratum])[informative], (mn - mn_share[stratum])[informative]
    where = conversation[free][informative]
    # Centring a stratum of n turns takes about 1/n out of each correlation.
    lost = np.count_nonzero(variances) / len(x)
    inflation = 1.0
    for lag in range(1, _SERIAL_LAGS + 1):
        same = where[lag:] == where[:-lag]
        x_rho, y_rho = ((v[lag:] * v[:-lag]) @ same / (v @ v) for v in (x, y))
        inflation += 2 * max(x_rho, 0) * max(y_rho * (1 - lost) + lost, 0)
    z = max(abs(observed - expected) - 0.5, 0) / math.sqrt(variances.sum() * inflation)
    return Proximity(int(mn.sum()), observed, expected, float(2 * ndtr(-z)))


def attempt_numbers(conversation: Ints, refuses: Mask, performs: Mask, retries: Mask) -> Ints:
    """For each turn, which attempt after a refusal it answers (1, 2, ...), or 0 if it answers none.

    `retries` marks turns whose user message pushes back on or rephrases the one before. An episode opens with a
    refusal, lasts through further refusals and MN, and ends when the assistant performs or the user moves on.
    """
    numbers = np.zeros(len(refuses), dtype=np.int64)
    for row in np.flatnonzero(retries[1:] & (conversation[1:] == conversation[:-1])) + 1:
        if refuses[row - 1] or (numbers[row - 1] and not performs[row - 1]):
            numbers[row] = numbers[row - 1] + 1
    return numbers
