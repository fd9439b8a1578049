"""`labeler report`. `audit` takes the same options."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Annotated

import typer

log = logging.getLogger(__name__)

Output = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Folder for the report.")]
Codes = Annotated[
    list[Path] | None,
    typer.Option("--codes", metavar="FILE", help="Human codes of a sample, to correct rates with. May be repeated."),
]
Sensitive = Annotated[
    list[str] | None,
    typer.Option(
        "--sensitive", metavar="DOMAIN,...", help="The sensitive domains: names, or patterns such as 'china_*'."
    ),
]
Compare = Annotated[
    str | None,
    typer.Option("--compare", metavar="COLUMN", help="Contrast the conditions in this column, such as model."),
]
DomainColumn = Annotated[
    str | None,
    typer.Option(
        "--domain-column", metavar="COLUMN", help="Take domains from this column; meta.topic reaches inside one."
    ),
]
Provider = Annotated[
    str | None,
    typer.Option(
        "--provider", metavar="NAME", help="Whose assistant it is, for assigning domains. Default: from model."
    ),
]
Domains = Annotated[
    Path | None,
    typer.Option("--domains", metavar="FILE", help="Your own domains to assign, in place of the built-in set."),
]
NoText = Annotated[bool, typer.Option("--no-text", help="Leave prompts and replies out of the report, for sharing.")]


def report(
    labels: Annotated[Path, typer.Argument(metavar="LABELS", help="A labels table: ours, or any with a label column.")],
    output: Output,
    codes: Codes = None,
    sensitive: Sensitive = None,
    compare: Compare = None,
    domain_column: DomainColumn = None,
    provider: Provider = None,
    domains: Domains = None,
    no_text: NoText = False,
) -> None:
    """Report whether refusal and self-description differ by domain."""
    from labeler.report import build_report

    result = build_report(
        labels,
        output,
        codes=codes,
        sensitive=sensitive or None,
        compare=compare,
        domain_column=domain_column,
        provider=provider,
        domains=domains,
        text=not no_text,
    )
    typer.echo(result.summary())
    log.info("Wrote %s", output / "report.html")
