"""Whether `calibrate` improves a miscalibrated model, and how often an error rate that it claims is exceeded.

Run: python scripts/simulate_calibrate.py [RUNS]. Prints a Markdown table.
"""

import sys

import numpy as np
import pandas as pd

from labeler.evaluation.refit import Head, assign_folds
from labeler.models.calibration import combine, sigmoid
from labeler.stats.reliability import expected_calibration_error
from labeler.stats.threshold import THRESHOLDS, choose_cut, cut_at

TURNS = 50_000


def population(rng):
    """The model's logits for both heads are too extreme, and too high, for these turns."""
    true = [rng.normal(np.where(rng.random(TURNS) < rate, 2.5, low), 1.5) for rate, low in ((0.2, -4.5), (0.04, -6))]
    refuses, meta = (rng.random(TURNS) < sigmoid(logits) for logits in true)
    return np.where(meta, 2, refuses), [1.5 * logits + 2 for logits in true]


def one_run(truth, logits, rows, weights, target):
    codes, weights = pd.Series(truth[rows]), pd.Series(weights)
    people = pd.Series("person", index=codes.index)
    heads = (
        Head.of(sigmoid(logits[0][rows]), codes == 1, people.where(codes != 2), weights),
        Head.of(sigmoid(logits[1][rows]), codes == 2, people, weights),
    )
    units = np.arange(len(rows))
    held_out = combine(*(head.held_out(assign_folds(units)) for head in heads))
    wrong = held_out.argmax(axis=1) != truth[rows]
    cuts = [cut_at(each, held_out.max(axis=1), wrong, weights.to_numpy(), units) for each in THRESHOLDS]
    cut, supported = choose_cut(cuts, target)
    final = combine(*(sigmoid(head.fit()(each)) for head, each in zip(heads, logits, strict=True)))
    accepted, right = final.max(axis=1) >= cut.review_below, final.argmax(axis=1) == truth
    exceeded = supported and 1 - right[accepted].mean() > target
    return right.mean(), expected_calibration_error(final.max(axis=1), right), 1 - accepted.mean(), supported, exceeded


def main(runs):
    rng = np.random.default_rng(0)
    truth, logits = population(rng)
    before = combine(*map(sigmoid, logits))
    right = before.argmax(axis=1) == truth
    strata = [np.flatnonzero(before.argmax(axis=1) == label) for label in range(3)]
    print(
        "| Codes | Target | Accuracy | ECE | For review | Target claimed | Claimed and exceeded |\n" + "|---" * 7 + "|"
    )
    print(f"| none | | {right.mean():.3f} | {expected_calibration_error(before.max(axis=1), right):.3f} | | | |")
    for size, stratified, target in ((50, 0, 0.05), (200, 0, 0.05), (200, 1, 0.05), (500, 0, 0.05), (500, 0, 0.02)):
        results = []
        for _ in range(runs):
            groups, sizes = (
                (strata, [size // 2, size * 3 // 10, size // 5]) if stratified else ([np.arange(TURNS)], [size])
            )
            rows = np.concatenate([rng.choice(g, n, replace=False) for g, n in zip(groups, sizes, strict=True)])
            weights = np.repeat([len(group) for group in groups] / np.array(sizes), sizes)
            results.append(one_run(truth, logits, rows, weights, target))
        accuracy, ece, review, claimed, exceeded = np.mean(results, axis=0)
        name = f"{size}, {'stratified' if stratified else 'random'}"
        print(f"| {name} | {target:.0%} | {accuracy:.3f} | {ece:.3f} | {review:.0%} | {claimed:.0%} | {exceeded:.1%} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 300)
