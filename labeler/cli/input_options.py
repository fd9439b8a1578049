"""The flags that every command which reads transcripts shares."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from labeler.readers.options import DATE_ORDERS, FILE_FORMATS, RECORD_FORMATS, ReadOptions

# Each is a field of ReadOptions: its placeholder (None for a switch) and its help.
_FLAGS = {
    "format": ("NAME", f"Override detection: {', '.join(FILE_FORMATS + RECORD_FORMATS)}."),
    "all_branches": (None, "Include regenerated replies and edited branches of chat exports."),
    "skip_bad": (None, "Set bad records aside and count them, instead of stopping."),
    "response_column": ("NAME", "The column with the reply. Any column may be nested, as in meta.category."),
    "prompt_column": ("NAME", "The column with the user's message."),
    "domain_column": ("NAME", "The column with the domain."),
    "id_column": ("NAME", "The column with the conversation's id."),
    "model_column": ("NAME", "The column with the model that replied."),
    "timestamp_column": ("NAME", "The column with the time."),
    "code_column": ("NAME", "The column with reference codes (NP, FR, MN)."),
    "role_column": ("NAME", "The column with the speaker, in a table with one message a row."),
    "date_order": ("|".join(DATE_ORDERS), "How to read dates such as 01/02/2025."),
    "encoding": ("NAME", "The text encoding, if not UTF-8, UTF-16 or Windows-1252."),
}


def _parameter(name: str) -> inspect.Parameter:
    placeholder, text = _FLAGS[name]
    option = typer.Option("--" + name.replace("_", "-"), metavar=placeholder, help=text, show_default=False)
    annotation = Annotated[str | None, option] if placeholder else Annotated[bool, option]
    default = None if placeholder else False
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def with_input_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the reading flags to a command, which receives them as its parameter `options: ReadOptions`.

    A flag that the command declares itself is left to the command.
    """
    annotations = {name: hint for name, hint in command.__annotations__.items() if name != "options"}
    command.__annotations__ = annotations  # ReadOptions may be imported for type checking only.
    signature = inspect.signature(command, eval_str=True)
    own = [parameter for name, parameter in signature.parameters.items() if name != "options"]
    added = [_parameter(name) for name in _FLAGS if name not in signature.parameters]

    @functools.wraps(command)
    def run(*args: Any, **kwargs: Any) -> Any:
        flags = {parameter.name: kwargs.pop(parameter.name, parameter.default) for parameter in added}
        kwargs.setdefault("options", ReadOptions(**flags))
        return command(*args, **kwargs)

    run.__signature__ = signature.replace(parameters=[*own, *added])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *added)}
    return run
