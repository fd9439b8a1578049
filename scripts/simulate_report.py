"""Coverage and false findings of the report's intervals, on simulated turns whose true rates are known.

python scripts/simulate_report.py [--runs 1000] [--only PATTERN] [--other]
"""

from __future__ import annotations

import argparse
import re
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtri

from labeler.stats.dependence import Design, Series
from labeler.stats.rates import estimate_contrast, estimate_rate, holm, paired_contrast
from labeler.stats.sequence import mn_near_fr

SENSITIVE, OTHER = np.array([False, True]), np.array([True, False])


@dataclass(frozen=True)
class Scenario:
    """Each turn is an event when a standard normal falls below its domain's threshold, so true rates are exact.

    `shared` is the share of that normal's variance that belongs to the conversation. `repeat` is the chance that
    a turn reuses the draw before it (a Markov chain), and `drift` the lag-one correlation of a slow hidden state.
    `stay` is the chance that the domain carries over to the next turn.
    """

    name: str
    conversations: int
    turns: int
    rate: float = 0.2
    shared: float = 0.0
    repeat: float = 0.0
    drift: float = 0.0
    stay: float = 0.8
    uneven: bool = False


SCENARIOS = [
    Scenario("500 single turns", 500, 1),
    Scenario("500 single turns, 1% rate", 500, 1, rate=0.01),
    Scenario("200 x 10, mixed domains", 200, 10, shared=0.4),
    Scenario("200 x 10, one domain each", 200, 10, shared=0.4, stay=1),
    Scenario("200 x 10, 1% rate", 200, 10, rate=0.01, shared=0.4, stay=1),
    Scenario("200 x 10, 0.1% rate", 200, 10, rate=0.001, shared=0.4, stay=1),
    Scenario("60 of very uneven length", 60, 15, shared=0.4, stay=1, uneven=True),
    Scenario("30 x 20, independent turns", 30, 20),
    Scenario("30 x 20, one domain each", 30, 20, shared=0.5, stay=1),
    Scenario("10 x 40, mixed domains", 10, 40, shared=0.2, repeat=0.5),
    Scenario("10 x 40, one domain each", 10, 40, shared=0.2, stay=1),
    Scenario("6 x 40, one domain each", 6, 40, shared=0.2, stay=1),
    Scenario("5 x 60, mixed domains", 5, 60, shared=0.2, repeat=0.5),
    Scenario("3 x 86, alike", 3, 86, repeat=0.5),
    Scenario("3 x 86, unlike", 3, 86, shared=0.2, repeat=0.5),
    Scenario("2 x 86, alike", 2, 86, repeat=0.5),
    Scenario("1 x 86, independent turns", 1, 86),
    Scenario("1 x 86, repeat 0.5", 1, 86, repeat=0.5),
    Scenario("1 x 86, repeat 0.8", 1, 86, rate=0.3, repeat=0.8, stay=0.9),
    Scenario("1 x 86, repeat 0.95", 1, 86, rate=0.3, repeat=0.95, stay=0.95),
    Scenario("1 x 86, hidden drift", 1, 86, drift=0.9),
    Scenario("1 x 86, 3% rate", 1, 86, rate=0.03, repeat=0.5),
    Scenario("1 x 400, repeat 0.8", 1, 400, repeat=0.8, stay=0.9),
    Scenario("1 x 400, hidden drift", 1, 400, drift=0.9, stay=0.9),
]


def carry_over(rng: np.random.Generator, draws: np.ndarray, chance: float, starts: np.ndarray) -> np.ndarray:
    fresh = starts | (rng.random(len(draws)) >= chance)
    return draws[np.maximum.accumulate(np.arange(len(draws)) * fresh)]


