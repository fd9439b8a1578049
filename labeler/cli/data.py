"""`labeler data`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer


def data(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="Folder for the prepared splits.")
    ] = Path("corpora"),
    local: Annotated[
        Path | None,
        typer.Option("--from", metavar="DIR", help="Read a local folder with human/ and pool/ instead of downloading."),
    ] = None,
    source: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this source; repeat for several.")
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="A mirror that serves REPOSITORY/COMMIT/PATH.")
    ] = None,
) -> None:
    """Fetch the public corpora and prepare them for training."""
    from labeler.training.corpora import prepare_data
    from labeler.training.download import UPSTREAM

    for name, rows in prepare_data(output, local=local, sources=source, base_url=base_url or UPSTREAM).items():
        print(f"{rows:>7,} rows  {output / name}")
