"""`labeler spikes`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated

import typer

from labeler.errors import InputError
from labeler.output import refuse_overwrite, write_text


def spikes(
    labels: Annotated[str, typer.Argument(metavar="LABELS", help="A labels table. Only `label` is required.")],
    window: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="A time (15m, 1h, 1d, 1w) or a number of turns. Default: 1d if dated."),
    ] = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN,...", help="Also watch each group of these columns.")
    ] = None,
    watch: Annotated[str, typer.Option(metavar="WHAT", help="refusal (FR, or MN that refuses), FR or MN.")] = "refusal",
    false_alarm_rate: Annotated[
        float, typer.Option(metavar="RATE", help="False alarms to allow per window, over all groups together.")
    ] = 0.001,
    timezone: Annotated[str, typer.Option(metavar="ZONE", help="Whose clock windows follow, e.g. Asia/Tokyo.")] = "UTC",
    user_column: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Who sent each turn. Default: user_id or user, if present.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    fail_on_alarm: Annotated[bool, typer.Option("--fail-on-alarm", help="Exit with status 3 on an alarm.")] = False,
    state: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Remember incidents here, and report each only once.")
    ] = None,
    prometheus: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write gauges for Prometheus's textfile collector.")
    ] = None,
) -> None:
    """Flag spikes and lasting rises in the refusal rate."""
    from labeler.spikes import find_spikes

    for output in filter(None, (state, prometheus)):
        refuse_overwrite(output, [labels])
    if state and prometheus and state.resolve() == prometheus.resolve():
        raise InputError(f"{state}: --state and --prometheus need a file each")
    result = find_spikes(
        labels,
        window=window,
        by=by or (),
        watch=watch,
        false_alarm_rate=false_alarm_rate,
        timezone=timezone,
        user_column=user_column,
        state=state,
    )
    if prometheus:
        write_text(prometheus, result.prometheus())
    print(json.dumps(result.data, indent=2, allow_nan=False) if as_json else result.summary(), flush=True)
    result.mark_reported()
    if fail_on_alarm and result.alarms:
        raise typer.Exit(3)
