"""`labeler review`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer


def review(
    sample: Annotated[
        Path, typer.Argument(metavar="SAMPLE", help="A file from `labeler sample`, a labels table, or transcripts.")
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Where codes are added. Default: NAME.codes.jsonl for NAME.csv."
        ),
    ] = None,
    coder: Annotated[str | None, typer.Option(metavar="NAME", help="Who is coding. Default: your login name.")] = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="Port on 127.0.0.1; 0 takes a free one.")
    ] = 0,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the page's address.")] = False,
) -> None:
    """Code turns by keyboard, on a local page. Every code is saved at once."""
    from labeler.review import serve_review

    serve_review(sample, output, coder=coder, port=port, browser=not no_browser)
