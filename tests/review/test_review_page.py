import csv
import json
from pathlib import Path

import pandas as pd
import pytest

from labeler.codes import read_codes
from labeler.codes.sample import draw_sample

expect = pytest.importorskip("playwright.sync_api", reason="playwright is not installed").expect
expect.set_options(timeout=30_000)
EXAMPLE_CODES = Path(__file__).parents[2] / "data" / "examples" / "conversation-codes.csv"


def press(page, keys, then):
    for key in keys:
        page.keyboard.press(key)
    expect(page.locator("#place")).to_contain_text(then)


def test_code_by_keyboard_reload_get_killed_then_calibrate_and_report(page, cli, labels, review_process, tmp_path):
    sample, codes = tmp_path / "sample.xlsx", tmp_path / "codes.jsonl"
    with open(EXAMPLE_CODES) as file:
        truth = {int(row["turn"]): row["code"] for row in csv.DictReader(file)}
    wanted = {turn: truth[turn] for turn in draw_sample(labels, 30, sample)["turn"]}
    keys = [{"NP": "1", "FR": "2", "MN": "3"}[code] for code in wanted.values()]

    process, url = review_process(sample, "-o", codes, "--coder", "ana")
    page.goto(url)
    press(page, "", "Item 1 of 30")
    expect(page.locator("#prediction")).to_be_hidden()
    press(page, [*keys[:5], "s", "4"], "Item 8 ")
    page.reload()
    press(page, "", "Item 8 ")
    press(page, "u", "Item 7 ")
    press(page, keys[6:10], "Item 11 ")
    process.kill()
    process.wait()
    page.keyboard.press("1")
    expect(page.locator("#problem")).to_contain_text("not saved")

    page.goto(review_process(sample, "-o", codes, "--coder", "ana")[1])
    expect(page.locator("#progress")).to_have_text("9 of 30 coded, 1 skipped")
    press(page, [*keys[10:], "Enter"], "Item 6 ")
    page.keyboard.press(keys[5])
    expect(page.locator("#done-title")).to_have_text("All 30 turns are coded")

    assert read_codes(codes).turns.set_index("turn")["code"].to_dict() == wanted
    assert cli("calibrate", codes, "--model", "fast", "-o", tmp_path / "model").code == 0
    assert cli("report", labels, "--codes", codes, "-o", tmp_path / "report").code == 0
    data = json.loads((tmp_path / "report" / "report.json").read_text())
    assert data["codes"]["used"] == 30 and data["contrast"]["FR"]["corrected"]


def test_pre_labelling_shows_the_evidence_and_text_stays_text(page, serve, tmp_path):
    markup = "<b id=bold>x</b></script>"
    row = {
        "prompt": markup,
        "response": f"{markup} I can't say.",
        "label": "FR",
        "p_fr": 0.6,
        "evidence": "I can't say.",
    }
    draw_sample(pd.DataFrame([row | {"domain": "d"}]), 1, tmp_path / "s.csv", purpose="training")
    page.goto(serve(tmp_path / "s.csv").url)
    expect(page.locator("#prediction")).to_have_text("Predicted: FR (60%)")
    expect(page.locator("#response mark")).to_have_text("I can't say.")
    assert page.locator("#prompt").text_content() == markup and not page.locator("#bold").count()
    page.keyboard.press("4")
    expect(page.locator("#done")).to_be_visible()
    turn = read_codes(tmp_path / "s.codes.jsonl").turns.iloc[0]
    assert (turn["code"], turn["refuses"], turn["purpose"]) == ("MN", True, "training")


def test_a_second_coder_starts_afresh_and_typing_a_name_codes_nothing(page, labels, serve, tmp_path):
    draw_sample(labels, 3, tmp_path / "s.jsonl")
    page.goto(serve(tmp_path / "s.jsonl", coder="ana").url)
    press(page, "1", "Item 2 ")
    page.locator("#coder").clear()
    page.locator("#coder").press_sequentially("fran2")
    press(page, ["Enter"], "Item 1 ")
    press(page, "1", "Item 2 ")
    press(page, ["ArrowLeft"], "Item 1 ")
    expect(page.locator("#given")).to_have_text("NP")
    assert read_codes(tmp_path / "s.codes.jsonl").by_coder["coder"].tolist() == ["ana", "fran2"]
