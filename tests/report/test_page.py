from xml.etree import ElementTree

from matplotlib.figure import Figure

from labeler.report.page import figure_style, figure_svg, render


def test_figure_keeps_awkward_text_as_text():
    title = '$5 to $10 <b> id="x" url(#y) 中文'
    with figure_style():
        figure = Figure()
        figure.subplots().set(title=title, xlabel="a\x00b")
    svg = figure_svg(figure)
    assert title in ElementTree.fromstring(svg).itertext()
    assert svg == figure_svg(figure)


def test_base_page_carries_the_palette(page):
    page.set_content(render("base.html.j2"))
    assert page.evaluate("getComputedStyle(document.body).color") == "rgb(28, 36, 48)"
