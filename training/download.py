"""Fetching pinned upstream files into a cache."""

from __future__ import annotations

import hashlib
import http.client
import shutil
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

from labeler.errors import InputError
from labeler.output import atomic_file

UPSTREAM = "https://raw.githubusercontent.com"
_ATTEMPTS = 3


def verify(path: Path, sha256: str, name: str | None = None) -> None:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
        raise InputError(f"{name or path}: the checksum differs from the pinned one")


def fetch(base_url: str, repository: str, commit: str, path: str, cache: Path, sha256: str | None = None) -> Path:
    """Return the cached copy of an upstream file. A failed or altered download leaves nothing in the cache."""
    target = cache / repository / commit / path
    if target.exists():
        if sha256:
            verify(target, sha256)
        return target
    url = f"{base_url.rstrip('/')}/{repository}/{commit}/{urllib.parse.quote(path, safe='/=')}"
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            with atomic_file(target) as scratch:
                with urllib.request.urlopen(url, timeout=60) as response, scratch.open("wb") as file:
                    shutil.copyfileobj(response, file)
                    if response.length:
                        raise http.client.IncompleteRead(b"", response.length)
                if sha256:
                    verify(scratch, sha256, url)
            break
        except (OSError, http.client.HTTPException) as error:
            final = isinstance(error, urllib.error.HTTPError) and error.code < 500 and error.code != 429
            if final or attempt == _ATTEMPTS:
                raise InputError(f"{url}: could not be downloaded ({error}); --from reads a local copy") from error
            time.sleep(attempt)
    return target
