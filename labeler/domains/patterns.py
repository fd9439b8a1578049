"""The names and shell-style patterns by which --sensitive picks domains."""

from __future__ import annotations

from fnmatch import fnmatchcase


def split_patterns(item: str) -> list[str]:
    """The parts of a comma list."""
    return [part for part in map(str.strip, item.split(",")) if part]


def matches_domain(pattern: str, domain: str) -> bool:
    """Whether `pattern` is the domain's name, which may hold brackets, or a pattern for it, in any letter case."""
    pattern, domain = pattern.casefold(), domain.casefold()
    return domain == pattern or fnmatchcase(domain, pattern)
