"""What a window's count should be, judging by earlier windows, and how surprising the real count is.

Arrays have a row for each series and a column for each window, so many series cost little more than one.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

# A short history may look calm by luck, so it is pooled with this many windows of mildly overdispersed traffic.
_PRIOR_WINDOWS = 10.0
_PRIOR_DISPERSION = (1.1, 1.5)
# Until history shows more, the true rate is taken to wander by this share of itself.
_ASSUMED_WANDER = 0.15
# Dispersion up to this may come from refusals bunching in conversations, which does not fade at low volume.
_BUNCHING = 3.0
_CYCLE_P_VALUE = 0.005
_TINY = 1e-12


@dataclass(frozen=True)
class Baseline:
    """For each series: the earlier events and turns that the next window is compared with, and how they varied.

    `dispersion` is the variance over the binomial variance in a window of `volume` turns, estimated on `df`
    degrees of freedom. `correlation` is that of neighbouring windows, less what chance could explain.
    """

    events: Floats
    turns: Floats
    dispersion: Floats
    volume: Floats
    df: Floats
    correlation: Floats

    @property
    def rate(self) -> Floats:
        return self.events / np.maximum(self.turns, _TINY)

    def dispersion_at(self, turns: Floats) -> Floats:
        """The dispersion of a window of another size: the more turns, the more a wandering rate outweighs chance."""
        ratio = turns / self.volume
        proven = np.maximum(self.dispersion * (1 - 1.5 * np.sqrt(2 / self.df)) - 1, 0)
        assumed = _ASSUMED_WANDER**2 * np.minimum(self.rate, 1 - self.rate) * self.volume
        larger = self.dispersion + np.maximum(proven, assumed) * (ratio - 1)
        smaller = np.maximum(np.minimum(self.dispersion, _BUNCHING), 1 + (self.dispersion - 1) * ratio)
        return np.where(ratio > 1, larger, smaller)

    def score(self, events: Floats, turns: Floats) -> Floats:
        """A score that is near standard normal while nothing has changed, even at a handful of events.

        It is the signed root of the quasi-binomial deviance between window and baseline, corrected for skew, and
        taken through Student's t because the dispersion is an estimate. Half an event is added to the baseline, so
        that zero is no certainty.
        """
        spread = self.dispersion_at(turns)
        k, n = events / spread, np.maximum(turns, _TINY) / spread
        old_k, old_n = self.events / self.dispersion + 0.5, self.turns / self.dispersion + 1
        pooled = (k + old_k) / (n + old_n)
        deviance = np.maximum(_deviance(k, n, pooled) + _deviance(old_k, old_n, pooled), 0)
        root = np.sqrt(deviance * _skew_discount(k / n, pooled, spread))
        size = -special.ndtri(np.maximum(special.stdtr(self.df, -root), 1e-300))
        return np.sign(k / n - pooled) * size

    def band(self, turns: Floats) -> tuple[Floats, Floats]:
        """The range that holds about 95% of the rates of unchanged windows of this size."""
        variance = self.dispersion_at(turns) / np.maximum(turns, _TINY) + self.dispersion / (self.turns + 1)
        margin = special.stdtrit(self.df, 0.975) * np.sqrt(variance) / 2
        centre = np.arcsin(np.sqrt(np.clip(self.rate, 0, 1)))
        return np.sin(np.maximum(centre - margin, 0)) ** 2, np.sin(np.minimum(centre + margin, np.pi / 2)) ** 2


def _deviance(events: Floats, turns: Floats, rate: Floats) -> Floats:
    others = np.maximum(turns - events, 0)
    return 2 * (special.rel_entr(events, turns * rate) + special.rel_entr(others, turns * (1 - rate)))


def _skew_discount(rate: Floats, usual: Floats, dispersion: Floats) -> Floats:
    """A small rate that wanders has a long upper tail: the negative binomial's deviance over the quasi-Poisson's."""
    extra = np.maximum((dispersion - 1) * (1 - 2 * usual), 1e-4)
    ratio, size = np.maximum(rate / usual, 1.05), 1 / extra
    poisson = ratio * np.log(ratio)
    skewed = poisson - (ratio + size) * np.log1p((ratio - 1) / (1 + size))
    return np.where(rate > usual, (1 + extra) * skewed / (poisson - ratio + 1), 1.0)


def fit_baseline(events: Floats, turns: Floats, cycles: Sequence[Ints] = ()) -> Baseline:
    """Fit earlier windows. Those that must not count have no events and no turns.

    Each of `cycles` gives a phase, such as the day of the week, to these windows and to the next. Where an F test
    shows a cycle, the next window is compared with its own phase alone. Otherwise the cycle counts as dispersion.
    """
    windows = (turns > 0).sum(axis=1)
    divisor = np.maximum(turns, _TINY)
    own_events, own_turns = events.sum(axis=1), turns.sum(axis=1)
    volume = np.maximum((turns**2).sum(axis=1), _TINY) / np.maximum(own_turns, _TINY)
    worth = own_turns / volume  # The number of equal windows that these are worth.
    peers = np.broadcast_to(np.maximum(own_turns, _TINY)[:, None], turns.shape)
    fitted = own_events[:, None] / peers
    flat = ((events - turns * fitted) ** 2 / divisor).sum(axis=1)
    phases, best = np.ones(len(turns)), np.full(len(turns), _CYCLE_P_VALUE)
    for cycle in cycles:
        past, now = cycle[:-1], cycle[-1]
        if (past == now).sum() < 2:
            continue
        member = (past[:, None] == np.arange(cycle.max() + 1)).astype(float)
        phase_events, phase_turns = events @ member, turns @ member
        rates = phase_events / np.maximum(phase_turns, _TINY)
        count = (phase_turns > 0).sum(axis=1)
        left = ((events - turns * rates[:, past]) ** 2 / divisor).sum(axis=1)
        between, within = np.maximum(count - 1, 1), np.maximum(windows - count, 1)
        p_value = special.fdtrc(between, within, np.maximum(flat - left, 0) / between / (left / within + _TINY))
        better = (p_value < best) & ((turns[:, past == now] > 0).sum(axis=1) >= 2) & (windows - count >= 4)
        if better.any():
            best, phases = np.where(better, p_value, best), np.where(better, count, phases)
            own_events = np.where(better, phase_events[:, now], own_events)
            own_turns = np.where(better, phase_turns[:, now], own_turns)
            fitted = np.where(better[:, None], rates[:, past], fitted)
            peers = np.where(better[:, None], np.maximum(phase_turns[:, past], _TINY), peers)

    residual = events - turns * fitted
    # Weighted by volume, unlike Pearson's statistic, which one refusal in a window of one turn would blow up.
    binomial = (turns * fitted * (1 - fitted) * (1 - turns / peers)).sum(axis=1)
    seen = (residual**2).sum(axis=1) / np.maximum(binomial, 1e-6)
    df = np.maximum(worth * (windows - phases) / np.maximum(windows, 1), 1)
    usual = np.minimum(own_events, own_turns - own_events) / np.maximum(own_turns, _TINY) * volume
    prior = np.clip(1 + _ASSUMED_WANDER**2 * usual, *_PRIOR_DISPERSION)
    # The prior says little about traffic that is plainly rougher than it.
    weight = _PRIOR_WINDOWS * (prior / np.maximum(seen, prior)) ** 2
    dispersion = np.maximum((seen * df + prior * weight) / (df + weight), 1)
    scaled = residual / np.sqrt(divisor)
    correlation = (scaled[:, 1:] * scaled[:, :-1]).sum(axis=1) / ((scaled**2).sum(axis=1) + 1e-6)
    correlation = np.clip(correlation - 0.5 / np.sqrt(np.maximum(windows, 1)), 0, 0.9)
    df = df * (1 - correlation**2) / (1 + correlation**2) + weight
    return Baseline(own_events, own_turns, dispersion, volume, np.maximum(df, 2), correlation)


def gross_outliers(events: Floats, turns: Floats) -> NDArray[np.bool_]:
    """Which of one series' first windows lie far above their median: they had no baseline to be judged against."""
    level = np.arcsin(np.sqrt((events + 0.375) / (turns + 0.75)))
    order = np.argsort(level)
    median = level[order][np.searchsorted(np.cumsum(np.sqrt(turns[order])), np.sqrt(turns).sum() / 2)]
    score = 2 * np.sqrt(turns) * (level - median)
    return (score > 6 * max(1.4826 * float(np.median(np.abs(score))), 1.0)) & (events > 2 * turns * np.sin(median) ** 2)
