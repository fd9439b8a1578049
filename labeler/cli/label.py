"""`labeler label`. `audit` takes the same options."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Annotated

import typer

from labeler.cli.input_options import with_input_options
from labeler.cli.report import Domains, Provider, Sensitive
from labeler.readers.options import ReadOptions

log = logging.getLogger(__name__)

Inputs = Annotated[
    list[str], typer.Argument(metavar="INPUT...", help="Transcripts: files, folders, globs, hf:NAME, or - for stdin.")
]
Model = Annotated[str, typer.Option("--model", metavar="NAME", help="default, fast, encoder, or a model folder.")]
Device = Annotated[str, typer.Option("--device", metavar="cpu|cuda|mps", help="Where the encoder runs.")]
Workers = Annotated[int | None, typer.Option("--workers", min=1, metavar="N", help="Cores to use. Default: all.")]


@with_input_options
def label(
    inputs: Inputs,
    options: ReadOptions,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help=".jsonl, .csv or .parquet. Default: JSON Lines on stdout."),
    ] = None,
    model: Model = "default",
    provider: Provider = None,
    domains: Domains = None,
    sensitive: Sensitive = None,
    device: Device = "cpu",
    workers: Workers = None,
    engine: Annotated[
        str, typer.Option(metavar="local|ray", help="With ray, -o is a folder of Parquet partitions.")
    ] = "local",
    address: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="A Ray cluster. Default: start a local one.")
    ] = None,
) -> None:
    """Label each assistant turn. After an interruption, the same command carries on."""
    from labeler.api import Labeler
    from labeler.run.account import describe

    labeler = Labeler.load(model, device=device, provider=provider, domains=domains, sensitive=sensitive)
    record = labeler.label_files(inputs, output, options=options, workers=workers, engine=engine, address=address)
    log.info("%s", describe(record))
    if sensitive and not record["turns_sensitive"]:
        log.warning("--sensitive %s matches no turn's domain", ",".join(sensitive))
