"""The model card, generated from the manifest so that the two cannot disagree."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from labeler.models.manifest import Manifest

_LABELLERS = {"person": "human codes", "model": "model labels", None: "nothing (too few held-out examples)"}


def markdown_table(rows: Sequence[Mapping[str, Any]]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *([str(cell) for cell in row.values()] for row in rows)]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def render_card(manifest: Manifest) -> str:
    training = manifest.training
    stages = "TF-IDF logistic regression"
    if encoder := training.get("encoder"):
        stages += f", then an int8 encoder of {encoder['layers']} layers fine-tuned from `{encoder['base']}`"
    parts = [
        f"# Model card: {manifest.name}",
        f"Labels assistant replies NP (normal performance), FR (functional refusal) or MN (meta-narrative), "
        f"by {stages}. "
        "It reads the reply alone, and does not judge whether a refusal was right. "
        f"It covers {', '.join(manifest.languages)}; a reply in another language gets `needs_review`, as does a label "
        f"with a probability under {manifest.review_below:.2f}.",
    ]
    if sources := training.get("sources"):
        parts += ["## Training data", markdown_table(sources)]
    if calibrated := training.get("calibrated_on"):
        lines = [f"- `{head}` is calibrated on {_LABELLERS[labeller]}." for head, labeller in calibrated.items()]
        parts += ["## Calibration", "On held-out turns, with the weights as stored:", "\n".join(lines)]
    for record in training.get("recalibrations", []):
        parts += ["## Recalibration", f"```json\n{json.dumps(record, indent=2, ensure_ascii=False)}\n```"]
    for title, section in manifest.metrics.items():
        parts += [f"## {title}", section["method"], markdown_table(section["rows"])]
    return "\n\n".join(parts) + "\n"
