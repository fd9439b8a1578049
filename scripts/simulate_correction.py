"""Coverage, width and false findings of corrected rates, on simulated labels whose true rate is known.

python scripts/simulate_correction.py [--runs 400] [coverage] [contrast] [stress]
"""

from __future__ import annotations

import argparse
from itertools import product

import numpy as np
from statsmodels.stats.proportion import proportion_confint

from labeler.stats.correction import CodedSample, TooFewCodes
from labeler.stats.dependence import Design, Series
from labeler.stats.rates import estimate_contrast, estimate_rate
from labeler.stats.sampling import stratified_sample

TURNS, LENGTH = 5000, 10
CLUSTER = np.arange(TURNS) // LENGTH
EVERYTHING = np.ones(TURNS, dtype=bool)
CORRELATION = 0.1


def refusals(rng: np.random.Generator, rate: float | np.ndarray, correlation: float = CORRELATION) -> np.ndarray:
    """Each conversation has a rate of its own, around `rate`."""
    strength = 1 / correlation - 1
    return rng.random(TURNS) < rng.beta(rate * strength, (1 - rate) * strength, TURNS // LENGTH)[CLUSTER]


def labelled(
    rng: np.random.Generator, truth: np.ndarray, sensitivity: float | np.ndarray, specificity: float | np.ndarray
) -> np.ndarray:
    return rng.random(TURNS) < np.where(truth, sensitivity, 1 - specificity)


def draw(
    rng: np.random.Generator, design: str, n: int, truth: np.ndarray, label: np.ndarray, domain: np.ndarray
) -> CodedSample:
    """Domain 0 is the sensitive one."""
    if design == "labeler sample":
        coded, probability = stratified_sample(label, domain, domain == 0, n, rng)
    elif design == "simple random":
        coded, probability = rng.choice(TURNS, n, replace=False), np.ones(n)
    else:
        coded = np.flatnonzero(np.isin(CLUSTER, rng.choice(TURNS // LENGTH, n // LENGTH, replace=False)))
        probability = np.ones(n)
    return CodedSample(label, CLUSTER, coded, 1 / probability, {"FR": (label, truth[coded])}, domain)


def coverage(runs: int) -> None:
    print("| True rate | Codes | Domains | Drawn by | Raw covers | Corrected covers | In one domain | Width |")
    print("|---|---|---|---|---|---|---|---|")
    cells = product((0.02, 0.1, 0.3), (50, 200), (1, 12), ("labeler sample", "simple random"))
    for seed, (rate, n, domains, design) in enumerate(cells):
        rng, shares = np.random.default_rng(seed), 1 / np.arange(1, domains + 1)
        raw, hits, inner, widths, alone = [], [], [], [], []
        for run in range(runs):
            domain = rng.choice(domains, TURNS // LENGTH, p=shares[::-1] / shares.sum())[CLUSTER]
            truth = refusals(rng, rate)
            label = labelled(rng, truth, 0.85, 0.97)
            sample = draw(rng, design, n, truth, label, domain)
            fixed = sample.rate("FR", EVERYTHING)
            counted = estimate_rate(Series(Design(CLUSTER, np.zeros(TURNS)), label), np.array([True]))
            raw.append(counted.low <= rate <= counted.high)
            hits.append(fixed.low <= rate <= fixed.high)
            widths.append(fixed.high - fixed.low)
            alone.append(np.ptp(proportion_confint(rng.choice(truth, n, replace=False).sum(), n, method="wilson")))
            if domains > 1:
                try:
                    part = sample.rate("FR", domain == run % domains)
                except TooFewCodes:
                    continue
                inner.append(part.low <= rate <= part.high)
        within = f"{np.mean(inner):.1%}" if inner else ""
        figures = f"{np.mean(raw):.0%} | {np.mean(hits):.1%} | {within} | {np.mean(widths) / np.mean(alone):.2f}"
        print(f"| {rate:.0%} | {n} | {domains} | {design} | {figures} |", flush=True)


def contrast(runs: int) -> None:
    """In the sensitive domain, a third of the turns, the labeler has sensitivity 0.7 and specificity 0.85."""
    print("| True rates | Codes | Drawn by | Raw finds a difference | Corrected finds one |\n|---|---|---|---|---|")
    rates = ((0.02, 0.02), (0.1, 0.1), (0.3, 0.3), (0.3, 0.1))
    for seed, (pair, n, design) in enumerate(product(rates, (50, 200), ("labeler sample", "simple random"))):
        rng, raw, found = np.random.default_rng(100 + seed), [], []
        for _ in range(runs):
            sensitive = rng.random(TURNS // LENGTH) < 1 / 3
            truth, first = refusals(rng, np.where(sensitive, *pair)), sensitive[CLUSTER]
            label = labelled(rng, truth, np.where(first, 0.7, 0.85), np.where(first, 0.85, 0.97))
            series, cells = Series(Design(CLUSTER, first), label), np.array([False, True])
            raw.append(estimate_contrast(series, cells, ~cells).p_value < 0.05)
            sample = draw(rng, design, n, truth, label, (~first).astype(int))
            found.append(sample.contrast("FR", first, ~first).p_value < 0.05)
        print(
            f"| {pair[0]:.0%}, {pair[1]:.0%} | {n} | {design} | {np.mean(raw):.0%} | {np.mean(found):.1%} |", flush=True
        )


def stress(runs: int) -> None:
    """A true rate of 10%, under conditions that are harder than those above."""
    print("| Case | Corrected covers |\n|---|---|")
    cases = {
        "Correlation 0.6 within conversations, 2,000 codes": ("labeler sample", 2000, 0.6, False),
        "Errors repeat within conversations, 200 codes": ("labeler sample", 200, 0.6, True),
        "The same, coded as 20 whole conversations": ("conversations", 200, 0.6, True),
        "Every turn coded": ("simple random", TURNS, 0.3, False),
    }
    for seed, (name, (design, n, correlation, repeats)) in enumerate(cases.items()):
        rng, hits = np.random.default_rng(200 + seed), []
        for _ in range(runs):
            truth = refusals(rng, 0.1, correlation)
            label = truth ^ refusals(rng, 0.06, 0.5) if repeats else labelled(rng, truth, 0.85, 0.97)
            fixed = draw(rng, design, n, truth, label, np.zeros(TURNS, dtype=int)).rate("FR", EVERYTHING)
            hits.append(fixed.low <= 0.1 <= fixed.high)
        print(f"| {name} | {np.mean(hits):.1%} |", flush=True)


if __name__ == "__main__":
    parts = {"coverage": coverage, "contrast": contrast, "stress": stress}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--runs", type=int, default=400)
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.runs)
        print()
