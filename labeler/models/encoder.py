"""The second stage: the fine-tuned encoder, on onnxruntime or, for a GPU, on torch."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from labeler.errors import InputError, missing_extra
from labeler.models import artefact
from labeler.models.tfidf import Floats

DEVICES = ("cpu", "cuda", "mps")


class Backend(Protocol):
    def logits(self, views: Sequence[list[int]]) -> Floats: ...


class OnnxBackend:
    """Runs one reply at a time, on the calling thread.

    Dynamic quantisation takes its range from the whole input, so in a batch a reply's result would depend on its
    neighbours. One unpadded reply already fills a core's matrix units, and callers use a thread for each core.
    """

    def __init__(self, path: Path) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(
            str(path),
            options,
            providers=["CPUExecutionProvider"],
            disabled_optimizers=["SkipLayerNormFusion"],  # The fused kernel is slower than the two that it replaces.
        )

    def logits(self, views: Sequence[list[int]]) -> Floats:
        inputs = ({"input_ids": np.array([view], dtype=np.int64)} for view in views)
        return np.concatenate([self._session.run(None, one)[0] for one in inputs])


class TorchBackend:
    """The same weights, in batches of similar length, and in half precision on a GPU."""

    def __init__(self, model: artefact.ModelFolder, device: str) -> None:
        from labeler.training.network import load_network

        network = load_network(model.file(artefact.ENCODER), model.file(artefact.CONFIG))
        self._network = network if device == "cpu" else network.half().to(device)
        self._lock = threading.Lock()

    def logits(self, views: Sequence[list[int]]) -> Floats:
        from labeler.training.network import predict

        with self._lock:
            return predict(self._network, views, batch_size=256).numpy()


def check_device(device: str) -> None:
    if device not in DEVICES:
        raise InputError(f"unknown device {device!r}; choose from {', '.join(DEVICES)}")
    if device == "cpu":
        return
    try:
        import torch
    except ImportError as error:
        raise missing_extra(f"--device {device}", "train") from error
    if not (torch.cuda.is_available() if device == "cuda" else torch.backends.mps.is_available()):
        raise InputError(f"--device {device}: torch {torch.__version__} finds no such GPU here; use --device cpu")


def load_backend(model: artefact.ModelFolder, device: str) -> Backend:
    return OnnxBackend(model.file(artefact.ENCODER)) if device == "cpu" else TorchBackend(model, device)
