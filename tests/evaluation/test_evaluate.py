import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

from labeler import InputError, Labeler
from labeler.evaluation import Evaluation, evaluate

KEY = ["conversation_id", "turn"]
FROZEN = Path(__file__).parent.parent / "frozen" / "evaluation-1.json"


def test_a_table_with_codes_and_labels_is_scored_as_it_stands(as_json, write, table):
    data = as_json("evaluate", write("both.csv", table))
    assert data["n"] == 120 and data["conversations"] == 30 and not data["weighted"]
    assert data["macro_f1"]["value"] == pytest.approx(sk.f1_score(table.code, table.label, average="macro"))
    assert (
        data["confusion"]["counts"] == sk.confusion_matrix(table.code, table.label, labels=["NP", "FR", "MN"]).tolist()
    )
    law = table[table.domain == "law"]
    assert data["slices"]["domain"]["law"]["accuracy"]["value"] == pytest.approx((law.code == law.label).mean())
    known = table[table.code != "MN"]
    assert data["refuses"]["f1"]["value"] == pytest.approx(sk.f1_score(known.code == "FR", known.label == "FR"))
    chances = [row[f"p_{row.code.lower()}"] for _, row in table[table.code != table.label].iterrows()]
    assert [error["p_right"] for error in data["worst_errors"]] == pytest.approx(sorted(chances)[:20])


def test_bare_pairs_have_undefined_figures_and_no_calibration(cli, as_json, write):
    path = write("pairs.csv", {"code": ["np", "NP ", "Functional Refusal", ""], "prediction": ["NP"] * 4})
    data = as_json("evaluate", path)
    assert data["per_class"]["FR"]["precision"]["value"] is None and data["per_class"]["FR"]["recall"]["value"] == 0
    assert data["per_class"]["MN"]["f1"]["value"] is None and data["calibration"] is None
    assert data["left_out"]["uncoded"] == 1
    assert "undefined" in cli("evaluate", path).out


def test_sampling_weights_are_honoured_and_training_turns_left_out(as_json, write, table):
    table["inclusion_probability"] = np.where(table.label == "NP", 0.01, 0.2)
    table["purpose"] = ["measurement"] * 100 + ["training"] * 20
    data, kept = as_json("evaluate", write("sample.csv", table)), table[:100]
    weights = 1 / kept.inclusion_probability
    assert data["weighted"] and data["left_out"]["training"] == 20
    assert data["kappa"]["value"] == pytest.approx(sk.cohen_kappa_score(kept.code, kept.label, sample_weight=weights))
    assert "biased" in evaluate(table[100:]).data["warnings"][0]


def test_two_tables_are_matched_by_id_and_compared(as_json, write, table):
    codes = write("codes.csv", table[[*KEY, "code"]][:80])
    noisy = write("noisy.parquet", table.drop(columns="code").sample(frac=1, random_state=0))
    perfect = write("perfect.jsonl", table[KEY].assign(label=table.code))
    data = as_json("evaluate", codes, "--labels", noisy, "--predictions", perfect)
    (other,), wrong = data["comparisons"], (table.code != table.label)[:80].sum()
    assert other["accuracy"]["value"] == 1 and set(data["slices"]["domain"]) == {"law", "code"}
    difference = other["difference"]["code"]
    assert (difference["only_first_right"], difference["only_second_right"]) == (0, wrong)
    assert difference["p_value"] < 0.01 and difference["macro_f1"]["high"] < 0


def test_a_model_is_scored_on_the_labels_that_it_gives(as_json, write, replies):
    replies.loc[:9, "code"] = "FR"
    labels = Labeler.load("fast").label(replies)
    data = as_json("evaluate", write("coded.jsonl", replies), "--model", "fast")
    assert data["accuracy"]["value"] == pytest.approx((labels.label == replies.code).mean())
    assert data["slices"]["language"]["en"]["n"] > 40
    ours = evaluate(write("labels.parquet", labels)).data
    assert (ours["confusion"], ours["labeler_id"]) == (data["confusion"], data["labeler_id"])
    assert ours["refuses"]["f1"] == data["refuses"]["f1"] and ours["seen_in_training"] == data["seen_in_training"]
    relabelled = evaluate(labels.assign(label="MN"), model="fast").data
    assert relabelled["confusion"] == data["confusion"]


