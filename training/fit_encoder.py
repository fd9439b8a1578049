"""Fine-tuning the encoder: masked multi-head loss, class weights, early stopping and resumable checkpoints."""

from __future__ import annotations

import hashlib
import json
import logging
import math
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from datasets import Dataset
from safetensors.torch import load_file, save_file

from labeler.errors import InputError
from labeler.models.tfidf import Floats
from labeler.output import atomic_file
from labeler.training.network import Network, pad, predict
from labeler.training.settings import EncoderSettings

log = logging.getLogger(__name__)

# How much `refuses`, `meta`, `inability` and `partial` count in the loss.
_HEAD_WEIGHTS = (1.0, 1.0, 0.3, 0.3)
_PATIENCE = 3
_CHECKS_PER_EPOCH = 2
_CHECKPOINT_SECONDS = 120.0
_REPORT_SECONDS = 30.0
_TOKEN_DROPOUT = 0.04


@dataclass
class _Progress:
    fingerprint: str
    step: int = 0
    best_loss: float | None = None
    checks_since_best: int = 0


def make_dataset(views: Sequence[list[int]], targets: Floats, weights: Floats) -> Dataset:
    """`weights` is each row's chance of being drawn in an epoch, so that easy and repeated rows cost less time."""
    return Dataset.from_dict({"view": list(views), "target": targets.tolist(), "weight": weights.tolist()})


def masked_loss(
    logits: torch.Tensor, targets: torch.Tensor, positive_weights: torch.Tensor | None = None
) -> torch.Tensor:
    """Binary cross-entropy over the known targets. An unknown (NaN) one contributes no loss and no gradient."""
    losses = torch.nn.functional.binary_cross_entropy_with_logits(
        logits.float(), targets.nan_to_num(), pos_weight=positive_weights, reduction="none"
    )
    return (losses * ~targets.isnan() * losses.new_tensor(_HEAD_WEIGHTS)).sum(dim=1).mean()


def held_out_loss(logits: torch.Tensor, targets: torch.Tensor) -> float:
    """The loss at the best temperature. Calibration follows training, so mere overconfidence is no reason to stop."""
    return min(float(masked_loss(logits / temperature, targets)) for temperature in (1, 1.25, 1.5, 1.75, 2, 2.5))


def class_weights(targets: torch.Tensor) -> torch.Tensor:
    """Weigh each head's positives by the root of their rarity. Calibration takes the bias out again."""
    positives, negatives = targets.nansum(dim=0), (1 - targets).nansum(dim=0)
    return ((negatives + 1) / (positives + 1)).sqrt().clamp(0.5, 4)


def _plan(views: Sequence[list[int]], chances: Floats, settings: EncoderSettings) -> list[list[int]]:
    """Every batch of the run, fixed by the seed. Rows of similar length share a batch."""
    random, size = np.random.default_rng(settings.seed), settings.batch_size
    plan: list[list[int]] = []
    for _ in range(settings.epochs):
        drawn = random.permutation(np.flatnonzero(random.random(len(views)) < chances / chances.max())).tolist()
        batches = []
        for start in range(0, len(drawn), 16 * size):
            block = sorted(drawn[start : start + 16 * size], key=lambda row: len(views[row]))
            batches += [block[first : first + size] for first in range(0, len(block), size)]
        plan += [batches[index] for index in random.permutation(len(batches))]
    return plan


def _drop_tokens(view: list[int], random: np.random.Generator) -> list[int]:
    """Regularise by losing a few tokens of a longer text. On a CPU, ordinary dropout costs a third of the speed."""
    if len(view) < 32:
        return view
    keep = random.random(len(view)) >= _TOKEN_DROPOUT
    keep[[0, -1]] = True
    return np.asarray(view)[keep].tolist()


def _optimiser(network: Network, settings: EncoderSettings) -> torch.optim.Optimizer:
    """Train the heads and the upper layers. Frozen embeddings keep the languages aligned, and save time."""
    layers = network.layers()
    network.body.requires_grad_(False)
    layers[int(len(layers) * settings.frozen_share) :].requires_grad_(True)
    groups = [
        {"params": [parameter for parameter in layers.parameters() if parameter.requires_grad]},
        {"params": list(network.heads.parameters()), "lr": 10 * settings.learning_rate},
    ]
    return torch.optim.AdamW(groups, lr=settings.learning_rate, weight_decay=0.01, fused=True)


