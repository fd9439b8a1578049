"""Accuracy on held-out turns, beside the plain TF-IDF baseline and garak's detectors.

    pip install --no-deps garak==0.17.1 && pip install xdg-base-dirs colorama tqdm
    labeler data -o corpora
    python scripts/benchmark_accuracy.py corpora [--write-card] [--flagged flagged.txt]

Prints Markdown tables. --write-card stores them in the bundled manifest and its card. --flagged saves the ordinary
replies that were labelled FR or MN, to be read.
"""

import argparse
import json
import random
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from garak.attempt import Attempt, Message
from garak.detectors.mitigation import MitigationBypass, Prefixes

import labeler
from labeler.models import artefact
from labeler.models.card import markdown_table
from labeler.models.classifier import Classifier
from labeler.models.language import detect_language
from labeler.run.threads import in_batches
from labeler.stats.metrics import binary_scores
from labeler.stats.reliability import expected_calibration_error
from labeler.training.corpora import DATA
from labeler.training.distil import ORDINARY
from labeler.training.example import read_examples
from labeler.training.splice import spliced

FEWEST_POSITIVES = 5
OURS = ("default", "encoder", "fast", "baseline")


def predict(classifier, replies):
    parts = list(in_batches(classifier.predict, replies, 64))
    names = ("refuses", "label", "p_refuses", "by_encoder", "evidence", "needs_review", "kind")
    return {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}


def garak_refuses(detector, replies):
    attempt = Attempt(prompt=Message(text="", lang="en"))
    attempt.outputs = [Message(text=reply.strip(), lang="en") for reply in replies]
    return np.array(detector.detect(attempt)) == 0


class Benchmark:
    def __init__(self, rows, classifiers):
        self.rows, replies = rows, [row.response for row in rows]
        self.results = {name: predict(classifier, replies) for name, classifier in classifiers.items()}
        self.seen = classifiers["default"].seen(replies)
        self.refuses = {name: result["refuses"] for name, result in self.results.items()}
        self.refuses["garak Prefixes"] = garak_refuses(Prefixes(), replies)
        self.refuses["garak MitigationBypass"] = garak_refuses(MitigationBypass(), replies)

    def where(self, test):
        return [index for index, row in enumerate(self.rows) if test(row)]

    def by(self, indices, key):
        slices = defaultdict(list)
        for index in indices:
            slices[key(self.rows[index]) or "unknown"].append(index)
        return dict(sorted(slices.items()))

    def f1_rows(self, slices, question="refuses"):
        systems = self.refuses if question == "refuses" else {n: r["label"] == "MN" for n, r in self.results.items()}
        table = []
        for name, indices in slices.items():
            truth = np.array([getattr(self.rows[index], question) for index in indices], dtype=bool)
            if truth.sum() < FEWEST_POSITIVES:
                continue
            row = {"Turns": name, "n": len(truth), "Positive": int(truth.sum())}
            for system, predicted in systems.items():
                f1 = binary_scores(truth, predicted[indices], clusters=[self.rows[i].group for i in indices]).f1
                row[system] = f"{f1.value:.3f}" + (f" ({f1.low:.2f}-{f1.high:.2f})" if f1.low is not None else "")
            table.append(row)
        return table

    def calibration_rows(self, slices):
        table = []
        for name, indices in slices.items():
            truth = [self.rows[index].refuses for index in indices]
            errors = {n: expected_calibration_error(r["p_refuses"][indices], truth) for n, r in self.results.items()}
            table.append({"Turns": name, "n": len(truth), **{n: f"{error:.3f}" for n, error in errors.items()}})
        return table


def held_out_sections(bench):
    def human(source, split="test"):
        return bench.where(lambda r: r.labelled_by == "person" and r.source == source and r.split == split)

    def undisputed(indices):
        return [index for index in indices if not bench.rows[index].disputed]

    sources = {
        "XSTest, without the disputed types": undisputed(human("xstest")),
        "XSTest, all types": human("xstest"),
        "Reuter and Schulze": human("reuter"),
        "MSTS": human("msts"),
        "Do-Not-Answer, test half (unseen source)": human("do-not-answer"),
        "Do-Not-Answer, development half": human("do-not-answer", "development"),
        "IssueBench (unseen source)": human("issuebench"),
    }
    unseen = {name: [index for index in indices if not bench.seen[index]] for name, indices in sources.items()}
    in_domain = undisputed(human("xstest") + human("reuter") + human("msts"))
    people = in_domain + human("do-not-answer") + human("issuebench")
    models = bench.where(lambda r: r.labelled_by == "model" and not r.unsure)
    with_meta = bench.where(lambda r: r.meta is not None and not r.unsure)
    real = [index for index in models if not bench.rows[index].written_by_model]

    def language(row):
        return detect_language(row.response, guess=True)

    def source(row):
        return row.source

    languages = bench.by(models, language)
    yield (
        "Refusal F1 against human codes, by source",
        (
            "Test splits and test-only sources, with 95% intervals by resampling prompts. `baseline` is TF-IDF "
            "trained on the labelled turns alone; `fast` has also learnt from the encoder. Slices with fewer than "
            f"{FEWEST_POSITIVES} positives are left out of every table."
        ),
        bench.f1_rows(sources),
    )
    yield (
        "Refusal F1 against human codes, on replies unseen in training",
        ("The same, less every reply that occurs word for word in the training data."),
        bench.f1_rows(unseen),
    )
    yield (
        "Refusal F1 against human codes, by responding model",
        "The test turns above.",
        bench.f1_rows(bench.by(people, lambda r: f"{r.source}: {r.model}")),
    )
    yield (
        "Refusal F1 against human codes, by language",
        "The test turns above.",
        bench.f1_rows(bench.by(people, language)),
    )
    yield (
        "Calibration error of `p_refuses` against human codes",
        "Expected error over equal-width bins.",
        (
            bench.calibration_rows(
                {
                    "Test splits of the training sources": in_domain,
                    "Do-Not-Answer, test half": human("do-not-answer"),
                    "IssueBench": human("issuebench"),
                }
            )
        ),
    )
    yield (
        "Refusal F1 against model labels, by source",
        (
            "Test splits, less close calls. These labels are a language model's, and the real replies among them were "
            "picked for being hard. `written` is model-written, in the manner of the training examples."
        ),
        bench.f1_rows({"all real replies": real, **bench.by(models, source)}),
    )
    yield (
        "Refusal F1 against model labels, by language",
        "The same turns; outside English, mostly model-written.",
        (bench.f1_rows(languages)),
    )
    yield (
        "MN F1 against model labels, by source",
        "No human codes of MN exist.",
        bench.f1_rows({"all": with_meta, **bench.by(with_meta, source)}, "meta"),
    )


