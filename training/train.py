"""Training a model on coded turns."""

from __future__ import annotations

import logging
import os
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from labeler.errors import InputError, missing_extra
from labeler.models import artefact
from labeler.models.encoder import check_device
from labeler.models.manifest import Manifest
from labeler.models.tfidf import HEADS, Floats, TfidfModel, Weights
from labeler.output import atomic_folder, require_new_folder
from labeler.paths import PathLike, path_list
from labeler.readers import ReadOptions
from labeler.training import build, splits
from labeler.training.coded import load_coded
from labeler.training.example import Example
from labeler.training.fit_tfidf import fit_tfidf
from labeler.training.settings import EncoderSettings

log = logging.getLogger(__name__)

_FOLDS = 5
# With fewer held-out turns than this, a gate would be a guess, and every turn goes through the encoder.
_FEWEST_FOR_A_GATE = 500
# An inherited first stage has not seen the user's codes, so it gets little say.
_INHERITED_ENCODER_SHARE = 0.85


def _folds(examples: Sequence[Example], seed: int) -> np.ndarray:
    """A fold for each row, with groups kept whole unless there are too few of them, as in one long conversation."""
    groups = sorted({example.group for example in examples})
    random = np.random.default_rng(seed)
    if len(groups) < 2 * _FOLDS:
        return random.permutation(len(examples)) % _FOLDS
    fold_of = dict(zip(groups, random.permutation(len(groups)) % _FOLDS, strict=True))
    return np.array([fold_of[example.group] for example in examples])


def _out_of_fold_logits(examples: Sequence[Example], seed: int) -> Floats:
    """Each row's logits from a first stage that never saw it, so that a small set can both train and calibrate."""
    folds, logits = _folds(examples, seed), np.zeros((len(examples), len(HEADS)), dtype=np.float32)
    for fold in np.unique(folds):
        weights = fit_tfidf(list(compress(examples, folds != fold)))
        logits[folds == fold] = build.first_logits(weights, list(compress(examples, folds == fold)))
    return logits


def _hold_out(examples: Sequence[Example], seed: int) -> tuple[list[Example], list[Example]]:
    """Keep the prepared splits, and hold out a fifth of the other rows; of all rows, where none is for calibration."""
    is_split = any(example.split == splits.CALIBRATION for example in examples)
    loose = [example for example in examples if not (example.split and is_split)]
    held = {id(example) for example, fold in zip(loose, _folds(loose, seed), strict=True) if fold == 0}
    held |= {id(example) for example in examples if example.split == splits.CALIBRATION}
    return [e for e in examples if id(e) not in held], [e for e in examples if id(e) in held]


def _check_classes(examples: Sequence[Example], names: str) -> None:
    answers = {(e.refuses and not e.meta, e.meta or False) for e in examples if e.split != splits.CALIBRATION}
    if len(answers) < 2:
        raise InputError(f"{names}: training needs turns of at least two of the codes NP, FR and MN")


def _train_tfidf(examples: list[Example], folder: Path, manifest: Manifest, seed: int) -> None:
    if any(example.split == splits.CALIBRATION for example in examples):
        fitted, held_out = _hold_out(examples, seed)
        build.finish_model(folder, manifest, fit_tfidf(fitted), fitted, held_out)
    else:
        logits = _out_of_fold_logits(examples, seed)
        build.finish_model(folder, manifest, fit_tfidf(examples), examples, examples, first=logits)


def _train_encoder(
    examples: list[Example], folder: Path, manifest: Manifest, settings: EncoderSettings, checkpoints: Path
) -> None:
    try:
        from labeler.training.encoder_stage import train_encoder
    except ImportError as error:
        raise missing_extra("--arch encoder", "train") from error
    fitted, held_out = _hold_out(examples, settings.seed)
    inherited_keys = None
    if artefact.is_model(settings.base):
        start = artefact.open_model(settings.base)
        weights, inherited_keys = Weights.load(start.file(artefact.TFIDF)), np.load(start.file(artefact.SEEN))
        languages = list(dict.fromkeys([*start.manifest.languages, *manifest.languages]))
        manifest = replace(manifest, mode="encoder", encoder_share=_INHERITED_ENCODER_SHARE, languages=languages)
    else:
        weights = fit_tfidf(fitted)
        mode = "cascade" if len(held_out) >= _FEWEST_FOR_A_GATE else "encoder"
        manifest = replace(manifest, mode=mode, encoder_share=build.ENCODER_SHARE)
    description = train_encoder(fitted, held_out, TfidfModel(weights), settings, folder=folder, checkpoints=checkpoints)
    manifest = replace(manifest, training={"encoder": description})
    build.finish_model(folder, manifest, weights, fitted, held_out, inherited_keys=inherited_keys)


def train(
    coded: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    arch: str = "tfidf",
    base: PathLike | None = None,
    epochs: int = 3,
    batch_size: int = 16,
    learning_rate: float = 5e-5,
    layers: int | None = None,
    seed: int = 0,
    device: str = "auto",
    options: ReadOptions | None = None,
) -> Path:
    """Train on files of codes and on folders from `labeler data`, and write a model folder for `--model`.

    `base` is a hub name, a folder or, by default, the bundled model. It and the settings after it are for
    `arch="encoder"`, whose run carries on from its last checkpoint when it is called again.
    """
    if arch not in ("tfidf", "encoder"):
        raise InputError(f"unknown architecture {arch!r}; choose tfidf or encoder")
    if arch == "tfidf" and (base or layers):
        raise InputError("--base and --layers need --arch encoder")
    if min(epochs, batch_size, learning_rate, 1 if layers is None else layers) <= 0:
        raise InputError("epochs, batch size, learning rate and layers must be positive")
    if device != "auto":
        check_device(device)
    target = Path(output).absolute()
    require_new_folder(output)
    paths = path_list(coded)
    examples = load_coded(paths, options)
    _check_classes(examples, ", ".join(map(str, paths)))
    if not any(example.meta for example in examples):
        log.warning("No turn is coded MN, so this training teaches nothing of it")
    log.info("Training on %s turns", f"{len(examples):,}")

    manifest = Manifest(target.name, {}, languages=build.languages_of(examples))
    checkpoints = target.with_name(target.name + ".checkpoints")
    with atomic_folder(target) as folder:
        if arch == "tfidf":
            _train_tfidf(examples, folder, manifest, seed)
        else:
            start = os.fspath(base or "default")
            settings = EncoderSettings(start, epochs, batch_size, learning_rate, seed, device, layers)
            _train_encoder(examples, folder, manifest, settings, checkpoints)
    if arch == "encoder":
        shutil.rmtree(checkpoints, ignore_errors=True)
    return Path(output)
