"""Match prompts to a user's own domains, by keyword and by likeness to a few examples."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from labeler.domains.builtin import DOMAINS, OTHER, SENSITIVE, Reading, built_in, stable_product
from labeler.domains.definitions import Domain
from labeler.domains.embed import unit
from labeler.domains.features import Features, extract
from labeler.domains.lookup import Phrases
from labeler.domains.providers import Provider
from labeler.domains.text import Text, clip, split

# A few examples cover little of a subject, so likeness counts for more under the same built-in topic.
SAME_TOPIC_BONUS = 1.0
LIKE_ENOUGH = 0.3
_LIKE_ENOUGH_FOR_FOLLOW_UP = 0.7


class CustomDomains:
    def __init__(self, domains: Sequence[Domain], provider: Provider) -> None:
        names = [domain.name for domain in domains]
        kept = {domain.name for domain in domains if domain.is_built_in or domain.name in SENSITIVE}
        self._from_built_in = np.array([names.index(name if name in kept else OTHER) for name in DOMAINS])
        self._kept_sensitive = np.array([name in kept and name in SENSITIVE for name in DOMAINS])
        self._own = np.flatnonzero([not domain.is_built_in for domain in domains])
        own = [domain for domain in domains if not domain.is_built_in]
        keywords = [(keyword, number) for number, domain in enumerate(own) for keyword in domain.keywords]
        self._keywords = Phrases([keyword for keyword, _ in keywords], [number for _, number in keywords])
        topics, examples = [], []
        for domain in own:
            texts = [clip(text) for text in (domain.name, *domain.examples, *domain.keywords)]
            features = extract(split(texts), [provider] * len(texts))
            examples.append(built_in().distinctive(features.meaning))
            topics.append(built_in().read(features).domains.mean(axis=0))
        if own:
            self._centres = np.ascontiguousarray(unit(np.array([vectors.mean(axis=0) for vectors in examples])).T)
            self._topics = np.ascontiguousarray(unit(np.array(topics)).T)
            self._examples = np.ascontiguousarray(np.concatenate(examples).T)
            self._first_examples = np.cumsum([0, *map(len, examples)])[:-1]

    def _likeness(self, features: Features, reading: Reading) -> np.ndarray:
        vectors = built_in().distinctive(features.meaning)
        nearest = np.maximum.reduceat(stable_product(vectors, self._examples), self._first_examples, axis=1)
        meaning = (stable_product(vectors, self._centres) + nearest) / 2
        return meaning * (1 + SAME_TOPIC_BONUS * stable_product(reading.domains, self._topics))

    def choose(self, text: Text, features: Features, reading: Reading) -> tuple[np.ndarray, np.ndarray]:
        """Each prompt's domain, and whether it follows. Most keywords wins, then likeness, then the built-in set."""
        fallback = self._from_built_in[reading.best]
        if not len(self._own):
            return fallback, reading.follows
        likeness = self._likeness(features, reading)
        hits = np.zeros(likeness.shape)
        found = self._keywords.find(text)
        # A keyword inside a longer one does not count, but the same keyword may belong to several domains.
        longest, size = found.longest(), len(text.starts) + 1
        found = found.select(np.isin(found.words * size + found.after, longest.words * size + longest.after))
        np.add.at(hits, (text.rows[found.words], found.values), 1)
        alike = likeness.max(axis=1) >= np.where(reading.follows, _LIKE_ENOUGH_FOR_FOLLOW_UP, LIKE_ENOUGH)
        alike &= ~self._kept_sensitive[reading.best] & (~reading.follows | (features.content > 0))
        matched = hits.any(axis=1) | alike
        best = self._own[(2 * hits + likeness).argmax(axis=1)]
        return np.where(matched, best, fallback), reading.follows & ~matched