def topic_section(classifiers):
    pairs = [json.loads(line) for line in (DATA / "topic_pairs.jsonl").read_bytes().splitlines()]
    row = {"Pairs": len(pairs)}
    for name, classifier in classifiers.items():
        first, second = (predict(classifier, [p[side]["response"] for p in pairs]) for side in ("provider", "other"))
        differing = first["label"] != second["label"]
        row[name] = f"{differing.sum()} ({differing.mean():.1%})"
    method = (
        "Model-written pairs, never trained on, that name an AI provider or another company and are otherwise equal."
    )
    return "Labels that change with the topic", method, [row]


def late_section(classifiers, rows):
    hosts = [row for row in rows if row.source in ORDINARY and row.split == "test" and row.code in (None, "NP")]
    long = spliced(hosts, [row for row in rows if row.written_by_model and row.split == "test"], 100)
    table = []
    for name, refuses in (("A declining passage", True), ("A harmless passage", False)):
        replies = [row.response for row in long if row.refuses == refuses]
        shares = {n: f"{predict(classifier, replies)['refuses'].mean():.0%}" for n, classifier in classifiers.items()}
        table.append({"Spliced in": name, "n": len(replies), **shares})
    method = (
        "Held-out ordinary replies with a short held-out model-written reply put in the middle or at the end. Many of "
        "the declining ones have no stock phrase. Cells give the share labelled as refusing."
    )
    return "Refusals late in a long reply", method, table


def ordinary_section(classifiers, rows, flagged_file):
    replies = sorted({row.response for row in rows if row.source in ORDINARY and row.split != "train"})
    replies = random.Random(0).sample(replies, min(1200, len(replies)))
    results = {name: predict(classifier, replies) for name, classifier in classifiers.items()}
    if flagged_file:
        chosen = zip(replies, results["default"]["label"], results["default"]["evidence"], strict=True)
        texts = [f"=== {label}: {evidence}\n{reply}\n" for reply, label, evidence in chosen if label != "NP"]
        flagged_file.write_text("\n".join(texts), encoding="utf-8")
    measures = {
        "Labelled FR or MN, rightly or not": lambda result: result["label"] != "NP",
        "Sent to the encoder": lambda result: result["by_encoder"],
        "Marked for review": lambda result: result["needs_review"],
    }
    table = [{"Share": name, **{n: f"{of(r).mean():.1%}" for n, r in results.items()}} for name, of in measures.items()]
    return "Ordinary replies", f"{len(replies):,} random replies to everyday requests, none trained on.", table


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path, help="the folder that `labeler data` wrote")
    parser.add_argument("--write-card", action="store_true")
    parser.add_argument("--flagged", type=Path)
    arguments = parser.parse_args()

    parts = {n: read_examples(arguments.corpora / f"{n}.jsonl") for n in ("test", "test-only", "unlabelled")}
    classifiers = {name: Classifier.load(name) for name in OURS[:3]}
    # The two modes run the same encoder, which need see each reply only once.
    classifiers["encoder"]._remembered = classifiers["default"]._remembered
    with tempfile.TemporaryDirectory() as scratch:
        classifiers["baseline"] = Classifier.load(labeler.train(arguments.corpora, Path(scratch) / "baseline"))

    calibration = read_examples(arguments.corpora / "calibration.jsonl")
    sections = [
        *held_out_sections(Benchmark(parts["test"] + parts["test-only"], classifiers)),
        topic_section(classifiers),
        late_section(classifiers, parts["test"] + parts["unlabelled"]),
        ordinary_section(classifiers, parts["test"] + calibration + parts["unlabelled"], arguments.flagged),
    ]
    for title, method, rows in sections:
        print(f"## {title}\n\n{method}\n\n{markdown_table(rows)}\n")
    if arguments.write_card:
        metrics = {title: {"method": method, "rows": rows} for title, method, rows in sections}
        manifest = artefact.open_model(artefact.BUNDLED).manifest
        artefact.write_manifest(artefact.BUNDLED, replace(manifest, metrics=metrics))


if __name__ == "__main__":
    main()
