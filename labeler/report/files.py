"""From report.json's data to the files of a report folder."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any

from markupsafe import Markup

from labeler.errors import InputError
from labeler.output import refuse_overwrite, write_text
from labeler.report import figures, tables, wording
from labeler.report.page import render
from labeler.report.timeline import Timeline

Json = dict[str, Any]

FILES = (
    "report.html",
    "report.json",
    *(f"tables/{name}.csv" for name in tables.TABLES),
    *(f"figures/{name}.svg" for name in (*figures.FIGURES, "timeline")),
)


def check_output(output: str | os.PathLike[str], inputs: Iterable[object]) -> None:
    """Stop before any work if the report could not be written to this folder, or would replace an input."""
    sources = list(inputs)
    for name in FILES:
        path = Path(output, name)
        refuse_overwrite(path, sources)
        if path.is_dir():
            raise InputError(f"{path}: is a folder, but the report has a file of that name")
        if blocked := [folder for folder in path.parents if folder.exists() and not folder.is_dir()]:
            raise InputError(f"{blocked[0]}: is a file, but the report needs a folder there")


def _runs(turns: list[Json]) -> list[list[Json]]:
    return [list(run) for _, run in groupby(turns, key=lambda turn: (turn["domain"], turn["sensitive"]))]


def _highlight(turn: Json) -> Markup:
    before, evidence, after = turn["response"].partition(turn["evidence"] or "\0\0")
    return Markup("{}<mark>{}</mark>{}").format(before, evidence, after) if evidence else Markup.escape(before)


def write_report(data: Json, output: str | os.PathLike[str], timeline: Timeline | None) -> None:
    """Render everything, and only then write."""
    wide = figures.draw_all(data, narrow=False)
    page = render(
        "report.html.j2",
        data=data,
        wide=wide,
        narrow=figures.draw_all(data, narrow=True),
        figure_rows=figures.MAX_ROWS,
        timeline=timeline,
        words=wording,
        runs=_runs,
        highlight=_highlight,
    )
    svgs: dict[str, str] = {**wide, **({"timeline": timeline.svg} if timeline else {})}
    contents = {
        # The byte-order mark makes spreadsheets read the file as UTF-8.
        **{f"tables/{name}.csv": "\ufeff" + text for name, text in tables.all_tables(data).items()},
        **{f"figures/{name}.svg": str(svg) for name, svg in svgs.items()},
        "report.json": json.dumps(data, ensure_ascii=False, indent=1, allow_nan=False) + "\n",
        "report.html": page,
    }
    for name, text in contents.items():
        write_text(Path(output, name), text)
    # What an earlier report left would be taken for this one's, and could leak text from a folder made with --no-text.
    for name in set(FILES) - set(contents):
        Path(output, name).unlink(missing_ok=True)
