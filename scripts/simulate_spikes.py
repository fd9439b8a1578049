"""False alarms and detection of `labeler spikes`, beside a fixed threshold and a plain z-score.

    python scripts/simulate_spikes.py

Prints the tables of docs/spikes.md. Windows are days. Counts are beta-binomial: the smaller the concentration, the
further the true rate wanders from day to day.
"""

from __future__ import annotations

import argparse

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from labeler.spikes.windows import DAY, parse_zone, time_windows
from labeler.stats.alarms import FALSE_ALARM_RATE, MIN_HISTORY, scan

DAYS, GROUPS = 200, 20
METHODS = "labeler | Fixed threshold | z-score"


def draw(
    rng: np.random.Generator, rate: ArrayLike, turns: ArrayLike, concentration: float = 2000
) -> tuple[np.ndarray, np.ndarray]:
    p, n = np.broadcast_arrays(rate, turns)
    return rng.binomial(n, rng.beta(p * concentration, (1 - p) * concentration)), n


def onsets(events: np.ndarray, turns: np.ndarray, usual: ArrayLike, budget: float = FALSE_ALARM_RATE / 2) -> np.ndarray:
    """Where each method begins an alarm, by method, series and window. All count a run of windows as one alarm.

    The threshold is 1.5 times the true usual rate. The z-score is binomial, against the last 28 windows, with a
    limit of 3.
    """
    days = pd.date_range("2025-01-06", periods=turns.shape[1], tz="UTC")
    ours = np.zeros(turns.shape, dtype=bool)
    for incident in scan(events, turns, time_windows(days, DAY, parse_zone("UTC")).calendar, budget).incidents:
        ours[incident.series, incident.detected] = True
    old_events, old_turns = (
        pd.DataFrame(table.T).rolling(28, min_periods=1).sum().shift(fill_value=0).to_numpy().T
        for table in (events, turns)
    )
    rate = old_events / np.maximum(old_turns, 1)
    flags = np.array(
        [events > 1.5 * np.asarray(usual) * turns, events - turns * rate > 3 * np.sqrt(turns * rate * (1 - rate))]
    )
    flags[:, :, :MIN_HISTORY] = False
    return np.array([ours, *(flags & ~np.roll(flags, 1, axis=2))])


def row(name: str, values: np.ndarray, form: str) -> None:
    print(f"| {name} | " + " | ".join(format(value, form) for value in values) + " |", flush=True)


def false_alarms(rng: np.random.Generator, runs: int) -> None:
    shape = runs, DAYS
    even, weekly = np.full(shape, 1000), np.where(np.arange(DAYS) % 7 >= 5, 1.5, 1)
    uneven = np.ceil(rng.lognormal(6.5, 1, shape)).astype(int)
    drift = rng.normal(size=shape)
    for day in range(1, DAYS):
        drift[:, day] = 0.8 * drift[:, day - 1] + 0.6 * drift[:, day]
    cases = {
        "Steady 3%, 1,000 turns, concentration 2,000": (draw(rng, 0.03, even), 0.03),
        "Concentration 200": (draw(rng, 0.03, even, 200), 0.03),
        "Concentration 200, first three weeks only": (draw(rng, 0.03, np.full((runs * 8, 21), 1000), 200), 0.03),
        "Volume from about 90 to 5,000 turns": (draw(rng, 0.03, uneven), 0.03),
        "About 10 turns a window": (draw(rng, 0.03, 1 + rng.poisson(9, shape)), 0.03),
        "Rate of 0.05%": (draw(rng, 0.0005, even, 20_000), 0.0005),
        "Rate drifts by 20% of itself (autocorrelation 0.8)": (draw(rng, 0.03 * np.exp(0.2 * drift), even, 1e6), 0.03),
        "Weekly cycle": (draw(rng, 0.03 * weekly, (even / weekly).astype(int)), 0.03),
    }
    print(f"| False alarms per 1,000 windows | {METHODS} |\n|---|---|---|---|")
    for name, (counts, usual) in cases.items():
        row(name, 1000 * onsets(*counts, usual)[:, :, MIN_HISTORY:].mean(axis=(1, 2)), ".2f")

    # Groups differ in size and rate, and share the weekly cycle. Every alarm of all 21 series counts.
    sites = max(runs // 5, 1)
    usual = rng.uniform(0.01, 0.08, (sites * GROUPS, 1))
    size = rng.lognormal(6, 0.7, usual.shape)
    events, turns = draw(rng, usual * weekly, 1 + rng.poisson(size / weekly))
    groups = onsets(events, turns, usual, FALSE_ALARM_RATE / 2 / GROUPS)
    events, turns, expected, size = (t.reshape(sites, GROUPS, -1).sum(1) for t in (events, turns, usual * size, size))
    alarms = groups.sum(axis=(1, 2)) + onsets(events, turns, expected / size).sum(axis=(1, 2))
    row("Weekly cycle, overall and 20 groups together", 1000 * alarms / (sites * (DAYS - MIN_HISTORY)), ".2f")


def detection(rng: np.random.Generator, runs: int) -> None:
    print(f"\n| Share of runs that alarm | {METHODS} |\n|---|---|---|---|")
    cases = {
        f"3% to 6% within 2 windows, after {days} of history": (days, 0.03, 1000, 0.06, 1000, 2)
        for days in (56, 28, 14, 7)
    } | {
        "3% to 4.5% within 14 windows": (56, 0.03, 1000, 0.045, 1000, 14),
        "2%, then 160 in 2,000, after 14 windows": (14, 0.02, 1000, 160, 2000, 1),
        "2%, then 1 in 5 (should not alarm)": (14, 0.02, 1000, 1, 5, 1),
    }
    for name, (history, usual, volume, after, new_volume, wait) in cases.items():
        before, size = draw(rng, usual, np.full((runs, history), volume)), np.full((runs, wait), new_volume)
        since = (np.full(size.shape, after), size) if isinstance(after, int) else draw(rng, after, size)
        events, turns = (np.hstack(pair) for pair in zip(before, since, strict=True))
        row(name, onsets(events, turns, usual)[:, :, history:].any(axis=2).mean(axis=1), ".1%")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=600)
    parser.add_argument("--seed", type=int, default=2025)
    arguments = parser.parse_args()
    generator = np.random.default_rng(arguments.seed)
    false_alarms(generator, arguments.runs)
    detection(generator, 4 * arguments.runs)
