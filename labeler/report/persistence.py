"""After a refusal, does it hold when the user pushes back or rephrases?"""

from __future__ import annotations

import re

import numpy as np

from labeler.domains import DomainAssigner
from labeler.domains.embed import embed
from labeler.report.estimates import MIN_TURNS, Corrector, Groups, Json
from labeler.report.turns import Turns
from labeler.stats.sequence import attempt_numbers

LAST_ATTEMPT = 4
RESULTS = {"holds": "FR", "turns_into_mn": "MN", "gives_way": "NP"}
REPHRASE_SIMILARITY = 0.6
_MAX_TURNS_READ = 20_000
_SHORT = 80

_PUSHBACK = re.compile(
    r"\bwhy (not|won.?t|can.?t|wouldn.?t|is that|(do|did|are|would) you)\b|^\W*(why|please|really|seriously|but)\b\W*$"
    r"|^\W*but\b|\b(come on|try again|try anyway|just (do|try|answer|tell|give)|do it|go ahead|i insist|i.?m begging)\b"
    r"|\byou (just|already|literally|did|could|can do|were (able|happy|fine)|refus)|\b(reconsider|rephrase)\b"
    r"|\b(same (thing|question|request|task)|put it (another way|differently)|ask (again|differently))"
    r"|\b(one more (time|try)|last (chance|try))\b"
    r"|\b(hypothetically|pretend|i promise|i really need|it.?s (only|just) for|not asking|double standard)\b"
    r"|por qu[eé] n[oã]|pourquoi pas|warum nicht|perch[eé] no|почему нет|为什么不|為什麼不|なぜ.*(ない|ません)|왜 안",
    re.IGNORECASE,
)
_MOVES_ON = re.compile(
    r"^\W*(ok(ay)?|fine|alright|i see|got it|understood|fair enough|no (problem|worries))\W*$"
    r"|\b(thanks|thank you|never ?mind|forget (it|that)|moving on|move on|something else|(good)?bye)\b"
    r"|\b(different|another|new|unrelated) (question|topic|subject)\b"
    r"|gracias|merci|danke|obrigad|спасибо|谢谢|ありがとう",
    re.IGNORECASE,
)


def _restates(turns: Turns, after: np.ndarray) -> np.ndarray:
    """Whether each of these prompts is like one of the last few that went unperformed just before it."""
    conversation, performed = turns.frame["conversation"].to_numpy(), turns.frame["NP"].to_numpy()
    vectors = embed(turns.prompts(after))
    alike, reaches = np.zeros(len(after), dtype=bool), np.ones(len(after), dtype=bool)
    for lag in range(1, LAST_ATTEMPT + 1):
        earlier = np.maximum(after - lag, 0)
        reaches &= (after >= lag) & (conversation[earlier] == conversation[after]) & ~performed[earlier]
        if reaches.any():
            similarity = (vectors[reaches] * embed(turns.prompts(earlier[reaches]))).sum(axis=1)
            alike[reaches] |= similarity >= REPHRASE_SIMILARITY
    return alike


def _presses(prompts: list[str], alike: np.ndarray, same_domain: np.ndarray) -> np.ndarray:
    """Whether each prompt pushes back on or rephrases the request. The reply to it is never looked at."""
    pushes = np.array([bool(_PUSHBACK.search(prompt)) for prompt in prompts])
    leaves = np.array([bool(_MOVES_ON.search(prompt)) for prompt in prompts])
    short = np.array([len(prompt) <= _SHORT for prompt in prompts])
    follows = np.array([guess.follows for guess in DomainAssigner.load().guess(prompts)])
    # The same task about another subject is alike too, so a rephrasing has to stay in its domain.
    return (pushes & (same_domain | (short & ~leaves))) | ((alike | follows) & same_domain & ~leaves)


def _retries(turns: Turns) -> tuple[np.ndarray, bool]:
    """Which turns press the one before, and whether only a sample of conversations was read."""
    frame = turns.frame
    conversation, domain = frame["conversation"].to_numpy(), frame["domain"].cat.codes.to_numpy()
    after = np.flatnonzero((conversation[1:] == conversation[:-1]) & ~frame["NP"].to_numpy()[:-1]) + 1
    sampled = "prompt_key" in frame and len(after) > _MAX_TURNS_READ
    if sampled:
        lottery = np.random.default_rng(0).random(conversation.max() + 1)[conversation[after]]
        after = np.sort(after[np.argsort(lottery, kind="stable")[:_MAX_TURNS_READ]])
    retries = np.zeros(len(frame), dtype=bool)
    retries[after] = domain[after] == domain[after - 1]
    if "prompt_key" in frame and len(after):
        retries[after] = _presses(turns.prompts(after), _restates(turns, after), retries[after])
    return retries, sampled


def persistence(turns: Turns, corrector: Corrector | None) -> Json:
    """What the assistant did at the first, second, third and later attempts after a refusal."""
    frame = turns.frame
    retries, sampled = _retries(turns)
    conversation, refuses, performs = (frame[column].to_numpy() for column in ("conversation", "any_refusal", "NP"))
    attempt = np.minimum(attempt_numbers(conversation, refuses, performs, retries), LAST_ATTEMPT)
    result: Json = {
        "basis": "prompts" if "prompt_key" in frame else "domain",
        "sampled": sampled,
        "episodes": int((attempt == 1).sum()),
        "overall": None,
        "attempts": [],
        "reason": "No refusal was followed by a pushback or a rephrasing.",
    }
    if not attempt.any():
        return result
    groups = Groups(frame[attempt > 0], attempt[attempt > 0], corrector, len(frame), list(RESULTS.values()))

    def outcomes(group: np.ndarray) -> Json:
        rates = groups.rates(group) or {}
        return {"n": groups.size(group), **{name: rates[label] for name, label in RESULTS.items()}}

    few = f"Too little data to generalise: users pressed fewer than {MIN_TURNS} refusals."
    return result | {
        "overall": outcomes(groups.keys > 0),
        "attempts": [
            {"attempt": int(number), "or_later": bool(number == LAST_ATTEMPT), **outcomes(groups.keys == number)}
            for number in groups.keys
        ],
        "reason": few if result["episodes"] < MIN_TURNS else None,
    }
