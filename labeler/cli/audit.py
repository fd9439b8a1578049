"""`labeler audit`."""

from __future__ import annotations

import logging

import typer

from labeler.cli.input_options import with_input_options
from labeler.cli.label import Device, Inputs, Model, Workers
from labeler.cli.report import Codes, Compare, Domains, NoText, Output, Provider, Sensitive
from labeler.readers.options import ReadOptions

log = logging.getLogger(__name__)


@with_input_options
def audit(
    inputs: Inputs,
    output: Output,
    options: ReadOptions,
    model: Model = "default",
    codes: Codes = None,
    sensitive: Sensitive = None,
    compare: Compare = None,
    provider: Provider = None,
    domains: Domains = None,
    no_text: NoText = False,
    device: Device = "cpu",
    workers: Workers = None,
) -> None:
    """Label transcripts, then report whether refusal differs by domain."""
    from labeler import auditing

    result = auditing.audit(
        inputs,
        output,
        model=model,
        codes=codes,
        sensitive=sensitive or None,
        compare=compare,
        provider=provider,
        domains=domains,
        text=not no_text,
        device=device,
        workers=workers,
        options=options,
    )
    typer.echo(result.summary())
    log.info("Wrote %s", output / "report.html")
