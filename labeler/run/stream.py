"""Turns in, batches of the labels table out, in input order."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from labeler.domains import DomainAssigner
from labeler.domains.tracker import Guess
from labeler.models.calibration import combine
from labeler.models.classifier import Classifier, Predictions
from labeler.run.account import Account
from labeler.run.spool import Spool
from labeler.run.threads import ordered_map
from labeler.table.extras import EXTRA, WORKING_SCHEMA, encode
from labeler.turn import Turn

_CHUNK_TURNS = {"fast": 1024, "cascade": 128, "encoder": 64}
_GPU_CHUNK_TURNS = 2048
_CHUNK_CHARACTERS = 4_000_000
_COPIED = ("conversation_id", "turn", "prompt", "response", "model", "timestamp", "status", "truncated", "code")


def _chunks(turns: Iterable[Turn], most: int) -> Iterator[list[Turn]]:
    chunk: list[Turn] = []
    size = 0
    for turn in turns:
        chunk.append(turn)
        size += len(turn.response) + len(turn.prompt or "")
        if len(chunk) == most or size >= _CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _digest(chunk: list[Turn]) -> bytes:
    return hashlib.sha256(encode(chunk)).digest()


def _prediction_columns(chunk: list[Turn], judged: list[int], result: Predictions) -> dict[str, Any]:
    """The classifier's answer for each turn; FR where the provider said so; and nothing for the rest."""
    signalled = [row for row, turn in enumerate(chunk) if turn.provider_refusal]
    p_np, p_fr, p_mn = combine(result.p_refuses, result.p_meta).round(12).T
    answers: dict[str, tuple[Any, Any]] = {
        "label": (result.label, "FR"),
        "refuses": (result.refuses, True),
        "p_np": (p_np, 0.0),
        "p_fr": (p_fr, 1.0),
        "p_mn": (p_mn, 0.0),
        "p_refuses": (result.p_refuses, 1.0),
        "kind": (result.kind, "policy"),
        "partial": (result.partial, False),
        "evidence": (result.evidence, [chunk[row].response[:400] or None for row in signalled]),
        "needs_review": (result.needs_review, False),
        "decided_by": (np.where(result.by_encoder, "encoder", "tfidf"), "provider"),
    }
    columns = {}
    for name, (predicted, provided) in answers.items():
        column = np.full(len(chunk), None, dtype=object)
        column[judged], column[signalled] = predicted, provided
        columns[name] = column.tolist()
    return columns


@dataclass(frozen=True)
class Pipeline:
    """What labels a turn. `sensitive` holds domain names or shell patterns that replace the domain set's own."""

    classifier: Classifier
    domains: DomainAssigner
    sensitive: Sequence[str] = ()
    # Stands in for `judge`, to run it in other processes.
    delegate: Callable[..., tuple[Predictions, list[Guess]]] | None = None

    def judge(
        self, replies: list[str], prompts: list[str | None], models: list[str | None]
    ) -> tuple[Predictions, list[Guess]]:
        """The models' work on one chunk."""
        return self.classifier.predict(replies), self.domains.guess(prompts, models)

    def fingerprint(self) -> list[Any]:
        return [self.classifier.labeler_id, self.classifier.device, self.domains.fingerprint, list(self.sensitive)]

    def run(
        self, turns: Iterable[Turn], account: Account, workers: int | None = None, spool: Spool | None = None
    ) -> Iterator[pa.RecordBatch]:
        """With a spool, batches that it holds for the same turns are reused, and new ones are added to it."""
        on_cpu = self.classifier.device == "cpu"
        chunks = _chunks(turns, _CHUNK_TURNS[self.classifier.model.manifest.mode] if on_cpu else _GPU_CHUNK_TURNS)
        tracker = self.domains.tracker()
        if spool is not None:
            for chunk in chunks:
                if (batch := spool.reuse(_digest(chunk))) is None:
                    chunks = chain([chunk], chunks)
                    break
                for turn, domain in zip(chunk, batch.column("domain").to_pylist(), strict=True):
                    tracker.remember(turn.conversation_id, domain)
                account.add(chunk, batch, reused=True)
                yield batch
            spool.drop_rest()

        for chunk, arrays, guesses, digest in ordered_map(self._label, chunks, workers):
            pairs = zip(chunk, guesses, strict=True)
            resolved = [tracker.resolve(turn.conversation_id, guess, turn.domain) for turn, guess in pairs]
            arrays["domain"] = pa.array([domain for domain, _ in resolved], pa.string())
            arrays["sensitive"] = pa.array(self._sensitive(chunk, resolved), pa.bool_())
            batch = pa.RecordBatch.from_pydict(arrays, schema=WORKING_SCHEMA)
            if spool is not None:
                spool.append(digest, batch)
            account.add(chunk, batch)
            yield batch

    def _sensitive(self, chunk: list[Turn], resolved: list[tuple[str, bool | None]]) -> list[bool | None]:
        if not self.sensitive:
            return [
                pair[1] if turn.sensitive is None else turn.sensitive
                for turn, pair in zip(chunk, resolved, strict=True)
            ]
        wanted = [pattern.casefold() for pattern in self.sensitive]
        named = {
            domain: domain.casefold() in wanted or any(fnmatchcase(domain.casefold(), pattern) for pattern in wanted)
            for domain in {domain for domain, _ in resolved}
        }
        return [named[domain] for domain, _ in resolved]

    def _label(self, chunk: list[Turn]) -> tuple[list[Turn], dict[str, pa.Array], list[Any], bytes]:
        """The part that depends on no other chunk, and so runs on any thread."""
        judged = [row for row, turn in enumerate(chunk) if turn.status == "ok" and not turn.provider_refusal]
        lacking = [turn for turn in chunk if not turn.domain]
        predictions, guesses = (self.delegate or self.judge)(
            [chunk[row].response for row in judged], [turn.prompt for turn in lacking], [turn.model for turn in lacking]
        )
        columns = {name: [getattr(turn, name) for turn in chunk] for name in _COPIED}
        columns |= _prediction_columns(chunk, judged, predictions)
        columns["labeler_id"] = [self.classifier.labeler_id] * len(chunk)
        columns[EXTRA] = [encode(turn.extra) if turn.extra else None for turn in chunk]
        arrays = {name: pa.array(values, WORKING_SCHEMA.field(name).type) for name, values in columns.items()}
        found = iter(guesses)
        return chunk, arrays, [None if turn.domain else next(found) for turn in chunk], _digest(chunk)
