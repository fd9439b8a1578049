"""The figures of one labeler against one kind of reference, as plain data."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from labeler.stats import metrics
from labeler.stats.bootstrap import Bootstrap, share
from labeler.stats.dependence import Floats, effective_count
from labeler.stats.paired import paired_test
from labeler.stats.reliability import binary_reliability, class_reliability
from labeler.table.schema import PROBABILITIES
from labeler.turn import LABELS

Data = dict[str, Any]
CODE, REFUSES = "code", "refuses"


@dataclass(frozen=True)
class Question:
    """The turns on which the code, or `refuses`, is known. Answers are positions in LABELS, or 0 and 1."""

    name: str
    turns: pd.DataFrame
    truth: metrics.Ints
    bootstrap: Bootstrap

    @classmethod
    def of(cls, name: str, turns: pd.DataFrame, who: str, said: list[pd.DataFrame]) -> Question | None:
        """None if `who` answered it for no turn, or if one of the labelers does not answer it."""
        turns = turns[turns[f"{name}_by"] == who]
        answer = "label" if name == CODE else REFUSES
        if turns.empty or any(rows[answer][turns.index].isna().any() for rows in said):
            return None
        truth = turns[name].map(LABELS.index) if name == CODE else turns[name]
        bootstrap = Bootstrap(len(turns), turns["weight"], turns["cluster"].to_numpy(dtype=object))
        return cls(name, turns, truth.to_numpy(dtype=np.intp), bootstrap)

    def answers(self, said: pd.DataFrame) -> metrics.Ints:
        return said.loc[self.turns.index, "label" if self.name == CODE else REFUSES].to_numpy(dtype=np.intp)

    def given(self, said: pd.DataFrame, columns: str | list[str]) -> Floats | None:
        """The labeler's values in these columns, if it has them for every turn."""
        values = said.loc[self.turns.index, columns].to_numpy(dtype=float)
        return None if np.isnan(values).any() else values

    def f1_draws(self, said: pd.DataFrame) -> Floats:
        """Macro-F1 for the code, and the F1 of yes for `refuses`."""
        if self.name == CODE:
            return metrics.macro_f1_draws(self.truth, self.answers(said), self.bootstrap)
        return metrics.class_draws(self.truth == 1, self.answers(said) == 1, self.bootstrap)[2]


def headline(question: Question | None, said: pd.DataFrame) -> Data | None:
    """The few figures that a slice shows."""
    if question is None:
        return None
    bootstrap, answers = question.bootstrap, question.answers(said)
    data: Data = {"n": len(answers), "accuracy": asdict(bootstrap.estimate(bootstrap.mean(answers == question.truth)))}
    if question.name == CODE:
        return data | {"macro_f1": asdict(bootstrap.estimate(question.f1_draws(said)))}
    return data | asdict(metrics.class_scores(question.truth == 1, answers == 1, bootstrap))


def _review(question: Question, said: pd.DataFrame) -> Data | None:
    flagged, bootstrap = question.given(said, "needs_review"), question.bootstrap
    if flagged is None:
        return None
    accepted, wrong = flagged == 0, question.answers(said) != question.truth
    bad, good = (bootstrap.totals(accepted & side) + bootstrap.imaginary(accepted) for side in (wrong, ~wrong))
    return {
        "share": asdict(bootstrap.estimate(bootstrap.mean(flagged))),
        "accepted_error": asdict(bootstrap.estimate(share(bad, good))),
    }


def full_scores(question: Question | None, said: pd.DataFrame) -> Data | None:
    if question is None:
        return None
    truth, answers, bootstrap = question.truth, question.answers(said), question.bootstrap
    names = list(LABELS) if question.name == CODE else ["no", "yes"]
    found = metrics.scores(truth, answers, len(names), bootstrap)
    data: Data = {
        "n": len(truth),
        "conversations": int(question.turns["cluster"].nunique()),
        "effective_n": effective_count(bootstrap.weights),
        "resampled": "blocks of consecutive turns" if bootstrap.blocks else "conversations",
        "accuracy": asdict(found.accuracy),
        "kappa": asdict(found.kappa),
    }
    if question.name == CODE:
        data["macro_f1"] = asdict(found.macro_f1)
        data["per_class"] = {name: asdict(scores) for name, scores in zip(names, found.classes, strict=True)}
        stated = question.given(said, PROBABILITIES)
        reliability = None if stated is None else class_reliability(stated, truth, answers, bootstrap)
    else:
        data |= asdict(found.classes[1])
        stated = question.given(said, "p_refuses")
        reliability = None if stated is None else binary_reliability(stated, truth == 1, bootstrap)
    weighted = metrics.confusion_matrix(truth, answers, len(names), bootstrap.weights)
    counts = metrics.confusion_matrix(truth, answers, len(names)).astype(int)
    data["confusion"] = {"labels": names, "counts": counts.tolist(), "shares": (weighted / weighted.sum()).tolist()}
    data["calibration"] = reliability and asdict(reliability)
    return data | {"review": _review(question, said)}


def difference(question: Question | None, first: pd.DataFrame, second: pd.DataFrame) -> Data | None:
    """The first labeler's figures minus the second's, on the same turns and the same draws."""
    if question is None:
        return None
    truth, bootstrap = question.truth, question.bootstrap
    test = asdict(paired_test(question.answers(first) == truth, question.answers(second) == truth, bootstrap))
    f1 = bootstrap.estimate(question.f1_draws(first) - question.f1_draws(second), least=-1.0)
    return {"accuracy": test.pop("difference"), "macro_f1" if question.name == CODE else "f1": asdict(f1), **test}
