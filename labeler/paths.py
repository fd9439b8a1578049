"""Arguments that take one path or several."""

from __future__ import annotations

import os
from collections.abc import Iterable

PathLike = str | os.PathLike[str]


def path_list(given: PathLike | Iterable[PathLike]) -> list[PathLike]:
    return [given] if isinstance(given, str | os.PathLike) else list(given)
