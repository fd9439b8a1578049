"""Keys name a text without holding it."""

import hashlib


def text_key(text: str) -> str:
    """The first 16 hex digits of the SHA-256 of the text, stripped of outer white space, in UTF-8."""
    return hashlib.sha256(text.strip().encode("utf-8", "replace")).hexdigest()[:16]
