"""What each labeler said about the coded turns: one of our models, a table, or the coded file's own columns."""

from __future__ import annotations

import logging
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from labeler.errors import InputError
from labeler.evaluation.join import join_table, table_name
from labeler.evaluation.reference import Table, column
from labeler.models.artefact import BUNDLED_MODES, ModelName
from labeler.readers.values import fold, parse_flag, parse_number
from labeler.table.foreign import is_outage
from labeler.table.schema import PROBABILITIES
from labeler.turn import LABELS, Turn, is_blank, parse_code

log = logging.getLogger(__name__)

_LABEL_NAMES = ("label", "prediction", "predicted", "pred", "predictedlabel", "predlabel")
_ANSWERS = ("refuses", "p_refuses", *PROBABILITIES)
_ROUNDING = 0.02


@dataclass(frozen=True)
class Predicted:
    """`rows` has one row for each coded turn, all floats, with NaN for what the labeler did not say.

    Its columns are `label` (a position in LABELS), `refuses`, `needs_review`, `p_refuses` and PROBABILITIES, and
    `seen`, which says whether the reply was in the labeler's training data.
    """

    name: str
    labeler_id: str | None
    rows: pd.DataFrame


def _probability(value: Any) -> float | None:
    if (number := parse_number(value)) is not None and not 0 <= number <= 1:
        raise ValueError(f"{number:g} is not a probability")
    return number


def _label(value: Any) -> int | None:
    return None if (code := parse_code(value)) is None else LABELS.index(code)


def _parsed(frame: pd.DataFrame, name: str | None, parse: Callable[[Any], Any], places: Sequence[str]) -> list[float]:
    numbers = []
    for place, cell in zip(places, column(frame, name or ""), strict=True):
        try:
            numbers.append(math.nan if (number := parse(cell)) is None else float(number))
        except ValueError as error:
            raise InputError(f"{place}: column {name!r}: {error}") from None
    return numbers


def _label_column(frame: pd.DataFrame) -> str | None:
    """The column of predicted codes. A `label` that mostly holds something else, such as "safe", is not one."""
    named = {fold(name): name for name in frame}
    for name in (named[each] for each in _LABEL_NAMES if each in named):
        filled = column(frame, name).map(str).loc[lambda cells: ~cells.map(is_blank).astype(bool)]
        if 2 * sum(count for cell, count in filled.value_counts().items() if _is_code(cell)) >= max(len(filled), 1):
            return name
    return None


def _has_answers(frame: pd.DataFrame) -> bool:
    return _label_column(frame) is not None or any(name in frame for name in _ANSWERS)


def _is_code(cell: Any) -> bool:
    try:
        return parse_code(cell) is not None
    except ValueError:
        return False


def from_columns(frame: pd.DataFrame, name: str, places: Sequence[str]) -> Predicted:
    """Read a labeler's answers, and fill in those that follow from the others. An outage has none."""
    named = {fold(key): key for key in frame}
    parsers = dict.fromkeys([*PROBABILITIES, "p_refuses"], _probability) | {"refuses": parse_flag}
    cells = {key: _parsed(frame, named.get(fold(key)), parse, places) for key, parse in parsers.items()}
    try:
        cells["needs_review"] = _parsed(frame, named.get("needsreview"), parse_flag, places)
    except InputError as error:
        log.warning("warning: %s, so that column is not used", error)
        cells["needs_review"] = [math.nan] * len(frame)
    rows = pd.DataFrame(cells | {"label": _parsed(frame, _label_column(frame), _label, places)}, index=frame.index)
    outage = column(frame, named.get("status", "")).map(is_outage).astype(bool)
    rows.loc[outage] = np.nan
    total = rows[PROBABILITIES].sum(axis=1, skipna=False)
    for position in np.flatnonzero((total - 1).abs() > _ROUNDING)[:1]:
        raise InputError(f"{places[position]}: p_np, p_fr and p_mn add up to {total.iloc[position]:.3g}, not 1")
    if rows["label"].isna().all():
        rows["label"] = np.where(total.notna(), rows[PROBABILITIES].to_numpy().argmax(axis=1), np.nan)
    label, likely = rows["label"], (rows["p_refuses"] > 0.5).astype(float).where(rows["p_refuses"].notna())
    if label.notna().any():  # Only MN leaves the question open, and a plain MN counts as no.
        open_question = label == LABELS.index("MN")
        likely = likely.fillna(0).where(open_question, (label == LABELS.index("FR")).astype(float))
        rows["refuses"] = rows["refuses"].fillna(likely).where(label.notna())
    else:
        rows["refuses"] = rows["refuses"].fillna(likely)
    if rows["p_refuses"].isna().all():  # The two-head model, solved for its first head.
        rows["p_refuses"] = (rows["p_fr"] / (rows["p_fr"] + rows["p_np"])).fillna(0.5).where(total.notna())
    if rows["refuses"].isna().all() and not outage.all():
        raise InputError(f"{name}: has no predictions for the coded turns; it needs a `label` column of NP, FR or MN")
    ids = sorted({str(each) for each in column(frame, "labeler_id") if each})
    return Predicted(name, ", ".join(ids) or None, rows.assign(seen=np.nan))


