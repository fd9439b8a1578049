"""Small conversions of cell values, shared by every format."""

from __future__ import annotations

import ast
import json
import math
import re
import unicodedata
import warnings
from collections.abc import Mapping
from datetime import date, time
from functools import lru_cache
from typing import Any

import orjson

from labeler.readers.problems import MAX_NESTING, TOO_DEEP, BadRecord
from labeler.turn import is_blank

_SURROGATE = re.compile("[\ud800-\udfff]")
_STRUCTURE = re.compile(r"""\s*(?:\[\s*)*\{\s*["']|\s*\[\s*\]\s*$|"(?:\[|\{)""")
_MAX_LITERAL = 1 << 20
_TRUE = frozenset(
    {"true", "t", "yes", "y", "1", "1.0", "x", "wahr", "vrai", "verdadero", "vero", "ja", "oui", "sí", "sensitive"}
)
_FALSE = frozenset(
    {
        "false",
        "f",
        "no",
        "n",
        "0",
        "0.0",
        "falsch",
        "faux",
        "falso",
        "nein",
        "non",
        "other",
        "non-sensitive",
        "not sensitive",
    }
)
# Fields that identify a person or hold credentials. They never reach the output, at any depth.
_PRIVATE = frozenset(
    {
        *("ip", "hashedip", "iphash", "ipaddress", "clientip", "userip", "remoteaddr", "xforwardedfor"),
        *("header", "headers", "requestheaders", "responseheaders", "httpheaders", "extraheaders", "useragent"),
        *("authorization", "apikey", "xapikey", "cookie", "cookies"),
    }
)


@lru_cache(maxsize=4096)
def fold(name: object) -> str:
    """A name without case, spaces or punctuation, so that "Conversation ID" matches conversation_id."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", str(name)).casefold()))


def is_private(name: object) -> bool:
    return fold(name) in _PRIVATE


def valid_text(text: str) -> str:
    """Replace lone surrogates, which JSON allows but no UTF-8 writer does."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def plain(value: Any, *, public: bool = False, depth: int = 0) -> Any:
    """A copy made only of what strict JSON can hold; with `public`, less the private fields."""
    if isinstance(value, str):
        return valid_text(value if type(value) is str else str.__str__(value))
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return value if -(1 << 63) <= value < 1 << 63 else str(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if depth > MAX_NESTING:
        raise BadRecord(TOO_DEEP)
    if isinstance(value, dict | Mapping):
        return {
            valid_text(str(key)): plain(item, public=public, depth=depth + 1)
            for key, item in value.items()
            if not (public and is_private(key))
        }
    if isinstance(value, list | tuple | set):
        return [plain(item, public=public, depth=depth + 1) for item in value]
    return plain(_simpler(value), public=public, depth=depth + 1)


def _simpler(value: Any) -> Any:
    """One step towards JSON for the objects of SDKs, numpy, pandas and Arrow."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return f"<{len(value)} bytes>"
    for method in ("model_dump", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    return str(value)


def name_text(value: Any) -> str | None:
    """An id, model or domain as text. A spreadsheet's 7.0 is the id 7."""
    if type(value) is str:
        return value.strip() or None
    value = plain(value, public=True)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value) or None
    return value if value is None or isinstance(value, str) else orjson.dumps(value).decode()


def parse_flag(value: object) -> bool | None:
    """A yes or no as people and programs write it; ValueError for anything else."""
    if isinstance(value, bool):
        return value
    if is_blank(value):
        return None
    word = str(value).strip().lower()
    if word in _TRUE or word in _FALSE:
        return word in _TRUE
    raise ValueError(f"{str(value)[:40]!r} is neither true nor false")


def parse_number(value: object) -> float | None:
    """A number, perhaps with a decimal comma or as a percentage; None for a blank; ValueError for anything else."""
    if is_blank(value):
        return None
    text = str(value).strip().replace(",", ".")
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise ValueError(f"{str(value)[:40]!r} is not a number") from None


def decoded(value: Any) -> Any:
    """The structure that a cell holds as JSON (perhaps twice encoded) or as pandas prints it; else the cell."""
    if type(value) is not str or not _STRUCTURE.match(value):
        return value
    try:
        inner = json.loads(value, strict=False)
    except (ValueError, RecursionError):
        if len(value) > _MAX_LITERAL:
            return value
        try:
            with warnings.catch_warnings(action="ignore"):
                inner = ast.literal_eval(value.strip().replace("}\n {", "}, {"))  # numpy prints no commas
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return value
    return decoded(plain(inner))


def dig(value: Any, path: tuple[str, ...]) -> Any:
    """Follow a path into nested objects, lists and JSON cells; None where it leads nowhere."""
    for index, step in enumerate(path):
        value = decoded(value)
        if isinstance(value, dict):
            if step in value:
                value = value[step]
            elif (rest := ".".join(path[index:])) in value:
                return value[rest]
            else:
                value = next((item for key, item in value.items() if fold(key) == fold(step)), None)
        elif isinstance(value, list) and re.fullmatch(r"-?\d{1,9}", step) and -len(value) <= int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value
