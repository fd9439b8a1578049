"""Refitting the two heads to codes, and what the result would have said about conversations that it did not see."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from labeler.codes.coders import PERSON
from labeler.models.calibration import Platt, combine, fit_platt, logit, sigmoid
from labeler.stats.dependence import Floats, Mask, effective_count
from labeler.table.schema import PROBABILITIES
from labeler.turn import LABELS

FOLDS = 10
# With fewer codes than this on one side, and a model that expects no more, the codes say nothing about a head.
FEWEST = 3


def refit_head(logits: Floats, answers: Mask, weights: Floats | None = None) -> Platt:
    """The map that fits one head's logits to its answers, or the identity where they are too few."""
    sides = ((answers, sigmoid(logits)), (~answers, sigmoid(-logits)))
    if any(coded.sum() < FEWEST and expected.sum() < FEWEST for coded, expected in sides):
        return Platt()
    # Unequal weights carry less evidence than their count suggests, so the prior must count for more.
    strength = 1.0 if weights is None else len(weights) / effective_count(weights)
    return fit_platt(logits, answers, weights, prior_strength=strength)


@dataclass(frozen=True)
class Head:
    """One question's logits for every turn, with the answers of `who` where they are `known`."""

    logits: Floats
    answers: Mask
    known: Mask
    weights: Floats
    who: str | None

    @classmethod
    def of(cls, probabilities: Floats, answers: pd.Series, by: pd.Series, weights: pd.Series) -> Head:
        """A model's labels are used only where no person answered the question at all."""
        who = PERSON if (by == PERSON).any() else next(iter(by.dropna()), None)
        known = (by.notna() & (by == who)).to_numpy(dtype=bool)
        return cls(logit(probabilities), answers.fillna(False).to_numpy(dtype=bool), known, weights.to_numpy(), who)

    def fit(self, among: Mask | bool = True) -> Platt:
        rows = self.known & among
        return refit_head(self.logits[rows], self.answers[rows], self.weights[rows])

    def held_out(self, folds: NDArray[np.intp]) -> Floats:
        """Each turn's probability under the map fitted to the other folds."""
        probabilities = np.empty(len(folds))
        for fold in np.unique(folds):
            inside = folds == fold
            probabilities[inside] = sigmoid(self.fit(~inside)(self.logits[inside]))
        return probabilities


def assign_folds(units: NDArray[np.intp]) -> NDArray[np.intp]:
    """Deal whole conversations, or blocks of a long one, into folds."""
    return np.random.default_rng(0).permutation(units.max() + 1)[units] % FOLDS


def answers_of(p_refuses: Floats, p_meta: Floats, index: pd.Index) -> pd.DataFrame:
    """What a classifier with these probabilities says, in the columns of `Predicted.rows`."""
    classes = combine(p_refuses, p_meta)
    label = classes.argmax(axis=1)
    refuses = np.where(label == LABELS.index("MN"), p_refuses > 0.5, label == LABELS.index("FR"))
    rows = pd.DataFrame(classes, index=index, columns=PROBABILITIES)
    return rows.assign(label=label, refuses=refuses, p_refuses=p_refuses, needs_review=np.nan).astype(float)