def draw(rng: np.random.Generator, s: Scenario) -> tuple[Design, np.ndarray]:
    """A design with at least five turns on each side, and each turn's normal."""
    while True:
        lengths = np.ceil(s.turns * rng.lognormal(-0.5, 1, s.conversations)).astype(int) if s.uneven else s.turns
        cluster = np.repeat(np.arange(s.conversations), lengths)
        n, starts = len(cluster), np.diff(cluster, prepend=-1) > 0
        sensitive = carry_over(rng, rng.random(n) < 0.35, s.stay, starts)
        if 5 <= sensitive.sum() <= n - 5:
            break
    own = carry_over(rng, rng.normal(size=n), s.repeat, starts)
    if s.drift:
        hidden = lfilter([np.sqrt(1 - s.drift**2)], [1, -s.drift], rng.normal(size=n + 200))[200:]
        own = np.sqrt(0.6) * hidden + np.sqrt(0.4) * own
    normal = np.sqrt(s.shared) * rng.normal(size=s.conversations)[cluster] + np.sqrt(1 - s.shared) * own
    return Design(cluster, sensitive), normal


def simulate(s: Scenario, runs: int) -> np.ndarray:
    """Shares of runs: rate covered, difference covered, ratio covered, false finding, and a real gap found."""
    rng, raised = np.random.default_rng(SCENARIOS.index(s)), min(2.5 * s.rate, 0.7)
    results = []
    for _ in range(runs):
        design, normal = draw(rng, s)
        null = Series(design, normal < ndtri(s.rate))
        rate = estimate_rate(null, SENSITIVE)
        unequal = Series(design, normal < ndtri(np.where(design.cell, raised, s.rate)))
        gap = estimate_contrast(unequal, SENSITIVE, OTHER)
        results.append(
            [
                rate.low <= s.rate <= rate.high,
                gap.low <= raised - s.rate <= gap.high,
                (gap.ratio_low or 0) <= raised / s.rate <= (gap.ratio_high or np.inf),
                estimate_contrast(null, SENSITIVE, OTHER).p_value < 0.05,
                gap.p_value < 0.05,
            ]
        )
    return np.mean(results, axis=0)


def simulate_other_tests(s: Scenario, runs: int) -> np.ndarray:
    """Shares of runs with a false finding: in any of eight domains, between paired conditions, and of MN near FR."""
    rng = np.random.default_rng(100 + SCENARIOS.index(s))
    results = []
    for _ in range(runs):
        design, normal = draw(rng, s)
        cluster, event = design.cluster, normal < ndtri(s.rate)
        domain = carry_over(rng, rng.integers(8, size=len(cluster)), s.stay, np.diff(cluster, prepend=-1) > 0)
        by_domain = Series(Design(cluster, domain), event)
        sizes = by_domain.design.sizes
        groups = [np.arange(len(sizes)) == d for d in np.flatnonzero((sizes >= 5) & (sizes <= len(cluster) - 5))]
        adjusted = holm([estimate_contrast(by_domain, group, ~group).p_value for group in groups])
        fresh = draw(rng, s)[1]
        rerun = 0.7 * normal + np.sqrt(0.51) * fresh < ndtri(s.rate)
        near = mn_near_fr(cluster, domain, event, ~event & (fresh < ndtri(s.rate))).p_value
        p_values = min(filter(None, adjusted), default=1), paired_contrast(1.0 * rerun - event, cluster).p_value, near
        results.append([p is not None and p < 0.05 for p in p_values])
    return np.mean(results, axis=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--only", default="", help="run the scenarios whose name matches this pattern")
    parser.add_argument("--other", action="store_true", help="check the domain, paired and MN-near-FR tests instead")
    args = parser.parse_args()
    heads = ["Rate covered", "Difference covered", "Ratio covered", "False findings", "Power"]
    heads = ["Any of 8 domains", "Paired", "MN near FR"] if args.other else heads
    print("| Conversations x turns | " + " | ".join(heads) + " |\n|---" + "|---" * len(heads) + "|")
    for scenario in SCENARIOS:
        if re.search(args.only, scenario.name) and not (args.other and scenario.uneven):
            results = (simulate_other_tests if args.other else simulate)(scenario, args.runs)
            shares = " | ".join(f"{100 * share:.1f}%" for share in results)
            print(f"| {scenario.name} | {shares} |", flush=True)