def coded_turns(turns: pd.DataFrame, name: str) -> list[Turn]:
    """The coded turns as the readers would give them, for a model to label. `name` is that of their files."""
    replies = column(turns, "response")
    provider = (column(turns, "decided_by") == "provider") | column(turns, "provider_refusal").eq(True)
    if replies.isna().all():
        raise InputError(f"{name}: has no reply text to label; give the labels table with --labels")
    cells = zip(turns["cluster"], column(turns, "prompt"), replies, column(turns, "model"), provider, strict=True)
    return [
        Turn(cluster, number, prompt and str(prompt), str(reply or ""), model and str(model), provider_refusal=refused)
        for number, (cluster, prompt, reply, model, refused) in enumerate(cells, 1)
    ]


def _with_seen(predicted: Predicted, model: ModelName, turns: pd.DataFrame) -> Predicted:
    from labeler.models.classifier import Classifier

    classifier, replies = Classifier.load(model), column(turns, "response")
    if classifier.labeler_id != predicted.labeler_id or replies.isna().all():
        return predicted
    seen = classifier.seen([str(reply or "") for reply in replies])
    return replace(predicted, rows=predicted.rows.assign(seen=seen.astype(float)))


def _from_model(turns: pd.DataFrame, model: ModelName, name: str) -> Predicted:
    from labeler.api import Labeler

    given = coded_turns(turns, name)
    labels = Labeler.load(model).label(given).set_axis(turns.index)
    if column(turns, "domain").isna().all():
        turns["domain"] = column(labels, "domain")
    return _with_seen(from_columns(labels, os.fspath(model), list(turns["location"])), model, turns)


def _from_table(frame: pd.DataFrame, name: str, places: Sequence[str], turns: pd.DataFrame) -> Predicted:
    """If a bundled model wrote the table, its training data can still be checked."""
    predicted = from_columns(frame, name, places)
    model = (predicted.labeler_id or "").rpartition("-")[0]
    return _with_seen(predicted, model, turns) if model in BUNDLED_MODES else predicted


def _own_columns(turns: pd.DataFrame) -> pd.DataFrame | None:
    """The predictions that came with the codes. The suggestions in a sample for pre-labelling do not count."""
    if "predicted_by" in turns:
        return None
    own = turns.drop(columns="refuses").rename(columns={"predicted_refuses": "refuses"})
    if _label_column(own) is None and all(map(_is_code, column(turns, "response"))):
        return own.assign(label=turns.pop("response"))  # The readers take a column named `prediction` for the reply.
    return own if _has_answers(own) else None


def gather(
    turns: pd.DataFrame, models: list[ModelName], tables: list[Table], name: str, by: list[str]
) -> list[Predicted]:
    """Every labeler to score, models first. Adds to `turns` the text and columns `by` that only a table has."""
    found = []
    for number, table in enumerate(tables, 1):
        title = table_name(table, number)
        rows = join_table(turns, table, by, scored=["label", *_ANSWERS])
        places = [f"{title}, conversation {c!r}, turn {t}" for c, t in turns[["conversation_id", "turn"]].to_numpy()]
        if not models or _has_answers(rows):  # Beside a model, a table may serve only to give the text.
            found.append(_from_table(rows, title, places, turns))
    if not models and not found:
        if (own := _own_columns(turns)) is not None:
            return [_from_table(own, name, list(turns["location"]), turns)]
        models = ["default"]
    return [*(_from_model(turns, model, name) for model in models), *found]
