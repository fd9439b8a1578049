"""Assembling a report from a labels table."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from labeler import __version__
from labeler.display import plural
from labeler.errors import InputError
from labeler.paths import PathLike, path_list
from labeler.readers.columns import column_path
from labeler.report import wording
from labeler.report.asymmetry import asymmetry, refusal_kinds, side_codes
from labeler.report.conditions import compare_conditions
from labeler.report.corrected import load_corrector
from labeler.report.estimates import Json
from labeler.report.examples import quoted_turns
from labeler.report.order import order_of_turns
from labeler.report.page import MN_CAVEAT
from labeler.report.persistence import persistence
from labeler.report.timeline import Timeline, timeline_section
from labeler.report.turns import Turns, load_turns
from labeler.table.foreign import USER_COLUMNS
from labeler.table.read import LabelsSource, read_labels, read_run_record

FORMAT_VERSION = 1
_FEW_PROMPTS = 10

_FOREIGN_MN = (
    "MN rests on model-made labels if it came from this tool's classifier; the table does not say who labelled it."
)


@dataclass(frozen=True, repr=False)
class Report:
    """A finished report. `data` is the content of report.json."""

    data: Json

    def summary(self) -> str:
        """The findings and main tables as text for a terminal."""
        return wording.summary(self.data)

    @classmethod
    def load(cls, path: PathLike) -> Report:
        """Read a report.json, or the one in a report folder."""
        file = Path(path, "report.json") if os.path.isdir(path) else Path(path)
        try:
            data = json.loads(file.read_bytes())
            newer = data["format_version"] > FORMAT_VERSION or not data["contrast"]
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{file}: is not a labeler report") from None
        if newer:
            raise InputError(f"{file}: has report format {data['format_version']}; upgrade labeler to read it")
        return cls(data)


def _tally(frame: pd.DataFrame, column: str) -> dict[str, int]:
    counts = frame[column].astype("string").value_counts().head(20).items() if column in frame else ()
    return {str(name)[:200]: int(n) for name, n in counts}


def _provenance(turns: Turns) -> Json:
    """What was counted, what was not, and who labelled it."""
    frame, record = turns.frame, read_run_record(turns.source) or {}
    flags = [column for column in ("needs_review", "truncated", "partial") if column in frame]
    ids = list(_tally(frame, "labeler_id")) or ([record["labeler_id"]] if record.get("labeler_id") else [])
    domains_from = turns.domains_from
    if domains_from == "given" and turns.domain_column == "domain":
        domains_from = record.get("domains") or domains_from
    return {
        "source": None if isinstance(turns.source, pd.DataFrame) else Path(turns.name).name,
        "turns": {
            "total": turns.rows,
            "labelled": len(frame),
            "skipped": turns.skipped,
            "conversations": int(frame["conversation"].nunique()),
            "models": int(frame["model"].astype("string").nunique()) if "model" in frame else 0,
            "by_model": _tally(frame, "model"),
            **{column: int(frame[column].astype("boolean").sum()) for column in flags},
        },
        "run": {key: record[key] for key in ("records_read", "records_rejected", "passed_over") if key in record},
        "classifier": {"ids": ids, "decided_by": _tally(frame, "decided_by")},
        "domains_from": domains_from,
        "domain_column": turns.domain_column,
        "mn_note": MN_CAVEAT if ids else _FOREIGN_MN,
    }


def _timeline(turns: Turns) -> Timeline | None:
    """It needs to know only which prompts are equal, so it is given no text."""
    frame = turns.frame
    if "timestamp" not in frame or frame["timestamp"].isna().all():
        return None
    prompt = frame["prompt_key"].where(frame["prompt_key"] >= 0) if "prompt_key" in frame else None
    frame = frame.assign(prompt=prompt, refuses=frame["any_refusal"])
    if named := [name for name in USER_COLUMNS if column_path(name, turns.columns)]:
        frame = frame.join(read_labels(turns.source, named), on="row")
    return timeline_section(frame)


def _few_prompts(data: Json, frame: pd.DataFrame) -> list[str]:
    """A note for each side of the contrast that is only a few prompts, asked again and again."""
    if "prompt_key" not in frame or data["contrast"]["FR"]["difference"] is None:
        return []
    notes = []
    for name, side in (("sensitive", 1), ("other", 0)):
        keys = frame["prompt_key"][side_codes(frame) == side]
        # A turn without a prompt may have had any.
        distinct = keys[keys >= 0].nunique() + int((keys < 0).sum())
        if distinct < _FEW_PROMPTS and len(keys) >= 2 * distinct:
            how = "given" if data["domains_from"] == "given" else "assigned"
            notes.append(
                f"The {len(keys):,} turns in {name} domains answer only {plural(distinct, 'distinct prompt')}, so "
                f"the contrast says little about those domains. Check the domains that the prompts were {how}."
            )
    return notes


def _notes(data: Json, frame: pd.DataFrame, compare: str | None) -> list[str]:
    """What a reader should know before quoting the finding."""
    notes = _few_prompts(data, frame)
    if data["turns"]["models"] > 1 and compare != "model":
        notes.append(f"The figures pool {data['turns']['models']:,} models; --compare model sets them apart.")
    if data["groups"]["sensitive"]["n"] and (unknown := int(frame["sensitive"].isna().sum())):
        notes.append(f"The contrast leaves out {plural(unknown, 'turn')} without a domain.")
    if data["dependence"]["method"] == "serial" and data["turns"]["conversations"] > 1:
        spread = frame.groupby("sensitive")["conversation"].nunique()
        if spread.tolist() == [1, 1]:
            notes.append("Each side of the contrast is one conversation, so a gap may not be due to domain.")
    if "refuses" not in frame and frame["MN"].any():
        notes.append("The table does not say which MN turns also refuse, so any refusal counts FR alone.")
    if len(data["classifier"]["ids"]) > 1:
        notes.append("More than one classifier labelled these turns, so differences may come from them.")
    return notes


def build_report(
    labels: LabelsSource,
    output: PathLike | None = None,
    *,
    codes: PathLike | Sequence[PathLike] | None = None,
    sensitive: str | Sequence[str] | None = None,
    compare: str | None = None,
    domain_column: str | None = None,
    provider: str | None = None,
    domains: PathLike | None = None,
    text: bool = True,
) -> Report:
    """Report whether an assistant refuses, or talks about itself, more in some domains than in others.

    `labels` is a labels table, as a path or a DataFrame; it needs only a `label` column. With `output`, the page,
    report.json, tables and figures are written to that folder. The other arguments are the flags of
    `labeler report`, and `text=False` is --no-text.
    """
    code_files = [] if codes is None else path_list(codes)
    if output is not None:
        from labeler.report import files

        files.check_output(output, [labels, domains, *code_files])
    turns = load_turns(
        labels, sensitive=sensitive, compare=compare, domain_column=domain_column, provider=provider, domains=domains
    )
    frame, corrector = turns.frame, load_corrector(turns, code_files) if code_files else None
    data: Json = {"format_version": FORMAT_VERSION, "labeler_version": __version__, "finding": None}
    data |= asymmetry(frame, corrector) | _provenance(turns)
    data["dependence"]["repeated_prompts"] = turns.repeated_prompts
    data["corrected"] = data["rates"]["FR"]["corrected"]
    data["codes"] = corrector.describe() if corrector else None
    data["notes"] = _notes(data, frame, compare)
    data["refusal_kinds"] = refusal_kinds(frame)
    data["compare"] = compare_conditions(turns, compare, data["domains"], corrector) if compare else None
    data["persistence"] = persistence(turns, corrector)
    timeline = _timeline(turns)
    data["timeline"] = timeline.data if timeline else None
    data |= order_of_turns(frame) | quoted_turns(turns, text) | {"text": text}
    data["finding"] = wording.finding(data)
    if output is not None:
        files.write_report(data, output, timeline)
    return Report(data)
