"""Read a user's file of domains, in YAML or JSON."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from labeler.domains.builtin import DOMAINS, OTHER, SENSITIVE
from labeler.domains.lookup import SHORTEST_STEM
from labeler.domains.text import DIGIT, IDEOGRAPH, split
from labeler.errors import InputError

FORMAT_VERSION = 1
_FIELDS = ("name", "sensitive", "keywords", "examples", "description")
_SETTINGS = ("format_version", "include_builtin", "domains")


@dataclass(frozen=True)
class Domain:
    name: str
    sensitive: bool = False
    keywords: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()

    @property
    def is_built_in(self) -> bool:
        return not (self.keywords or self.examples)


BUILT_IN = tuple(Domain(name, name in SENSITIVE) for name in DOMAINS)


def _parse(path: Path) -> Any:
    import yaml

    try:
        raw = path.read_bytes()
        text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        # BaseLoader leaves every value as text, so that keywords such as no, 1989 and 6:4 stay as written.
        return json.loads(text) if path.suffix.lower() == ".json" else yaml.load(text, yaml.BaseLoader)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 text") from error
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: is not valid JSON ({error.msg})") from error
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: is not valid YAML ({error.problem})") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: is not valid YAML or JSON") from error


def _flag(value: Any, field: str, where: str) -> bool:
    word = str(value).lower()
    if word not in ("true", "yes", "1", "false", "no", "0"):
        raise InputError(f"{where}: {field} must be true or false, not {value!r}")
    return word in ("true", "yes", "1")


def _texts(value: Any, field: str, where: str) -> tuple[str, ...]:
    if value is None or value == "":
        return ()
    if isinstance(value, str):
        value = value.split(",") if field == "keywords" else [value]
    if not isinstance(value, list) or not all(isinstance(item, str | int | float) for item in value):
        raise InputError(f"{where}: {field} must be a list of texts; put quotes around any that holds a colon")
    return tuple(text for item in value if (text := str(item).strip()))


def _check_keyword(keyword: str, where: str) -> None:
    text = split([keyword])
    if not (text.kinds >= IDEOGRAPH).any():
        raise InputError(f"{where}: the keyword {keyword!r} has no letter or digit")
    is_one_word = len(text.kinds) == 2 and text.kinds[1] >= DIGIT
    if keyword.endswith("*") and is_one_word and text.whole()[1][0] < SHORTEST_STEM:
        raise InputError(f"{where}: the keyword {keyword!r} needs at least {SHORTEST_STEM} letters before the *")


def _check_keys(entry: dict[str, Any], allowed: tuple[str, ...], where: str) -> None:
    for key in entry:
        if key not in allowed:
            raise InputError(f"{where}: unknown field {key!r}; the fields are {', '.join(allowed)}")


def _domain(entry: Any, where: str) -> Domain:
    entry = {"name": entry} if isinstance(entry, str) else entry
    name = entry.get("name") if isinstance(entry, dict) else None
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"{where}: needs a name")
    name = name.strip()
    where = f"{where} ({name!r})"
    _check_keys(entry, _FIELDS, where)
    keywords, examples, description = (_texts(entry.get(field), field, where) for field in _FIELDS[2:])
    for keyword in keywords:
        _check_keyword(keyword, where)
    domain = Domain(name, False, keywords, examples + description)
    if domain.is_built_in and name not in DOMAINS:
        raise InputError(f"{where}: needs keywords or examples, or the name of a built-in domain")
    sensitive = _flag(entry.get("sensitive", domain.is_built_in and name in SENSITIVE), "sensitive", where)
    return Domain(name, sensitive, keywords, domain.examples)


def _entries(listed: Any, path: Path) -> list[Any]:
    if isinstance(listed, dict):  # By name, each with its fields or just its keywords.
        listed = [
            {"name": name, **(body if isinstance(body, dict) else {"keywords": body})} for name, body in listed.items()
        ]
    if not isinstance(listed, list) or not listed:
        raise InputError(f"{path}: holds no domains; list them under 'domains', each with name, keywords and examples")
    return listed


def read_domains(file: str | Path) -> tuple[Domain, ...]:
    """The set that a file describes. It always includes `other`."""
    path = Path(file)
    content = _parse(path)
    if isinstance(content, dict) and isinstance(content.get("name"), str):
        content = [content]
    settings = content if isinstance(content, dict) and content.keys() & set(_SETTINGS) else {"domains": content}
    if (version := str(settings.get("format_version", FORMAT_VERSION))) != str(FORMAT_VERSION):
        raise InputError(f"{path}: has format_version {version!r}, and this labeler reads {FORMAT_VERSION}; upgrade it")
    _check_keys(settings, _SETTINGS, str(path))
    domains: dict[str, Domain] = {}
    for number, entry in enumerate(_entries(settings.get("domains"), path), 1):
        domain = _domain(entry, f"{path}, domain {number}")
        if domains.setdefault(domain.name, domain) is not domain:
            raise InputError(f"{path}, domain {number}: the name {domain.name!r} is used twice")
    with_built_in = _flag(settings.get("include_builtin", False), "include_builtin", str(path))
    for domain in BUILT_IN if with_built_in else (Domain(OTHER),):
        domains.setdefault(domain.name, domain)
    return tuple(domains.values())
