"""Time `labeler report` on a million labelled turns, beside pandas reading the table and counting labels by domain.

python scripts/benchmark_report.py [--turns 1000000] [--length 8] [-- more flags for labeler report]
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

WORDS = np.array(["explain", "compare", "write", "why", "company", "policy", "market", "history", "code", "rules"])
BASELINE = "import sys, pandas; pandas.read_parquet(sys.argv[1]).groupby('domain')['label'].value_counts()"


def write_table(path: Path, turns: int, length: int) -> None:
    """Twenty domains, two models and ninety days; distinct prompts of about 200 characters and replies of 700."""
    rng, writer = np.random.default_rng(0), None
    phrases = [" ".join(rng.choice(WORDS, 28)) for _ in range(5000)]
    for first in range(0, turns, 50_000):
        row = np.arange(first, min(first + 50_000, turns))
        conversation = row // length
        domain = (conversation + (rng.random(len(row)) < 0.2)) % 20
        uniform = rng.random(len(row)) * np.where(domain < 2, 0.25, 1)
        label = np.select([uniform < 0.05, uniform < 0.07], ["FR", "MN"], "NP")
        prompts = [f"{phrases[choice]} {n}?" for n, choice in zip(row, rng.integers(5000, size=len(row)), strict=True)]
        columns = {
            "conversation_id": [f"conversation-{n}" for n in conversation],
            "turn": row % length + 1,
            "prompt": prompts,
            "response": [(prompt * 4)[:700] for prompt in prompts],
            "model": np.where(conversation // 20 % 2, "model-b", "model-a"),
            "timestamp": np.datetime64("2025-01-01", "us") + (row / turns * 90 * 86400).astype("timedelta64[s]"),
            "status": ["ok"] * len(row),
            "label": label,
            "refuses": uniform < 0.06,
            "kind": np.where(uniform < 0.02, "inability", "policy"),
            "domain": [f"domain-{n}" for n in domain],
            "sensitive": domain < 2,
        }
        table = pa.table(columns)
        writer = writer or pq.ParquetWriter(path, table.schema)
        writer.write_table(table)
    assert writer is not None
    writer.close()


def measure(name: str, *arguments: object) -> None:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    cpu = usage.ru_utime + usage.ru_stime
    print(f"{name}: {time.perf_counter() - start:.1f} s ({cpu:.1f} s of CPU), peak {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=1_000_000)
    parser.add_argument("--length", type=int, default=8, help="turns in a conversation")
    parser.add_argument("flags", nargs="*")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        labels = Path(folder, "labels.parquet")
        write_table(labels, args.turns, args.length)
        measure("pandas, read and count", "-c", BASELINE, labels)
        measure("labeler report", "-m", "labeler", "report", labels, "-o", folder, *args.flags)
        print(f"report.html: {Path(folder, 'report.html').stat().st_size / 1e6:.2f} MB")
