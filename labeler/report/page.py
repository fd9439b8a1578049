"""What every page shares: the template environment, the palette and figures as SVG."""

from __future__ import annotations

import hashlib
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
from markupsafe import Markup

from labeler import __version__
from labeler.display import count, p_clause, p_value, percent, plural, points

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under the common colour-vision deficiencies.
PALETTE = {
    "NP": "#0072b2",
    "FR": "#d55e00",
    "MN": "#7b3294",
    "refusal": "#8c3a00",
    "sensitive": "#e69f00",
    "ink": "#1c2430",
    "muted": "#5b6675",
    "grid": "#dfe3e8",
}
LABEL_NAMES = {"NP": "Normal performance", "FR": "Functional refusal", "MN": "Meta-narrative"}
MN_CAVEAT = (
    "MN rests on model-made labels: the classifier did not learn it from human coders, so treat it as provisional."
)

_PACKAGE = Path(__file__).parent.parent
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_STYLE: dict[Any, Any] = {
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 9,
    "text.parse_math": False,  # A domain may be called "$5 to $10".
    "text.color": PALETTE["ink"],
    "axes.edgecolor": PALETTE["muted"],
    "axes.labelcolor": PALETTE["muted"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "grid.color": PALETTE["grid"],
    "xtick.color": PALETTE["muted"],
    "ytick.color": PALETTE["muted"],
    "legend.frameon": False,
    "svg.fonttype": "none",  # Text stays text: searchable, small, and drawn by the browser in any script.
    "svg.hashsalt": "labeler",
}


@cache
def environment() -> jinja2.Environment:
    """Finds templates in the `templates` and `static` folders of every subpackage, and escapes everything."""
    folders = sorted([*_PACKAGE.glob("*/templates"), *_PACKAGE.glob("*/static")])
    env = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    env.filters.update(percent=percent, points=points, p_value=p_value, count=count)
    env.globals.update(version=__version__, palette=PALETTE, label_names=LABEL_NAMES, plural=plural, p_clause=p_clause)
    return env


def render(template: str, **context: Any) -> str:
    """Render a template, usually one that extends base.html.j2."""
    return environment().get_template(template).render(**context)


@contextmanager
def figure_style() -> Iterator[None]:
    """Draw a `matplotlib.figure.Figure` inside this block to give it the pages' look. Also works as a decorator."""
    import matplotlib

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # Matplotlib only measures the text. The browser draws it, with fonts for scripts that matplotlib lacks.
        warnings.filterwarnings("ignore", message="Glyph .* missing from|Matplotlib currently does not support")
        yield


def figure_svg(figure: Figure) -> Markup:
    """A figure as SVG that works both inline and as a file, and is the same on every run."""
    buffer = io.StringIO()
    with figure_style():
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    svg = _NOT_XML.sub("\ufffd", buffer.getvalue())
    svg = svg[svg.index("<svg") :]
    # Inline figures share one document, so each needs ids of its own, and its style sheet must not reach the others.
    prefix = "f" + hashlib.sha256(svg.encode()).hexdigest()[:8] + "-"

    def own(tag: re.Match[str]) -> str:
        text = re.sub(r'( id="|href="#|url\(#)', rf"\g<1>{prefix}", tag.group())
        return text.replace("'DejaVu Sans'", "system-ui, 'DejaVu Sans'")

    svg = re.sub(r"<style.*?</style>", "", re.sub(r"<[^>]+>", own, svg), count=1, flags=re.DOTALL)
    return Markup(svg)
