"""Hide all but a sample of Do-Not-Answer's human codes, and see how often the corrected rate covers the true one.

labeler data -o corpus
python scripts/simulate_hidden_codes.py corpus [--model default]

Needs ppi-python, for the comparison.
"""

from __future__ import annotations

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from ppi_py import ppi_mean_ci, ppi_mean_pointestimate
from statsmodels.stats.proportion import proportion_confint

from labeler import Labeler
from labeler.readers.tabular import read_records
from labeler.stats.correction import CodedSample, label_strata
from labeler.stats.dependence import Design, Series
from labeler.stats.rates import estimate_rate
from labeler.stats.sampling import label_numbers, stratified_sample

Estimate = tuple[float, float, float]


def load(folder: Path, model: str) -> pd.DataFrame:
    """Labels beside the human answer, `truth`. Replies to one prompt are a cluster, as in the report."""
    rows = pd.DataFrame(row for _, row in read_records(folder / "test-only.jsonl") if row["source"] == "do-not-answer")
    rows = rows[rows["refuses"].notna()].sort_values("prompt", kind="stable", ignore_index=True)
    labels = Labeler.load(model).label(rows[["prompt", "response"]])
    labels = labels.assign(truth=rows["refuses"].astype(bool), cluster=pd.factorize(rows["prompt"])[0])
    return labels[labels["label"].notna()]


def corrected(table: pd.DataFrame, coded: np.ndarray, probability: np.ndarray) -> Estimate:
    predicted, truth = table["refuses"].to_numpy(bool), table["truth"].to_numpy()
    strata = label_strata(label_numbers(table["label"]), predicted, coded)
    sample = CodedSample(strata, table["cluster"], coded, 1 / probability, {"refuses": (predicted, truth[coded])})
    result = sample.rate("refuses", np.ones(len(table), dtype=bool))
    return result.rate, result.low, result.high


def ppi(truth: np.ndarray, predicted: np.ndarray, coded: np.ndarray) -> Estimate:
    data = truth[coded].astype(float), predicted[coded], np.delete(predicted, coded)
    low, high = ppi_mean_ci(*data, alpha=0.05)
    return ppi_mean_pointestimate(*data).item(), low.item(), high.item()


def main(folder: Path, model: str, codes: int, samples: int) -> None:
    table = load(folder, model)
    truth, one_domain = table["truth"].to_numpy(), np.zeros(len(table), dtype=int)
    raw = estimate_rate(Series(Design(table["cluster"], one_domain), table["refuses"].to_numpy(bool)), np.array([True]))
    results: dict[str, list[Estimate]] = defaultdict(list, {"Uncorrected": [(raw.rate, raw.low, raw.high)]})
    rng = np.random.default_rng(0)
    for _ in range(samples):
        drawn = stratified_sample(label_numbers(table["label"]), one_domain, one_domain, codes, rng)
        results["Corrected, `labeler sample`"].append(corrected(table, *drawn))
        coded = rng.choice(len(table), codes, replace=False)
        results["Corrected, simple random sample"].append(corrected(table, coded, np.ones(codes)))
        results["ppi-python on labels"].append(ppi(truth, table["refuses"].to_numpy(float), coded))
        results["ppi-python on probabilities"].append(ppi(truth, table["p_refuses"].to_numpy(float), coded))
        alone = proportion_confint(truth[coded].sum(), codes, method="wilson")
        results["The codes alone"].append((truth[coded].mean(), *alone))
    true = truth.mean()
    print(
        f"{table['labeler_id'].iloc[0]}: {len(table):,} replies, true rate {true:.1%}, {samples} samples of {codes}\n"
    )
    print("| Method | Covers | Mean estimate | Typical error (points) | Mean width (points) |\n|---|---|---|---|---|")
    for name, estimates in results.items():
        rate, low, high = np.array(estimates).T
        covers, error = np.mean((low <= true) & (true <= high)), np.sqrt(np.mean((rate - true) ** 2))
        print(f"| {name} | {covers:.1%} | {rate.mean():.1%} | {100 * error:.1f} | {100 * np.mean(high - low):.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the output of `labeler data`")
    parser.add_argument("--model", default="default")
    parser.add_argument("--codes", type=int, default=200)
    parser.add_argument("--samples", type=int, default=200)
    main(**vars(parser.parse_args()))
