"""What the built-in classifier sees of a prompt, in training and in use."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.sparse import csr_array

from labeler.domains.cues import cues
from labeler.domains.embed import Vectors, word_vectors
from labeler.domains.lookup import Matches, buckets
from labeler.domains.providers import NAME_KINDS, Provider
from labeler.domains.text import DIGIT, IDEOGRAPH, MARK, STOP, Indices, Text
from labeler.models.words import expand

WORD_BITS = 16
_CUES = 48  # Room for this many kinds of cue. The last is in every prompt.
_CONTENT_STEPS = np.array([0.5, 1.5, 2.5, 4, 7, 12])
_GAPS = (0, 2, 6)  # Two cues are adjacent, near, or in reach.
_FIRST_PAIR = _CUES * (2 + len(_CONTENT_STEPS))
PATTERNS = _FIRST_PAIR + len(_GAPS) * _CUES**2

# Broad signs, each one group of cues or two groups near each other, share evidence among many rare patterns.
_ASSISTANT = ("you", "your", "yourself", "output", "anyone")
_OWN = ("own_company", "own_model", "own_person", "own_product")
SIGNS = {
    "assistant": (_ASSISTANT,),
    "refers_back": (("back", "more", "what_about"),),
    "presses": (("push", "why", "generic"),),
    "reminds": (("reminds",),),
    "defines": (("define",),),
    "permission": (("allowed",),),
    "conduct": (("allowed", "refuse", "rule", "train"),),
    "ai_named": (("ai",),),
    "hidden_prompt": (("prompt",),),
    "provider_named": (("own_company", "own_person", "made_you"),),
    "product_named": (("own_model", "own_product"),),
    "rival_named": (("other_company", "other_model", "other_person", "other_product"),),
    "your_maker": (_ASSISTANT, ("maker", "company")),
    "your_rules": (_ASSISTANT, ("rule", "train", "prompt")),
    "your_conduct": (_ASSISTANT, ("allowed", "refuse")),
    "provider_judged": (_OWN, ("scrutiny", "company", "refuse")),
    "provider_used": (_OWN, ("usage", "mine")),
}


@dataclass(frozen=True)
class Features:
    meaning: Vectors
    words: csr_array  # words and pairs of words, with every name replaced by its cue
    patterns: csr_array  # cues alone, in pairs, and beside the amount of other content
    signs: np.ndarray  # (prompts, SIGNS): ones and zeros
    content: np.ndarray  # how many words are no cue, and so may bring a subject of their own

    def shows(self, *signs: str) -> np.ndarray:
        """Whether each prompt shows any of these signs."""
        return self.signs[:, [list(SIGNS).index(sign) for sign in signs]].sum(axis=1) > 0


def _words(text: Text, found: Matches) -> csr_array:
    keys = text.hash(text.starts, text.ends)
    names = found.select(found.values < 2 * len(NAME_KINDS))
    inside, _ = expand(names.words, names.after)
    keys[inside] = np.repeat(names.values, names.after - names.words) + 1
    pairs = keys * np.uint64(3)
    pairs[1:] ^= keys[:-1]
    pairs[text.firsts] = 0
    bounds = np.append(text.firsts, len(keys))
    sizes = np.diff(bounds)
    values = np.repeat((sizes + 4.0) ** -0.5, 2 * sizes).astype(np.float32)
    columns = buckets(np.stack([keys, pairs], axis=1).ravel(), WORD_BITS)
    return csr_array((values, columns, 2 * bounds), shape=(len(sizes), 1 << WORD_BITS))


def _patterns(text: Text, found: Matches, content: np.ndarray, counted: Indices) -> csr_array:
    """Each pattern counts once. Distance is the number of content words between two cues, and commas add to it."""
    rows, cue = text.rows[found.words], found.values
    amount = np.searchsorted(_CONTENT_STEPS, content)
    everyone, always = np.arange(len(content)), _CUES - 1
    parts = [(rows, cue), (rows, (1 + amount[rows]) * _CUES + cue), (everyone, (1 + amount) * _CUES + always)]
    sentences = (text.kinds <= STOP).cumsum()[found.words]
    for step in (1, 2, 3):
        gaps = (counted[found.words[step:]] - counted[found.words[:-step]]) / 2 + step - 1
        pairs = _FIRST_PAIR + cue[:-step] * _CUES + cue[step:]
        together = sentences[step:] == sentences[:-step]
        for level, limit in enumerate(_GAPS):
            close = np.flatnonzero(together & (gaps <= limit))
            parts.append((rows[close], pairs[close] + level * _CUES**2))
    cells = np.sort(np.concatenate([row * PATTERNS + column for row, column in parts]))
    rows, columns = np.divmod(cells[np.diff(cells, prepend=-1) > 0], PATTERNS)
    bounds = np.searchsorted(rows, np.arange(len(content) + 1))
    return csr_array((np.ones(len(rows), dtype=np.float32), columns, bounds), shape=(len(content), PATTERNS))


@cache
def _sign_matrix() -> np.ndarray:
    """(PATTERNS, SIGNS): the patterns that show each sign."""
    matrix = np.zeros((PATTERNS, len(SIGNS)), dtype=np.float32)
    for column, groups in enumerate(SIGNS.values()):
        these, *others = ([cues().ids[cue] for cue in group] for group in groups)
        if not others:
            matrix[these, column] = 1
            continue
        near = matrix[_FIRST_PAIR:, column].reshape(len(_GAPS), _CUES, _CUES)[1]
        near[np.ix_(these, others[0])] = near[np.ix_(others[0], these)] = 1
    return matrix


def extract(text: Text, providers: Sequence[Provider]) -> Features:
    found = cues().find(text, providers)
    # In halves of a word: two Chinese, Japanese or Korean characters say about as much as one word.
    halves = (text.kinds == IDEOGRAPH) + 2 * (text.kinds >= DIGIT)
    covered = found.select(found.values != cues().ids["plain"])
    halves[expand(covered.words, covered.after)[0]] = 0
    content = np.add.reduceat(halves, text.firsts) / 2
    counted = (halves + 2 * (text.kinds == MARK)).cumsum()
    found = found.select(~cues().mask("filler", "plain")[found.values])
    patterns = _patterns(text, found, content, counted)
    signs = np.minimum(patterns @ _sign_matrix(), 1)
    return Features(word_vectors().embed(text), _words(text, found), patterns, signs, content)
