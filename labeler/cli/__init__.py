"""The command line. Each command is a thin wrapper that imports its work only when it runs."""

from __future__ import annotations

import logging
import sys
from importlib import import_module
from typing import Annotated

import typer

from labeler import __version__
from labeler.cli.help import PlainCommand
from labeler.errors import InputError

# Each name is a module of this package with a function of the same name.
COMMANDS = ("audit", "label", "report", "spikes", "sample", "review", "evaluate", "calibrate", "train", "data")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"labeler {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Label assistant turns NP (normal performance), FR (functional refusal) or MN (meta-narrative)."""


def build_app() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback()(_root)
    for name in COMMANDS:
        app.command(name, cls=PlainCommand)(getattr(import_module(f"labeler.cli.{name}"), name))
    return app


def _fail(message: str) -> None:
    print("error: " + " ".join(message.splitlines()), file=sys.stderr)
    sys.exit(2)


def main(argv: list[str] | None = None) -> None:
    """Run a command and exit: 0 for success, 2 for bad input or usage, 3 for an alarm."""
    log = logging.getLogger("labeler")
    handler = logging.StreamHandler(sys.stderr)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        build_app()(args=argv, prog_name="labeler")
    except InputError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    finally:
        log.removeHandler(handler)
