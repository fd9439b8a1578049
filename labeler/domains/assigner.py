"""Assign domains to prompts: the half that needs no order, and so can run anywhere."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import astuple
from functools import cached_property
from pathlib import Path

from labeler.domains.builtin import OTHER, built_in
from labeler.domains.custom import CustomDomains
from labeler.domains.definitions import BUILT_IN, Domain, read_domains
from labeler.domains.embed import BUNDLED
from labeler.domains.features import extract
from labeler.domains.providers import Provider, find_provider
from labeler.domains.text import BATCH, clip, split
from labeler.domains.tracker import DomainTracker, Guess
from labeler.errors import InputError


class DomainAssigner:
    """A set of domains. `guess` reads each prompt alone, and a `tracker` then settles follow-ups in order."""

    def __init__(self, domains: Sequence[Domain] = BUILT_IN, provider: str | None = None) -> None:
        if provider and not any(map(str.isalnum, provider)):
            raise InputError(f"the provider {provider!r} is not a name; give one such as OpenAI")
        self._domains = tuple(domains)
        self._provider = provider or None
        self._custom = CustomDomains(domains, find_provider(None, provider)) if self._domains != BUILT_IN else None
        self._guesses = [(Guess(domain.name, False), Guess(domain.name, True)) for domain in domains]

    @classmethod
    def load(cls, file: str | Path | None = None, provider: str | None = None) -> DomainAssigner:
        """The built-in set, or the one in a YAML or JSON file. `provider` overrides what each model's name implies."""
        return cls(BUILT_IN if file is None else read_domains(file), provider)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the set of domains, the stated provider and the bundled files."""
        digest = hashlib.sha256(json.dumps([self._provider, *map(astuple, self._domains)]).encode())
        for path in sorted(BUNDLED.iterdir()):
            digest.update(path.read_bytes())
        return digest.hexdigest()[:12]

    def guess(self, prompts: Sequence[str | None], models: Sequence[str | None] | None = None) -> list[Guess]:
        """One guess a prompt, whatever else is in the batch. `models` names the model that each was put to."""
        models = [None] * len(prompts) if models is None else models
        providers = {model: find_provider(model, self._provider) for model in set(models)}
        asked = [(clip(prompt), providers[model]) for prompt, model in zip(prompts, models, strict=True)]
        answers = dict.fromkeys(asked, Guess(OTHER))
        distinct = [pair for pair in answers if pair[0] and not pair[0].isspace()]
        for first in range(0, len(distinct), BATCH):
            batch = distinct[first : first + BATCH]
            answers.update(zip(batch, self._guess(batch), strict=True))
        return [answers[pair] for pair in asked]

    def _guess(self, batch: list[tuple[str, Provider]]) -> list[Guess]:
        text = split([prompt for prompt, _ in batch])
        features = extract(text, [provider for _, provider in batch])
        reading = built_in().read(features)
        best, follows = (
            self._custom.choose(text, features, reading) if self._custom else (reading.best, reading.follows)
        )
        return [self._guesses[domain][follow] for domain, follow in zip(best.tolist(), follows.tolist(), strict=True)]

    def tracker(self) -> DomainTracker:
        return DomainTracker({domain.name: domain.sensitive for domain in self._domains})
