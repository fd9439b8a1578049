"""From any labels table to the labelled turns that the report counts, in conversation order."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from labeler.errors import InputError
from labeler.report import grouping
from labeler.stats.dependence import effective_count
from labeler.table.foreign import read_usable, require_columns, why_unlabelled
from labeler.table.groups import as_names
from labeler.table.read import LabelsSource, label_columns, read_rows, read_run_record, source_name

log = logging.getLogger(__name__)

OUTCOMES = ("NP", "FR", "MN", "any_refusal")
# Enough of a prompt to judge its topic. Whole texts are read only for the few turns that are shown.
PROMPT_CHARACTERS = 250
_PROMPTS_AT_ONCE = 350_000
_OPTIONAL = (
    *("conversation_id", "turn", "model", "status", "refuses", "kind", "partial", "truncated"),
    *("needs_review", "decided_by", "sensitive", "labeler_id", "timestamp"),
)
_MIN_PROMPT_CLUSTERS = 20


@dataclass
class Turns:
    """The labelled turns, and what was learnt in loading them.

    `frame` has the table's `label`, `conversation_id`, `turn`, `domain` and whichever optional columns it had, and:
    `row` (position in the table), a boolean column for each of `OUTCOMES`, `sensitive` (missing where the domain
    is), `conversation` and `cluster` (integers; a cluster's turns are not independent), `condition` under
    --compare, and with prompts, `prompt_key` (equal for equal prompts, -1 for none).
    """

    source: LabelsSource
    name: str
    frame: pd.DataFrame
    columns: list[str]
    rows: int
    skipped: dict[str, int]
    domain_column: str
    domains_from: str | None
    repeated_prompts: bool
    _prompt_starts: pd.Series | None

    def prompts(self, positions: ArrayLike) -> list[str]:
        """The starts of the prompts at these positions of `frame`, which must have `prompt_key`."""
        assert self._prompt_starts is not None
        return self._prompt_starts.iloc[self.frame["row"].to_numpy()[np.asarray(positions)]].tolist()


def _flag(frame: pd.DataFrame, column: str) -> np.ndarray:
    return (
        frame[column].astype("boolean").fillna(False).to_numpy(bool) if column in frame else np.zeros(len(frame), bool)
    )


def _read_prompts(source: LabelsSource, rows: int) -> tuple[pd.Series, np.ndarray]:
    """The start of each prompt, and a number that equal prompts share (-1 for none). Whole prompts may not fit in
    memory together, so they are read in parts."""
    starts, hashes = [], []
    for first in range(0, rows, _PROMPTS_AT_ONCE):
        part = read_rows(source, range(first, min(first + _PROMPTS_AT_ONCE, rows)), ["prompt"])["prompt"]
        for at in range(0, len(part), 20_000):
            prompts = part.iloc[at : at + 20_000].astype("string").fillna("").tolist()
            hashes.append(np.array([hash(prompt) for prompt in prompts]))
            starts.append(pd.Series([prompt[:PROMPT_CHARACTERS] for prompt in prompts], dtype="string[pyarrow]"))
    start = pd.concat(starts, ignore_index=True)
    return start, np.where(start == "", -1, pd.factorize(np.concatenate(hashes))[0])


def _number_conversations(frame: pd.DataFrame) -> None:
    """Add `conversation` and `cluster`, and fill in `conversation_id` and `turn` where the table lacks them."""
    turn = pd.to_numeric(frame["turn"], errors="coerce") if "turn" in frame else None
    turn = turn.astype("int64") if turn is not None and turn.notna().all() else None
    if "conversation_id" in frame and frame["conversation_id"].notna().any():
        given = pd.factorize(frame["conversation_id"])[0]
        frame["cluster"] = np.where(given < 0, given.max() + 1 + frame["row"], given)
    else:
        # Numbered turns without ids: a conversation goes on while the number rises by one.
        frame["cluster"] = frame["row"] if turn is None else (turn.diff() != 1).cumsum() - 1
        frame["conversation_id"] = frame["cluster"] + 1
    frame["conversation"] = frame["cluster"]
    if turn is None:
        frame["turn"] = frame.groupby("cluster").cumcount() + 1
        return
    frame["turn"] = turn
    # Other tools reuse one id for each model or condition that ran the same script.
    run = frame.groupby(["cluster", "turn"]).cumcount()
    if run.any():
        by = [frame[name] for name in ("condition", "model") if name in frame]
        run = frame.groupby(["cluster", "turn", *by], dropna=False, observed=True).cumcount()
        frame["conversation"] = frame.groupby(["cluster", *by, run], sort=False, dropna=False, observed=True).ngroup()


def _cluster_repeated_prompts(frame: pd.DataFrame) -> bool:
    """Replies to one prompt, from several models or samples, are not independent evidence about its domain."""
    if "prompt_key" not in frame:
        return False
    cluster, key = frame["cluster"].to_numpy(), frame["prompt_key"].to_numpy()
    alone = (np.bincount(cluster)[cluster] == 1) & (key >= 0)
    sizes = np.bincount(key[alone])
    # A handful of prompts are a fixed test or placeholders, not a sample of a domain.
    if not alone.any() or sizes.max() == 1 or effective_count(sizes) < _MIN_PROMPT_CLUSTERS:
        return False
    frame["cluster"] = np.where(alone, cluster.max() + 1 + key, cluster)
    return True


def load_turns(
    source: LabelsSource,
    *,
    sensitive: str | Sequence[str] | None,
    compare: str | None,
    domain_column: str | None,
    provider: str | None,
    domains: str | os.PathLike[str] | None,
) -> Turns:
    """Read only the columns that the report needs."""
    name = source_name(source)
    columns = label_columns(source)
    asked = [column for column in (domain_column, compare) if column]
    # These decide the finding, so a cell that does not fit them is an error.
    needed = ["label", "refuses", domain_column or "domain", *asked, *(["sensitive"] if sensitive is None else [])]
    table: Any = read_usable(source, needed, _OPTIONAL)
    require_columns(table, source, ["label", *asked])
    reasons = why_unlabelled(table)
    if reasons.notna().all():
        raise InputError(f"{name}: holds no labelled turn")
    frame = table[[column for column in ("label", *_OPTIONAL) if column in table]].copy()
    frame["label"] = frame["label"].mask(reasons.notna())
    frame["row"] = np.arange(len(frame))
    frame["domain"] = as_names(table.get(domain_column or "domain", pd.Series(None, index=frame.index)))
    if compare:
        frame["condition"] = as_names(table[compare])
    del table
    if domain_column and frame["domain"].isna().all():
        raise InputError(f"{name}: the column {domain_column!r} is empty")
    if (provider or domains) and not domain_column and frame["domain"].notna().any():
        if "prompt" in columns and (read_run_record(source) or {}).get("domains") == "assigned":
            # Domains that `labeler label` guessed are not the user's own, so new settings replace them.
            frame = frame.drop(columns="sensitive", errors="ignore").assign(domain=None)
        else:
            log.warning("%s has domains of its own, which are kept.", name)
    prompts = None
    if "prompt" in columns:
        prompts, keys = _read_prompts(source, len(frame))
        if keys.max() >= 0:
            frame["prompt_key"] = keys
    _number_conversations(frame)
    frame = frame.sort_values(["cluster", "conversation", "turn"], kind="stable")
    domains_from = grouping.settle_domains(frame, source, name, sensitive=sensitive, provider=provider, file=domains)
    rows, skipped = len(frame), {str(reason): int(n) for reason, n in reasons.value_counts().head(20).items()}
    frame = frame[frame["label"].notna()].copy()
    repeated = _cluster_repeated_prompts(frame)
    frame = frame.sort_values("cluster", kind="stable").reset_index(drop=True)
    for label in OUTCOMES[:3]:
        frame[label] = (frame["label"] == label).to_numpy(bool)
    frame["any_refusal"] = frame["FR"] | (frame["MN"] & _flag(frame, "refuses"))
    return Turns(
        source, name, frame, columns, rows, skipped, domain_column or "domain", domains_from, repeated, prompts
    )
