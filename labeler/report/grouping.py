"""Which domain each turn is in, and which domains are sensitive."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Sequence

import pandas as pd

from labeler.display import listing
from labeler.domains import DomainAssigner
from labeler.domains.patterns import matches_domain, split_patterns
from labeler.errors import InputError
from labeler.table.groups import as_names
from labeler.table.read import LabelsSource, read_rows

log = logging.getLogger(__name__)

NO_DOMAIN = "(no domain)"
MAX_DOMAINS = 200
_BATCH = 2048
_CHUNK = 250_000


def match_domains(patterns: str | Sequence[str], domains: Sequence[str], table: str) -> list[str]:
    """The domains that --sensitive names. Each item is a name, or a comma list of names and shell-style patterns."""
    chosen: list[str] = []
    for item in [patterns] if isinstance(patterns, str) else patterns:
        for pattern in [item] if item in domains else split_patterns(item):
            found = [d for d in domains if d.casefold() == pattern.casefold()]
            found = found or [d for d in domains if matches_domain(pattern, d)]
            if not found:
                known = f"its domains are {listing(sorted(domains))}" if domains else "it has no domains"
                raise InputError(f"{table}: --sensitive {pattern!r} matches no domain; {known}")
            chosen += found
    if not chosen:
        raise InputError(f"--sensitive names no domain; the domains of {table} are {listing(sorted(domains))}")
    return chosen


def _assign(
    frame: pd.DataFrame, source: LabelsSource, provider: str | None, file: str | os.PathLike[str] | None
) -> None:
    """Assign domains from whole prompts, as `labeler label` would, holding only a part of them at a time."""
    log.info("Assigning domains from the prompts.")
    assigner = DomainAssigner.load(file=None if file is None else os.fspath(file), provider=provider)
    tracker, resolved = assigner.tracker(), []
    for start in range(0, len(frame), _CHUNK):
        part = frame.iloc[start : start + _CHUNK]
        texts = read_rows(source, part["row"], ["prompt"])["prompt"]
        prompts = texts.loc[part["row"]].astype("string").fillna("").tolist()
        names = part["model"].tolist() if "model" in part else [None] * len(part)
        models = [name if isinstance(name, str) else None for name in names]
        ids = part["conversation"].astype(str).tolist()
        for at in range(0, len(part), _BATCH):
            guesses = assigner.guess(prompts[at : at + _BATCH], models[at : at + _BATCH])
            resolved += [tracker.resolve(id_, guess) for id_, guess in zip(ids[at : at + _BATCH], guesses, strict=True)]
    frame["domain"] = as_names(pd.Series([domain for domain, _ in resolved], index=frame.index))
    frame["sensitive"] = pd.array([flag for _, flag in resolved], dtype="boolean")


def _sensitive_by_name(names: Iterable[str], file: str | os.PathLike[str] | None) -> list[str]:
    """Those of a table's own domains that the built-in set, or the user's, calls sensitive."""
    tracker = DomainAssigner.load(file=None if file is None else os.fspath(file)).tracker()
    return [name for name in names if tracker.resolve("", None, name)[1]]


def _pool_small_domains(frame: pd.DataFrame) -> None:
    sizes = frame["domain"].value_counts()
    if len(sizes) > MAX_DOMAINS:
        small = sizes.index[MAX_DOMAINS - 1 :]
        pooled = f"({len(small):,} smaller domains)"
        log.warning("The %s smallest of %s domains are shown as one.", f"{len(small):,}", f"{len(sizes):,}")
        frame["domain"] = as_names(frame["domain"].astype(object).mask(frame["domain"].isin(small), pooled))


def settle_domains(
    frame: pd.DataFrame,
    source: LabelsSource,
    table: str,
    *,
    sensitive: str | Sequence[str] | None,
    provider: str | None,
    file: str | os.PathLike[str] | None,
) -> str | None:
    """Complete `domain` and `sensitive` in place, and say whether domains were "given", "assigned" or absent.

    A turn with neither a domain nor a flag of its own is on neither side of the contrast.
    """
    origin = "given" if frame["domain"].notna().any() else "assigned" if "prompt_key" in frame else None
    flags = frame["sensitive"].astype("boolean") if "sensitive" in frame else None
    if origin == "assigned":
        _assign(frame, source, provider, file)
        if flags is None or flags.isna().all():
            flags = frame["sensitive"]
    elif file is not None and origin is None:
        raise InputError(f"{table}: has no prompts, so --domains has nothing to assign domains from")
    elif origin and sensitive is None and (flags is None or flags.isna().all()):
        flags = frame["domain"].isin(_sensitive_by_name(frame["domain"].cat.categories, file)).astype("boolean")
        flags = flags.where(frame["domain"].notna())
    known = frame["domain"].notna()
    if sensitive is not None:
        chosen = match_domains(sensitive, list(frame["domain"].cat.categories), table)
        flags = frame["domain"].isin(chosen).astype("boolean").where(known)
    elif flags is None:
        flags = pd.Series(pd.NA, index=frame.index, dtype="boolean")
    frame["sensitive"] = flags.mask(flags.isna() & known, False)
    _pool_small_domains(frame)
    if not known.all():
        frame["domain"] = as_names(frame["domain"].astype(object).where(known, NO_DOMAIN))
    return origin
