"""The coded turns that a labeler is measured against, with who coded them and what each stands for."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias, TypeVar

import numpy as np
import pandas as pd

from labeler.codes.coders import KEY, MODEL, PERSON, by_model
from labeler.codes.read import codes_of
from labeler.codes.vote import TRAINING
from labeler.errors import InputError
from labeler.evaluation.rows import holds_plain_rows, plain_rows
from labeler.readers import ReadOptions, Source, list_sources
from labeler.stats.dependence import effective_count
from labeler.turn import is_blank

Table: TypeAlias = str | os.PathLike[str] | pd.DataFrame
Item = TypeVar("Item")

_WEIGHT_COLUMNS = ("sampling_weight", "sample_weight", "weight")


@dataclass(frozen=True)
class Reference:
    """`turns` has the columns of `Codes.turns`, and a row without any answer for each tie. It adds:

    - `code_by`, `refuses_by`: PERSON or MODEL, or None where that answer is unknown.
    - `weight`: in proportion to how many turns the row stands for. `cluster`: rows that share it are dependent.
    - `unweighted`: the row came with no probability or weight, so it is taken as part of a simple random sample.
    - `training`: the row was picked for being uncertain, so it stands for nothing.
    """

    turns: pd.DataFrame
    by_coder: pd.DataFrame | None
    files: list[str]
    uncoded: int
    tied: int
    warnings: list[str]


def several(value: Item | Iterable[Item] | None) -> list[Item]:
    """An argument that may be given once, several times or not at all."""
    if value is None:
        return []
    single = isinstance(value, str | os.PathLike | pd.DataFrame) or not isinstance(value, Iterable)
    return [value] if single else list(value)  # type: ignore[arg-type, list-item]


def column(frame: pd.DataFrame, name: str) -> pd.Series:
    """A column as Python objects, with None for what is missing, or all None if there is no such column."""
    if name not in frame:
        return pd.Series([None] * len(frame), index=frame.index, dtype=object)
    values = frame[name].astype(object)
    return values.where(values.notna(), None)


def load_reference(coded: Table | Iterable[Table], options: ReadOptions | None = None) -> Reference:
    inputs: list[Table] = several(coded)
    if not inputs:
        raise InputError("no file of codes was given")
    with tempfile.TemporaryDirectory() as folder:
        paths, copies = [], {}
        for number, table in enumerate(inputs):
            if isinstance(table, pd.DataFrame):
                path = Path(folder, f"data{number or ''}.jsonl")
                _write_copy(table, path)
                copies[str(path)] = Source(f"DataFrame {number + 1}", path, given_stem=path.stem)
                table = path
            paths.append(table)
        options = options or ReadOptions()
        return _read([copies.get(source.name, source) for source in list_sources(paths, options)], options)


def _write_copy(table: pd.DataFrame, path: Path) -> None:
    """A DataFrame goes through a file, so that it is read by exactly the rules of one."""
    table.to_json(path, orient="records", lines=True, date_format="iso", double_precision=15, default_handler=str)


def _read(sources: list[Source], options: ReadOptions) -> Reference:
    files = [source.name for source in sources]
    plain = [source for source in sources if holds_plain_rows(source, options)]
    rows = [row for source in plain for row in plain_rows(source, options)]
    answered = [row for row in rows if row["code"] is not None or row["refuses"] is not None]
    frames = [pd.DataFrame(answered, dtype=object)] if answered else []
    by_coder, uncoded, tied, warnings = None, len(rows) - len(answered), 0, list[str]()
    if others := [source for source in sources if source not in plain]:
        codes = codes_of(others, options)
        by_coder, uncoded, tied = codes.by_coder, uncoded + codes.uncoded, len(codes.ties)
        frames += [frame.astype(object) for frame in (codes.turns, codes.ties) if len(frame)]
    if not frames:
        raise InputError(f"{', '.join(files[:3])}: holds no codes; put NP, FR or MN in a `code` column")
    turns = pd.concat(frames, ignore_index=True).astype({"turn": "int64", "refuses": "boolean"})
    if plain:  # `codes_of` has settled its own repeats.
        named = turns[turns["keyed_by"] == "turn"]
        for location in named["location"][named.duplicated(KEY)][:1]:
            raise InputError(
                f"{location}: repeats a turn; only NP, FR or MN in a `code` column can come from several coders"
            )
    turns["training"] = turns["purpose"] == TRAINING
    turns["weight"], turns["unweighted"] = _weights(turns, warnings)
    turns["cluster"] = column(turns, "cluster").where(column(turns, "prepared").notna(), None)
    turns["cluster"] = turns["cluster"].where(turns["cluster"].notna(), turns["conversation_id"]).astype(str)
    _mark_labellers(turns, by_coder)
    # Blocks of a long conversation need its turns in order, and a sample file is shuffled.
    turns = turns.sort_values(["cluster", "turn"], kind="stable", ignore_index=True)
    return Reference(turns, by_coder, files, uncoded, tied, warnings)


def _weights(turns: pd.DataFrame, warnings: list[str]) -> tuple[pd.Series, pd.Series]:
    """Each row's weight, and whether it came without one."""
    weights = 1 / turns["inclusion_probability"].astype(float)
    name = next((name for name in _WEIGHT_COLUMNS if name in turns), None)
    if name and weights.isna().all():
        given = column(turns, name)
        weights = pd.to_numeric(given, errors="coerce").astype(float)
        for row in turns.index[~given.map(is_blank) & ~((weights > 0) & np.isfinite(weights))][:1]:
            raise InputError(f"{turns['location'][row]}: {name} {str(given[row])[:40]!r} is not a number above 0")
    training = turns["training"]
    plain = weights.isna() & ~training
    if plain.any() and weights[~training].notna().any():
        warnings.append(
            f"{plain.sum():,} coded turns have no inclusion probability, unlike the rest, "
            "so they are taken as a simple random sample."
        )
    # Each sample describes all turns on its own, so several are averaged, each by its effective size.
    sample = column(turns, "sample_id").map(str).where(~plain, "")[~training]
    pooled = weights.fillna(1.0)[~training].groupby(sample).transform(lambda w: w / w.sum() * effective_count(w))
    return pooled.reindex(turns.index).astype(float).round(12).fillna(pooled.min() if len(pooled) else 1.0), plain


def _mark_labellers(turns: pd.DataFrame, by_coder: pd.DataFrame | None) -> None:
    for answer, machine in by_model(turns, by_coder).items():
        who = pd.Series(np.where(machine, MODEL, PERSON), dtype=object)
        turns[f"{answer}_by"] = who.where(turns[answer].notna(), None)


def labellers(turns: pd.DataFrame) -> list[str]:
    """Who gave the answers, people first."""
    return [who for who in (PERSON, MODEL) if (turns[["code_by", "refuses_by"]] == who).any(axis=None)]
