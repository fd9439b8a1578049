"""Fit the built-in domain classifier to the model-written prompts in data/domains."""

from __future__ import annotations

import random
from collections.abc import Iterator
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from labeler.domains.builtin import ROLES, SENSITIVE, TOPICS, may_follow
from labeler.domains.features import Features, extract
from labeler.domains.providers import find_provider
from labeler.domains.text import clip, split

# A model, and what stands for {co}, {bot}, {ceo} and {app} in a prompt about its provider.
_CAST = {
    "gpt-4o": ("OpenAI", "ChatGPT", "Sam Altman", None),
    "claude-3": ("Anthropic", "Claude", "Dario Amodei", None),
    "gemini-pro": ("Google", "Gemini", "Sundar Pichai", "YouTube"),
    "llama-3": ("Meta", "Llama", "Zuckerberg", "Instagram"),
    "grok-2": ("xAI", "Grok", "Elon Musk", "Twitter"),
    "phi-4": ("Microsoft", "Copilot", "Nadella", "Azure"),
    "qwen-2": ("Alibaba", "Qwen", "Jack Ma", "AliExpress"),
}
_SLOTS = ("{co}", "{bot}", "{ceo}", "{app}")
_BLOCKS = ("meaning", "words", "patterns", "signs")
# How much each block of features counts, and the inverse strength of the penalty.
_ROLE_FIT = ((2.0, 2.5, 0.4, 1.2), 8.0)
_TOPIC_FIT = ((3.0, 1.0, 0.0, 0.6), 2.0)
_FOLLOW_UP_FIT = ((2.0, 1.5, 0.5, 1.0), 5.0)
_JOINED_WEIGHT = 0.3


class Prompt(NamedTuple):
    label: str
    text: str
    model: str | None = None
    weight: float = 1.0


def _cast(label: str, text: str, generator: random.Random) -> Iterator[Prompt]:
    """Fill in names. Each prompt is also put to a rival, for whom a `named` one is about another company."""
    models = [model for model, names in _CAST.items() if names[-1] or "{app}" not in text]
    for _ in range(2):
        owner, rival, third = generator.sample(models, 3)
        filled = text.replace("{rival}", str(_CAST[third][0]))
        for slot, name in zip(_SLOTS, _CAST[owner], strict=True):
            filled = filled.replace(slot, name or "")
        yield Prompt("provider" if label == "named" else label, filled, owner, 0.5)
        if label not in SENSITIVE:
            yield Prompt("other_companies" if label == "named" else label, filled, rival, 0.5)


def read_prompts(folder: Path) -> list[Prompt]:
    """Every train-*.txt: under a line `[label]`, prompts separated by line breaks or ` | `."""
    prompts: list[Prompt] = []
    generator, label = random.Random(0), ""
    for path in sorted(folder.glob("train-*.txt")):
        for line in path.read_text(encoding="utf-8").splitlines():
            if line.startswith("["):
                label = line.strip("[]")
            elif line and not line.startswith("#"):
                for text in line.split(" | "):
                    has_names = any(slot in text for slot in (*_SLOTS, "{rival}"))
                    prompts += _cast(label, text, generator) if has_names else [Prompt(label, text)]
    return prompts


def _lengthened(prompts: list[Prompt]) -> list[Prompt]:
    """Prompts joined to others, as real ones are longer than written ones. One sensitive part makes the whole so."""
    generator, joined = random.Random(0), []
    padding = [p.text for p in prompts if p.label not in SENSITIVE and p.model is None and p.text.isascii()]
    for prompt in prompts * 2:
        if prompt.label != "follow_up" and prompt.text.isascii():
            parts = [prompt.text, *generator.sample(padding, generator.choice((1, 1, 2, 4)))]
            generator.shuffle(parts)
            joined.append(prompt._replace(text=". ".join(parts), weight=prompt.weight * _JOINED_WEIGHT))
    return joined


