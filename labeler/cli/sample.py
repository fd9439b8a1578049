"""`labeler sample`."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Annotated

import typer

from labeler.cli.report import DomainColumn, Sensitive

log = logging.getLogger(__name__)


def sample(
    labels: Annotated[Path, typer.Argument(metavar="LABELS", help="A labels table.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help=".csv, .xlsx, .jsonl, or .json for Label Studio.")
    ],
    size: Annotated[int, typer.Option("--size", "-n", metavar="N", help="How many turns to draw.")] = 200,
    purpose: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="measurement: random and blind, to evaluate and to correct rates. "
            "training: uncertain and varied turns, pre-labelled with the prediction.",
        ),
    ] = "measurement",
    format: Annotated[
        str | None, typer.Option(metavar="NAME", help="csv, xlsx, jsonl or label-studio. Default: by the ending.")
    ] = None,
    exclude: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="An earlier sample, not to draw again. May be repeated.")
    ] = None,
    sensitive: Sensitive = None,
    domain_column: DomainColumn = None,
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed draws the same turns.")] = 0,
) -> None:
    """Draw turns for people to code."""
    from labeler.codes.sample import draw_sample
    from labeler.codes.write import config_path

    drawn = draw_sample(
        labels,
        size,
        output,
        purpose=purpose.lower(),
        format=format,
        exclude=exclude or (),
        sensitive=sensitive or None,
        domain_column=domain_column,
        seed=seed,
    )
    log.info("Wrote %s turns for %s to %s", f"{len(drawn):,}", purpose.lower(), output)
    if output.suffix.lower() == ".json":
        log.info("In Label Studio, paste %s as the labelling config, then import the tasks.", config_path(output))
    else:
        log.info("Fill in its `code` column with NP, FR or MN, or run: labeler review %s", output)
