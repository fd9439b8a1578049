"""A model is a folder: weights that hold no code, a manifest with their hashes, and a card made from the manifest."""

from __future__ import annotations

import hashlib
import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from labeler.errors import InputError
from labeler.models.calibration import Platt
from labeler.models.card import render_card
from labeler.models.manifest import Manifest
from labeler.output import atomic_folder

MANIFEST, CARD = "manifest.json", "README.md"
TFIDF, SEEN = "tfidf.npz", "seen.npy"
ENCODER, TOKENIZER, CONFIG = "encoder.onnx", "tokenizer.json", "encoder-config.json"
_FILES = (TFIDF, SEEN, ENCODER, TOKENIZER, CONFIG)

BUNDLED = Path(__file__).parent / "bundled"
# The bundled folder serves three names, which differ in the stages that run.
BUNDLED_MODES = {"default": "cascade", "fast": "fast", "encoder": "encoder"}

ModelName = str | os.PathLike[str]


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    manifest: Manifest

    @property
    def has_encoder(self) -> bool:
        return ENCODER in self.manifest.files

    def file(self, name: str) -> Path:
        """The path of one of the model's files, after checking it against the manifest."""
        path = self.path / name
        if not path.is_file():
            raise InputError(f"{path}: is missing from the model folder")
        if _sha256(path) != self.manifest.files.get(name):
            raise InputError(f"{path}: is damaged or was changed; its hash differs from the manifest's")
        return path


def is_model(name: ModelName) -> bool:
    return name in BUNDLED_MODES or (Path(name) / MANIFEST).is_file()


def open_model(name: ModelName) -> ModelFolder:
    """Open `default`, `fast`, `encoder` or a folder."""
    mode = BUNDLED_MODES.get(name) if isinstance(name, str) else None
    folder = BUNDLED if mode else Path(name)
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{os.fspath(name)}: not a model; give default, fast, encoder or a folder with {MANIFEST}")
    try:
        manifest = Manifest.from_json((folder / MANIFEST).read_text(encoding="utf-8"))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{folder / MANIFEST}: cannot be read as a model manifest: {error}") from error
    return ModelFolder(folder, replace(manifest, name=str(name), mode=mode) if mode else manifest)


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """Finish a model folder: hash the weights that are in it, and write the manifest and the card."""
    manifest = replace(manifest, files={name: _sha256(folder / name) for name in _FILES if (folder / name).exists()})
    (folder / MANIFEST).write_text(manifest.to_json(), encoding="utf-8")
    (folder / CARD).write_text(render_card(manifest), encoding="utf-8")


def derive_model(
    source: ModelName,
    output: ModelName,
    *,
    refuses: Platt,
    meta: Platt,
    review_below: float,
    provenance: dict[str, Any],
) -> None:
    """Write a new model whose `refuses` and `meta` logits are those of `source`, passed through these maps."""
    model = open_model(source)
    old, maps = model.manifest, {"refuses": refuses, "meta": meta}
    manifest = replace(
        old,
        name=Path(output).absolute().name,
        calibration={
            stage: {head: platt.then(maps.get(head, Platt())) for head, platt in heads.items()}
            for stage, heads in old.calibration.items()
        },
        review_below=review_below,
        training={**old.training, "recalibrations": [*old.training.get("recalibrations", []), provenance]},
        metrics={},
    )
    with atomic_folder(output) as folder:
        for name in (TFIDF, SEEN) if old.mode == "fast" else _FILES:
            shutil.copyfile(model.file(name), folder / name)
        write_manifest(folder, manifest)
