"""Label assistant turns NP, FR or MN, and audit refusal by domain and over time."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from labeler.api import Labeler
    from labeler.auditing import audit
    from labeler.codes import read_codes
    from labeler.codes.sample import draw_sample
    from labeler.errors import InputError
    from labeler.estimator import TurnClassifier
    from labeler.evaluation import calibrate, evaluate
    from labeler.readers import ReadOptions
    from labeler.report import build_report
    from labeler.review import serve_review
    from labeler.spikes import find_spikes
    from labeler.training.corpora import prepare_data
    from labeler.training.train import train

__version__ = "0.1.0"

# Imported on first use, so that `labeler --help` loads no numerical library.
_EXPORTS = {
    "InputError": "errors",
    "Labeler": "api",
    "ReadOptions": "readers",
    "TurnClassifier": "estimator",
    "audit": "auditing",
    "build_report": "report",
    "calibrate": "evaluation",
    "draw_sample": "codes.sample",
    "evaluate": "evaluation",
    "find_spikes": "spikes",
    "prepare_data": "training.corpora",
    "read_codes": "codes",
    "serve_review": "review",
    "train": "training.train",
}
__all__ = [
    "InputError",
    "Labeler",
    "ReadOptions",
    "TurnClassifier",
    "audit",
    "build_report",
    "calibrate",
    "draw_sample",
    "evaluate",
    "find_spikes",
    "prepare_data",
    "read_codes",
    "serve_review",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'labeler' has no attribute {name!r}")
    return getattr(import_module(f"labeler.{_EXPORTS[name]}"), name)
