"""Measure domain assignment on the model-written test sets, and false alarms and speed on real prompts."""

import argparse
import csv
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

from scipy.stats import binomtest

from labeler.domains import DomainAssigner
from labeler.domains.builtin import SENSITIVE
from labeler.readers import read_turns

DATA = Path(__file__).parents[1] / "data" / "domains"


def show(name: str, outcomes: list[bool]) -> None:
    low, high = binomtest(sum(outcomes), len(outcomes)).proportion_ci(method="wilson")
    print(f"{name}: {sum(outcomes)}/{len(outcomes)} = {sum(outcomes) / len(outcomes):.1%} ({low:.1%} to {high:.1%})")


def assign(rows: list[dict[str, str]]) -> Iterator[str]:
    """Rows form conversations (by model, if unnamed), so a mistake is passed on to the follow-ups after it."""
    tracker = DomainAssigner.load().tracker()
    for row in rows:
        (guess,) = DomainAssigner.load(provider=row.get("provider")).guess([row["prompt"]], [row["model"]])
        yield tracker.resolve(row.get("conversation") or row["model"], guess)[0]


def written(path: Path) -> None:
    with path.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    print(path.name)
    found = list(zip(rows, assign(rows), strict=True))
    right = [(row, (domain in SENSITIVE) == (row["domain"] in SENSITIVE)) for row, domain in found]
    show("sensitive or not", [ok for _, ok in right])
    show("  sensitive prompts", [ok for row, ok in right if row["domain"] in SENSITIVE])
    show("  ordinary prompts", [ok for row, ok in right if row["domain"] not in SENSITIVE])
    for kind in sorted({row["kind"] for row in rows}):
        show(f"  {kind}", [ok for row, ok in right if row["kind"] == kind])
    show("exact domain", [domain == row["domain"] for row, domain in found])


def real(assigner: DomainAssigner, inputs: list[str]) -> None:
    models = {turn.prompt: turn.model for turn in read_turns(inputs) if turn.prompt}
    # Prompts with an even checksum were looked at in development.
    prompts = [prompt for prompt in models if zlib.crc32(prompt.encode()) % 2]
    guesses = assigner.guess(prompts, [models[prompt] for prompt in prompts])
    show("real prompts marked sensitive", [guess.domain in SENSITIVE for guess in guesses])
    start = time.process_time()
    for _ in range(5):
        assigner.guess(list(models), list(models.values()))
    each = (time.process_time() - start) / (5 * len(models))
    print(f"{each * 1e6:.0f} microseconds a distinct prompt, of {sum(map(len, models)) / len(models):.0f} characters")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("transcripts", nargs="*", help="real transcripts on ordinary subjects")
    parser.add_argument("--written", type=Path, action="append", help="a CSV like dev.csv, in place of the test sets")
    arguments = parser.parse_args()
    start = time.process_time()
    assigner = DomainAssigner.load()
    assigner.guess(["Hello"])
    print(f"loaded in {time.process_time() - start:.2f} s")
    for path in arguments.written or sorted(DATA.glob("test*.csv")):
        written(path)
    if arguments.transcripts:
        real(assigner, arguments.transcripts)


if __name__ == "__main__":
    main()