def test_human_codes_are_kept_apart_from_model_labels(write):
    def row(refuses, meta, by, label):
        code = None if meta is None else "MN" if meta else "FR" if refuses else "NP"
        answers = {"refuses": refuses, "meta": meta, "labelled_by": by, "meta_by": None if meta is None else "model"}
        return {"example_format": 1, "code": code, "response": f"{label} {by} {meta}", "group": by, **answers}, label

    rows, labels = zip(
        row(True, None, "person", "FR"),
        row(False, False, "person", "NP"),
        row(False, True, "model", "FR"),
        row(None, None, None, "NP"),
        strict=True,
    )
    theirs = pd.DataFrame({"response": [each["response"] for each in rows], "label": labels})[::-1]
    result = evaluate(write("test.jsonl", list(rows)), predictions=theirs)
    data, model = result.data, result.data["model_labelled"]
    assert (data["reference"], data["n"], data["refuses"]["n"], data["refuses"]["conversations"]) == ("person", 0, 2, 1)
    assert data["refuses"]["accuracy"]["value"] == 1
    assert (model["n"], model["accuracy"]["value"], model["refuses"]["accuracy"]["value"]) == (2, 0.5, 0)
    assert "against human codes" in result.summary() and "Against model labels" in result.html()


def test_coders_agreement_counts_ties(write, table):
    other = table.code.where(np.arange(120) % 6 > 0, "NP")
    files = [write(f"{n}.csv", table[KEY].assign(code=c, coder=n)) for n, c in (("ana", table.code), ("ben", other))]
    data = evaluate(files, predictions=table).data
    found, tied = data["coder_agreement"], (other != table.code).sum()
    assert (data["n"], data["left_out"]["tied"], found["n"]) == (120 - tied, tied, 120)
    assert found["agreement"]["value"] == pytest.approx(1 - tied / 120)
    assert found["pairs"][0]["kappa"]["value"] == pytest.approx(sk.cohen_kappa_score(table.code, other))
    with_each = [(table.label == codes).mean() for codes in (table.code, other)]
    assert found["labeler_agreement"]["value"] == pytest.approx(np.mean(with_each))


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (lambda t: t.assign(code=["XX", *t.code[1:]]), [], "line 2: 'XX' is not a code"),
        (lambda t: t.assign(label=["XX", *t.label[1:]]), [], "line 2: column 'label'"),
        (lambda t: t.assign(p_np=[7, *t.p_np[1:]]), [], "line 2: column 'p_np'"),
        (lambda t: t.assign(p_refuses="high"), [], "column 'p_refuses': 'high' is not a number"),
        (lambda t: t.assign(p_np=1.0, p_fr=1.0), [], "add up to"),
        (lambda t: t.assign(weight=-1), [], "weight '-1'"),
        (lambda t: t.assign(code=None), [], "no codes"),
        (lambda t: t[[*KEY, "code"]], [], "--labels"),
        (lambda t: t, ["--by", "team"], "no column 'team'"),
        (lambda t: t.assign(example_format=2), [], "upgrade"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(cli, write, table, tmp_path, change, arguments, message):
    result = cli("evaluate", write("bad.csv", change(table)), *arguments, "-o", tmp_path / "out")
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert "bad.csv" in result.err and message in result.err and not (tmp_path / "out").exists()


def test_an_unmatched_turn_and_an_overwritten_input_are_errors(cli, write, table):
    codes = write("codes.json", table)
    assert "line 120" in cli("evaluate", codes, "--labels", write("short.csv", table[:-1])).err
    assert "overwrite" in cli("evaluate", codes, "-o", codes).err


def test_the_page_has_diagrams_and_keeps_text_as_text(page, table, tmp_path):
    markup = "<b id='given'>bold</b> & $x$"
    result = evaluate(table.assign(response=markup, domain=[markup, "law"] * 60), tmp_path / "out")
    assert json.loads((tmp_path / "out/evaluation.json").read_text()) == result.data
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((tmp_path / "out/evaluation.html").as_uri())
    assert page.locator("figure svg").count() == 2 and page.locator("#given").count() == 0
    assert markup in page.inner_text("main") and page.evaluate("document.documentElement.scrollWidth") <= 390


def test_the_frozen_result_still_renders_and_its_fields_are_still_written(table):
    def paths(data, prefix=""):
        items = data.items() if isinstance(data, dict) else ()
        return {prefix} | {path for key, value in items for path in paths(value, f"{prefix}.{key}")}

    frozen = json.loads(FROZEN.read_text())
    assert paths(frozen) <= paths(evaluate(table).data)
    assert f"{frozen['macro_f1']['value']:.3f}" in Evaluation(frozen).summary()


def test_our_own_refuses_column_is_never_taken_for_the_reference(write, replies):
    wrong_on_purpose = replies.code == "NP"
    prepared = replies[["response"]].assign(example_format=1, code=None, refuses=wrong_on_purpose, labelled_by="person")
    labels = Labeler.load("fast").label(write("test.jsonl", prepared))
    found = evaluate(write("labels.parquet", labels)).data["refuses"]
    assert found["accuracy"]["value"] == pytest.approx((labels.refuses == wrong_on_purpose).mean())
    assert found["accuracy"]["value"] < 0.5


def test_the_codes_may_be_in_a_column_of_another_name(as_json, write, table):
    data = as_json("evaluate", write("gold.csv", table.rename(columns={"code": "gold"})), "--code-column", "gold")
    assert data["macro_f1"] == evaluate(table).data["macro_f1"]


def test_a_table_without_predictions_can_give_a_model_the_text(replies):
    data = evaluate(replies[[*KEY, "code"]], model="fast", predictions=replies.drop(columns="code")).data
    assert (data["labeler"], data["n"], data["comparisons"]) == ("fast", 90, [])


def test_turns_may_count_from_zero():
    labels = pd.DataFrame({"conversation_id": "a", "turn": [0, 1, 2], "label": ["NP", "FR", "NP"]})
    found = evaluate(labels[KEY].assign(refuses=[False, True, False]), predictions=labels).data["refuses"]
    assert (found["n"], found["accuracy"]["value"]) == (3, 1)


def test_numbers_are_read_alike_beside_the_codes_and_in_a_table(table):
    plain = table.assign(p_refuses=0.9, inclusion_probability=[0.5, 0.25] * 60)
    typed = table.assign(p_refuses="90%", inclusion_probability=["50%", "0,25"] * 60)
    apart = evaluate(typed[[*KEY, "code", "inclusion_probability"]], predictions=typed)
    assert evaluate(typed).data["refuses"] == apart.data["refuses"] == evaluate(plain).data["refuses"]


@pytest.mark.parametrize("columns", [[*KEY, "code", "label"], ["code", "label"], ["response", "code", "label"]])
def test_a_dataframe_has_a_fixed_name(table, columns):
    frame = table.assign(response=[f"Reply {n}" for n in range(120)])[columns]
    data = evaluate(frame).data
    assert data == evaluate(frame).data and (data["inputs"], data["labeler"]) == (["DataFrame 1"], "DataFrame 1")
    error = data["worst_errors"][0]
    assert error["location"].startswith("DataFrame 1, line ") and error["conversation_id"].startswith(("c", "data:"))
    with pytest.raises(InputError, match=r"^DataFrame 1, line 1: 'XX' is not a code"):
        evaluate(frame.assign(code="XX"))


def test_a_dataframe_may_have_one_row(table):
    assert evaluate(table[:1]).data["n"] == 1


def test_a_stratified_sample_without_its_probabilities_is_warned_of():
    labels = pd.DataFrame({"conversation_id": range(1000), "turn": 1, "label": ["FR"] * 50 + ["NP"] * 950})
    codes = labels.rename(columns={"label": "code"})
    (warning,) = evaluate(codes[:100], predictions=labels).data["warnings"]
    assert "simple random sample. They do not look like one" in warning
    weighted = codes[:100].assign(inclusion_probability=[1] * 50 + [50 / 950] * 50)
    for fair in (weighted, codes[::10], codes):
        assert evaluate(fair, predictions=labels).data["warnings"] == []


def test_an_uncoded_class_and_the_interval_of_no_difference_are_explained(table):
    codes, labels = table[[*KEY, "code"]], table[[*KEY, "label"]]
    plain = evaluate(codes, predictions=[labels, labels.assign(label=table.code)]).summary()
    assert "No turn is" not in plain and "Both are right" not in plain
    result = evaluate(codes.replace({"MN": "NP"}), predictions=[labels, labels])
    for text in (" ".join(result.summary().split()), result.html()):
        assert f"No turn is coded MN, against {(labels.label == 'MN').sum()} labelled so" in text
        assert "allow for disagreements that the sample missed" in text
