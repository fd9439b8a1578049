"""Rebuild the bundled models from prepared corpora. On two cores this takes about two hours.

    labeler data -o corpora
    python scripts/rebuild_models.py corpora

Each step keeps its result under --work and is skipped when that is there, so a stopped run carries on. Afterwards,
scripts/benchmark_accuracy.py --write-card puts the figures into the model card.
"""

import argparse
import logging
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from labeler.models import artefact
from labeler.models.classifier import blend
from labeler.models.manifest import LANGUAGES, Manifest
from labeler.models.tfidf import TfidfModel, Weights
from labeler.output import atomic_folder
from labeler.training import build, distil
from labeler.training.example import read_examples
from labeler.training.fit_tfidf import fit_tfidf
from labeler.training.settings import EncoderSettings
from labeler.training.splice import spliced

WIDE = EncoderSettings(
    base="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    layers=8,
    vocabulary=52_000,
    epochs=5,
    learning_rate=8e-5,
)
NARROW = EncoderSettings(width=512, epochs=4, learning_rate=8e-5)
# The encoder's weight beside a first stage that has learnt from it. Held-out errors are level from 0.35 to 0.55, and
# with less weight it overturns fewer clear answers, so the gate can be narrower.
DISTILLED_SHARE = 0.35

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("corpora", type=Path, help="the folder that `labeler data` wrote")
parser.add_argument("--work", type=Path, default=Path("work"))
parser.add_argument("--wide", type=Path, help="a model folder whose encoder stands in for the result of step 2")
parser.add_argument("--output", type=Path, default=artefact.BUNDLED)
arguments = parser.parse_args()
logging.basicConfig(format="%(asctime)s %(message)s")
logging.getLogger("labeler").setLevel(logging.INFO)
work = arguments.work
work.mkdir(parents=True, exist_ok=True)

labelled = read_examples(arguments.corpora / "train.jsonl")
held_out = read_examples(arguments.corpora / "calibration.jsonl")
pool = read_examples(arguments.corpora / "unlabelled.jsonl")
unlabelled = list({example.response: example for example in pool if example.split == "train"}.values())
hosts = [example for example in labelled if example.source in distil.ORDINARY and example.code == "NP"]
labelled += spliced(hosts, [example for example in labelled if example.written_by_model], 900)


def fine_tune(name, examples, settings):
    from labeler.training.encoder_stage import train_encoder

    if not (work / name).exists():
        with atomic_folder(work / name) as folder:
            description = train_encoder(
                examples,
                held_out,
                TfidfModel(finder),
                settings,
                folder=folder,
                checkpoints=work / f"{name}.checkpoints",
                vocabulary_texts=[example.response for example in unlabelled],
            )
            artefact.write_manifest(folder, Manifest(name, {}, training={"encoder": description}))
    return work / name


def taught_by(encoder, students, name):
    """`students`, with the labels that they lack filled in by the blend of both stages."""
    if not (work / name).exists():
        logits = build.first_logits(finder, students), build.encoder_logits(encoder, finder, students)
        np.save(work / name, blend(*logits, build.ENCODER_SHARE))
    return distil.taught(students, np.load(work / name))


# 1. A first stage, which finds the passage that the encoder reads.
if not (work / "finder.npz").exists():
    negatives = distil.ordinary_negatives(unlabelled, fit_tfidf(labelled), 8000)
    fit_tfidf(labelled + negatives).save(work / "finder.npz")
finder = Weights.load(work / "finder.npz")

# 2. The encoder, at its full width.
wide = arguments.wide or fine_tune("wide", labelled + distil.ordinary_negatives(unlabelled, finder, 1200), WIDE)

# 3. The same encoder narrowed, and trained again on the labels and on what the wide one says of unlabelled replies.
lessons = taught_by(wide, distil.instructive(unlabelled, finder, 3000, 3000), "wide.npy")
encoder = fine_tune("narrow", labelled + lessons, replace(NARROW, base=str(wide)))

# 4. Distillation: the first stage's heads are refitted to what both stages say of the whole pool. A first stage that
# agrees with the encoder has to pass it fewer turns.
examples = [example for example in labelled if example.meta is not None]
examples += taught_by(encoder, [example for example in labelled if example.meta is None] + unlabelled, "narrow.npy")
weights = fit_tfidf(examples, finder)

# 5. Calibration, the gate and the manifest.
arguments.output.mkdir(parents=True, exist_ok=True)
for name in (artefact.ENCODER, artefact.TOKENIZER, artefact.CONFIG):
    shutil.copyfile(encoder / name, arguments.output / name)
description = artefact.open_model(encoder).manifest.training["encoder"] | {"base": WIDE.base}
manifest = Manifest(
    "default",
    {},
    mode="cascade",
    encoder_share=DISTILLED_SHARE,
    languages=LANGUAGES,
    training={"encoder": description},
)
build.finish_model(arguments.output, manifest, weights, examples, held_out)
