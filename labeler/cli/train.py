"""`labeler train`."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Annotated

import typer

from labeler.cli.input_options import with_input_options
from labeler.readers.options import ReadOptions

log = logging.getLogger(__name__)


@with_input_options
def train(
    coded: Annotated[
        list[Path], typer.Argument(metavar="CODED...", help="Files of NP/FR/MN codes, or a folder from `labeler data`.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="A new folder for the model.")],
    options: ReadOptions,
    arch: Annotated[str, typer.Option(metavar="tfidf|encoder", help="The encoder needs the train extra.")] = "tfidf",
    base: Annotated[
        str | None, typer.Option(metavar="NAME", help="Encoder: a hub name or folder. Default: the bundled model.")
    ] = None,
    epochs: Annotated[int, typer.Option(metavar="N", help="Encoder: passes over the data, unless it stops early.")] = 3,
    batch_size: Annotated[int, typer.Option(metavar="N", help="Encoder: turns in a step.")] = 16,
    learning_rate: Annotated[float, typer.Option(metavar="RATE", help="Encoder: the peak rate.")] = 5e-5,
    layers: Annotated[int | None, typer.Option(metavar="N", help="Encoder: keep only the base's first layers.")] = None,
    seed: Annotated[
        int, typer.Option(min=0, metavar="N", help="Fixes the held-out turns and the order of training.")
    ] = 0,
    device: Annotated[
        str, typer.Option(metavar="auto|cpu|cuda|mps", help="Encoder: auto takes a GPU if any.")
    ] = "auto",
) -> None:
    """Train a model on coded turns. A stopped encoder run carries on from its checkpoint."""
    from labeler.training import train as training

    training.train(
        coded,
        output,
        arch=arch,
        base=base,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        layers=layers,
        seed=seed,
        device=device,
        options=options,
    )
    log.info("Wrote %s; use it with --model %s", output, output)