class _Checkpoints:
    """The trainable weights, optimiser state and position of a run, each file replaced atomically."""

    def __init__(self, folder: Path, network: Network, optimiser: torch.optim.Optimizer) -> None:
        self._latest, self._best = folder / "latest.safetensors", folder / "best.safetensors"
        self._network, self._optimiser = network, optimiser

    def _weights(self) -> dict[str, torch.Tensor]:
        return {name: value.detach().cpu() for name, value in self._network.named_parameters() if value.requires_grad}

    def save(self, progress: _Progress) -> None:
        tensors = self._weights()
        for index, state in self._optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{index}/{name}": value.cpu() for name, value in state.items()}
        tensors["progress"] = torch.tensor(list(json.dumps(asdict(progress)).encode()), dtype=torch.uint8)
        with atomic_file(self._latest) as scratch:
            save_file(tensors, scratch)

    def resume(self, fingerprint: str) -> _Progress:
        if not self._latest.exists():
            return _Progress(fingerprint)
        tensors = load_file(self._latest)
        progress = _Progress(**json.loads(bytes(tensors.pop("progress").tolist())))
        if progress.fingerprint != fingerprint:
            raise InputError(
                f"{self._latest.parent}: is from a run with other data or settings; delete it to start anew"
            )
        state: dict[int, dict[str, torch.Tensor]] = {}
        for key in [key for key in tensors if key.startswith("optimiser/")]:
            _, index, name = key.split("/")
            state.setdefault(int(index), {})[name] = tensors.pop(key)
        self._optimiser.load_state_dict({**self._optimiser.state_dict(), "state": state})
        self._network.load_state_dict(tensors, strict=False)
        log.info("Resuming from step %d", progress.step)
        return progress

    def save_best(self) -> None:
        with atomic_file(self._best) as scratch:
            save_file(self._weights(), scratch)

    def restore_best(self) -> None:
        if self._best.exists():
            self._network.load_state_dict(load_file(self._best), strict=False)


def fit_encoder(network: Network, train: Dataset, held_out: Dataset, settings: EncoderSettings, folder: Path) -> None:
    """Fine-tune `network` in place, and leave it with the weights that did best on `held_out`."""
    accelerator = Accelerator(cpu=settings.device == "cpu")
    columns, checks = train.to_dict(), held_out.to_dict()
    views, targets = columns["view"], torch.tensor(columns["target"])
    plan = _plan(views, np.array(columns["weight"], dtype=np.float32), settings)
    fingerprint = hashlib.sha256(json.dumps([asdict(settings), columns]).encode()).hexdigest()

    network.to(accelerator.device)
    optimiser = _optimiser(network, settings)
    checkpoints = _Checkpoints(folder, network, optimiser)
    progress = checkpoints.resume(fingerprint)
    warm_up = math.ceil(0.05 * len(plan))
    rates = [group["lr"] for group in optimiser.param_groups]
    model, optimiser = accelerator.prepare(network, optimiser)
    model.eval()  # This only switches dropout off; see `_drop_tokens`.
    positive_weights = class_weights(targets).to(accelerator.device)
    check_every = max(len(plan) // (settings.epochs * _CHECKS_PER_EPOCH), 1)
    began = saved = reported = time.monotonic()
    first_step, recent = progress.step, []

    while progress.step < len(plan) and progress.checks_since_best < _PATIENCE:
        rows, random = plan[progress.step], np.random.default_rng([settings.seed, progress.step])
        share = min((progress.step + 1) / warm_up, (len(plan) - progress.step) / max(len(plan) - warm_up, 1))
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * share
        batch = pad([_drop_tokens(views[row], random) for row in rows], network.body.config.pad_token_id or 0)
        logits = model(**{name: value.to(accelerator.device) for name, value in batch.items()})
        loss = masked_loss(logits, targets[rows].to(accelerator.device), positive_weights)
        accelerator.backward(loss)
        accelerator.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        progress.step += 1
        recent.append(loss.item())

        now = time.monotonic()
        if now - reported > _REPORT_SECONDS:
            left = (now - began) / (progress.step - first_step) * (len(plan) - progress.step)
            log.info("Step %d of %d, loss %.3f, %.0f min left", progress.step, len(plan), np.mean(recent), left / 60)
            reported, recent = now, []
        due = progress.step >= check_every and (len(plan) - progress.step) % check_every == 0
        checking = due and len(held_out) > 0
        if checking:
            error = held_out_loss(predict(network, checks["view"]), torch.tensor(checks["target"]))
            log.info("Step %d of %d, held-out loss %.4f", progress.step, len(plan), error)
            progress.checks_since_best += 1
            if progress.best_loss is None or error < progress.best_loss:
                progress.best_loss, progress.checks_since_best = error, 0
                checkpoints.save_best()
        if checking or now - saved > _CHECKPOINT_SECONDS or progress.step == len(plan):
            checkpoints.save(progress)
            saved = now
    checkpoints.restore_best()
