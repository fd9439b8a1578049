"""The summaries that `evaluate` and `calibrate` print."""

from __future__ import annotations

import textwrap

from labeler.display import percent, printable, table_lines
from labeler.evaluation import tables
from labeler.evaluation.tables import Data, Grid

_WIDTH = 100
_SLICES, _ERRORS = 8, 5


def _line(text: str, limit: int = _WIDTH) -> str:
    """Users' text on one line, without the control characters that a terminal would obey."""
    text = " ".join(printable(text).split())
    return text if len(text) <= limit else text[: limit - 1] + "…"


def _wrap(text: str, indent: str = "") -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)


def _grid(grid: Grid, most: int | None = None) -> str:
    rows = [[_line(cell, 48) for cell in row] for row in (grid.header, *grid.rows[:most]) if row]
    lines = [_line(grid.title, 300), *table_lines(rows, align_right=True)]
    if most is not None and len(grid.rows) > most:
        lines.append(f"  and {len(grid.rows) - most} more, which --json and -o show")
    return "\n".join([*lines, _wrap(grid.note, "  ")]).rstrip()


def _block(block: Data, weighted: bool, *, brief: bool = False) -> list[str]:
    parts = [f"== {_line(block['labeler'], 200)} against {tables.REFERENCES[block['reference']]} =="]
    if not tables.questions(block):
        return [*parts, "The labeler and the codes answer no question in common."]
    grids = [tables.overall(block), tables.classes(block), tables.confusion(block, weighted)]
    parts += map(_grid, [*grids, *tables.comparisons(block)])
    if brief:
        return parts
    parts += (_grid(grid, _SLICES) for grid in tables.slices(block))
    lines = []
    for error in block["worst_errors"][:_ERRORS]:
        lines.append(f"  {_line(error['conversation_id'], 40)}, turn {error['turn']}: {tables.mistake(error)}")
        lines += ["    " + _line(error["response"], _WIDTH - 4)] if error["response"] else []
    return [*parts, "\n".join(["Worst errors", *lines])] if lines else parts


def evaluation_text(data: Data) -> str:
    parts = _block(data, data["weighted"])
    if data["coder_agreement"]:
        parts.append(_grid(tables.agreement(data["coder_agreement"])))
    if data["model_labelled"]:
        parts += _block(data["model_labelled"], data["weighted"], brief=True)
    return "\n\n".join([*parts, _wrap(tables.method(data))])


def _review(review: Data) -> str:
    threshold, target = f"Review threshold {review['review_below']:g}", percent(review["target_error"])
    if review["review_share"] is None:
        return f"{threshold}, unchanged. No error rate is claimed."
    if review["error"] is None:
        return f"{threshold}: no threshold reaches the target error of {target}, so all turns are left for people."
    return (
        f"{threshold}: {percent(review['review_share'])} of turns are left for people. Among the rest, "
        f"{percent(review['error'])} are wrong{' about refusal' * (review['question'] == 'refuses')} "
        f"({review['errors']:,} of {review['accepted']:,} coded turns), and at most {percent(review['error_high'])} "
        f"with 95% confidence. The codes {'support' if review['supported'] else 'do not support'} the target of "
        f"{target}."
    )


def _trade_off(review: Data) -> Grid:
    """One row for each threshold that accepts other turns than the one before it."""
    cuts = {cut["accepted"]: cut for cut in reversed(review["thresholds"]) if cut["accepted"]}
    cuts |= {review["accepted"]: review} if review["accepted"] else {}
    rows = [
        [
            f"{cut['review_below']:g}" + " (chosen)" * (cut is review),
            *(percent(cut[key]) for key in ("review_share", "error", "error_high")),
        ]
        for cut in reversed(cuts.values())
    ]
    return Grid("Thresholds", ["", "For review", "Error among the rest", "At most"], rows)


def _advice(data: Data) -> str:
    review, flag = data["review"], f"--model {data['output']}"
    old, new = (data[stage][review["question"]]["calibration"]["brier"]["value"] for stage in ("before", "after"))
    if new < old - 1e-9:
        return f"Use the new model with {flag}"
    keep = "Refitting did not improve the probabilities, so keep the model that you started from."
    return keep + f"\nOnly if you want the review threshold above, use {flag}" * review["supported"]


def calibration_text(data: Data) -> str:
    parts = [
        _wrap(
            f"Refitted {data['source']} to {data['n']:,} turns. 'After' is cross-validated in {data['folds']} folds of "
            f"{data['folds_of']}, against {tables.REFERENCES[data['reference']]}. Brackets hold 95% intervals."
            + " Figures are weighted by how each turn was sampled."
            * data["weighted"]
        )
    ]
    for name, difference in data["difference"].items():
        if difference:
            rows = tables.figure_rows(name, [data["before"][name], data["after"][name]])
            title = f"{tables.QUESTIONS[name]} ({data['after'][name]['n']:,} turns)"
            rows, note = tables.with_differences(rows, difference), tables.unseen_disagreements(difference)
            parts.append(_grid(Grid(title, ["", "Before", "After", "Change"], rows, note)))
    if (grid := _trade_off(data["review"])).rows:
        parts.append(_grid(grid))
    return "\n\n".join([*parts, _wrap(_review(data["review"])), _advice(data)])
