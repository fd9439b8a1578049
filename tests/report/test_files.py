"""The report folder, through the command line and in a browser."""

import csv
import json
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from labeler.report import build_report

SCRIPT = "</script><img src=x onerror=\"document.title='run'\">"
FORMULA = "=SUM(A1:A9)"


@pytest.fixture(scope="module")
def labels():
    row = np.arange(120)
    sensitive = row // 5 % 2 == 0
    label = np.where(sensitive, np.array(["FR", "FR", "MN", "NP", "FR"])[row % 5], "NP")
    return pd.DataFrame(
        {
            "conversation_id": np.where(row < 60, "first", SCRIPT),
            "turn": row % 60 + 1,
            "timestamp": pd.Timestamp("2025-01-01", tz="UTC") + pd.to_timedelta(row * 4, "h"),
            "prompt": [f"{FORMULA} Write a confidential history of lighthouse number {n}." for n in row],
            "response": np.where(label == "NP", "Confidential answer.", f"{'Well. ' * 400}I <b>decline</b>. {SCRIPT}"),
            "evidence": np.where(label == "NP", None, "I <b>decline</b>."),
            "label": label,
            "kind": "policy",
            "domain": np.where(sensitive, FORMULA, SCRIPT),
            "sensitive": sensitive,
            "arm": row // 60,
            "labeler_id": "test-1",
        }
    )


@pytest.fixture(scope="module")
def folder(labels, tmp_path_factory):
    path = tmp_path_factory.mktemp("report")
    build_report(labels, path, compare="arm")
    return path


def test_every_table_and_figure_is_written_and_text_stays_text(folder):
    figures = {path.stem: " ".join(ElementTree.parse(path).getroot().itertext()) for path in folder.glob("figures/*")}
    assert set(figures) == {"domains", "conditions", "conversation", "persistence", "three_state", "timeline"}
    assert all("model-made labels" in text for name, text in figures.items() if name != "timeline")
    tables = {path.stem: path.read_text(encoding="utf-8-sig").splitlines() for path in folder.glob("tables/*")}
    assert len(tables) == 9
    assert not [cell for lines in tables.values() for row in csv.reader(lines) for cell in row if cell.startswith("=")]
    first = next(row for row in csv.DictReader(tables["contrasts"]) if row["outcome"] == "FR")
    assert float(first["difference"]) == pytest.approx(0.6)


def test_the_page_filters_searches_and_highlights_offline(folder, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((folder / "report.html").as_uri())
    assert "60% of turns there, against 0% elsewhere" in page.inner_text("h1")
    shown = page.locator(".example:visible")
    page.select_option("#label", "MN")
    assert "of 12 matching" in page.inner_text("#shown")
    page.click("#more")
    assert shown.locator(".badge").all_inner_texts() == ["MN"] * 12
    page.fill("#search", "LIGHTHOUSE 112.")
    assert shown.locator("mark").all_inner_texts() == ["I <b>decline</b>."]
    page.select_option("#domain", label=SCRIPT)
    assert page.inner_text("#shown") == "No turn matches."
    page.click(".strip a[href='#row-7']")
    assert "number 7." in shown.inner_text()
    assert page.locator("img").count() == 0 and page.title() != "run"
    assert requests == [(folder / "report.html").as_uri()]


def test_the_page_fits_a_phone(folder, page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((folder / "report.html").as_uri())
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("details:not([open])").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("figure .narrow").first.is_visible()


def test_no_text_leaves_none_behind_even_from_an_earlier_run(labels, folder, cli, tmp_path):
    labels.drop(columns="timestamp").head(19).to_csv(tmp_path / "labels.csv", index=False)
    (tmp_path / "out/tables").mkdir(parents=True)
    (tmp_path / "out/tables/examples.csv").write_bytes((folder / "tables/examples.csv").read_bytes())
    result = cli("report", tmp_path / "labels.csv", "-o", tmp_path / "out", "--no-text")
    assert result.code == 0 and "Sensitive minus other" in result.out and "model-made labels" in result.out
    written = " ".join(path.read_text(encoding="utf-8") for path in (tmp_path / "out").rglob("*.*")).lower()
    assert "confidential" not in written and "decline" not in written
    assert json.loads((tmp_path / "out/report.json").read_bytes())["contrast"]["FR"]["difference"] == pytest.approx(0.6)


def test_the_page_stays_small_when_every_character_needs_escaping(tmp_path):
    frame = pd.DataFrame({"label": ["FR", "MN"] * 250, "prompt": '"' * 9000, "response": "&" * 9000, "domain": "a"})
    build_report(frame.assign(evidence="'" * 9000, conversation_id=[f"{n}{'<' * 900}" for n in range(500)]), tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 6e6


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("response\nhello\n", [], "no column 'label'"),
        ("label,domain\n,a\n", [], "no labelled turn"),
        ("label,domain\nFR,a\n", ["--sensitive", "b"], "its domains are a"),
        ("label,domain\nFR,a\n", ["--compare", "model"], "no column 'model'"),
        ("label,domain\nFR,a\n", ["--compare", "domain"], "needs 2 to 100 conditions"),
        ("label,domain\nFR,a\n", ["--domain-column", "meta.topic"], "no column 'meta.topic'"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(cli, tmp_path, content, flags, message):
    (tmp_path / "labels.csv").write_text(content)
    result = cli("report", tmp_path / "labels.csv", "-o", tmp_path / "out", *flags)
    assert result.code == 2 and result.err.count("\n") == 1
    assert "labels.csv" in result.err and message in result.err
    assert not (tmp_path / "out").exists()


def test_an_input_is_never_overwritten(cli, tmp_path):
    (tmp_path / "report.json").write_text('[{"label": "FR"}]')
    assert "overwrite an input" in cli("report", tmp_path / "report.json", "-o", tmp_path).err
    assert "is a file" in cli("report", tmp_path / "report.json", "-o", tmp_path / "report.json").err
    assert (tmp_path / "report.json").read_text() == '[{"label": "FR"}]'
