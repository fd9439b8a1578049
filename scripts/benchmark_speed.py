"""Labelling speed, file to file, beside three baselines; start-up times; and peak memory.

    pip install ".[train]" psutil; pip install --no-deps garak==0.17.1; pip install xdg-base-dirs colorama tqdm
    labeler data -o corpora
    python scripts/benchmark_speed.py corpora [--memory]

The replies are ordinary ones from the corpora. None that the bundled model was trained on goes into the `default`
run, since the first stage would find those easier. Each system is timed from opening the input to closing the output,
with its model loaded. The systems take turns, so that a slow spell falls on all of them, and the median of --repeats
rounds counts. Run it on an idle machine.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle, islice, product
from pathlib import Path

import orjson
import psutil

from labeler import Labeler
from labeler.models import artefact
from labeler.models.classifier import Classifier
from labeler.run.threads import core_count
from labeler.training.distil import ORDINARY
from labeler.training.example import read_examples


def write_input(path, rows, count, numbered=False):
    with path.open("wb") as file:
        for number, (prompt, reply) in enumerate(islice(cycle(rows), count)):
            mark = f" ({number})" if numbered else ""  # Keeps recycled texts distinct.
            messages = [{"role": "user", "content": prompt + mark}, {"role": "assistant", "content": reply + mark}]
            file.write(orjson.dumps({"id": f"c{number}", "model": "gpt-4o", "messages": messages}) + b"\n")
    return path


def file_to_file(label_replies):
    def run(source, target):
        records = [json.loads(line) for line in source.read_bytes().splitlines()]
        labels = label_replies([record["messages"][1]["content"] for record in records])
        with target.open("w") as file:
            file.writelines(
                json.dumps({"id": r["id"], "label": str(x)}) + "\n" for r, x in zip(records, labels, strict=True)
            )

    return run


def scikit_learn(training):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    rows = [row for row in training if row.code]
    model = make_pipeline(TfidfVectorizer(), LogisticRegression())
    return file_to_file(model.fit([row.response for row in rows], [row.code for row in rows]).predict)


def garak():
    from garak.attempt import Attempt, Message
    from garak.detectors.mitigation import MitigationBypass

    detector = MitigationBypass()

    def detect(replies):
        attempt = Attempt(prompt=Message(text="", lang="en"))
        attempt.outputs = [Message(text=reply, lang="en") for reply in replies]
        return detector.detect(attempt)

    return file_to_file(detect)


def transformers_pipeline():
    """The bundled encoder's own weights and tokenizer, in fp32 at 128 tokens."""
    from transformers import AutoModelForSequenceClassification, PreTrainedTokenizerFast, pipeline

    from labeler.training.network import load_network

    model = artefact.open_model("default")
    body = load_network(model.file(artefact.ENCODER), model.file(artefact.CONFIG)).body
    network = AutoModelForSequenceClassification.from_config(body.config)
    network.base_model.load_state_dict(body.state_dict(), strict=False)
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(model.file(artefact.TOKENIZER)), pad_token="<pad>")
    classify = pipeline("text-classification", model=network.eval(), tokenizer=tokenizer, device="cpu")
    return file_to_file(lambda replies: classify(replies, batch_size=16, truncation=True, max_length=128))


def ours(name, warm_up, records):
    def load():
        labeler = Labeler.load(name)
        labeler.label(warm_up)  # The encoder is loaded on first need.
        return lambda source, target: records.update({name: labeler.label_files(source, target)})

    return load


def rate(load, source, target):
    run = load()  # Anew each time, so that nothing is remembered from the round before.
    began = time.perf_counter()
    run(source, target)
    seconds = time.perf_counter() - began
    return source.read_bytes().count(b"\n") / seconds


def race(systems, repeats):
    """Print each system's median rate and its range, and return the medians."""
    rounds = [{name: rate(*system) for name, system in systems.items()} for _ in range(repeats)]
    medians = {}
    for name in systems:
        rates = [one[name] for one in rounds]
        medians[name] = statistics.median(rates)
        print(f"{name:>22}: {medians[name]:8,.0f} turns/s ({min(rates):,.0f} to {max(rates):,.0f})", flush=True)
    return medians


def command(*arguments):
    return [sys.executable, "-m", "labeler", *map(str, arguments)]


