"""Picking the turns that would teach a classifier most: uncertain ones, unlike one another."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from labeler.table.foreign import read_fitting
from labeler.table.read import LabelsSource, read_rows
from labeler.table.schema import PROBABILITIES

_CANDIDATES_PER_TURN = 5
_TEXT = 600


def _doubt(labels: LabelsSource, turns: pd.DataFrame) -> NDArray[np.float64]:
    """One minus the margin between the two likeliest labels. Without probabilities, what the table does say."""
    table = read_fitting(labels, [], [*PROBABILITIES, "confidence"]).iloc[turns["row"]]
    numbers = table.reindex(columns=[*PROBABILITIES, "confidence"]).apply(pd.to_numeric, errors="coerce").astype(float)
    ranked = np.sort(numbers[PROBABILITIES].to_numpy(), axis=1)
    doubt = 1 - (ranked[:, 2] - ranked[:, 1])
    doubt = np.where(np.isnan(doubt), 2 * (1 - numbers["confidence"]), doubt)
    doubt = np.where(np.isnan(doubt), np.where(turns["label"] == "NP", 0.25, 0.5), doubt)
    if "needs_review" in turns:  # It is also set for a language that the classifier cannot read, however sure it is.
        doubt = np.maximum(doubt, 0.3 * turns["needs_review"].astype("boolean").fillna(False).to_numpy(float))
    return np.clip(doubt, 1e-6, 1)


def pick_uncertain(labels: LabelsSource, turns: pd.DataFrame, n: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """The positions of n of `turns`, which are rows of `Turns.frame`.

    Each pick lowers the worth of replies like it, and of copies to nothing.
    """
    from sklearn.feature_extraction.text import HashingVectorizer

    rows, doubt = turns["row"].to_numpy(), _doubt(labels, turns)
    ranked = rng.permutation(len(rows))
    ranked = ranked[np.argsort(-doubt[ranked], kind="stable")][: 200 * n]
    replies = read_rows(labels, rows[ranked], ["response"])["response"].loc[rows[ranked]].astype("string").fillna("")
    # Stock replies recur word for word, and would otherwise fill the candidates.
    fresh_first = np.argsort(replies.duplicated().to_numpy(), kind="stable")[: _CANDIDATES_PER_TURN * n]
    ranked, texts = ranked[fresh_first], replies.iloc[fresh_first].str.slice(0, _TEXT)
    vectors = HashingVectorizer(analyzer="char", ngram_range=(4, 4), binary=True, n_features=2**18).transform(
        texts + "\0" * 4
    )
    columns = vectors.T.tocsr()
    nearest, picked = np.zeros(len(ranked)), np.zeros(len(ranked), dtype=bool)
    order = []
    for _ in range(n):
        best = int(np.argmax(np.where(picked, -1, doubt[ranked] * np.maximum(1 - nearest, 1e-9))))
        picked[best] = True
        order.append(best)
        nearest = np.maximum(nearest, (vectors[[best]] @ columns).toarray().ravel())
    return ranked[order]
