"""The JSON file that describes a model folder."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass, field
from typing import Any

from labeler.models.calibration import Platt

FORMAT_VERSION = 1
LANGUAGES = ["en", "zh", "ko", "ja", "de", "fr", "es", "pt", "ru"]


@dataclass(frozen=True)
class Manifest:
    """`calibration` maps a stage (`tfidf`, or `encoder` for the blend of both) and a head to its map of logits.

    A cascade sends a turn to the encoder when a raw first-stage logit lies inside that head's `gate`.
    `encoder_share` is the encoder's weight in the blend of the two stages' logits.
    """

    name: str
    calibration: dict[str, dict[str, Platt]]
    files: dict[str, str] = field(default_factory=dict)
    gate: dict[str, list[float]] = field(default_factory=dict)
    encoder_share: float = 0.0
    review_below: float = 0.8
    languages: list[str] = field(default_factory=list)
    # The stages that run unless the user chooses: `fast`, `cascade` or `encoder`.
    mode: str = "fast"
    training: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, Any] = field(default_factory=dict)

    def digest(self) -> str:
        """A hash of everything that can change a label."""
        deciding = {key: value for key, value in asdict(self).items() if key not in ("name", "training", "metrics")}
        return hashlib.sha256(json.dumps(deciding, sort_keys=True).encode()).hexdigest()[:12]

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, indent=2, ensure_ascii=False) + "\n"

    @classmethod
    def from_json(cls, text: str) -> Manifest:
        fields = json.loads(text)
        if (version := fields.pop("format_version")) > FORMAT_VERSION:
            raise ValueError(f"it has format version {version}, which needs a newer release of labeler")
        calibration = {
            stage: {head: Platt(**platt) for head, platt in heads.items()}
            for stage, heads in fields.pop("calibration").items()
        }
        return cls(calibration=calibration, **fields)
