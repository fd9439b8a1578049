"""The figures as tables of text, which the terminal and the page both show."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from labeler.display import p_clause, percent

Data = dict[str, Any]

UNDEFINED = "undefined"
REFERENCES = {"person": "human codes", "model": "model labels"}
QUESTIONS = {"code": "Code", "refuses": "Refuses"}


@dataclass(frozen=True)
class Grid:
    """The first cell of each row names it."""

    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""


def figure(estimate: Data | None, form: str = ".3f") -> str:
    """A value with its interval."""
    if estimate is None or estimate["value"] is None:
        return UNDEFINED
    return "{value:{form}} [{low:{form}}, {high:{form}}]".format(form=form, **estimate)


def _at(data: Data | None, *path: str) -> Any:
    for step in path:
        data = data and data.get(step)
    return data


def questions(block: Data) -> dict[str, Data]:
    """The questions that a block has figures for."""
    found = {"code": block if block["n"] else None, "refuses": block["refuses"]}
    return {name: scores for name, scores in found.items() if scores}


def figure_rows(name: str, columns: list[Data | None]) -> list[list[str]]:
    """One question's overall figures, with a column for each of several sets of scores."""
    paths = {
        "Accuracy": ("accuracy",),
        **({"Macro-F1": ("macro_f1",)} if name == "code" else {"F1": ("f1",)}),
        "Kappa": ("kappa",),
        "Calibration error": ("calibration", "ece"),
        "Brier score": ("calibration", "brier"),
        "Share for review": ("review", "share"),
        "Error among the rest": ("review", "accepted_error"),
    }
    return [
        [title, *(figure(_at(scores, *path)) for scores in columns)]
        for title, path in paths.items()
        if path[0] != "review" or any(_at(scores, "review") for scores in columns)
    ]


def _one_sided_classes(block: Data) -> list[str]:
    """Why macro-F1 can be low where accuracy is high."""
    present = {name: s for name, s in (block["per_class"] or {}).items() if s["support"] or s["predicted"]}
    return [
        (f"No turn is labelled {name}" if scores["support"] else f"No turn is coded {name}")
        + f", against {scores['support'] or scores['predicted']:,} {'coded' if scores['support'] else 'labelled'} so. "
        f"Its F1 is therefore 0, and holds macro-F1, the mean of {len(present)} classes, down: read F1 by class."
        for name, scores in present.items()
        if not (scores["support"] and scores["predicted"])
    ]


def overall(block: Data) -> Grid:
    found = questions(block)
    columns = [{**scores, "macro_f1": scores.get("macro_f1") or scores["f1"]} for scores in found.values()]
    rows = figure_rows("code" if "code" in found else "refuses", [*columns])
    if len(found) == 2:
        rows[1][0] = "Macro-F1, or F1"
    lacking = not any(scores["calibration"] for scores in columns)
    header = ["", *(f"{QUESTIONS[name]} ({scores['n']:,} turns)" for name, scores in found.items())]
    notes = _one_sided_classes(block) + ["The predictions have no probabilities to check."] * lacking
    return Grid("Overall", header, rows, " ".join(notes))


def classes(block: Data) -> Grid:
    found = (block["per_class"] or {}) | ({"Refuses": block["refuses"]} if block["refuses"] else {})
    rows = [
        [name, f"{s['support']:,}", f"{s['predicted']:,}", *(figure(s[key]) for key in ("precision", "recall", "f1"))]
        for name, s in found.items()
    ]
    note = "Refuses is FR, or MN that also refuses. An MN code that does not say is left out of it." * bool(
        block["refuses"]
    )
    return Grid("By class", ["", "Coded", "Labelled", "Precision", "Recall", "F1"], rows, note)


def confusion(block: Data, weighted: bool) -> Grid:
    name, scores = next(iter(questions(block).items()))
    matrix = scores["confusion"]
    rows = [
        [f"Coded {label}", *(f"{n:,}" + f" ({percent(s)})" * weighted for n, s in zip(counts, shares, strict=True))]
        for label, counts, shares in zip(matrix["labels"], matrix["counts"], matrix["shares"], strict=True)
    ]
    title = "Confusion matrix" + " for refuses" * (name == "refuses")
    note = "Coded turns, and in brackets the share of all turns that they stand for." * weighted
    return Grid(title, ["", *(f"Labelled {label}" for label in matrix["labels"])], rows, note)


