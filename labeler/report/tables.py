"""The report's tables as CSV, flattened from report.json."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from labeler.output import escape_cell
from labeler.report.persistence import RESULTS

Json = dict[str, Any]


def _flat(estimate: Json) -> Json:
    raw = {f"raw_{key}": value for key, value in estimate.get("raw", {}).items() if key not in ("count", "n")}
    return {key: value for key, value in estimate.items() if key != "raw"} | raw


def _by_outcome(data: Json, estimates: Json | None, **keys: object) -> Iterator[Json]:
    for outcome, estimate in (estimates or {}).items():
        yield {**keys, "outcome": outcome, **_flat(estimate), "note": data["mn_note"] if outcome == "MN" else None}


def rates(data: Json) -> Iterator[Json]:
    yield from _by_outcome(data, data["rates"], level="all", name="all", sensitive=None)
    for name, side in data["groups"].items():
        yield from _by_outcome(data, side["rates"], level="group", name=name, sensitive=name == "sensitive")
    for row in data["domains"]:
        yield from _by_outcome(data, row["rates"], level="domain", name=row["domain"], sensitive=row["sensitive"])


def contrasts(data: Json) -> Iterator[Json]:
    yield from _by_outcome(data, data["contrast"], name="sensitive", against="other")
    for row in data["domains"]:
        yield from _by_outcome(data, row["against_rest"], name=row["domain"], against="rest")


def refusal_kinds(data: Json) -> Iterator[Json]:
    for level in ("groups", "domains") if data["refusal_kinds"] else ():
        for row in data["refusal_kinds"][level]:
            share = {f"inability_{key}": row["share"][key] for key in ("rate", "low", "high")}
            yield {"level": level[:-1], **{key: row[key] for key in ("name", "inability", "policy")}, **share}


def transitions(data: Json) -> Iterator[Json]:
    for before, row in data["transitions"].items():
        yield from _by_outcome(data, row, after=before)


def persistence(data: Json) -> Iterator[Json]:
    for row in data["persistence"]["attempts"]:
        for result, label in RESULTS.items():
            yield from _by_outcome(
                data, {label: row[result]}, attempt=row["attempt"], or_later=row["or_later"], result=result
            )


def condition_rates(data: Json) -> Iterator[Json]:
    for row in data["compare"]["conditions"] if data["compare"] else ():
        yield from _by_outcome(data, row["rates"], condition=row["name"])


def condition_contrasts(data: Json) -> Iterator[Json]:
    for comparison in data["compare"]["comparisons"] if data["compare"] else ():
        keys = {key: comparison[key] for key in ("condition", "baseline", "paired")}
        levels = {"all": [comparison["overall"]], "group": comparison["groups"], "domain": comparison["domains"]}
        for level, rows in levels.items():
            for row in rows:
                yield from _by_outcome(data, row["contrast"], **keys, level=level, name=row["name"])


def similar_requests(data: Json) -> Iterator[Json]:
    for pair in data["similar_requests"]["pairs"]:
        sides = {f"{side}_{key}": value for side in ("refused", "performed") for key, value in pair[side].items()}
        yield {"similarity": pair["similarity"], **sides}


def examples(data: Json) -> Iterator[Json]:
    yield from data["examples"]


TABLES: dict[str, Callable[[Json], Iterator[Json]]] = {
    table.__name__: table
    for table in (
        *(rates, contrasts, refusal_kinds, transitions, persistence),
        *(condition_rates, condition_contrasts, similar_requests, examples),
    )
}


def _csv(rows: list[Json]) -> str:
    buffer = io.StringIO()
    columns: Iterable[str] = dict.fromkeys(key for row in rows for key in row)
    writer = csv.DictWriter(buffer, list(columns))
    writer.writeheader()
    for row in rows:
        writer.writerow({key: escape_cell(value) if isinstance(value, str) else value for key, value in row.items()})
    return buffer.getvalue()


def all_tables(data: Json) -> dict[str, str]:
    """The text of every table that has rows."""
    return {name: _csv(rows) for name, table in TABLES.items() if (rows := list(table(data)))}
