"""Comparing two labelers on the same turns."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import stats

from labeler.stats.bootstrap import Bootstrap, Estimate
from labeler.stats.dependence import Floats, Mask

_SWAPS = 9999
_MANY_UNITS = 500


@dataclass(frozen=True)
class PairedTest:
    """The first labeler's accuracy minus the second's, and the turns on which just one of them is right."""

    difference: Estimate
    p_value: float
    test: str
    only_first_right: int
    only_second_right: int


def _swap_p_value(leads: Floats, rng: np.random.Generator) -> float:
    """How often swapping the labelers within clusters gives as large a lead. `leads` has no zeros."""
    if not len(leads):
        return 1.0
    if np.ptp(np.abs(leads)) == 0:
        return float(stats.binomtest(int((leads > 0).sum()), len(leads)).pvalue)
    if len(leads) > _MANY_UNITS:
        return float(2 * stats.norm.sf(abs(leads.sum()) / np.sqrt(leads @ leads)))
    swapped = rng.choice([-1.0, 1.0], (_SWAPS, len(leads))) @ leads
    return (int(np.count_nonzero(np.abs(swapped) >= abs(leads.sum()))) + 1) / (_SWAPS + 1)


def paired_test(first_right: Mask, second_right: Mask, bootstrap: Bootstrap) -> PairedTest:
    """Test for equal accuracy by swapping the labelers within clusters: McNemar's exact test for single turns.

    Under unequal weights the labelers cannot be swapped, because the sample was drawn by one's predictions and may
    hold many light errors of the one against few heavy errors of the other. The bootstrap decides then.
    """
    wins, losses = first_right & ~second_right, second_right & ~first_right
    lead = wins.astype(float) - losses
    margin = bootstrap.totals(lead) + bootstrap.imaginary() - bootstrap.imaginary()
    draws = np.clip(margin / bootstrap.totals(np.ones(len(lead))), -1, 1)
    if np.ptp(bootstrap.weights) > 0:
        test, p_value = "weighted paired bootstrap", bootstrap.p_value(draws)
    else:
        leads = np.bincount(bootstrap.unit, lead)
        test = "exact McNemar test" if bootstrap.units == len(lead) else "paired permutation test by conversation"
        p_value = _swap_p_value(leads[leads != 0], bootstrap.rng)
    return PairedTest(bootstrap.estimate(draws, least=-1.0), p_value, test, int(wins.sum()), int(losses.sum()))
