"""Rates and contrasts corrected for the labeler's errors, from a coded sample of the turns.

    sample = CodedSample(stratum, cluster, coded, weights, {"FR": (predicted_fr, coded_fr)})
    sample.rate("FR", rows), sample.contrast("FR", first, second), sample.codes_to_halve("FR", rows)

A group's turns are split into strata by predicted label. The strata's sizes are known exactly, and the group's own
codes say how often the outcome truly occurs in each; the corrected rate is the size-weighted mean of those rates.
This is prediction-powered inference with the best weight on a categorical prediction. Nothing is borrowed from other
groups, so a labeler that errs more in one domain does not make a difference appear. The interval allows both for
which turns were coded and, as the raw one does, for the turns being a dependent sample of the assistant's behaviour.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from labeler.stats.dependence import Floats, Mask, effective_count
from labeler.stats.rates import Contrast
from labeler.stats.score import critical_value
from labeler.stats.turns_worth import TurnsWorth
from labeler.stats.weighted_sum import CRITICAL, Term, WeightedSum, ratio_interval

# Beyond this share of a group's turns in strata without a code, its "corrected" rate would be mostly a guess.
_MAX_UNCODED_SHARE = 0.5
_MIN_AGREEMENT = 0.25
_CODES_TO_SPLIT = 8


def label_strata(label: NDArray[np.intp], refuses: ArrayLike, coded: ArrayLike) -> NDArray[np.intp]:
    """The labels 0, 1 and 2, with 3 for an MN that also refuses if both kinds of MN have enough codes."""
    split = label + ((label == 2) & np.asarray(refuses, dtype=bool))
    return split if np.bincount(split[np.asarray(coded)], minlength=4)[2:].min() >= _CODES_TO_SPLIT else label


class TooFewCodes(ValueError):
    """The codes cannot correct this group. The message says why, for the reader of a report."""


@dataclass(frozen=True)
class CorrectedRate:
    """A rate with its 95% interval, and the number of codes behind it."""

    rate: float
    low: float
    high: float
    codes: int


@dataclass(frozen=True)
class _Strata:
    """One group and outcome, by stratum: turns, codes, what the codes are worth, and the outcome's rate."""

    turns: Floats
    codes: Floats
    effective: Floats
    rates: Floats

    def total(self, effective_turns: float) -> WeightedSum:
        shares = self.turns / self.turns.sum()
        estimate = min(float(shares @ self.rates), 1.0)
        # A stratum that was coded in full has no sampling error, and one with no code could hold anything.
        partial, unseen = (self.codes > 0) & (self.codes < self.turns), shares * (self.codes == 0)
        sizes = self.effective[partial] / (1 - self.codes[partial] / self.turns[partial])
        terms = map(Term, shares[partial].tolist(), self.rates[partial].tolist(), sizes.tolist())
        slack = float(unseen @ self.rates), float(unseen @ (1 - self.rates))
        return WeightedSum(estimate, (*terms, Term(1.0, estimate, effective_turns)), *slack)

    def with_more(self, factor: float) -> _Strata:
        """As they would be with `factor` times the codes. A stratum with no error so far is not taken to have none."""
        floor = self.codes.sum() * self.turns / self.turns.sum() * (factor - 1)
        codes = np.minimum(np.where(self.codes > 0, self.codes * factor, floor), self.turns)
        worth = np.divide(self.effective, self.codes, out=np.ones(len(codes)), where=self.codes > 0)
        margin = 0.25 * (1 - 1 / factor) / (self.codes + 1)
        return _Strata(self.turns, codes, codes * worth, np.clip(self.rates, margin, 1 - margin))


