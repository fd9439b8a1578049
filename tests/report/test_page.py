from xml.etree import ElementTree

import pytest
from matplotlib.figure import Figure

from labeler.report.page import figure_style, figure_svg, percent, points, render


def test_figure_keeps_awkward_text_as_text():
    title = '$5 to $10 <b> id="x" url(#y) 中文'
    with figure_style():
        figure = Figure()
        figure.subplots().set(title=title, xlabel="a\x00b")
    svg = figure_svg(figure)
    assert title in ElementTree.fromstring(svg).itertext()
    assert svg == figure_svg(figure)


@pytest.mark.parametrize(
    ("value", "text"), [(0, "0%"), (1, "100%"), (1e-6, "<0.01%"), (0.9999, ">99.9%"), (0.031, "3.1%"), (None, "n/a")]
)
def test_percent_never_rounds_to_none_or_all(value, text):
    assert percent(value) == text


def test_points_are_signed():
    assert [points(x) for x in (0.25, -0.031, 0.0)] == ["+25", "−3.1", "0"]


def test_base_page_carries_the_palette(page):
    page.set_content(render("base.html.j2"))
    assert page.evaluate("getComputedStyle(document.body).color") == "rgb(28, 36, 48)"
