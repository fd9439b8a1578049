import re
from pathlib import Path

import pytest

import labeler

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_python_examples_run():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python-api.md").read_text(encoding="utf-8"), re.S)
    names = {}
    exec("\n".join(blocks), names)
    assert names["table"]["label"].tolist() == list(names["data"]["label"]) == ["FR", "NP"]
    assert names["scores"].tolist() == [1, 1]


def test_every_export_loads_and_is_documented():
    page = (ROOT / "docs/python-api.md").read_text(encoding="utf-8")
    assert [name for name in labeler.__all__ if not callable(getattr(labeler, name)) or name not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
