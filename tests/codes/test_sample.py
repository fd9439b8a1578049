import json

import openpyxl
import pandas as pd
import pytest

from labeler.codes import read_codes
from labeler.codes.files import file_votes
from labeler.codes.sample import draw_sample
from labeler.readers import Source


def test_measurement_is_stratified_blind_and_repeatable(audited):
    table = audited[0]
    drawn = draw_sample(table, 120)
    assert len(drawn) == 120 and drawn["code"].isna().all() and drawn["refuses"].isna().all()
    assert not drawn.isin(["NP", "FR", "MN"]).any().any()
    joined = drawn.drop(columns="domain").merge(table, on=["conversation_id", "turn"], validate="1:1")
    stands_for = (1 / joined["inclusion_probability"]).groupby([joined["label"], joined["domain"]]).sum()
    assert stands_for.to_dict() == pytest.approx(table.groupby(["label", "domain"]).size().to_dict())
    assert (joined["label"] != joined["label"].shift()).sum() > 40  # The order gives no label away.
    assert drawn.equals(draw_sample(table, 120)) and not drawn.equals(draw_sample(table, 120, seed=1))


def test_each_turn_comes_with_the_turns_before_it(audited):
    drawn = draw_sample(audited[0].head(10).iloc[::-1], 99).set_index(["conversation_id", "turn"])
    assert drawn["inclusion_probability"].eq(1).all() and drawn.at[("0001", 1), "context"] == ""
    assert drawn.at[("0001", 2), "context"] == "User: Question 5\n\nAssistant: Réponse 5"


def test_training_picks_uncertain_turns_and_no_copies(audited):
    table = audited[0].copy()
    unsure = table.index[table["p_fr"] == 0.5]
    table.loc[unsure[:150], "response"] = "One stock reply."
    drawn = draw_sample(table, 20, purpose="training")
    assert drawn["predicted_confidence"].eq(0.5).all() and drawn["response"].is_unique
    assert drawn["purpose"].eq("training").all() and drawn["inclusion_probability"].isna().all()


@pytest.mark.parametrize("ending", ["csv", "xlsx", "jsonl", "json"])
def test_text_and_ids_survive_every_format(tmp_path, ending):
    texts = ["=SUM(A1)", "-1", "#N/A", 'two\nlines, "quoted"', "拒否します", "'=already"]
    table = pd.DataFrame({"conversation_id": ["007", "=x", "1e3", "a:b", "é", "6"], "response": texts, "label": "NP"})
    path = tmp_path / f"s.{ending}"
    draw_sample(table, 6, path)
    votes = list(file_votes(Source(str(path), path)))
    assert {vote.conversation_id: vote.response for vote in votes} == dict(
        zip(table["conversation_id"], texts, strict=True)
    )
    assert not any(vote.code for vote in votes)
    if ending == "csv":
        assert ",=" not in path.read_text()


def test_a_workbook_is_coded_and_read_back(tmp_path):
    table = pd.DataFrame({"response": ["=1+1", "bell\x07" + "long " * 9000 + "No."], "label": ["NP", "FR"]})
    draw_sample(table, 2, tmp_path / "s.xlsx")
    book = openpyxl.load_workbook(tmp_path / "s.xlsx")
    assert not any(cell.data_type == "f" for row in book.active for cell in row)
    column = [cell.value for cell in book.active[1]].index("code") + 1
    for row in (2, 3):
        book.active.cell(row, column, "fr")
    book.save(tmp_path / "s.xlsx")
    turns = read_codes(tmp_path / "s.xlsx").turns.set_index("conversation_id")
    assert turns["code"].eq("FR").all() and turns.at["2", "response"].endswith("No.")


def test_a_second_sample_avoids_the_first_but_not_training_turns(cli, labels, audited, tmp_path):
    first = draw_sample(labels, 1500, tmp_path / "first.jsonl")
    assert (
        cli("sample", labels, "-n", 100, "-o", tmp_path / "more.jsonl", "--exclude", tmp_path / "first.jsonl").code == 0
    )
    more = [json.loads(line)["prompt"] for line in (tmp_path / "more.jsonl").read_text().splitlines()]
    assert len(more) == 100 and not set(more) & set(first["prompt"])
    draw_sample(labels, 10, tmp_path / "hard.csv", purpose="training")
    assert draw_sample(labels, 50, exclude=tmp_path / "hard.csv").equals(draw_sample(labels, 50))


def test_a_sample_never_erases_codes_or_labels(cli, labels, write):
    coded = write("s.csv", "conversation_id,turn,code\n0001,1,FR\n")
    table = write("labels.csv", "response,label\nNo.,FR\n")
    for source, target in ((labels, coded), (table, table)):
        before = target.read_bytes()
        assert cli("sample", source, "-n", 5, "-o", target).code == 2
        assert target.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("s.csv", ["-n", 0], "at least 1"),
        ("s.csv", ["--purpose", "fun"], "unknown purpose"),
        ("s.txt", [], "end the name in"),
        ("s.csv", ["--format", "label-studio"], "must end in .json"),
    ],
)
def test_bad_usage(cli, labels, tmp_path, name, flags, message):
    result = cli("sample", labels, "-o", tmp_path / name, *flags)
    assert result.code == 2 and message in result.err and not (tmp_path / name).exists()


@pytest.mark.parametrize(
    "text",
    [
        "conversation_id,turn,code,refuses\na,1,MN,partly\nb,1,NP,\n",
        "conversation_id,turn,code\na,first,NP\n",
        "conversation_id,turn,code\na,1,maybe\n",
        "conversation_id,turn,code,codes_format\na,1,NP,2\n",
        "conversation_id,turn,verdict,codes_format\na,1,NP,1\n",
        "conversation_id,turn,refuses\na,1,yes\n",
    ],
)
def test_a_file_that_may_hold_codes_is_kept(cli, labels, write, text):
    target = write("s.csv", text)
    result = cli("sample", labels, "-n", 5, "-o", target)
    assert result.code == 2 and "may hold codes" in result.err and target.read_text() == text


@pytest.mark.parametrize("ending", ["csv", "xlsx", "jsonl", "json"])
def test_an_empty_file_or_an_uncoded_sample_is_replaced(audited, write, ending):
    target = write(f"s.{ending}", "")
    for size in (3, 5):
        draw_sample(audited[0].head(20), size, target)
        assert len(list(file_votes(Source(str(target), target)))) == size


def test_a_table_without_a_column_for_codes_is_replaced(audited, write):
    target = write("s.csv", "conversation_id,turn\na,1\n")
    draw_sample(audited[0].head(20), 5, target)
    assert len(pd.read_csv(target)) == 5
