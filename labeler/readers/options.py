"""What a user can say about how to read the input."""

from __future__ import annotations

from dataclasses import dataclass

from labeler.errors import InputError

# `format` names either how the file is stored or what its records are.
FILE_FORMATS = ("jsonl", "json", "csv", "tsv", "xlsx", "parquet", "text", "events")
RECORD_FORMATS = (
    "messages",
    "sharegpt",
    "table",
    "message-rows",
    "chatgpt",
    "claude",
    "openai",
    "anthropic",
    "batch",
    "wildchat",
    "lmsys",
    "hh-rlhf",
    "inspect",
    "garak",
    "otel",
    "langfuse",
)
DATE_ORDERS = ("dmy", "mdy", "ymd")


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for what is otherwise detected. A column may be a dotted path, or "none" to use no column."""

    format: str | None = None
    all_branches: bool = False
    skip_bad: bool = False
    response_column: str | None = None
    prompt_column: str | None = None
    domain_column: str | None = None
    id_column: str | None = None
    model_column: str | None = None
    timestamp_column: str | None = None
    code_column: str | None = None
    role_column: str | None = None
    date_order: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        for name, choices in (("format", FILE_FORMATS + RECORD_FORMATS), ("date_order", DATE_ORDERS)):
            value = getattr(self, name)
            if value is None:
                continue
            if value.lower() not in (*choices, "auto"):
                raise InputError(f"unknown {name.replace('_', ' ')} {value!r}; choose from {', '.join(choices)}")
            object.__setattr__(self, name, None if value.lower() == "auto" else value.lower())
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, ValueError):
                raise InputError(f"unknown encoding {self.encoding!r}; try utf-8, cp1251, shift_jis or gbk") from None

    def columns(self) -> dict[str, str]:
        """The columns that the user named, by what they hold."""
        named = ((key.removesuffix("_column"), value) for key, value in vars(self).items() if key.endswith("_column"))
        return {role: column for role, column in named if column is not None}
