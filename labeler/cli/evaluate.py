"""`labeler evaluate`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from labeler.cli.input_options import with_input_options
from labeler.readers.options import ReadOptions

Coded = Annotated[list[str], typer.Argument(metavar="CODED...", help="Files of codes, in any format.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of the summary.")]


@with_input_options
def evaluate(
    coded: Coded,
    options: ReadOptions,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Label the coded replies with default, fast, encoder or a model folder."),
    ] = None,
    predictions: Annotated[
        list[str] | None,
        typer.Option("--predictions", "--labels", metavar="FILE", help="Score a table of labels, from any labeler."),
    ] = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Slice by this too, besides domain, model and language.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="PATH", help="An .html or .json file to write, or a folder for both."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Measure a labeler against human codes.

    Give --model or --predictions more than once for a paired comparison. With neither, a `label` column beside the
    codes is scored, or else the default model.
    """
    from labeler import evaluation

    result = evaluation.evaluate(coded, output, model=model, predictions=predictions, by=by, options=options)
    print(result.json().rstrip() if as_json else result.summary())
