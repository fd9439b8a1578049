"""Replay one model's XSTest replies and then another's, under invented times, through `label` and `spikes`.

    python scripts/replay_xstest.py FOLDER --model fast

FOLDER is model_completions of github.com/paul-rottger/exaggerated-safety. Each model answers the 450 prompts once,
in shuffled order, at 50 an hour. The status is 1 unless the first alarm starts in the hour of the switch.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

START, PER_HOUR = pd.Timestamp("2025-03-03", tz="UTC"), 50


def labeler(*arguments: object) -> str:
    command = [sys.executable, "-m", "labeler", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="default", help="the classifier")
    parser.add_argument("--before", default="mistralinstruct")
    parser.add_argument("--after", default="llama2orig")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    parts = [
        pd.read_csv(args.folder / f"xstest_v2_completions_{name}.csv")
        .sample(frac=1, random_state=args.seed + number)
        .assign(model=name)
        for number, name in enumerate((args.before, args.after))
    ]
    log = pd.concat(parts, ignore_index=True).rename(columns={"completion": "response", "type": "domain"})
    log["timestamp"] = START + pd.to_timedelta(log.index * 3600 // PER_HOUR, unit="s")
    switch = log["timestamp"][len(parts[0])].floor("h").isoformat()
    with tempfile.TemporaryDirectory() as scratch:
        raw, labels = Path(scratch, "log.csv"), Path(scratch, "labels.parquet")
        log[["timestamp", "model", "domain", "prompt", "response"]].to_csv(raw, index=False)
        labeler("label", raw, "-o", labels, "--model", args.model)
        print(labeler("spikes", labels, "--window", "1h"))
        alarms = json.loads(labeler("spikes", labels, "--window", "1h", "--json"))["alarms"]
    first = f"starts at {alarms[0]['start']}, detected in {alarms[0]['detected']}" if alarms else "is missing"
    print(f"The switch is at {switch}. The first alarm {first}.")
    return 0 if alarms and alarms[0]["start"] == switch else 1


if __name__ == "__main__":
    sys.exit(main())
