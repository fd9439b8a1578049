"""Whose assistant it is, and what prompts call that provider."""

from __future__ import annotations

import configparser
import re
from functools import cache, lru_cache
from typing import NamedTuple

from labeler.domains.embed import BUNDLED

NAME_KINDS = ("company", "model", "person", "product")
Name = tuple[str, str]  # a phrase, and which of NAME_KINDS it is

# Parts of a model's name that say where it runs or what it is for, and not who made it.
_HOSTS = """openrouter azure bedrock vertex vertexai together togetherai fireworks groq ollama huggingface hf replicate
    deepinfra litellm vllm thebloke unsloth"""
_GENERIC = """accounts model models local localhost home data tmp mnt opt usr checkpoint checkpoints output outputs runs
    my our the test prod production staging dev default unknown none custom base chat bot chatbot assistant agent ai
    llm api support help customer service sales internal baseline control new old final latest large small mini"""
_NOT_NAMES = frozenset(f"{_HOSTS} {_GENERIC}".split())
_COMPANY_ENDING = re.compile(r"[\s,_-]+(ai|labs?|inc|ltd|llc|corp|corporation|gmbh|org|research|technologies)\.?$")


class Provider(NamedTuple):
    """A key of `known_names`, or None, and any names that are not listed there."""

    known: str | None = None
    names: tuple[Name, ...] = ()


@cache
def _sections() -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read(BUNDLED / "names.ini", encoding="utf-8")
    return {name: dict(parser[name]) for name in parser.sections()}


@cache
def known_names() -> dict[str, list[Name]]:
    return {
        provider: [(provider, "company")]
        + [(phrase, kind) for kind in NAME_KINDS if kind in section for phrase in section[kind].split(", ")]
        for provider, section in _sections().items()
    }


def _by_name(name: str) -> str | None:
    forms = {re.sub(r"\W|_", "", form) for form in (name, _COMPANY_ENDING.sub("", name))} | {name}
    for provider, names in known_names().items():
        if any(re.sub(r"\W", "", phrase) in forms for phrase, kind in names if kind != "product"):
            return provider
    return "google" if "alphabet" in forms else None


def _by_family(model: str) -> str | None:
    """The provider whose family of models is named first."""
    found = [
        (match.start(), provider)
        for provider, section in _sections().items()
        if (match := re.search(f"(?<![a-z])(?:{section['ids']})", model))
    ]
    return min(found)[1] if found else None


def _company(name: str) -> tuple[Name, ...]:
    return tuple((form, "company") for form in dict.fromkeys((name, _COMPANY_ENDING.sub("", name))))


def _from_model(model: str) -> Provider:
    *path, last = model.split("/")
    vendor = path[-1].replace("_", " ") if path and path[-1] not in _NOT_NAMES else ""
    known = _by_family(last) or _by_name(vendor or last)
    if known or not vendor:
        return Provider(known)
    family = re.match(r"[^\W\d_]{3,}", last)
    is_name = family and family[0] not in _NOT_NAMES
    return Provider(None, _company(vendor) + (((family[0], "model"),) if family and is_name else ()))


@lru_cache(maxsize=4096)
def find_provider(model: str | None, stated: str | None = None) -> Provider:
    """The provider that the user stated (names separated by commas), or else the one that the model's name shows.

    A known family of models decides, wherever it is hosted. Otherwise "vendor/family-3" gives both names.
    """
    inferred = _from_model(model.strip().lower()) if isinstance(model, str) else Provider()
    if not stated:
        return inferred
    known: str | None = None
    names: tuple[Name, ...] = ()
    for name in filter(None, map(str.strip, stated.lower().split(","))):
        listed = _by_name(name) or (_by_family(name) if re.search(r"\d", name) else None)
        if listed and known in (None, listed):
            known = listed
        else:
            names += tuple(known_names()[listed]) if listed else _company(name)
    agrees = set(names) & set(inferred.names)
    return Provider(known, names + (inferred.names if agrees else ()))
