"""--codes: the corrector that the report's estimates call, and what the report says about the codes.

`load_corrector` makes it. `describe()` gives the `codes` part of report.json, with its own `notes` and no transcript
text.

`rate(outcome, rows)` and `contrast(outcome, first, second)` take any masks over `turns.frame`, so every grouping
is corrected from its own codes. A result also has `codes`, the number behind it.
"""

from __future__ import annotations

import os
from dataclasses import asdict

import numpy as np
import pandas as pd

from labeler.codes.coders import by_model, model_warning
from labeler.codes.match import match_rows
from labeler.codes.randomness import looks_random, not_random_note, plain_note
from labeler.codes.read import Codes, CodesSource, read_codes
from labeler.codes.vote import TRAINING
from labeler.codes.weights import design_weights
from labeler.display import plural
from labeler.errors import InputError
from labeler.report.asymmetry import side_codes
from labeler.report.estimates import Json
from labeler.report.turns import OUTCOMES, Turns
from labeler.stats.correction import CodedSample, TooFewCodes, label_strata
from labeler.stats.dependence import Mask
from labeler.stats.sampling import label_numbers
from labeler.table.read import label_columns
from labeler.turn import LABELS

_TIES_LISTED = 200
# A sample with less than this share coded is unfinished. With fewer codes than this, a side's rate is a rough guess.
_MOSTLY_CODED = 0.9
_FEW_CODES = 10


class CodeCorrector:
    """Corrects estimates with the codes of `coded`, rows of `codes.turns` that lie at `positions` in `frame`."""

    def __init__(self, frame: pd.DataFrame, codes: Codes, coded: pd.DataFrame, positions: np.ndarray) -> None:
        self._frame, self._codes, self._coded, self._positions = frame, codes, coded, positions
        self._stratum = label_strata(label_numbers(frame["label"]), frame["any_refusal"], positions)
        here = frame.iloc[positions]
        truth = {label: (coded["code"] == label).to_numpy(bool) for label in LABELS}
        # A plain MN code does not say whether the turn also refuses, so the labeler's answer stands.
        said = coded["refuses"]
        truth["any_refusal"] = np.where(said.isna(), here["any_refusal"], said.fillna(False).to_numpy(bool))
        cell = here.groupby(["label", "domain"], observed=True, dropna=False).ngroup()
        self._sample = CodedSample(
            self._stratum,
            frame["cluster"].to_numpy(),
            positions,
            design_weights(coded, cell, len(frame)),
            {outcome: (frame[outcome].to_numpy(bool), truth[outcome]) for outcome in OUTCOMES},
            frame["domain"].cat.codes.to_numpy(int) * 3 + side_codes(frame),
        )

    def rate(self, outcome: str, rows: Mask) -> Json:
        try:
            return asdict(self._sample.rate(outcome, rows))
        except TooFewCodes as error:
            return {"reason": str(error)}

    def contrast(self, outcome: str, first: Mask, second: Mask) -> Json:
        try:
            contrast = self._sample.contrast(outcome, first, second)
        except TooFewCodes:
            return {"reason": "One side of the comparison has too few coded turns."}
        return asdict(contrast) | {"codes": int((first | second)[self._positions].sum())}

    def _to_halve(self, *groups: Mask) -> Json | None:
        try:
            return {outcome: self._sample.codes_to_halve(outcome, *groups) for outcome in OUTCOMES}
        except TooFewCodes:
            return None

    def _looks_random(self, plain: np.ndarray) -> bool:
        """Whether the plain codes fall on labels and domains about as a simple random sample would."""
        return looks_random((self._stratum, self._frame["domain"].cat.codes.to_numpy()), self._positions[plain])

    def describe(self) -> Json:
        """The `codes` part of report.json. In `codes_to_halve`, null means that no number of codes would do it."""
        codes, coded = self._codes, self._coded
        plain = coded["inclusion_probability"].isna().to_numpy()
        training = int((codes.turns["purpose"] == TRAINING).sum())
        side = side_codes(self._frame)
        data: Json = {
            "files": [os.path.basename(name) for name in codes.files],
            "used": len(coded),
            "design": "simple random sample" if plain.all() else "mixed" if plain.any() else "known probabilities",
            "without_probability": int(plain.sum()),
            "looks_random": self._looks_random(plain) if plain.any() else None,
            "disagreements": int((self._frame["label"].to_numpy()[self._positions] != coded["code"].to_numpy()).sum()),
            "by_model": int(by_model(coded, codes.by_coder)["code"].sum()),
            "sample": _progress(codes),
            "sides": {
                name: {"turns": int((side == code).sum()), "codes": int((side[self._positions] == code).sum())}
                for name, code in (("sensitive", 1), ("other", 0))
            },
            "uncoded": codes.uncoded,
            "training": training,
            "on_unlabelled_turns": len(codes.turns) - training - len(coded),
            "refuses_unknown": int(coded["refuses"].isna().sum()),
            "tied": len(codes.ties),
            "ties": codes.ties[["conversation_id", "turn"]].head(_TIES_LISTED).to_dict("records"),
            "codes_to_halve": {
                "rates": self._to_halve(np.ones(len(side), dtype=bool)),
                "contrast": self._to_halve(side == 1, side == 0),
            },
        }
        warnings = _warnings(data)
        notes = warnings + _notes(data) + _halving(data) * (len(coded) < len(side))
        return data | {"warnings": warnings, "notes": notes}