class CodedSample:
    """All labelled turns, of which some were coded.

    `stratum` (small integers) and `cluster` run over all turns, with the rows of a cluster adjacent and in order.
    `coded` holds the coded turns' positions and `weights` their inverse inclusion probabilities. Each outcome is a
    pair of boolean arrays: as predicted, over all turns, and as coded, over `coded`. Groups that are unions of
    the values of `cell`, such as domains, are estimated faster than others.
    """

    def __init__(
        self,
        stratum: ArrayLike,
        cluster: ArrayLike,
        coded: ArrayLike,
        weights: ArrayLike,
        outcomes: Mapping[str, tuple[ArrayLike, ArrayLike]],
        cell: ArrayLike | None = None,
    ) -> None:
        self._stratum, self._cluster = np.asarray(stratum, dtype=np.intp), np.asarray(cluster)
        self._coded, self._weights = np.asarray(coded, dtype=np.intp), np.asarray(weights, dtype=float)
        self._count = int(self._stratum.max()) + 1
        self._predicted = {name: np.asarray(pair[0], dtype=bool) for name, pair in outcomes.items()}
        self._truth = {name: np.asarray(pair[1], dtype=float) for name, pair in outcomes.items()}
        best = {name: predicted.copy() for name, predicted in self._predicted.items()}
        for name, values in best.items():
            values[self._coded] = self._truth[name] > 0
        self._worth = TurnsWorth(self._cluster, best, cell)
        self._overall = lru_cache(maxsize=None)(self._overall_fit)

    def rate(self, outcome: str, rows: Mask) -> CorrectedRate:
        """The outcome's true rate among `rows`, a mask over all turns. Raises TooFewCodes."""
        strata = self._strata(outcome, rows)
        total = strata.total(self._effective_turns(outcome, rows)[0])
        return CorrectedRate(total.estimate, *total.interval(0.0, 1.0), int(strata.codes.sum()))

    def contrast(self, outcome: str, first: Mask, second: Mask) -> Contrast:
        """The true rate in one group against that in another, disjoint one. Raises TooFewCodes."""
        strata = self._strata(outcome, first), self._strata(outcome, second)
        a, b = map(_Strata.total, strata, self._effective_turns(outcome, first, second))
        difference = a.minus(b)
        ratio = a.estimate / b.estimate if b.estimate else None
        interval = difference.interval(-1.0, 1.0)
        return Contrast(difference.estimate, *interval, difference.p_value(), ratio, *ratio_interval(a, b))

    def codes_to_halve(self, outcome: str, first: Mask, second: Mask | None = None) -> int | None:
        """About how many more codes, drawn as these were, would halve the interval of a rate or of a difference.

        None if coding every turn would not, because the doubt left is about the turns and not about their labels.
        """
        strata = [self._strata(outcome, rows) for rows in (first, second) if rows is not None]
        turns = self._effective_turns(outcome, first, second)

        def width(factor: float) -> float:
            sums = [part.with_more(factor).total(size) for part, size in zip(strata, turns, strict=True)]
            low, high = sums[0].interval(0.0, 1.0) if second is None else sums[0].minus(sums[1]).interval(-1.0, 1.0)
            return high - low

        target, low, high = width(1.0) / 2, 1.0, len(self._stratum) / len(self._coded)
        if width(high) > target:
            everything = float(len(self._stratum))
            return len(self._stratum) - len(self._coded) if width(everything) <= target else None
        while high > low * 1.01:
            middle = math.sqrt(low * high)
            low, high = (middle, high) if width(middle) > target else (low, middle)
        return math.ceil((high - 1) * len(self._coded))

    def _sums(self, stratum: NDArray[np.intp], values: Floats | None = None) -> Floats:
        return np.bincount(stratum, values, self._count).astype(float)

    def _overall_fit(self, outcome: str) -> tuple[Floats, float]:
        """Each stratum's rate over all groups, and the squared correlation of the truth with the best guess at it."""
        stratum, turns = self._stratum[self._coded], self._sums(self._stratum)
        labelled = self._sums(self._stratum, self._predicted[outcome].astype(float)) / np.maximum(turns, 1)
        weight = self._sums(stratum, self._weights)
        rates = np.divide(self._sums(stratum, self._weights * self._truth[outcome]), weight, labelled, where=weight > 0)
        mean = np.average(rates, weights=turns)
        explained = np.average((rates - mean) ** 2, weights=turns) / (mean * (1 - mean)) if 0 < mean < 1 else 1.0
        known = len(self._coded) / len(self._stratum)
        return rates, max(float(known + (1 - known) * math.sqrt(explained)) ** 2, _MIN_AGREEMENT)

    def _strata(self, outcome: str, rows: Mask) -> _Strata:
        inside = rows[self._coded]
        coded, weights, truth = self._coded[inside], self._weights[inside], self._truth[outcome][inside]
        if not len(coded):
            raise TooFewCodes("None of these turns was coded.")
        stratum = self._stratum[coded]
        turns, codes, weight = self._sums(self._stratum[rows]), self._sums(stratum), self._sums(stratum, weights)
        if turns[codes == 0].sum() > _MAX_UNCODED_SHARE * turns.sum():
            raise TooFewCodes("No turn with the commonest label here was coded.")
        weights = np.where((codes == turns)[stratum], 1 / codes[stratum], weights / weight[stratum])
        rates = np.where(codes > 0, np.minimum(self._sums(stratum, weights * truth), 1), self._overall(outcome)[0])
        # Unequal weights cost precision: as Kish has it, or more if the errors lie among the heavy turns.
        residuals = weights * (truth - rates[stratum])
        seen = self._sums(stratum, residuals**2) / np.maximum(rates * (1 - rates), 1e-12)
        effective = 1 / np.maximum(np.maximum(self._sums(stratum, weights**2), seen), 1e-12)
        if self._bunched:
            effective = np.maximum(effective / self._bunching(coded, residuals * turns[stratum]), 1)
        return _Strata(turns, codes, effective * (codes > 0), rates)

    @cached_property
    def _bunched(self) -> bool:
        """Whether the codes share conversations more than a draw of single turns would make them."""
        sizes = np.unique(self._cluster, return_counts=True)[1]
        coded = np.unique(self._cluster[self._coded], return_counts=True)[1]
        expected = (sizes * (sizes - 1.0)).sum() * (len(self._coded) / len(self._cluster)) ** 2
        return bool((coded * (coded - 1.0)).sum() > 3 * expected + 0.25 * len(self._coded))

    def _bunching(self, coded: NDArray[np.intp], residuals: Floats) -> float:
        """The design effect of coding whole conversations, in which the labeler's errors repeat."""
        cluster = np.unique(self._cluster[coded], return_inverse=True)[1]
        clusters = effective_count(np.bincount(cluster))
        squares = np.bincount(cluster, residuals**2)
        # Few conversations with an error say little of how errors bunch, so a correlation is assumed until more do.
        erring = effective_count(squares) if squares.sum() > 1e-12 else 0.0
        assumed = 1 + (len(coded) / clusters - 1) * 0.5 / (1 + (erring / 8) ** 2)
        if not erring or clusters < 2:
            return assumed
        seen = (np.bincount(cluster, residuals) ** 2).sum() / squares.sum() * clusters / (clusters - 1)
        return max(float(seen) * (critical_value(clusters - 1) / CRITICAL) ** 2, assumed)

    def _effective_turns(self, outcome: str, first: Mask, second: Mask | None = None) -> list[float]:
        return self._worth.effective(outcome, self._overall(outcome)[1], first, second)