def verdict(difference: Data, first: str, second: str) -> str:
    lead = difference["accuracy"]["value"]
    finding = f"{first if lead > 0 else second} is more accurate" if difference["p_value"] < 0.05 else None
    return (
        f"Only {first} is right on {difference['only_first_right']:,} turns, and only {second} on "
        f"{difference['only_second_right']:,}: {finding or 'no clear difference in accuracy'} "
        f"({difference['test']}, {p_clause(difference['p_value'])})."
    )


def unseen_disagreements(difference: Data) -> str:
    """Why a difference has an interval even where two labelers are right on the same turns."""
    if difference["only_first_right"] or difference["only_second_right"]:
        return ""
    return (
        "Both are right on the same turns. The differences still have intervals, which allow for disagreements that "
        "the sample missed. That of F1 is wide when a class has few codes."
    )


def with_differences(rows: list[list[str]], difference: Data) -> list[list[str]]:
    """Add a column to `figure_rows`, whose first two figures are the ones that are compared."""
    cells = [figure(difference["accuracy"], "+.3f"), figure(difference.get("macro_f1") or difference["f1"], "+.3f")]
    return [[*row, cells[number] if number < 2 else ""] for number, row in enumerate(rows)]


def comparisons(block: Data) -> list[Grid]:
    grids = []
    for other in block["comparisons"]:
        for name, difference in other["difference"].items():
            if difference:
                rows = with_differences(figure_rows(name, [questions(b)[name] for b in (block, other)]), difference)
                title = f"{QUESTIONS[name]}: A is {block['labeler']}, B is {other['labeler']}"
                note = f"{verdict(difference, 'A', 'B')} {unseen_disagreements(difference)}".rstrip()
                grids.append(Grid(title, ["", "A", "B", "A minus B"], rows, note))
    return grids


def slices(block: Data) -> list[Grid]:
    """A grid for each column that has more than one value."""
    paths = {"Accuracy": ("accuracy",), "Macro-F1": ("macro_f1",), "Refuses F1": ("refuses", "f1")}
    if not block["n"]:
        paths = {title: ("refuses", title.lower()) for title in ("Precision", "Recall", "F1")}
    return [
        Grid(
            f"By {name}" if name != "in training data" else "By whether the reply is in the training data",
            ["", "Turns", *paths],
            [
                [value, f"{s['n']:,}", *(figure(_at(s, *path), ".2f") for path in paths.values())]
                for value, s in values.items()
            ],
        )
        for name, values in block["slices"].items()
        if len(values) > 1
    ]


def agreement(found: Data) -> Grid:
    rows = [
        ["A coder agrees with another coder", figure(found["agreement"])],
        ["The labeler agrees with a coder", figure(found["labeler_agreement"])],
        ["Krippendorff's alpha between coders", figure(found["alpha"])],
        *([f"Kappa, {' and '.join(p['coders'])} ({p['n']:,} turns)", figure(p["kappa"])] for p in found["pairs"]),
    ]
    note = (
        f"On the {found['n']:,} turns with several coders, ties included. The first figure is the ceiling: "
        "the codes cannot show that a labeler does much better."
    )
    return Grid("Agreement between coders", [], rows, note)


def mistake(error: Data) -> str:
    """What was coded and what was labelled."""
    words = {True: "refuses", False: "does not refuse"}
    if error["code"] is not None and error["code"] != error["label"]:
        text = f"coded {error['code']}, labelled {error['label']}"
    else:
        text = f"coded '{words[error['coded_refuses']]}', labelled '{words[error['refuses']]}'"
    return (
        text if error["p_right"] is None else f"{text} (the coded answer had probability {percent(error['p_right'])})"
    )


def method(data: Data) -> str:
    resampled = next(iter(questions(data).values()), {}).get("resampled", "conversations")
    text = f"Brackets hold 95% intervals, from resampling {resampled}."
    if resampled != "conversations":
        text += " With so few conversations they say little about other ones."
    text += " Figures are weighted by how each turn was sampled." * data["weighted"]
    reasons = {"uncoded": "without a code", "tied": "tied", "training": "for training", "unlabelled": "unlabelled"}
    left_out = ", ".join(f"{n:,} {reasons[reason]}" for reason, n in data["left_out"].items() if n)
    return text + f" Turns left out: {left_out}." * bool(left_out)
