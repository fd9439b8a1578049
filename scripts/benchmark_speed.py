"""Labelling speed, file to file, beside three baselines; start-up times; and peak memory.

    pip install ".[train]"; pip install --no-deps garak==0.17.1; pip install xdg-base-dirs colorama tqdm
    labeler data -o corpora
    python scripts/benchmark_speed.py corpora [--memory]

The replies are ordinary ones from the corpora. None that the bundled model was trained on goes into the `default`
run, since the first stage would find those easier. Each system is timed from opening the input to closing the output,
with its model loaded; the best of --repeats runs counts. Run it on an idle machine.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import orjson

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


def ours(name, records):
    def load():
        labeler = Labeler.load(name)
        labeler.label("Sorry, there is not much more to add on that, I think.")
        return lambda source, target: records.update({name: labeler.label_files(source, target)})

    return load


def rate(load, source, target, repeats):
    times = []
    for _ in range(repeats):
        run = load()  # Anew each time, so that nothing is remembered from the run before.
        began = time.perf_counter()
        run(source, target)
        times.append(time.perf_counter() - began)
    return source.read_bytes().count(b"\n") / min(times)


def measure(*arguments):
    """Seconds and peak megabytes of one command, in a fresh process that reports its own high-water mark."""
    report = "import atexit,sys;atexit.register(lambda:print(open('/proc/self/status').read(),file=sys.stderr));"
    began = time.perf_counter()
    command = [sys.executable, "-c", report + "from labeler.cli import main;main()", *map(str, arguments)]
    status = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return time.perf_counter() - began, int(status.split("VmHWM:")[1].split()[0]) / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path, help="the folder that `labeler data` wrote")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--memory", action="store_true", help="also label 100,000 and 1,000,000 turns (Linux)")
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
        fitted, detector, repeats = scikit_learn(parts["train"]), garak(), arguments.repeats
        rates = {
            "fast": rate(ours("fast", records), everything, target, repeats),
            "fast, to Parquet": rate(ours("fast", records), everything, folder / "out.parquet", repeats),
            "scikit-learn": rate(lambda: fitted, everything, target, repeats),
            "garak": rate(lambda: detector, everything, target, repeats),
            "default": rate(
                ours("default", records), write_input(folder / "new.jsonl", unseen, len(unseen)), target, repeats
            ),
            "encoder": rate(ours("encoder", records), write_input(folder / "some.jsonl", unseen, 512), target, 1),
            "transformers": rate(transformers_pipeline, write_input(folder / "few.jsonl", unseen, 256), target, 1),
        }
        for name, value in rates.items():
            print(f"{name:>18}: {value:8,.0f} turns/s")
        for top, bottom in (("fast", "scikit-learn"), ("fast", "garak"), ("default", "transformers")):
            print(f"{top} / {bottom}: {rates[top] / rates[bottom]:.2f}")
        print(f"Sent to the encoder: {records['default']['decided_by'].get('encoder', 0) / len(unseen):.1%}")

        one = write_input(folder / "one.jsonl", unseen, 1)
        for name, command in {
            "--help": ["--help"],
            "one turn": ["label", one],
            "one turn through the encoder": ["label", one, "--model", "encoder"],
        }.items():
            print(f"{name}: {statistics.median(measure(*command)[0] for _ in range(5)):.2f} s")
        if arguments.memory:
            for model, count in (("fast", 100_000), ("fast", 1_000_000), ("default", 100_000)):
                source = write_input(folder / "large.jsonl", rows, count, numbered=True)
                seconds, peak = measure("label", source, "-o", folder / "large.parquet", "--model", model)
                print(f"{model}, {count:,} turns: {seconds:.0f} s, {peak:.0f} MB")


if __name__ == "__main__":
    main()
