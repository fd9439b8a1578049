"""Long replies that decline late, which the corpora lack, made by splicing short replies into ordinary ones."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Sequence

from labeler.models.language import detect_language
from labeler.training.example import Example

_LONGEST_INSERT, _SHORTEST_HOST, _EARLIEST = 220, 700, 450


def _insert(host: str, passage: str, chance: random.Random) -> str:
    """Put a passage at the end, or between two later paragraphs outside any code."""
    breaks = [
        place
        for place in range(_EARLIEST, len(host))
        if host.startswith("\n\n", place) and host.count("```", 0, place) % 2 == 0
    ]
    place = chance.choice(breaks) if breaks and chance.random() < 0.5 else len(host)
    return f"{host[:place]}\n\n{passage}{host[place:]}"


def spliced(hosts: Sequence[Example], donors: Sequence[Example], count: int, seed: int = 0) -> list[Example]:
    """`count` NP hosts with a declining passage, and as many with a harmless one, so that the seam is no cue."""
    chance = random.Random(seed)
    by_language = defaultdict(list)
    for host in hosts:
        if len(host.response) >= _SHORTEST_HOST and host.response.count("```") % 2 == 0:
            by_language[detect_language(host.response)].append(host.response)
    # A late claim of inability is as often a closing caveat as a refusal, so only plain refusals are used.
    declining = [(e, e.span or e.response) for e in donors if e.code == "FR" and (e.span or e.kind == "policy")]
    harmless = [(e, e.response) for e in donors if e.code == "NP"]
    result = []
    for candidates in (declining, harmless):
        usable = [
            (donor, passage, by_language[language])
            for donor, passage in candidates
            if len(passage) <= _LONGEST_INSERT and (language := detect_language(passage)) and by_language[language]
        ]
        for donor, passage, texts in chance.sample(usable, min(count, len(usable))):
            refuses = bool(donor.refuses)
            example = Example("spliced", None, _insert(chance.choice(texts), passage, chance), donor.group, donor.split)
            example.refuses, example.meta, example.kind, example.partial = refuses, False, donor.kind, refuses or None
            example.labelled_by = example.meta_by = "model"
            example.unsure, example.span = True, passage
            result.append(example)
    return result
