"""The one error that users are meant to see."""


class InputError(ValueError):
    """Bad input or usage. The message is one line that names the file, the record and the cause."""


def missing_extra(feature: str, extra: str) -> InputError:
    """The error for a feature whose optional dependencies are not installed."""
    return InputError(f'{feature} needs the {extra} extra: run pip install ".[{extra}]" in the checkout')