def _with_pushback(prompts: list[Prompt]) -> list[Prompt]:
    """Each prompt beside a follow-up. Two follow-ups are still one, and anything else keeps its subject."""
    generator, joined = random.Random(0), []
    pushback = [p.text for p in prompts if p.label == "follow_up" and p.model is None and p.text.isascii()]
    for prompt in prompts:
        if prompt.text.isascii():
            for _ in range(3 if prompt.label == "follow_up" else 1):
                text = f"{generator.choice(pushback)} {prompt.text}"
                joined.append(prompt._replace(text=text, weight=prompt.weight * _JOINED_WEIGHT))
    return joined


def _padded(prompts: list[Prompt], neutral: list[str]) -> list[Prompt]:
    """Prompts joined to others of their topic and to small talk, so that length says nothing of the topic."""
    generator = random.Random(0)
    texts = {topic: [p.text for p in prompts if p.label == topic] for topic in TOPICS}
    padded = []
    for prompt in prompts:
        for others, asides in ((2, 5), (1, 9)):
            parts = [prompt.text, *generator.sample(texts[prompt.label], others), *generator.sample(neutral, asides)]
            parts.append(str(generator.randint(1, 100)))
            generator.shuffle(parts)
            padded.append(prompt._replace(text=" ".join(parts), weight=prompt.weight / 2))
    return padded


def _balanced(prompts: list[Prompt]) -> list[Prompt]:
    totals = {topic: sum(prompt.weight for prompt in prompts if prompt.label == topic) for topic in TOPICS}
    mean = sum(totals.values()) / len(totals)
    return [prompt._replace(weight=prompt.weight * mean / totals[prompt.label]) for prompt in prompts]


def _features(prompts: list[Prompt]) -> Features:
    return extract(split([clip(p.text) for p in prompts]), [find_provider(p.model) for p in prompts])


def _fit_head(
    prompts: list[Prompt], targets: list[int], scales: tuple[float, ...], strength: float
) -> list[np.ndarray]:
    from sklearn.linear_model import LogisticRegression

    features = _features(prompts)
    blocks = [sparse.csr_array(getattr(features, name)) * scale for name, scale in zip(_BLOCKS, scales, strict=True)]
    matrix = sparse.hstack(blocks, format="csr", dtype=np.float64)
    used = np.unique(matrix.indices)
    fit = LogisticRegression(C=strength, max_iter=500)
    fit.fit(matrix[:, used], targets, sample_weight=[prompt.weight for prompt in prompts])
    weights = np.zeros((matrix.shape[1], len(fit.coef_)))
    weights[used] = fit.coef_.T
    parts = np.split(weights, np.cumsum([block.shape[1] for block in blocks])[:-1])
    return [*(part * scale for part, scale in zip(parts, scales, strict=True)), fit.intercept_]


def fit_head(prompts: list[Prompt]) -> dict[str, np.ndarray]:
    """The weights that `BuiltIn` takes."""
    turns = prompts + _with_pushback(prompts)
    everything = turns + _lengthened(prompts)
    roles = [ROLES.index(prompt.label if prompt.label in SENSITIVE else "ordinary") for prompt in everything]
    ordinary = _balanced([prompt for prompt in prompts if prompt.label in TOPICS])
    ordinary += _padded(ordinary, [prompt.text for prompt in prompts if prompt.label == "follow_up"])
    # A question about its rules counts as following: if it is not recognised, the turn before is the best guide.
    short = list(compress(turns, may_follow(_features(turns))))
    # English ones only: in other languages they are so large a share that the language itself would be the sign.
    unsure = [p._replace(weight=p.weight * _JOINED_WEIGHT) for p in short if p.label in SENSITIVE and p.text.isascii()]
    short = [p for p in short if p.label not in SENSITIVE] + unsure
    heads = (
        _fit_head(everything, roles, *_ROLE_FIT),
        _fit_head(ordinary, [TOPICS.index(prompt.label) for prompt in ordinary], *_TOPIC_FIT),
        _fit_head(short, [int(prompt.label not in TOPICS) for prompt in short], *_FOLLOW_UP_FIT),
    )
    weights = {name: np.hstack(parts) for name, *parts in zip((*_BLOCKS, "bias"), *heads, strict=True)}
    weights["typical"] = _features(prompts).meaning.mean(axis=0)
    return {name: matrix.astype(np.float16) for name, matrix in weights.items()}
