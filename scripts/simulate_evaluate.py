"""How often `evaluate`'s intervals cover the truth, and its paired test finds a difference where there is none.

Run: python scripts/simulate_evaluate.py [RUNS]. Prints a Markdown table.
"""

import sys

import numpy as np

from labeler.stats.bootstrap import Bootstrap
from labeler.stats.metrics import scores
from labeler.stats.paired import paired_test
from labeler.stats.reliability import class_reliability

TURNS, LENGTH = 200_000, 10
FIGURES = ("Accuracy", "Macro-F1", "Kappa", "FR precision", "FR recall", "MN F1", "ECE", "Brier")


def population(rng):
    """Conversations differ in their mix of codes and in how hard they are. Two labelers are equally good."""
    mix = np.repeat(rng.dirichlet([8.2, 1.4, 0.4], TURNS // LENGTH), LENGTH, axis=0)
    truth = (rng.random(TURNS)[:, None] > mix.cumsum(axis=1)[:, :2]).sum(axis=1)
    ease = np.repeat(rng.uniform(1.2, 4.0, TURNS // LENGTH), LENGTH)

    def labeler():
        odds = np.exp(2.5 * (np.eye(3)[truth] * ease[:, None] + rng.normal(size=(TURNS, 3)))) * mix.mean(axis=0)
        return odds / odds.sum(axis=1, keepdims=True)

    return truth, labeler(), labeler().argmax(axis=1)


def figures(truth, probabilities, bootstrap):
    predicted = probabilities.argmax(axis=1)
    found, reliable = (
        scores(truth, predicted, 3, bootstrap),
        class_reliability(probabilities, truth, predicted, bootstrap),
    )
    fr, mn = found.classes[1:]
    return found.accuracy, found.macro_f1, found.kappa, fr.precision, fr.recall, mn.f1, reliable.ece, reliable.brier


def main(runs):
    rng = np.random.default_rng(0)
    truth, probabilities, rival = population(rng)
    predicted = probabilities.argmax(axis=1)
    true = [figure.value for figure in figures(truth, probabilities, Bootstrap(TURNS))]
    strata = [np.flatnonzero(predicted == label) for label in range(3)]

    def turns(count):
        return rng.choice(TURNS, count, replace=False), None

    def conversations(count):
        return (rng.choice(TURNS // LENGTH, count, replace=False)[:, None] * LENGTH + np.arange(LENGTH)).ravel(), None

    def stratified(*sizes):
        rows = [rng.choice(stratum, size, replace=False) for stratum, size in zip(strata, sizes, strict=True)]
        return np.concatenate(rows), np.repeat([len(stratum) for stratum in strata] / np.array(sizes), sizes)

    designs = {
        "50 random turns": lambda: turns(50),
        "200 random turns": lambda: turns(200),
        "10 conversations of 10": lambda: conversations(10),
        "40 conversations of 10": lambda: conversations(40),
        "200, stratified by label": lambda: stratified(100, 60, 40),
    }
    print("| Sample | " + " | ".join(FIGURES) + " | False differences |\n" + "|---" * (len(FIGURES) + 2) + "|")
    for name, draw in designs.items():
        covered, alarms = [], []
        for run in range(runs):
            rows, weights = draw()
            bootstrap = Bootstrap(len(rows), weights, rows // LENGTH, seed=run)
            found = zip(figures(truth[rows], probabilities[rows], bootstrap), true, strict=True)
            covered.append([np.nan if f.value is None else f.low <= value <= f.high for f, value in found])
            test = paired_test(predicted[rows] == truth[rows], rival[rows] == truth[rows], bootstrap)
            alarms.append(test.p_value < 0.05)
        cells = [f"{share:.0%}" for share in np.nanmean(np.array(covered, dtype=float), axis=0)]
        print(f"| {name} | " + " | ".join(cells) + f" | {np.mean(alarms):.1%} |")
    print("\nTrue values: " + ", ".join(f"{name} {value:.3f}" for name, value in zip(FIGURES, true, strict=True)))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 400)
