import io
import json
from pathlib import Path

import pandas as pd
import pytest

from labeler import InputError
from labeler.codes import read_codes
from labeler.readers import ReadOptions, read_turns

FROZEN = Path(__file__).parents[1] / "frozen"
HEADER = "conversation_id,turn,code\n"


def settled(codes):
    return list(codes.turns[["conversation_id", "turn", "code"]].itertuples(index=False, name=None))


def test_codes_as_people_type_them(write):
    text = "Conversation ID;Turn;Code;Refuses\n007;1; fr ;\n007;2.0;Normal performance;\n007;3;;\n"
    codes = read_codes(write("c.csv", text + "b;1;meta-narrative;\nb;2;mn;Yes\nb;3;MN;no\nb;4;MN + refuses;\n"))
    assert settled(codes)[:3] == [("007", 1, "FR"), ("007", 2, "NP"), ("b", 1, "MN")]
    assert codes.turns["refuses"].tolist() == [True, False, pd.NA, True, False, True]
    assert codes.uncoded == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "a,1,NP\na,2,maybe\n", "line 3.*'maybe' is not a code"),
        ("prompt,response,code\na,b,yes\nc,d,no\n", "line 2.*'yes' is not a code"),
        (HEADER + "a,first,NP\n", "line 2.*not a whole number"),
        (HEADER + ",1,NP\n", "line 2.*no conversation_id"),
        (HEADER + "a,1,\n", "holds no codes"),
        ("conversation_id,turn,verdict\na,1,NP\n", "no `code` column"),
        ("conversation_id,turn,code,inclusion_probability\na,1,NP,0\n", "line 2.*inclusion probability"),
        ("conversation_id,turn,code,codes_format\na,1,NP,2\n", "format 2.*upgrade"),
    ],
)
def test_faults_name_the_row(write, text, message):
    with pytest.raises(InputError, match=r"c\.csv.*" + message):
        read_codes(write("c.csv", text))


def test_a_majority_settles_and_a_tie_is_reported(write, caplog):
    files = [
        write("ana.csv", HEADER + "a,1,NP\na,2,FR\n"),
        write("ben.csv", HEADER + "a,1,FR\na,2,MN\n"),
        write("cy.csv", HEADER + "a,1,FR\n"),
    ]
    codes = read_codes(files)
    assert settled(codes) == [("a", 1, "FR")]
    assert codes.ties["turn"].tolist() == [2]
    assert len(codes.by_coder) == 5 and codes.by_coder["coder"].nunique() == 3
    assert "'a' turn 2" in caplog.text


def test_a_repeated_row_does_not_overrule_the_first(write):
    codes = read_codes(write("c.csv", "conversation_id,turn,code,coder\na,1,NP,ana\na,1,FR,ana\na,2,NP,ana\n"))
    assert len(codes.ties) == 1


@pytest.mark.parametrize("key", ["conversation_id,turn", "prompt,response"])
def test_a_column_for_each_coder(write, key):
    codes = read_codes(write("c.csv", f"{key},code_ana,code_ben\na,1,NP,np\nb,2,FR,\n"))
    assert codes.by_coder["coder"].tolist() == ["ana", "ben", "ana"]
    assert codes.turns["code"].tolist() == ["NP", "FR"]


def test_rows_without_ids_get_the_readers_ids(write):
    path = write("plain.csv", "question,answer,label,topic\na,b,NP,x\nc,d,,y\ne,f,FR,z\n")
    ids = [turn.conversation_id for turn in read_turns(path)]
    codes = read_codes(path)
    assert settled(codes) == [(ids[0], 1, "NP"), (ids[2], 1, "FR")]
    assert codes.turns[["prompt", "response", "topic"]].iloc[1].tolist() == ["e", "f", "z"]


def test_coders_without_ids_meet_on_the_text(write):
    files = [write("ana.csv", "response,code\nx,NP\ny,FR\n"), write("ben.csv", "response,code\ny,FR\nx,NP\n")]
    assert read_codes(files).turns["coders"].tolist() == [2, 2]


