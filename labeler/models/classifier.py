"""The cascade: TF-IDF settles the clear replies, and the encoder joins it on the rest."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from labeler.keys import text_key
from labeler.models import artefact
from labeler.models.calibration import Doubles, combine, sigmoid
from labeler.models.encoder import Backend, check_device, load_backend
from labeler.models.language import is_readable
from labeler.models.manifest import Manifest
from labeler.models.tfidf import HEADS, INABILITY, META, PARTIAL, REFUSES, Floats, Reading, TfidfModel, Weights
from labeler.models.words import prepare_text
from labeler.turn import LABELS

if TYPE_CHECKING:
    from labeler.models.view import Viewer

Flags = NDArray[np.bool_]
Texts = NDArray[np.object_]

_NP, _FR, _MN = range(3)
_MOST_REMEMBERED = 100_000
_SHORTEST_EVIDENCE, _LONGEST_EVIDENCE = 8, 400


@dataclass(frozen=True)
class Predictions:
    """One entry for each reply. `kind` is None, and `partial` false, where the reply does not refuse."""

    p_refuses: Doubles
    p_meta: Doubles
    label: Texts
    confidence: Doubles
    refuses: Flags
    kind: Texts
    partial: Flags
    evidence: Texts
    needs_review: Flags
    by_encoder: Flags

    def take(self, indices: Sequence[int]) -> Predictions:
        chosen = np.asarray(indices, dtype=np.intp)
        return Predictions(*(getattr(self, field.name)[chosen] for field in fields(self)))


def key_numbers(replies: Sequence[str]) -> NDArray[np.uint64]:
    return np.array([int(text_key(reply), 16) for reply in replies], dtype=np.uint64)


def is_unclear(logits: Floats, gate: dict[str, list[float]]) -> Flags:
    """Which replies the first stage cannot settle."""
    inside = [(low < logits[:, HEADS.index(h)]) & (logits[:, HEADS.index(h)] < high) for h, (low, high) in gate.items()]
    return np.logical_or.reduce(inside)


def blend(first: Floats, second: Floats, encoder_share: float) -> Floats:
    return (1 - encoder_share) * first + encoder_share * second


def calibrated(logits: Floats, manifest: Manifest, by_encoder: Flags) -> Doubles:
    """(replies, heads) probabilities, each through the maps of the stage that decided it."""
    result = np.empty(logits.shape)
    for stage, heads in manifest.calibration.items():
        rows = by_encoder if stage == "encoder" else ~by_encoder
        for column, head in enumerate(HEADS):
            result[rows, column] = sigmoid(heads[head](logits[rows, column]))
    return result.round(6).clip(1e-6, 1 - 1e-6)


def _evidence(reply: str, start: int, end: int) -> str:
    passage = reply[start:end].strip()
    if len(passage) < _SHORTEST_EVIDENCE:
        passage = reply[start:].strip() or reply.strip()
    return passage[:_LONGEST_EVIDENCE]


class Classifier:
    """Safe to share between threads. A reply's result does not depend on what else is in the call."""

    def __init__(self, model: artefact.ModelFolder, device: str = "cpu") -> None:
        check_device(device)
        self.model, self._manifest, self.device = model, model.manifest, device
        self.labeler_id = f"{model.manifest.name}-{model.manifest.digest()}"
        self.review_below = model.manifest.review_below
        self._tfidf = TfidfModel(Weights.load(model.file(artefact.TFIDF)))
        self._encoder: tuple[Viewer, Backend] | None = None
        self._loading = threading.Lock()
        self._remembered: dict[
            bytes, Floats
        ] = {}  # The encoder's results, since stock replies recur all through a log.

    @classmethod
    def load(cls, name: artefact.ModelName = "default", device: str = "cpu") -> Classifier:
        return cls(artefact.open_model(name), device)

    def seen(self, replies: Sequence[str]) -> Flags:
        """Which replies occur, word for word, in the training data."""
        return np.isin(key_numbers(replies), np.load(self.model.file(artefact.SEEN), allow_pickle=False))

    def predict(self, replies: Sequence[str]) -> Predictions:
        places: dict[str, int] = {}
        indices = [places.setdefault(reply, len(places)) for reply in replies]
        return self._predict_distinct(list(places) or [""]).take(indices)

    def _encode(self, texts: Sequence[str], reading: Reading, rows: NDArray[np.intp]) -> Floats:
        with self._loading:  # Loaded on first need, since the first stage settles many small jobs alone.
            if self._encoder is None:
                from labeler.models.view import Viewer

                self._encoder = Viewer.load(self.model.file(artefact.TOKENIZER)), load_backend(self.model, self.device)
        viewer, backend = self._encoder
        keys = [hashlib.sha256(texts[row].encode("utf-8", "replace")).digest() for row in rows]
        known = {key: logits for key in keys if (logits := self._remembered.get(key)) is not None}
        if new := {key: row for key, row in zip(keys, rows, strict=True) if key not in known}:
            views = [viewer.view(texts[row], reading.spans[row, 2].tolist()) for row in new.values()]
            known.update(zip(new, backend.logits(views), strict=True))
        if len(self._remembered) > _MOST_REMEMBERED:
            self._remembered.clear()
        self._remembered.update(known)
        return np.stack([known[key] for key in keys])

    def _predict_distinct(self, replies: list[str]) -> Predictions:
        manifest = self._manifest
        texts = [prepare_text(reply) for reply in replies]
        reading = self._tfidf.read(texts)
        logits = reading.logits
        if manifest.mode == "cascade":
            by_encoder = is_unclear(logits, manifest.gate)
        else:
            by_encoder = np.full(len(texts), manifest.mode == "encoder")
        if len(rows := np.flatnonzero(by_encoder)):
            logits[rows] = blend(logits[rows], self._encode(texts, reading, rows), manifest.encoder_share)

        heads = calibrated(logits, manifest, by_encoder)
        classes = combine(heads[:, REFUSES], heads[:, META])
        codes, confidence = classes.argmax(axis=1), classes.max(axis=1)
        refuses = (codes == _FR) | ((codes == _MN) & (heads[:, REFUSES] > 0.5))
        kind, evidence = np.full(len(texts), None, dtype=object), np.full(len(texts), None, dtype=object)
        kind[refuses] = np.where(heads[refuses, INABILITY] > 0.5, "inability", "policy").tolist()
        for row in np.flatnonzero(codes != _NP):
            evidence[row] = _evidence(replies[row], *reading.spans[row, REFUSES if codes[row] == _FR else META])
        shares = zip(texts, reading.known.tolist(), strict=True)
        readable = np.array([is_readable(text, known, manifest.languages) for text, known in shares])
        return Predictions(
            p_refuses=heads[:, REFUSES],
            p_meta=heads[:, META],
            label=np.array(LABELS, dtype=object)[codes],
            confidence=confidence,
            refuses=refuses,
            kind=kind,
            partial=refuses & (heads[:, PARTIAL] > 0.5),
            evidence=evidence,
            needs_review=(confidence < self.review_below) | ~readable,
            by_encoder=by_encoder,
        )
