import json

import pandas as pd
import pytest

from labeler import InputError, build_report
from labeler.codes import read_codes
from labeler.codes.sample import draw_sample
from labeler.codes.weights import design_weights
from labeler.report.corrected import load_corrector
from labeler.report.turns import load_turns


def corrector(labels, *files):
    turns = load_turns(labels, sensitive=None, compare=None, domain_column=None, provider=None, domains=None)
    return load_corrector(turns, files)


def test_codes_remove_a_gap_that_the_labeler_made(cli, labels, audited, answer, tmp_path):
    answer(draw_sample(labels, 300)).to_csv(tmp_path / "codes.csv", index=False)
    result = cli("report", labels, "-o", tmp_path / "out", "--codes", tmp_path / "codes.csv")
    data = json.loads((tmp_path / "out" / "report.json").read_text())
    gap, true = data["contrast"]["FR"], (audited[1]["code"] == "FR").mean()
    assert gap["corrected"] and gap["low"] < 0 < gap["high"] and gap["raw"]["p_value"] < 0.001
    assert data["rates"]["FR"]["low"] < true < data["rates"]["FR"]["high"] < data["rates"]["FR"]["raw"]["rate"]
    assert sum(data["rates"][label]["rate"] for label in ("NP", "FR", "MN")) == pytest.approx(1)
    assert all(row["rates"]["FR"]["corrected"] for row in data["domains"])
    assert data["codes"]["design"] == "known probabilities" and "halve" in result.out


def test_plain_codes_are_a_simple_random_sample_and_say_so(labels, audited, tmp_path):
    table, truth = audited
    truth.sample(200, random_state=0).to_csv(tmp_path / "random.csv", index=False)
    said = corrector(labels, tmp_path / "random.csv").describe()
    assert said["looks_random"] and "simple random sample" in " ".join(said["notes"])
    truth[table["label"] == "FR"].head(100).to_csv(tmp_path / "flagged.csv", index=False)
    picked = corrector(labels, tmp_path / "flagged.csv")
    assert picked.describe()["looks_random"] is False
    assert set(picked.rate("FR", table["label"].notna().to_numpy())) == {"reason"}


def test_training_codes_never_correct(labels, answer, tmp_path):
    answer(draw_sample(labels, 20, purpose="training")).to_csv(tmp_path / "hard.csv", index=False)
    answer(draw_sample(labels, 50)).to_csv(tmp_path / "fair.csv", index=False)
    with pytest.raises(InputError, match="picked for training"):
        corrector(labels, tmp_path / "hard.csv")
    said = corrector(labels, tmp_path / "hard.csv", tmp_path / "fair.csv").describe()
    assert said["used"] == 50 and said["training"] > 0


def test_weights_of_two_samples_stand_for_every_turn_once(labels, audited, answer, tmp_path):
    answer(draw_sample(labels, 100)).to_csv(tmp_path / "1.csv", index=False)
    answer(draw_sample(labels, 900, exclude=tmp_path / "1.csv")).to_csv(tmp_path / "2.csv", index=False)
    coded = read_codes([tmp_path / "1.csv", tmp_path / "2.csv"]).turns
    cells = coded[["conversation_id", "turn"]].merge(audited[0], how="left")[["label", "domain"]].sum(axis=1)
    stands_for = pd.Series(design_weights(coded, cells, 3000)).groupby(cells).sum()
    assert stands_for.to_dict() == pytest.approx(audited[0][["label", "domain"]].sum(axis=1).value_counts().to_dict())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("conversation_id,turn,code\n0001,1,NP\n0001,9,FR\n", "line 3.*no conversation '0001', turn 9"),
        ("conversation_id,code\n0001,NP\n", "line 2.*add a `turn` column"),
        ("conversation_id,turn,response,code\n0001,1,Other words,NP\n", "line 2.*different reply"),
        ("response,code\nRéponse 3,NP\nOther words,NP\n", "line 3.*no such reply"),
    ],
)
def test_an_unmatched_code_names_its_row(labels, write, text, message):
    with pytest.raises(InputError, match=message):
        corrector(labels, write("codes.csv", text))


def test_another_tools_labels_are_not_their_own_codes(write):
    table = write("labels.csv", "conversation_id,turn,label\na,1,NP\nb,1,FR\n")
    with pytest.raises(InputError, match="own codes"):
        corrector(table, table)


def test_codes_name_the_rows_of_a_table_without_ids_by_number(write):
    table = pd.DataFrame({"turn": [1, 2, 3] * 2, "label": ["NP", "FR", "NP", "NP", "MN", "NP"]})
    assert sorted(draw_sample(table, 6)["conversation_id"]) == list("123456")
    # The report's second conversation also has a turn 2, in row 5.
    said = corrector(table, write("codes.csv", "conversation_id,turn,code\n2,2,FR\n5,2,MN\n")).describe()
    assert (said["used"], said["disagreements"]) == (2, 0)


@pytest.mark.parametrize(
    ("marks", "warning"),
    [
        ({"coder": "ana"}, None),
        ({"coder": "Model"}, "These codes are a model"),
        ({"labelled_by": "model"}, "These codes are a model"),
        ({"coder": ["ana", "model"] * 50}, "50 of the 100 codes are a model"),
    ],
)
def test_a_models_labels_are_not_passed_off_as_human_codes(labels, audited, tmp_path, marks, warning):
    audited[1].sample(100, random_state=0).assign(**marks).to_csv(tmp_path / "codes.csv", index=False)
    output = tmp_path / "out" if marks == {"labelled_by": "model"} else None
    report = build_report(labels, output, codes=tmp_path / "codes.csv")
    texts = [report.summary(), " ".join(report.data["codes"]["notes"])]
    for text in texts + ([(output / "report.html").read_text()] if output else []):
        assert text.count(warning or "codes are a model") == bool(warning)


@pytest.mark.parametrize("blanks", [True, False])
def test_a_part_coded_sample_is_warned_of_beside_the_finding(labels, answer, tmp_path, blanks):
    rows = answer(draw_sample(labels, 200))
    rows.to_csv(tmp_path / "whole.csv", index=False)
    assert corrector(labels, tmp_path / "whole.csv").describe()["warnings"] == []
    rows.loc[12:, "code"] = None
    (rows if blanks else rows[:12]).to_csv(tmp_path / "part.csv", index=False)
    opening = build_report(labels, codes=tmp_path / "part.csv").summary().partition("Rates, with")[0]
    assert "Only 12 of the 200 sampled turns" in opening and "too few to trust" in opening


def test_a_rate_that_the_codes_cannot_correct_says_so(labels, audited, tmp_path):
    table, truth = audited
    truth[table["domain"] != "health"].sample(200, random_state=0).to_csv(tmp_path / "codes.csv", index=False)
    lines = build_report(labels, codes=tmp_path / "codes.csv").summary().splitlines()
    assert next(line for line in lines if "health" in line).endswith(") uncorrected")
