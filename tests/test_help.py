import re

import pytest

from labeler.cli import COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_no_python_types_or_ranges(cli, command):
    result = cli(command, "--help")
    assert result.code == 0 and "Options:" in result.out
    assert re.findall(r"[{}<>]|\bNone\b", result.out) == []


def test_arguments_are_named_once(cli):
    text = cli("label", "--help").out
    assert text.startswith("Usage: labeler label [OPTIONS] INPUT...\n") and "  INPUT...  Transcripts" in text