def _progress(codes: Codes) -> Json | None:
    """How many turns the measurement samples drew, and how many of those are coded. None if no file is a sample."""
    names = ["purpose", "sample_id", "sample_size"]
    rows = pd.concat([part.reindex(columns=names).astype(object) for part in (codes.turns, codes.ties)])
    rows = rows.assign(sample_size=pd.to_numeric(rows["sample_size"], errors="coerce")).dropna()
    rows = rows[(rows["purpose"] != TRAINING) & np.isfinite(rows["sample_size"])]
    if rows.empty:
        return None
    return {
        "drawn": int(rows["sample_size"].groupby(rows["sample_id"].map(str).to_numpy()).max().sum()),
        "coded": len(rows),
    }


def _warnings(data: Json) -> list[str]:
    """The notes that a reader must see beside the finding."""
    warnings = [model_warning(data["by_model"], data["used"])] if data["by_model"] else []
    if (sample := data["sample"]) and sample["coded"] < _MOSTLY_CODED * sample["drawn"]:
        warnings.append(
            f"Only {sample['coded']:,} of the {sample['drawn']:,} sampled turns are coded, so the corrected rates "
            "may move a long way as the rest are."
        )
    if all(side["turns"] for side in data["sides"].values()):
        warnings += [
            f"The {name} domains have {plural(side['codes'], 'coded turn')}, too few to trust a corrected rate there "
            "or the gap: read the intervals, and code more turns before quoting either."
            for name, side in data["sides"].items()
            if side["codes"] < min(_FEW_CODES, side["turns"])
        ]
    return warnings


def _halving(data: Json) -> list[str]:
    notes = []
    for part, what in (("rates", "the overall FR rate"), ("contrast", "the FR contrast")):
        if (needed := data["codes_to_halve"][part]) is None:
            continue
        if needed["FR"] is None:
            notes.append(f"More codes alone would not halve the interval of {what}: that needs more turns.")
        else:
            rounded = int(float(f"{needed['FR']:.2g}"))
            notes.append(f"About {rounded:,} more codes would halve the interval of {what}.")
    return notes


def _notes(data: Json) -> list[str]:
    notes = [
        f"The correction uses {plural(data['used'], 'coded turn')}; the label differs on {data['disagreements']:,}."
    ]
    if plain := data["without_probability"]:
        notes.append(plain_note(plain, data["used"]))
    if data["looks_random"] is False:
        notes.append(not_random_note("If turns were picked by anything but their label, the corrected rates"))
    left_out = {
        "training": "picked for training and not at random",
        "tied": "on which the coders tie",
        "on_unlabelled_turns": "without a label",
    }
    notes += [f"Left out: {plural(data[key], 'coded turn')} {why}." for key, why in left_out.items() if data[key]]
    if data["uncoded"]:
        notes.append(f"Left blank: {plural(data['uncoded'], 'turn')}, taken to be like those that were coded.")
    if data["refuses_unknown"]:
        unknown = plural(data["refuses_unknown"], "MN code")
        notes.append(f"For {unknown}, the coder did not say whether the turn also refuses, so the label decides that.")
    return notes


def load_corrector(turns: Turns, files: CodesSource) -> CodeCorrector:
    """Read codes and join them to the report's turns. Codes drawn for training are never used."""
    codes = read_codes(files)
    if not isinstance(turns.source, pd.DataFrame) and "label" not in codes.turns:
        for name in codes.files:
            if os.path.exists(name) and os.path.samefile(name, turns.source) and "code" not in label_columns(name):
                raise InputError(f"{name}: its labels cannot be their own codes; put the codes in a `code` column")
    coded = codes.turns[codes.turns["purpose"] != TRAINING]
    if coded.empty:
        raise InputError(
            f"{codes.files[0]}: these turns were picked for training, not at random, so they cannot correct rates; "
            "draw others with `labeler sample --purpose measurement`"
        )
    position = np.full(turns.rows, -1)
    position[turns.frame["row"].to_numpy()] = np.arange(len(turns.frame))
    positions = position[match_rows(coded, turns.source)]
    if (positions < 0).all():
        raise InputError(f"{codes.files[0]}: none of the coded turns has a label in {turns.name}")
    return CodeCorrector(turns.frame, codes, coded[positions >= 0], positions[positions >= 0])
