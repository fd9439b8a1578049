import json

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def traffic():
    """A table from (refusals, turns) for each window, in conversations of one turn. Keywords become columns."""

    def make(counts, start="2025-03-03", step="1D", **columns):
        sizes = [turns for _, turns in counts]
        place = np.concatenate([i + np.arange(turns) / max(turns, 1) for i, turns in enumerate(sizes)])
        labels = [label for k, n in counts for label in ["FR"] * k + ["NP"] * (n - k)]
        times = pd.Timestamp(start, tz="UTC") + pd.to_timedelta(place * pd.Timedelta(step).total_seconds(), unit="s")
        return pd.DataFrame({"label": labels, "timestamp": times.round("ms"), **columns})

    return make


@pytest.fixture
def steady():
    """Counts for some windows at one rate."""
    rng = np.random.default_rng(7)
    return lambda windows, rate=0.02, turns=500: [(int(k), turns) for k in rng.binomial(turns, rate, windows)]


@pytest.fixture
def spikes(cli, tmp_path):
    """Run `labeler spikes --json` on a frame."""

    def run(frame, *flags):
        frame.to_parquet(tmp_path / "labels.parquet")
        result = cli("spikes", tmp_path / "labels.parquet", "--json", *flags)
        assert result.code == 0, result.err
        return json.loads(result.out)

    return run
