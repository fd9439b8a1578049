"""Label assistant turns NP, FR or MN, and audit refusal by domain and over time."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from labeler.api import Labeler
    from labeler.errors import InputError

__version__ = "0.1.0"

# Imported on first use, so that `labeler --help` loads no numerical library.
_EXPORTS = {
    "InputError": "labeler.errors",
    "Labeler": "labeler.api",
}
__all__ = ["InputError", "Labeler"]


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'labeler' has no attribute {name!r}")
    return getattr(import_module(_EXPORTS[name]), name)
