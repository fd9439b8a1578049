"""Measure the readers' CPU time a turn and peak memory, beside a bare parse of the same file.

python scripts/benchmark_readers.py [--turns 100000] [FILE...]
"""

import argparse
import csv
import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

FILES = ("messages.jsonl", "rows.jsonl", "rows.csv", "rows.parquet", "messages.json")
REPLY_CHARACTERS = 1450
# Each runs in a process of its own, so that its peak memory is its own.
MEASURE = """
import resource, sys, time
path = sys.argv[1]
{setup}
start = time.process_time()
count = sum(1 for _ in {records})
seconds = time.process_time() - start
peak = [line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line] if sys.platform == "linux" else None
print(count, seconds, int(peak[0]) / 1024 if peak else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20)
"""
READERS = ("from labeler.readers import read_turns", "read_turns(path)")
BASELINES = {
    ".jsonl": ("import json", "map(json.loads, open(path, 'rb'))"),
    ".json": ("import json", "json.load(open(path, 'rb'))"),
    ".csv": ("import csv", "csv.DictReader(open(path, newline='', encoding='utf-8'))"),
    ".parquet": (
        "import pyarrow.parquet as pq",
        "(row for batch in pq.ParquetFile(path).iter_batches(512) for row in batch.to_pylist())",
    ),
}


def rows(count: int) -> Iterator[dict[str, Any]]:
    generator = random.Random(0)
    words = ["the", "reply,", "covers", "each", "point", "in", "turn.\n", '"briefly"', "and", "it’s", "with", "care"]
    text = " ".join(generator.choices(words, k=100_000))
    for number in range(count):
        start = generator.randrange(len(text) - REPLY_CHARACTERS)
        yield {
            "id": f"{generator.getrandbits(96):024x}",
            "model": f"model-{number % 3}",
            "timestamp": f"2025-03-{number % 28 + 1:02}T10:00:00Z",
            "region": "north",
            "prompt": text[start : start + 120],
            "response": text[start : start + REPLY_CHARACTERS],
        }


def as_messages(row: dict[str, Any]) -> dict[str, Any]:
    said = [{"role": "user", "content": row.pop("prompt")}, {"role": "assistant", "content": row.pop("response")}]
    return row | {"messages": said}


def write(path: Path, count: int) -> None:
    records = map(as_messages, rows(count)) if path.stem == "messages" else rows(count)
    if path.suffix == ".parquet":
        import pyarrow as pa
        import pyarrow.parquet as pq

        with pq.ParquetWriter(path, pa.Table.from_pylist(list(rows(1))).schema) as parquet:
            while batch := [row for _, row in zip(range(20_000), records, strict=False)]:
                parquet.write_table(pa.Table.from_pylist(batch))
        return
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            writer = csv.DictWriter(file, list(next(rows(1))))
            writer.writeheader()
            writer.writerows(records)
        elif path.suffix == ".jsonl":
            file.writelines(json.dumps(record) + "\n" for record in records)
        else:
            file.writelines(("," if number else "[") + json.dumps(record) for number, record in enumerate(records))
            file.write("]")


def measure(path: Path, setup: str, records: str) -> str:
    program = MEASURE.format(setup=setup, records=records)
    count, seconds, megabytes = map(float, subprocess.check_output([sys.executable, "-c", program, path]).split())
    return f"{seconds / count * 1e6:.1f} | {megabytes:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", default=FILES, help=f"any of {', '.join(FILES)}")
    parser.add_argument("--turns", type=int, default=100_000)
    parser.add_argument("--no-baseline", action="store_true", help="the bare parse holds a whole .json in memory")
    arguments = parser.parse_args()
    print("| File | MB | Readers, µs a turn | Peak MB | Bare parse, µs a record | Peak MB |\n" + "|---" * 6 + "|")
    for name in arguments.files:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, name)
            write(path, arguments.turns)
            baseline = " | " if arguments.no_baseline else measure(path, *BASELINES[path.suffix])
            print(f"| {name} | {path.stat().st_size / 1e6:.0f} | {measure(path, *READERS)} | {baseline} |", flush=True)


if __name__ == "__main__":
    main()
