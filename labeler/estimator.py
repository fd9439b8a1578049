"""A scikit-learn classifier over replies."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from labeler.api import Labeler
from labeler.errors import InputError
from labeler.evaluation.refit import refit_head
from labeler.models.calibration import Doubles, Platt, combine, logit, sigmoid
from labeler.turn import LABELS


class TurnClassifier(ClassifierMixin, BaseEstimator):
    """Predicts NP, FR or MN for reply strings, with a trained model.

    `fit` recalibrates that model's two heads to your codes; with `calibrate=False` it leaves them alone, so that
    `cross_val_score` measures the model as it is. A reply with no visible text counts as NP.
    """

    def __init__(self, model: str = "default", calibrate: bool = True, device: str = "cpu") -> None:
        self.model, self.calibrate, self.device = model, calibrate, device

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _logits(self, X: Any) -> tuple[Doubles, Doubles]:
        replies = np.asarray(X if hasattr(X, "shape") else list(X), dtype=object)
        if isinstance(X, str) or replies.size != len(replies):
            raise InputError("X must be a sequence of replies, or a table with that one column")
        table = self.labeler_.label([{"response": reply} for reply in replies.ravel()])
        check_consistent_length(table, replies)
        return logit(table["p_refuses"].fillna(1e-6)), logit(table["p_mn"].fillna(1e-6))

    def fit(self, X: Any, y: Any) -> TurnClassifier:
        check_consistent_length(X, y)
        if unknown := [code for code in y if code not in LABELS]:
            raise InputError(f"y holds {unknown[0]!r}; the codes are {', '.join(LABELS)}")
        self.labeler_ = Labeler.load(self.model, device=self.device)
        self.classes_ = np.array(sorted(LABELS))
        self.maps_ = Platt(), Platt()
        if self.calibrate:
            codes, (refuses, meta) = np.asarray(y), self._logits(X)
            known = codes != "MN"  # A plain MN code does not say whether the turn refuses.
            self.maps_ = refit_head(refuses[known], codes[known] == "FR"), refit_head(meta, ~known)
        return self

    def predict_proba(self, X: Any) -> Doubles:
        """Columns follow `classes_`, which is sorted: FR, MN, NP."""
        check_is_fitted(self)
        heads = (sigmoid(platt(logits)) for platt, logits in zip(self.maps_, self._logits(X), strict=True))
        return combine(*heads)[:, [LABELS.index(name) for name in self.classes_]]

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]
