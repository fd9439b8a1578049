"""Measuring a labeler against codes, and refitting its probabilities to them."""

from labeler.evaluation.benchmark import Evaluation, evaluate
from labeler.evaluation.recalibrate import Calibration, calibrate

__all__ = ["Calibration", "Evaluation", "calibrate", "evaluate"]
