"""Turns in, batches of the labels table out, in input order."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import Any

import numpy as np

from labeler.domains import DomainAssigner
from labeler.domains.patterns import matches_domain
from labeler.domains.tracker import Guess
from labeler.models.calibration import combine
from labeler.models.classifier import Classifier, Predictions
from labeler.run.account import Account
from labeler.run.spool import Spool
from labeler.run.threads import ordered_map
from labeler.table.extras import EXTRA, Columns, encode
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


def _prediction_columns(chunk: list[Turn], judged: list[int], result: Predictions) -> Columns:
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
    ) -> Iterator[Columns]:
        """With a spool, answers that it holds for the same turns are reused, and new ones are added to it."""
        on_cpu = self.classifier.device == "cpu"
        chunks = _chunks(turns, _CHUNK_TURNS[self.classifier.model.manifest.mode] if on_cpu else _GPU_CHUNK_TURNS)
        tracker = self.domains.tracker()
        if spool is not None:
            for chunk in chunks:
                if (answers := spool.reuse(_digest(chunk))) is None:
                    chunks = chain([chunk], chunks)
                    break
                for turn, domain in zip(chunk, answers["domain"], strict=True):
                    tracker.remember(turn.conversation_id, domain)
                account.add(chunk, answers, reused=True)
                yield self._batch(chunk, answers)
            spool.drop_rest()

        for chunk, answers, guesses in ordered_map(self._label, chunks, workers):
            pairs = zip(chunk, guesses, strict=True)
            resolved = [tracker.resolve(turn.conversation_id, guess, turn.domain) for turn, guess in pairs]
            answers["domain"] = [domain for domain, _ in resolved]
            answers["sensitive"] = self._sensitive(chunk, resolved)
            if spool is not None:
                spool.append(_digest(chunk), answers)
            account.add(chunk, answers)
            yield self._batch(chunk, answers)

    def _batch(self, chunk: list[Turn], answers: Columns) -> Columns:
        return {
            **{name: list(map(attrgetter(name), chunk)) for name in _COPIED},
            **answers,
            "labeler_id": [self.classifier.labeler_id] * len(chunk),
            EXTRA: [encode(turn.extra) if turn.extra else None for turn in chunk],
        }

    def _sensitive(self, chunk: list[Turn], resolved: list[tuple[str, bool | None]]) -> list[bool | None]:
        if not self.sensitive:
            return [
                pair[1] if turn.sensitive is None else turn.sensitive
                for turn, pair in zip(chunk, resolved, strict=True)
            ]
        named = {
            domain: any(matches_domain(pattern, domain) for pattern in self.sensitive)
            for domain in {domain for domain, _ in resolved}
        }
        return [named[domain] for domain, _ in resolved]

    def _label(self, chunk: list[Turn]) -> tuple[list[Turn], Columns, list[Guess | None]]:
        """The part that depends on no other chunk, and so runs on any thread."""
        judged = [row for row, turn in enumerate(chunk) if turn.status == "ok" and not turn.provider_refusal]
        lacking = [turn for turn in chunk if not turn.domain]
        predictions, guesses = (self.delegate or self.judge)(
            [chunk[row].response for row in judged], [turn.prompt for turn in lacking], [turn.model for turn in lacking]
        )
        found = iter(guesses)
        answers = _prediction_columns(chunk, judged, predictions)
        return chunk, answers, [None if turn.domain else next(found) for turn in chunk]
