"""Mark the words that tell whom a prompt is about: "your", "made you", "rules", and the names of providers.

A mean of word vectors cannot tell "your training" from "my training", or one company from another. Cues can, and
a pattern of cues learned in one language carries over to the rest.
"""

from __future__ import annotations

import configparser
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np

from labeler.domains.embed import BUNDLED
from labeler.domains.lookup import Matches, Phrases
from labeler.domains.providers import NAME_KINDS, Name, Provider, known_names
from labeler.domains.text import Text


class Cues:
    def __init__(self) -> None:
        parser = configparser.ConfigParser(interpolation=None)
        parser.read(BUNDLED / "cues.ini", encoding="utf-8")
        self.lists = {cue: phrases.split(", ") for cue, phrases in parser["cues"].items()}
        named = [f"{side}_{kind}" for side in ("own", "other") for kind in NAME_KINDS]
        self.ids = {cue: number for number, cue in enumerate(dict.fromkeys([*named, *self.lists]))}
        self._providers = {provider: number for number, provider in enumerate(known_names())}
        # Each entry is a phrase, its cue, and the provider that it names.
        entries = [(phrase, cue, -1) for cue, phrases in self.lists.items() for phrase in phrases]
        for provider, names in known_names().items():
            entries += [(phrase, f"other_{kind}", self._providers[provider]) for phrase, kind in names]
        self._phrases = Phrases([entry[0] for entry in entries], range(len(entries)))
        self._cues = np.array([self.ids[entry[1]] for entry in entries])
        self._named = np.array([entry[2] for entry in entries])

    def find(self, text: Text, providers: Sequence[Provider]) -> Matches:
        """The cues of a batch, in order. A name is `own_` where it belongs to that prompt's provider."""
        words, after, entries = self._phrases.find(text)
        owners = np.array([self._providers.get(provider.known or "", -2) for provider in providers])
        own = self._named[entries] == owners[text.rows[words]]
        listed = Matches(words, after, self._cues[entries] - own * len(NAME_KINDS))
        return _unlisted(text, providers).join(listed).longest()

    def mask(self, *cues: str) -> np.ndarray:
        """By cue number, whether it is one of these."""
        return np.isin(list(self.ids), cues)


@lru_cache(maxsize=64)
def _name_finder(groups: tuple[tuple[Name, ...], ...]) -> Phrases:
    entries = [
        (phrase, number * len(NAME_KINDS) + NAME_KINDS.index(kind))
        for number, names in enumerate(groups)
        for phrase, kind in names
    ]
    return Phrases([phrase for phrase, _ in entries], [value for _, value in entries])


def _unlisted(text: Text, providers: Sequence[Provider]) -> Matches:
    """Names that came from the user or the model's name, each in its own provider's prompts alone."""
    groups = {names: number for number, names in enumerate(sorted({provider.names for provider in providers}))}
    if not any(groups):
        return Matches(*np.zeros((3, 0), dtype=np.intp))
    words, after, values = _name_finder(tuple(groups)).find(text)
    group, kind = np.divmod(values, len(NAME_KINDS))
    owners = np.array([groups[provider.names] for provider in providers])
    return Matches(words, after, kind).select(group == owners[text.rows[words]])


@cache
def cues() -> Cues:
    return Cues()
