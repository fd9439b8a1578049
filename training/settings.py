"""The settings of encoder training, apart from the code that needs torch."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class EncoderSettings:
    base: str = "default"
    epochs: int = 3
    batch_size: int = 16
    learning_rate: float = 5e-5
    seed: int = 0
    device: str = "auto"
    layers: int | None = None  # keep only this many of the base's layers
    vocabulary: int | None = None  # keep only this many of its word pieces
    width: int | None = None  # keep only this many feed-forward units a layer, of a base that is one of our models
    frozen_share: float = 0.25  # the lowest layers, which are not trained
