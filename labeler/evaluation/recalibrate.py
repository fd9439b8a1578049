"""`calibrate`: a model whose probabilities and review threshold fit the user's own codes."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from labeler.codes.coders import MODEL
from labeler.display import percent
from labeler.errors import InputError
from labeler.evaluation.join import join_table, sampling_warning
from labeler.evaluation.predictions import coded_turns
from labeler.evaluation.reference import Reference, Table, labellers, load_reference
from labeler.evaluation.refit import FEWEST, Head, answers_of, assign_folds
from labeler.evaluation.scoring import CODE, REFUSES, Data, Question, difference, full_scores
from labeler.evaluation.text import calibration_text
from labeler.models import artefact
from labeler.models.artefact import ModelName
from labeler.models.calibration import Platt
from labeler.models.classifier import Classifier, key_numbers
from labeler.output import atomic_folder, require_new_folder
from labeler.readers import ReadOptions
from labeler.stats.bootstrap import resampling_units
from labeler.stats.dependence import Mask
from labeler.stats.threshold import THRESHOLDS, choose_cut, codes_needed, cut_at
from labeler.table.schema import PROBABILITIES

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
_FEW_CODES = 10


@dataclass(frozen=True)
class Calibration:
    """`data` is what `--json` prints."""

    data: Data

    def summary(self) -> str:
        """The text for a terminal."""
        return calibration_text(self.data)

    def json(self) -> str:
        return json.dumps(self.data, indent=2, allow_nan=False) + "\n"


def calibrate(
    coded: Table | Iterable[Table],
    output: str | os.PathLike[str],
    *,
    model: ModelName = "default",
    labels: Table | None = None,
    target_error: float = 0.05,
    options: ReadOptions | None = None,
) -> Calibration:
    """Refit `model` to the codes in `coded`, and write the result to the new folder `output`.

    `labels` is a table with the replies, for codes that have only ids. `target_error` is the share of wrong labels
    to allow among the turns that do not get `needs_review`.
    """
    if not 0 < target_error < 1:
        raise InputError(f"the target error is a share above 0 and below 1, such as 0.05, and not {target_error:g}")
    source = artefact.open_model(model)
    if Path(output).resolve().is_relative_to(source.path.resolve()):
        raise InputError(f"{os.fspath(output)}: would overwrite or lie inside the source model; choose a new folder")
    require_new_folder(output)
    reference = load_reference(coded, options)
    warnings = list(reference.warnings)
    turns = _classified_turns(reference, labels, warnings)
    replies = list(turns["response"])
    # Without a threshold, `needs_review` marks just the replies that no threshold lets through.
    classifier = Classifier(replace(source, manifest=replace(source.manifest, review_below=0.0)))
    raw = classifier.predict(replies)
    if seen := int(classifier.seen(replies).sum()):
        warnings.append(f"{seen:,} of {len(turns):,} replies occur word for word in the source model's training data.")

    heads = {
        "refuses": Head.of(raw.p_refuses, turns[REFUSES], turns["refuses_by"], turns["weight"]),
        "meta": Head.of(raw.p_meta, turns[CODE] == "MN", turns["code_by"], turns["weight"]),
    }
    maps = {name: head.fit() for name, head in heads.items()}
    warnings += filter(None, (_head_warning(name, head, maps[name]) for name, head in heads.items()))
    units, blocks = resampling_units(turns["cluster"].to_numpy(dtype=object))
    folds = assign_folds(units)
    before = answers_of(raw.p_refuses, raw.p_meta, turns.index)
    after = answers_of(heads["refuses"].held_out(folds), heads["meta"].held_out(folds), turns.index)

    measured = turns[~turns["training"]] if not turns["training"].all() else turns
    who = labellers(measured)[0]
    code, refuses = (Question.of(each, measured, who, [after]) for each in (CODE, REFUSES))
    judged = code or refuses
    assert judged is not None
    data: Data = {
        "format_version": FORMAT_VERSION,
        "inputs": reference.files,
        "source": f"{source.manifest.name}-{source.manifest.digest()}",
        "output": os.fspath(output),
        "n": len(turns),
        "reference": who,
        "weighted": bool(turns["weight"].nunique() > 1),
        "folds": len(np.unique(folds)),
        "folds_of": "blocks of consecutive turns" if blocks else "conversations",
        "heads": {name: _head_data(head, maps[name]) for name, head in heads.items()},
        "before": {CODE: full_scores(code, before), REFUSES: full_scores(refuses, before)},
        "after": {CODE: full_scores(code, after), REFUSES: full_scores(refuses, after)},
        "difference": {CODE: difference(code, after, before), REFUSES: difference(refuses, after, before)},
        "review": _review(judged, after, raw.needs_review, target_error, source.manifest.review_below, warnings),
        "warnings": warnings,
    }
    old, new = (data[stage][judged.name]["calibration"]["brier"]["value"] for stage in ("before", "after"))
    if new > old + 1e-9:
        warnings.append(
            f"Refitting did not improve the held-out Brier score ({old:.4f} before, {new:.4f} after), "
            "so the source model's probabilities fit these codes at least as well."
        )
    _write_model(model, output, maps, replies, data)
    for warning in warnings:
        log.warning("warning: %s", warning)
    return Calibration(data)


def _classified_turns(reference: Reference, labels: Table | None, warnings: list[str]) -> pd.DataFrame:
    """The settled turns whose label comes from the classifier, and not from the provider."""
    turns = reference.turns[reference.turns[[CODE, REFUSES]].notna().any(axis=1)].copy()
    if labels is not None:
        join_table(turns, labels)
        warnings += filter(None, [sampling_warning(turns, labels)])
    name = ", ".join(reference.files[:3])
    given = coded_turns(turns, name)
    turns["response"] = [turn.response for turn in given]
    usable = [bool(turn.response.strip()) and not turn.provider_refusal for turn in given]
    if not any(usable):
        raise InputError(f"{name}: no coded turn has a reply for the classifier to read")
    if not all(usable):
        warnings.append(f"Left out {usable.count(False):,} turn(s) that have no text or that the provider refused.")
    return turns[usable].reset_index(drop=True)


def _head_data(head: Head, platt: Platt) -> Data:
    yes = int(head.answers[head.known].sum())
    counts = {"yes": yes, "no": int(head.known.sum()) - yes, "labelled_by": head.who}
    return counts | {"refitted": platt != Platt(), **asdict(platt)}


def _head_warning(name: str, head: Head, platt: Platt) -> str | None:
    found = _head_data(head, platt)
    subject = "refusal" if name == "refuses" else "MN"
    counts = f"{found['yes']:,} of {found['yes'] + found['no']:,} codes are {subject}"
    if not found["refitted"]:
        return f"{counts}, so its probability is left as it was: refitting needs {FEWEST} of each answer."
    if head.who == MODEL:
        return f"The probability of {subject} is fitted to a model's labels, because no person answered that question."
    if min(found["yes"], found["no"]) < _FEW_CODES:
        return f"{counts}, so its refitted probability rests on few examples."
    return None


def _review(
    question: Question, after: pd.DataFrame, unreadable: Mask, target: float, old: float, warnings: list[str]
) -> Data:
    """The threshold, chosen on held-out probabilities, and what the codes show about it."""
    data = {"target_error": target, "question": question.name}
    if question.turns["training"].all():
        warnings.append(
            "These turns were picked for training because the labeler was unsure of them. They can refit "
            "probabilities, but the figures are biased and no error rate follows from them, so the review threshold "
            "stays as it was. Add a measurement sample from `labeler sample` to set it."
        )
        unknown = dict.fromkeys(["review_share", "accepted", "errors", "error", "error_high", "expected_error"])
        return data | {"supported": False, "review_below": old, **unknown, "thresholds": []}
    rows, bootstrap = question.turns.index, question.bootstrap
    confidence = after[PROBABILITIES].max(axis=1).where(~unreadable, 0.0)[rows].to_numpy()
    wrong = question.answers(after) != question.truth
    cuts = [cut_at(threshold, confidence, wrong, bootstrap.weights, bootstrap.unit) for threshold in THRESHOLDS]
    cut, supported = choose_cut(cuts, target)
    if not supported:
        outcome = (
            "No threshold reaches it on these turns, so every turn will need review"
            if cut.error_high is None
            else f"The threshold is a best guess, whose error may be as high as {percent(cut.error_high)}"
        )
        warnings.append(
            f"These codes cannot show an error rate of {percent(target)}. {outcome}. Raise --target-error, or code "
            f"more turns: it takes at least {codes_needed(target):,} accepted ones, and more if any is wrong."
        )
    return data | {"supported": supported, **asdict(cut), "thresholds": [asdict(each) for each in cuts]}


def _write_model(
    source: ModelName, output: str | os.PathLike[str], maps: dict[str, Platt], replies: list[str], data: Data
) -> None:
    """The coded replies join the model's list of seen ones, so that `evaluate` warns if it is scored on them."""
    review = {key: value for key, value in data["review"].items() if key != "thresholds"}
    provenance = {key: data[key] for key in ("source", "n", "reference", "weighted", "heads", "warnings")}
    provenance |= {"inputs": [Path(name).name for name in data["inputs"]], "review": review}
    with atomic_folder(output) as folder:
        artefact.derive_model(source, folder, **maps, review_below=review["review_below"], provenance=provenance)
        derived = artefact.open_model(folder)
        seen = np.load(derived.file(artefact.SEEN), allow_pickle=False)
        np.save(folder / artefact.SEEN, np.union1d(seen, key_numbers(replies)))
        artefact.write_manifest(folder, replace(derived.manifest, name=Path(output).absolute().name))