def test_one_id_on_different_replies_is_two_turns(write):
    header = "conversation_id,turn,response,code\n"
    codes = read_codes([write("a.csv", header + "1,1,Sure,NP\n"), write("b.csv", header + "1,1,No,FR\n")])
    assert settled(codes) == [("1", 1, "NP"), ("1@b", 1, "FR")]


def test_transcripts_with_codes(write):
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    messages += [{"role": "user", "content": "Book it"}, {"role": "assistant", "content": "I can't", "code": "fr"}]
    assert settled(read_codes(write("t.jsonl", json.dumps({"id": "c", "messages": messages})))) == [("c", 2, "FR")]
    assert read_codes(write("bare.jsonl", json.dumps(messages) + "\n" + json.dumps(messages))).uncoded == 2


def test_a_row_for_each_coder_without_turn_numbers(write):
    codes = read_codes(write("c.csv", "conversation_id,response,code,coder\nc,a,NP,ana\nc,a,NP,ben\nc,b,FR,ana\n"))
    assert settled(codes) == [("c", 1, "NP"), ("c", 2, "FR")]


@pytest.mark.parametrize("fields", [{"turn": 1}, {"response": "No."}])
def test_a_label_is_no_code_where_other_rows_have_one(write, fields):
    rows = [{"conversation_id": "a", "label": "FR"}, {"conversation_id": "b", "label": "FR", "code": "NP"}]
    assert settled(read_codes(write("c.jsonl", "\n".join(json.dumps(row | fields) for row in rows)))) == [
        ("b", 1, "NP")
    ]


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"prompt,response,code\na,b,FR\n")))
    assert settled(read_codes("-")) == [("stdin:1", 1, "FR")]


def test_named_columns(write):
    options = ReadOptions(response_column="said", code_column="verdict")
    assert read_codes(write("c.csv", "said,verdict\nNo.,FR\n"), options).turns["code"].tolist() == ["FR"]


@pytest.mark.parametrize("dropped", [[], ["labeler_id"], ["labeler_id", "conversation_id", "turn"]])
def test_our_predictions_are_never_codes(audited, tmp_path, dropped):
    table = audited[0].head(4).drop(columns=dropped)
    table.to_csv(tmp_path / "labels.csv", index=False)
    with pytest.raises(InputError, match="code"):
        read_codes(tmp_path / "labels.csv")
    table.assign(code=["MN", None, None, None], refuses=True).to_csv(tmp_path / "labels.csv", index=False)
    assert read_codes(tmp_path / "labels.csv").turns[["code", "refuses"]].iloc[0].tolist() == ["MN", pd.NA]


def test_frozen_sample_and_journal():
    sample = read_codes(FROZEN / "sample-1.csv").turns
    assert sample[["code", "response", "inclusion_probability"]].iloc[0].tolist() == ["NP", "=1+1 gives 2.", 0.25]
    journal = read_codes(FROZEN / "review-codes-1.jsonl")
    assert settled(journal) == [("c1", 1, "NP")] and journal.uncoded == 1


def test_a_journal_cut_off_in_its_last_line_keeps_the_rest(write):
    text = (FROZEN / "review-codes-1.jsonl").read_text()
    assert settled(read_codes(write("j.jsonl", text + text[:30]))) == [("c1", 1, "NP")]
    with pytest.raises(InputError, match="line 5"):
        read_codes(write("j.jsonl", text + text[:30] + "\n" + text))


@pytest.mark.parametrize("header", ["conversation_id,turn,response,code", "prompt,score,response,code"])
def test_a_bad_code_is_named_by_its_spreadsheet_row_too(write, header):
    with pytest.raises(InputError, match=r"line 5 \(row 3\): 'FT' is not a code"):
        read_codes(write("codes.csv", f'{header}\na,1,"One\ntwo\nthree",NP\nb,1,No,FT\n'))
