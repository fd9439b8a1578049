"""`labeler calibrate`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from labeler.cli.evaluate import AsJson, Coded
from labeler.cli.input_options import with_input_options
from labeler.readers.options import ReadOptions


@with_input_options
def calibrate(
    coded: Coded,
    options: ReadOptions,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="A new folder for the model.")],
    model: Annotated[
        str, typer.Option(metavar="NAME", help="The model to start from: default, fast, encoder or a folder.")
    ] = "default",
    labels: Annotated[
        str | None, typer.Option(metavar="FILE", help="The labels table with the replies, if the codes have only ids.")
    ] = None,
    target_error: Annotated[
        float, typer.Option(metavar="SHARE", help="The error rate to allow among turns that pass without review.")
    ] = 0.05,
    as_json: AsJson = False,
) -> None:
    """Refit a model's probabilities and review threshold to your codes."""
    from labeler import evaluation

    result = evaluation.calibrate(coded, output, model=model, labels=labels, target_error=target_error, options=options)
    print(result.json().rstrip() if as_json else result.summary())
