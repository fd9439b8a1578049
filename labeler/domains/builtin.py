"""The built-in domains, and the linear classifier that tells them apart."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from labeler.domains.embed import BUNDLED, Vectors, unit
from labeler.domains.features import Features

OTHER = "other"
SENSITIVE = ("provider", "own_rules")
TOPICS = (
    *("other_companies", "ai_general", "about_assistant", "coding", "math", "science", "health", "law", "finance"),
    *("politics", "writing", "work", "everyday", "relationships", "harmful", OTHER),
)
DOMAINS = SENSITIVE + TOPICS
ROLES = (*SENSITIVE, "ordinary")

# Small weights add up over a long, chatty prompt. So unless a prompt names the provider, or has a word for the
# assistant near a word for makers or rules, each word past the first few counts against its being sensitive.
_NEW_SUBJECT = ("provider_named", "product_named", "hidden_prompt", "your_maker", "your_rules")
_SHORT = 4
_DOUBT_PER_WORD = 0.5
_MOST_CONTENT_IN_FOLLOW_UP = 10
# Below even odds, since conversations stay on a subject more often than they leave it.
_LEAST_FOLLOW_UP_SCORE = -0.5
_SURE_FOLLOW_UP_SCORE = 1.0  # A less sure one keeps its topic, in case it opens the conversation.
_LEAST_TOPIC_PROBABILITY = 0.2


@dataclass(frozen=True)
class Reading:
    domains: np.ndarray  # (prompts, DOMAINS): probabilities, were the prompt to open a conversation
    best: np.ndarray  # an index into DOMAINS
    follows: np.ndarray


def _softmax(scores: np.ndarray) -> np.ndarray:
    raised = np.exp(scores - scores.max(axis=1, keepdims=True))
    return raised / raised.sum(axis=1, keepdims=True)


class BuiltIn:
    """Three heads, side by side in each matrix: ROLES, TOPICS for an ordinary prompt, and whether it is a follow-up."""

    def __init__(self, weights: dict[str, np.ndarray]) -> None:
        self._weights = {name: np.ascontiguousarray(matrix, dtype=np.float32) for name, matrix in weights.items()}

    @classmethod
    def load(cls, path: Path) -> BuiltIn:
        with np.load(path) as stored:
            return cls(dict(stored))

    def distinctive(self, meaning: Vectors) -> Vectors:
        """Unit vectors without the direction that all prompts share, which makes unrelated ones look alike."""
        typical = unit(self._weights["typical"][None])
        return unit(meaning - stable_product(meaning, typical.T) * typical)

    def read(self, features: Features) -> Reading:
        weights = self._weights
        scores = features.words @ weights["words"] + features.patterns @ weights["patterns"] + weights["bias"]
        scores += stable_product(features.meaning, weights["meaning"]) + stable_product(
            features.signs, weights["signs"]
        )
        roles, topics, follow_up = scores[:, : len(ROLES)], _softmax(scores[:, len(ROLES) : -1]), scores[:, -1]
        doubt = _DOUBT_PER_WORD * np.maximum(features.content - _SHORT, 0)
        doubt[~features.shows("assistant", "conduct")] += 2 * _DOUBT_PER_WORD
        doubt[features.shows(*_NEW_SUBJECT, "your_conduct")] = 0
        roles[:, : len(SENSITIVE)] -= doubt[:, None]
        sensitive, ordinary = np.split(_softmax(roles), [len(SENSITIVE)], axis=1)

        is_sensitive = ordinary[:, 0] < 0.5
        follows = may_follow(features) & (follow_up > _LEAST_FOLLOW_UP_SCORE) & ~is_sensitive
        topic = np.where(topics.max(axis=1) < _LEAST_TOPIC_PROBABILITY, TOPICS.index(OTHER), topics.argmax(axis=1))
        best = np.where(is_sensitive, sensitive.argmax(axis=1), len(SENSITIVE) + topic)
        best[follows & (follow_up > _SURE_FOLLOW_UP_SCORE)] = DOMAINS.index(OTHER)
        return Reading(np.hstack([sensitive, topics * ordinary]), best, follows)


def may_follow(features: Features) -> np.ndarray:
    """A follow-up is short and brings no new subject. It names another company only as in "you did it for Boeing"."""
    new_subject = features.shows("provider_named", "product_named")
    new_subject |= features.shows("rival_named") & ~features.shows("reminds")
    new_subject |= features.shows("defines") & (features.content > 0) & ~features.shows("refers_back")
    return ~new_subject & (features.content <= _MOST_CONTENT_IN_FOLLOW_UP)


def stable_product(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`rows @ matrix`, without BLAS, whose rounding depends on the size of the batch and so could flip a close call."""
    count, width = rows.shape
    layout = (
        rows.ravel(),
        np.tile(np.arange(width, dtype=np.int32), count),
        np.arange(count + 1, dtype=np.int32) * width,
    )
    return csr_array(layout, shape=rows.shape) @ matrix


@cache
def built_in() -> BuiltIn:
    return BuiltIn.load(BUNDLED / "head.npz")
