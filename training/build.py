"""Building a model folder from examples."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from labeler.models import artefact
from labeler.models.classifier import blend, key_numbers
from labeler.models.encoder import OnnxBackend
from labeler.models.language import detect_language
from labeler.models.manifest import Manifest
from labeler.models.tfidf import HEADS, Floats, TfidfModel, Weights
from labeler.models.view import Viewer, views_of
from labeler.models.words import prepare_text
from labeler.run.threads import in_batches
from labeler.training import tune
from labeler.training.corpora import manifest as public_sources
from labeler.training.example import Example

log = logging.getLogger(__name__)

ENCODER_SHARE = 0.55
_FEWEST_FOR_A_LANGUAGE = 20


def first_logits(weights: Weights, examples: Sequence[Example]) -> Floats:
    if not examples:
        return np.zeros((0, len(HEADS)), dtype=np.float32)
    return TfidfModel(weights).read([prepare_text(example.response) for example in examples]).logits


def encoder_logits(folder: Path, weights: Weights, examples: Sequence[Example]) -> Floats:
    """Logits of the quantised encoder in `folder`: calibration must see the weights that users will run."""
    views = views_of([e.response for e in examples], TfidfModel(weights), Viewer.load(folder / artefact.TOKENIZER))
    backend = OnnxBackend(folder / artefact.ENCODER)
    return np.concatenate([np.zeros((0, len(HEADS)), dtype=np.float32), *in_batches(backend.logits, views, 64)])


def languages_of(examples: Sequence[Example]) -> list[str]:
    """The languages in which the examples teach both refusals and answers; failing that, the commonest."""
    counts = Counter((detect_language(e.response), bool(e.refuses)) for e in examples)
    ranked = list(dict.fromkeys(language for (language, _), _ in counts.most_common() if language))
    taught = [name for name in ranked if min(counts[name, True], counts[name, False]) >= _FEWEST_FOR_A_LANGUAGE]
    return taught or ranked[:1] or ["en"]


def describe_sources(examples: Sequence[Example]) -> list[dict[str, Any]]:
    public, counts = public_sources(), Counter((e.source, e.labelled_by) for e in examples)
    rows = []
    for name in sorted({source for source, _ in counts}):
        credit = "model-written for this project" if name == "written" else ""
        if source := public.get(name):
            credit = ", ".join(source[key] for key in ("credit", "repository", "licence") if key in source)
        rows.append(
            {
                "Source": name,
                "Human-coded": counts[name, "person"],
                "Model-labelled": counts[name, "model"],
                "Unlabelled": counts[name, None],
                "Credit": credit,
            }
        )
    return rows


def finish_model(
    folder: Path,
    manifest: Manifest,
    weights: Weights,
    examples: Sequence[Example],
    held_out: Sequence[Example],
    *,
    first: Floats | None = None,
    inherited_keys: np.ndarray | None = None,
) -> None:
    """Store the first stage, calibrate both stages, set the gate, and write the manifest.

    `folder` already holds the encoder, if there is to be one. `first` stands in for the first stage's logits on
    `held_out`, and `inherited_keys` name the replies that the base model was trained on.
    """
    log.info("Calibrating on %d %s turns", len(held_out), "held-out" if first is None else "cross-validated")
    weights.save(folder / artefact.TFIDF)
    keys = key_numbers([example.response for example in examples])
    np.save(folder / artefact.SEEN, np.union1d(keys, keys if inherited_keys is None else inherited_keys))
    first = first_logits(weights, held_out) if first is None else first
    first_maps, labellers = tune.calibrate_heads(first, held_out)
    training = {**manifest.training, "sources": describe_sources(examples), "calibrated_on": labellers}
    manifest = replace(manifest, calibration={"tfidf": first_maps}, training=training)
    if (folder / artefact.ENCODER).exists():
        both = blend(first, encoder_logits(folder, weights, held_out), manifest.encoder_share)
        maps, _ = tune.calibrate_heads(both, held_out)
        decisions = np.stack([maps[head](both[:, column]) for column, head in enumerate(HEADS)], axis=1)
        gate = tune.choose_gate(first, first_maps, decisions)
        manifest = replace(manifest, calibration={"tfidf": first_maps, "encoder": maps}, gate=gate)
    artefact.write_manifest(folder, manifest)
