import subprocess
import sys

import pandas as pd
import pytest
from rich.cells import cell_len

from labeler import build_report, find_spikes
from labeler.display import percent, points, table_lines


@pytest.mark.parametrize(
    ("value", "text"), [(0, "0%"), (1, "100%"), (1e-6, "<0.01%"), (0.9999, ">99.9%"), (0.031, "3.1%"), (None, "n/a")]
)
def test_percent_never_rounds_to_none_or_all(value, text):
    assert percent(value) == text


def test_points_are_signed():
    assert [points(x) for x in (0.25, -0.031, 0.0)] == ["+25", "−3.1", "0"]


def test_tables_allow_for_wide_characters():
    rows = [["政治", "1"], ["law", "10"]]
    assert table_lines(rows) == ["  政治  1", "  law   10"]
    assert table_lines(rows, align_right=True) == ["  政治   1", "  law   10"]


def test_the_reports_table_allows_for_wide_characters():
    frame = pd.DataFrame({"label": "NP", "domain": ["政治问题", "law"] * 17})
    rows = [line for line in build_report(frame).summary().splitlines() if "  17  " in line]
    assert len(rows) == 2 and len({cell_len(row.partition("17")[0]) for row in rows}) == 1


def test_a_group_name_cannot_turn_the_text_of_an_alarm_around():
    frame = pd.DataFrame({"label": ["NP"] * 1400 + ["FR"] * 100, "arm": "a\u200fb"})
    assert "arm=a b" in find_spikes(frame, window=100, by="arm").summary()


def test_spikes_load_no_templates():
    check = "import sys, labeler.spikes; assert not {'jinja2', 'labeler.report.page'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
