"""Vectors for texts."""

from __future__ import annotations

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def embed(texts: Sequence[str | None]) -> NDArray[np.float32]:
    """One unit vector a text, or zeros for a text with no known word."""
    vectors = np.zeros((len(texts), 96), dtype=np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        for word in (text or "")[:400].lower().split():
            vector[zlib.crc32(word.encode(errors="replace")) % 96] += 1
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
