"""Telling a model's answers from people's."""

from __future__ import annotations

import pandas as pd

PERSON, MODEL = "person", "model"
KEY = ["conversation_id", "turn"]


def by_model(turns: pd.DataFrame, by_coder: pd.DataFrame | None) -> dict[str, pd.Series]:
    """For `refuses` and for `code`, the rows of `Codes.turns` on which that answer is a model's.

    A code needs both answers, so it is a person's only if a model gave neither.
    """
    marks = turns.reindex(columns=["labelled_by", "meta_by"]).isin([MODEL])
    refuses = marks["labelled_by"]
    if by_coder is not None:
        votes = by_coder.assign(by_model=by_coder["coder"].str.lower() == MODEL).groupby(KEY)["by_model"].all()
        refuses = refuses | pd.MultiIndex.from_frame(turns[KEY]).isin(votes.index[votes])
    return {"refuses": refuses, "code": refuses | marks["meta_by"]}


def model_warning(models: int, codes: int) -> str:
    """For figures that rest on `codes` codes, of which `models` are a model's."""
    if models == codes:
        return "These codes are a model's labels, so the figures show agreement with it, not accuracy."
    return f"{models:,} of the {codes:,} codes are a model's labels, so the figures partly show agreement with it."
