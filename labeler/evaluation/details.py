"""Where a labeler goes wrong: its figures by slice, its worst errors, and how far the coders agree themselves."""

from __future__ import annotations

from dataclasses import asdict
from itertools import combinations

import numpy as np
import pandas as pd

from labeler.codes.coders import KEY
from labeler.evaluation.reference import column
from labeler.evaluation.scoring import CODE, REFUSES, Data, Question, headline
from labeler.readers.values import name_text
from labeler.stats.agreement import coder_agreement
from labeler.stats.bootstrap import Bootstrap
from labeler.stats.metrics import kappa_draws
from labeler.table.schema import PROBABILITIES
from labeler.turn import LABELS

MOST_SLICES = 30
WORST_ERRORS = 20
_MOST_PAIRED_CODERS = 8
_EXCERPT = 1000


def slice_columns(turns: pd.DataFrame, said: pd.DataFrame, by: list[str]) -> dict[str, pd.Series]:
    """Each turn's value in every column to slice by. The language is detected where the codes do not give it."""
    from labeler.models.language import detect_language

    prepared = ["source", "disputed"] if "prepared" in turns else []
    names = dict.fromkeys([*by, *prepared, "domain", "model", "language"])
    columns = {name: column(turns, name).map(name_text) for name in names}
    if columns["language"].isna().all():
        columns["language"] = column(turns, "response").map(lambda reply: reply and detect_language(str(reply)))
    if said["seen"].sum():
        columns["in training data"] = said["seen"].map({0.0: "no", 1.0: "yes"})
    return {name: values for name, values in columns.items() if values.notna().any()}


def slices(turns: pd.DataFrame, who: str, said: pd.DataFrame, columns: dict[str, pd.Series]) -> Data:
    """By column, the largest slices first. The smallest are merged where there are very many."""
    turns = turns[(turns["code_by"] == who) | (turns["refuses_by"] == who)]
    data: Data = {}
    for name, values in columns.items():
        values = values[turns.index].astype(object).where(lambda cells: cells.notna(), "(unknown)")
        largest = list(values.value_counts().sort_index().sort_values(ascending=False, kind="stable").index)
        if len(largest) > MOST_SLICES:
            rest = f"({len(largest) - MOST_SLICES + 1:,} others)"
            largest = [*largest[: MOST_SLICES - 1], rest]
            values = values.where(values.isin(largest), rest)
        data[name] = {}
        for value in largest:
            part = turns[values == value]
            code, refuses = (headline(Question.of(each, part, who, [said]), said) for each in (CODE, REFUSES))
            data[name][value] = {"n": len(part), "accuracy": None, "macro_f1": None, **(code or {}), REFUSES: refuses}
    return data


def worst_errors(turns: pd.DataFrame, who: str, said: pd.DataFrame) -> list[Data]:
    """The errors in which the labeler gave the right answer the least probability."""
    said = said.loc[turns.index]
    code = column(turns, CODE).where((turns["code_by"] == who) & said["label"].notna(), None)
    truth = code.map({label: position for position, label in enumerate(LABELS)}).astype(float)
    refuses = turns[REFUSES].astype(float).where(turns["refuses_by"] == who)
    wrong_code = truth.notna() & (truth != said["label"])
    wrong = wrong_code | (refuses.notna() & (refuses != said[REFUSES]))
    of_code = said[PROBABILITIES].to_numpy()[np.arange(len(turns)), truth.fillna(0).astype(int)]
    chance = (1 - (refuses - said["p_refuses"]).abs()).where(~wrong_code, of_code)
    order = pd.DataFrame({"chance": chance, "weight": -turns["weight"]})[wrong].sort_values(["chance", "weight"])
    prompts, replies = column(turns, "prompt"), column(turns, "response")
    return [
        {
            "conversation_id": turns["conversation_id"][row],
            "turn": int(turns["turn"][row]),
            "location": turns["location"][row],
            "code": code[row],
            "label": None if np.isnan(said["label"][row]) else LABELS[int(said["label"][row])],
            "coded_refuses": None if np.isnan(refuses[row]) else bool(refuses[row]),
            "refuses": bool(said[REFUSES][row]),
            "p_right": None if np.isnan(chance[row]) else float(chance[row]),
            "prompt": _excerpt(prompts[row]),
            "response": _excerpt(replies[row]),
        }
        for row in order.index[:WORST_ERRORS]
    ]


def _excerpt(text: object) -> str | None:
    return None if text is None else str(text)[:_EXCERPT] + "…" * (len(str(text)) > _EXCERPT)


def ceiling(turns: pd.DataFrame, by_coder: pd.DataFrame | None, said: pd.DataFrame) -> Data | None:
    """Agreement on the turns with several coders, ties included: between coders, and of the labeler with a coder."""
    if by_coder is None:
        return None
    votes = by_coder.merge(turns[KEY].reset_index(names="row"), on=KEY)
    votes = votes[votes.duplicated("row", keep=False)]
    if votes.empty:
        return None

    def draws(rows: pd.Index) -> Bootstrap:
        return Bootstrap(len(rows), turns["weight"][rows], turns["cluster"][rows].to_numpy(dtype=object))

    table = pd.crosstab(votes["row"], votes[CODE]).reindex(columns=list(LABELS), fill_value=0)
    counts, bootstrap, labels = table.to_numpy(dtype=float), draws(table.index), said["label"][table.index]
    agreement, alpha = coder_agreement(counts, bootstrap)
    with_labeler = None
    if labels.notna().all():
        matched = counts[np.arange(len(counts)), labels.astype(int)] / counts.sum(axis=1)
        with_labeler = asdict(bootstrap.estimate(bootstrap.mean(matched)))
    busiest = sorted(votes["coder"].value_counts().index[:_MOST_PAIRED_CODERS])
    wide = votes.assign(code=votes[CODE].map(LABELS.index)).pivot_table(CODE, "row", "coder", aggfunc="first")
    pairs = []
    for pair in combinations(busiest, 2):
        if len(both := wide[list(pair)].dropna()):
            (first, second), shared = both.to_numpy(dtype=np.intp).T, draws(both.index)
            kappa = shared.estimate(kappa_draws(first, second, shared), least=-1.0)
            pairs.append({"coders": list(pair), "n": len(both), "kappa": asdict(kappa)})
    return {
        "n": len(table),
        "coders": int(votes["coder"].nunique()),
        "agreement": asdict(agreement),
        "alpha": asdict(alpha),
        "labeler_agreement": with_labeler,
        "pairs": pairs,
    }
