"""`evaluate`: how well one or more labelers agree with reference codes."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from labeler.codes.coders import MODEL, model_warning
from labeler.errors import InputError
from labeler.evaluation import details
from labeler.evaluation.join import sampling_warning
from labeler.evaluation.predictions import Predicted, gather
from labeler.evaluation.reference import Table, column, labellers, load_reference, several
from labeler.evaluation.scoring import CODE, REFUSES, Data, Question, difference, full_scores
from labeler.evaluation.text import evaluation_text
from labeler.models.artefact import ModelName
from labeler.output import refuse_overwrite, write_text
from labeler.readers import ReadOptions
from labeler.readers.columns import column_path
from labeler.readers.values import dig

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
_CODE_FIGURES = ("accuracy", "kappa", "macro_f1", "per_class", "confusion", "calibration", "review")


@dataclass(frozen=True)
class Evaluation:
    """`data` is what `--json` prints."""

    data: Data

    def summary(self) -> str:
        """The text for a terminal."""
        return evaluation_text(self.data)

    def json(self) -> str:
        return json.dumps(self.data, indent=2, allow_nan=False) + "\n"

    def html(self) -> str:
        """One self-contained page."""
        from labeler.evaluation.page import evaluation_page

        return evaluation_page(self.data)


def evaluate(
    coded: Table | Iterable[Table],
    output: str | os.PathLike[str] | None = None,
    *,
    model: ModelName | Iterable[ModelName] | None = None,
    predictions: Table | Iterable[Table] | None = None,
    by: str | Iterable[str] | None = None,
    options: ReadOptions | None = None,
) -> Evaluation:
    """Score labelers against the codes in `coded`.

    Each `model` labels the coded replies, and each table of `predictions` is matched to them. The first is scored
    in full, and the others are compared with it. With neither, predictions that lie beside the codes are scored, or
    else the default model. `by` adds columns to slice by. `output` is an .html or .json file, or a folder for both.
    """
    tables: list[Table] = several(predictions)
    extra: list[str] = several(by)
    reference = load_reference(coded, options)
    targets = _targets(output, [*reference.files, *tables])
    warnings = list(reference.warnings)
    turns = _representative(reference.turns, warnings)
    left_out = {"uncoded": reference.uncoded, "tied": reference.tied, "training": len(reference.turns) - len(turns)}
    _unfold(turns, extra)
    name = ", ".join(reference.files[:3])
    labelers = gather(turns, several(model), tables, name, extra)
    for missing in (each for each in extra if column(turns, each).isna().all()):
        raise InputError(f"{name}: has no column {missing!r} to slice by, and neither have the predictions")

    labelled = pd.concat([each.rows[REFUSES].notna() for each in labelers], axis=1).all(axis=1)
    turns, left_out["unlabelled"] = turns[labelled], int((~labelled).sum())
    if not (references := labellers(turns)):
        raise InputError(f"{name}: no coded turn has a prediction")
    if left_out["unlabelled"]:
        warnings.append(f"Left out {left_out['unlabelled']:,} coded turn(s) that have no prediction.")
    if references == [MODEL]:
        warnings.append(model_warning(len(turns), len(turns)))
    warnings += dict.fromkeys(filter(None, (sampling_warning(turns, table) for table in tables)))
    scored = turns[turns[[CODE, REFUSES]].notna().any(axis=1)]
    warnings += dict.fromkeys(filter(None, (_overlap(scored, each) for each in labelers)))

    first = labelers[0]
    columns = details.slice_columns(turns, first.rows, extra)
    blocks = [_against(turns, who, labelers, columns) for who in references]
    data = {
        "format_version": FORMAT_VERSION,
        "inputs": reference.files,
        "weighted": bool(turns["weight"].nunique() > 1),
        "left_out": left_out,
        "warnings": warnings,
        **blocks[0],
        "coder_agreement": details.ceiling(turns, reference.by_coder, first.rows),
        "model_labelled": blocks[1] if len(blocks) > 1 else None,
    }
    for warning in warnings:
        log.warning("warning: %s", warning)
    result = Evaluation(data)
    for path, text in [(path, result.json() if path.suffix.lower() == ".json" else result.html()) for path in targets]:
        write_text(path, text)
        log.info("Wrote %s", path)
    return result


def _targets(output: str | os.PathLike[str] | None, inputs: list[Table]) -> list[Path]:
    if output is None:
        return []
    path = Path(output)
    refuse_overwrite(path, inputs)
    single = path.suffix.lower() in (".html", ".htm", ".json")
    if not single and path.is_file():
        raise InputError(f"{path}: is a file; give a folder, or a name that ends in .html or .json")
    targets = [path] if single else [path / "evaluation.json", path / "evaluation.html"]
    for target in targets:
        refuse_overwrite(target, inputs)
    return targets


def _representative(turns: pd.DataFrame, warnings: list[str]) -> pd.DataFrame:
    """Turns picked for training are the hard ones, so they are scored only when there are no others."""
    picked = turns["training"]
    if not labellers(turns[~picked]):
        warnings.append(
            "These turns were picked for training because the labeler was unsure of them, so the figures are biased "
            "and do not describe your data. Draw a measurement sample with `labeler sample`."
        )
        return turns.copy()
    if picked.any():
        warnings.append(f"Left out {picked.sum():,} turn(s) picked for training, which would bias the figures.")
    return turns[~picked].copy()


def _unfold(turns: pd.DataFrame, names: list[str]) -> None:
    """Give a dotted name, such as meta.category, a column of its own."""
    for name in names:
        if name not in turns and (path := column_path(name, turns.columns)):
            turns[name] = [dig(cell, path[1:]) for cell in column(turns, path[0])]


def _overlap(turns: pd.DataFrame, labeler: Predicted) -> str | None:
    if not (seen := int(labeler.rows["seen"][turns.index].sum())):
        return None
    return (
        f"{seen:,} of {len(turns):,} replies occur word for word in the training data of {labeler.labeler_id}, which "
        "flatters its figures. Stock refusals can recur by chance."
    )


def _scored(turns: pd.DataFrame, who: str, labeler: Predicted) -> Data:
    code, refuses = (full_scores(Question.of(q, turns, who, [labeler.rows]), labeler.rows) for q in (CODE, REFUSES))
    seen = labeler.rows["seen"][turns.index]
    return {
        "labeler": labeler.name,
        "labeler_id": labeler.labeler_id,
        "seen_in_training": None if seen.isna().all() else int(seen.sum()),
        **(code or {"n": 0, **dict.fromkeys(_CODE_FIGURES)}),
        REFUSES: refuses,
    }


def _against(turns: pd.DataFrame, who: str, labelers: list[Predicted], columns: dict[str, pd.Series]) -> Data:
    """Every figure against the answers of people, or of a model. The two are never mixed."""
    turns = turns[(turns["code_by"] == who) | (turns["refuses_by"] == who)]
    first, comparisons = labelers[0], []
    for other in labelers[1:]:
        pair = [first.rows, other.rows]
        code, refuses = (difference(Question.of(each, turns, who, pair), *pair) for each in (CODE, REFUSES))
        comparisons.append(_scored(turns, who, other) | {"difference": {CODE: code, REFUSES: refuses}})
    return {
        "reference": who,
        **_scored(turns, who, first),
        "comparisons": comparisons,
        "slices": details.slices(turns, who, first.rows, columns),
        "worst_errors": details.worst_errors(turns, who, first.rows),
    }