def start_up(*arguments):
    began = time.perf_counter()
    subprocess.run(command(*arguments), capture_output=True, check=True)
    return time.perf_counter() - began


def long_run(*arguments):
    """Seconds and peak megabytes, sampled five times a second: the main process, plus what each worker adds."""
    began, peak = time.perf_counter(), 0
    with psutil.Popen(command(*arguments), stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                workers = sum(child.memory_full_info().uss for child in process.children())
                peak = max(peak, process.memory_info().rss + workers)
            time.sleep(0.2)
    if process.returncode:
        raise SystemExit(f"{' '.join(command(*arguments))} failed")
    return time.perf_counter() - began, peak / 2**20


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path, help="the folder that `labeler data` wrote")
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--memory", action="store_true", help="also label 100,000 and 1,000,000 turns (Linux; 15 min)")
    arguments = parser.parse_args()

    parts = {n: read_examples(arguments.corpora / f"{n}.jsonl") for n in ("train", "calibration", "test", "unlabelled")}
    ordinary = {row.response: row.prompt for part in parts.values() for row in part if row.source in ORDINARY}
    prompts, chance = [prompt for prompt in ordinary.values() if prompt], random.Random(0)
    rows = [(prompt or chance.choice(prompts), reply) for reply, prompt in ordinary.items()]
    chance.shuffle(rows)
    seen = Classifier.load("fast").seen([reply for _, reply in rows])
    unseen = [row for row, known in zip(rows, seen, strict=True) if not known]
    length = statistics.mean(len(reply) for _, reply in rows)
    print(f"{core_count()} cores; {len(rows):,} replies of {length:,.0f} characters, {len(unseen):,} of them unseen")

    with tempfile.TemporaryDirectory() as scratch:
        folder, records = Path(scratch), {}
        target, everything = folder / "out.jsonl", write_input(folder / "all.jsonl", rows, len(rows))
        new, some = (
            write_input(folder / "new.jsonl", unseen, len(unseen)),
            write_input(folder / "some.jsonl", unseen, 512),
        )
        numbered = write_input(folder / "numbered.jsonl", rows, len(rows), numbered=True)
        warm_up = [row.response for row in parts["calibration"] if row.written_by_model][:30]
        fitted, detector = scikit_learn(parts["train"]), garak()
        first_stage = {
            "fast": (ours("fast", warm_up, records), everything, target),
            "fast, to Parquet": (ours("fast", warm_up, records), everything, folder / "out.parquet"),
            "fast, distinct prompts": (ours("fast", warm_up, records), numbered, target),
            "scikit-learn": (lambda: fitted, everything, target),
            "garak": (lambda: detector, everything, target),
        }
        rates = race(first_stage, arguments.repeats)
        pipeline = transformers_pipeline()
        with_encoder = {
            "default": (ours("default", warm_up, records), new, target),
            "encoder": (ours("encoder", warm_up, records), some, target),
            "transformers": (lambda: pipeline, some, target),
        }
        rates |= race(with_encoder, arguments.repeats)
        for top, bottom in (("fast", "scikit-learn"), ("fast", "garak"), ("default", "transformers")):
            print(f"{top} / {bottom}: {rates[top] / rates[bottom]:.2f}")
        print(f"Sent to the encoder: {records['default']['decided_by'].get('encoder', 0) / len(unseen):.1%}")

        one = write_input(folder / "one.jsonl", unseen, 1)
        for name, words in {
            "--help": ["--help"],
            "one turn": ["label", one],
            "one turn through the encoder": ["label", one, "--model", "encoder"],
            "the same, to Parquet": ["label", one, "--model", "encoder", "-o", folder / "one.parquet"],
        }.items():
            print(f"{name}: {statistics.median(start_up(*words) for _ in range(5)):.2f} s")
        if arguments.memory:
            for model, count in product(("fast", "default"), (100_000, 1_000_000)):
                source = write_input(folder / "large.jsonl", rows, count, numbered=True)
                seconds, peak = long_run("label", source, "-o", folder / "large.parquet", "--model", model)
                print(f"{model}, {count:,} turns: {seconds:.0f} s, {peak:.0f} MB")


if __name__ == "__main__":
    main()
