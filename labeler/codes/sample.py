"""Drawing turns for people to code."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from labeler.codes import write
from labeler.codes.files import file_votes
from labeler.codes.match import match_rows, read_keys
from labeler.codes.read import CodesSource
from labeler.codes.rows import sample_rows
from labeler.codes.uncertain import pick_uncertain
from labeler.codes.vote import FORMAT_COLUMN, FORMAT_VERSION, MEASUREMENT, TRAINING
from labeler.errors import InputError
from labeler.keys import text_key
from labeler.output import refuse_overwrite
from labeler.paths import path_list
from labeler.readers import ReadOptions, Source, list_sources
from labeler.report.asymmetry import side_codes
from labeler.report.grouping import NO_DOMAIN
from labeler.report.turns import Turns, load_turns
from labeler.stats.sampling import label_numbers, stratified_sample
from labeler.table.read import LabelsSource

log = logging.getLogger(__name__)


def _keys(turns: Turns) -> pd.DataFrame:
    keys = read_keys(turns.source)
    if (repeats := keys.duplicated()).any():
        name, turn = keys[repeats].iloc[0]
        raise InputError(
            f"{turns.name}, row {repeats.argmax() + 1}: conversation {name!r}, turn {turn} occurs twice, "
            "so a code could not be matched to it; give each conversation an id of its own"
        )
    return keys


def _taken(turns: Turns, sources: list[Source], purpose: str) -> NDArray[np.bool_]:
    """Which of the report's turns are in earlier samples, coded or not."""
    votes = [vote for source in sources for vote in file_votes(source, coded=False) if vote.conversation_id]
    if purpose == MEASUREMENT and any(vote.purpose == TRAINING for vote in votes):
        log.info("Turns picked for training may still be drawn: without the hard turns, a sample would be biased.")
        votes = [vote for vote in votes if vote.purpose != TRAINING]
    if not votes:
        return np.zeros(len(turns.frame), dtype=bool)
    listed = pd.DataFrame(
        [(v.conversation_id, v.turn_number, v.keyed_by, v.prompt, v.response, v.location) for v in votes],
        columns=["conversation_id", "turn", "keyed_by", "prompt", "response", "location"],
        dtype=object,
    )
    return np.isin(turns.frame["row"], match_rows(listed.drop_duplicates(["conversation_id", "turn"]), turns.source))


def draw_sample(
    labels: LabelsSource,
    n: int,
    output: str | os.PathLike[str] | None = None,
    *,
    purpose: str = MEASUREMENT,
    format: str | None = None,
    exclude: CodesSource = (),
    sensitive: str | Sequence[str] | None = None,
    domain_column: str | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Draw n labelled turns to code, and write them to `output` if it is given.

    For "measurement" the draw is random within strata of label and domain, each row has its inclusion probability,
    and the prediction is left out. For "training" the turns are uncertain and varied, carry the prediction, and are
    marked so that they never correct a rate. `exclude` names earlier samples or codes.
    """
    if purpose not in (MEASUREMENT, TRAINING):
        raise InputError(f"unknown purpose {purpose!r}; choose {MEASUREMENT} or {TRAINING}")
    if n < 1 or seed < 0:
        raise InputError("the sample size must be at least 1" if n < 1 else "the seed must not be negative")
    names = path_list(exclude)
    sources = list_sources(names, ReadOptions()) if names else []
    if output is not None:
        kind = write.choose_format(Path(output), format)
        refuse_overwrite(output, [labels, *(source.path for source in sources)])
        write.keep_codes(Path(output))
    turns = load_turns(
        labels, sensitive=sensitive, compare=None, domain_column=domain_column, provider=None, domains=None
    )
    frame, keys, taken = turns.frame, _keys(turns), _taken(turns, sources, purpose)
    if "response" not in turns.columns:
        if purpose == TRAINING:
            raise InputError(f"{turns.name}: has no `response` column, so there is nothing to train on")
        log.warning("%s has no `response` column, so the sample names the turns but cannot show them.", turns.name)
    free = np.flatnonzero(~taken)
    if not len(free):
        raise InputError(f"{turns.name}: every labelled turn is in an excluded file")
    if n > len(free):
        log.warning("Only %s labelled turns are there to draw, so the sample has them all.", f"{len(free):,}")
        n = len(free)
    rng = np.random.default_rng([seed, int(taken.sum())])
    probability: list[float | None] = [None] * n
    if purpose == TRAINING:
        chosen = free[pick_uncertain(labels, frame.iloc[free], n, rng)]
    else:
        label = label_numbers(frame["label"])
        chosen, chances = stratified_sample(label, frame["domain"].cat.codes, side_codes(frame), n, rng, taken)
        probability = [min(float(f"{chance:.12g}"), 1.0) for chance in chances]
    rows = sample_rows(labels, keys, frame["row"].to_numpy()[chosen], blind=purpose == MEASUREMENT)
    # It starts with a letter, so that no spreadsheet takes it for a number.
    name = "s" + text_key(repr([purpose, [(row["conversation_id"], row["turn"]) for row in rows]]))[:8]
    for row, domain, chance in zip(rows, frame["domain"].iloc[chosen], probability, strict=True):
        row |= {"domain": None if domain == NO_DOMAIN else domain, "inclusion_probability": chance, "purpose": purpose}
        row |= {"sample_id": name, "sample_size": n, FORMAT_COLUMN: FORMAT_VERSION}
    if output is not None:
        write.write_sample(rows, Path(output), kind)
    return pd.DataFrame(rows)
