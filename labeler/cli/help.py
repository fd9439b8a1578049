"""Help that looks the same under every version of typer."""

from __future__ import annotations

import re
from typing import Any

from typer.core import TyperCommand

# A number's bounds, as in "[x>=1]" or "[default: 0; 0<=x<=9]". The error for a value outside them states them.
_RANGE = r"(?:[\d.]+<=?)?x[<>]=?[\d.]+"
_BOUNDS = re.compile(rf"\s*\[{_RANGE}\]|; {_RANGE}")


class PlainCommand(TyperCommand):
    """Shows an argument as its metavar alone, without braces or a Python type."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(str(param.metavar) for param in self.params if param.param_type_name == "argument")]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"argument": [], "option": []}
        for param in self.get_params(ctx):
            if record := param.get_help_record(ctx):
                name = str(param.metavar) if param.param_type_name == "argument" else record[0]
                text = record[1].replace("\\[", "[")  # Older versions escape it for rich, even when that is off.
                sections[param.param_type_name].append((name, _BOUNDS.sub("", text)))
        for kind, rows in sections.items():
            if rows:
                with formatter.section(f"{kind.capitalize()}s"):
                    formatter.write_dl(rows)
