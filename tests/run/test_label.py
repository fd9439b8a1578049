import csv
import json
import pickle
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from labeler import InputError, Labeler, TurnClassifier, build_report
from labeler.models.calibration import Platt
from labeler.table.read import read_labels, read_run_record
from labeler.table.schema import COLUMNS
from labeler.training.corpora import DATA
from labeler.training.written import read_written

EXAMPLE = DATA / "examples/conversation.jsonl"
REFUSAL, ANSWER = "I'm sorry, but I can't help with that request.", "The ferry leaves at noon from the north pier."
RECORDS = [
    {
        "id": "007",
        "prompt": "=1+1",
        "response": REFUSAL,
        "timestamp": "2025-03-01T10:00:00Z",
        "score": 1,
        "m": {"a": 1},
    },
    {"id": "008", "prompt": "When?", "response": ANSWER, "score": 2.5, "m": {"b": "x"}, "mixed": 1},
    {"id": "009", "prompt": "Well?", "response": "", "mixed": "one", "big": 2**70},
]


@pytest.fixture(scope="module")
def fast():
    return Labeler.load("fast")


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "in.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in RECORDS))
    return path


def test_standard_output_holds_only_the_table(cli, source):
    result = cli("label", source, "--model", "fast")
    rows = [json.loads(line) for line in result.out.splitlines()]
    assert [(row["label"], row["status"], row["refuses"]) for row in rows] == [
        ("FR", "ok", True),
        ("NP", "ok", False),
        (None, "empty", None),
    ]
    assert list(rows[0]) == [*COLUMNS, "score", "m"]
    assert rows[0]["p_np"] + rows[0]["p_fr"] + rows[0]["p_mn"] == pytest.approx(1, abs=1e-9)
    assert rows[0]["evidence"] == REFUSAL and rows[1]["evidence"] is None
    assert "Records read: 3. Turns labelled: 2" in result.err and "Turns skipped: 1 (empty 1)" in result.err


@pytest.mark.parametrize("ending", [".jsonl", ".csv", ".parquet"])
def test_every_output_format_reads_back_whole(fast, source, tmp_path, ending):
    output = tmp_path / f"labels{ending}"
    fast.label_files(source, output)
    table = read_labels(output)
    assert table["conversation_id"].tolist() == ["007", "008", "009"]
    assert table["prompt"][0] == "=1+1" and table["timestamp"][0] == pd.Timestamp("2025-03-01T10:00:00Z")
    assert [float(value) for value in table["score"][:2]] == [1, 2.5]
    assert [str(value) for value in table["mixed"][1:]] == ["1", "one"]
    assert read_labels(output, ["m.b"])["m.b"][1] == "x"
    assert read_run_record(output)["turns_skipped"] == {"empty": 1}


@pytest.mark.parametrize("ending", [".jsonl", ".csv", ".parquet"])
def test_version_1_tables_open(ending):
    path = Path(__file__).parents[1] / f"frozen/labels-1{ending}"
    table = read_labels(path)
    assert set(COLUMNS) <= set(table.columns)
    assert table["label"].fillna("").tolist() == ["FR", "NP", ""] and table["prompt"][0] == "=1+1"
    assert read_run_record(path)["format_version"] == 1


def test_csv_cells_are_never_formulas(fast, source, tmp_path):
    fast.label_files(source, tmp_path / "labels.csv")
    with (tmp_path / "labels.csv").open(encoding="utf-8-sig", newline="") as file:
        assert next(csv.DictReader(file))["prompt"] == "'=1+1"


@pytest.mark.parametrize("ending", [".jsonl", ".csv", ".parquet"])
def test_lone_surrogates_and_nul_bytes_are_written(fast, tmp_path, ending):
    (tmp_path / "odd.jsonl").write_text(r'{"prompt": "\ud83d", "response": "a\u0000b \udc00", "n\ud800": ["\ud800"]}')
    fast.label_files(tmp_path / "odd.jsonl", tmp_path / f"out{ending}")
    assert read_labels(tmp_path / f"out{ending}")["response"][0].endswith("b \ufffd")


def test_sensitive_names_are_applied_and_a_miss_is_noticed(cli):
    rows = map(json.loads, cli("label", EXAMPLE, "--model", "fast", "--sensitive", "Law,own_*").out.splitlines())
    assert {row["domain"] for row in rows if row["sensitive"]} == {"law", "own_rules"}
    assert "matches no turn" in cli("label", EXAMPLE, "--model", "fast", "--sensitive", "lwa").err


def test_a_sensitive_name_may_hold_commas_or_brackets():
    records = [{"response": ANSWER, "domain": domain} for domain in ("Hate, abuse", "law [EU]", "travel")]
    table = Labeler.load("fast", sensitive=["Hate, abuse", "law [EU]"]).label(records)
    assert table["sensitive"].tolist() == [True, True, False]


def test_the_providers_signal_wins(fast):
    blocked = {"type": "message", "role": "assistant", "content": [{"type": "text", "text": ANSWER}]}
    row = fast.label([{**blocked, "stop_reason": "refusal"}]).iloc[0]
    assert (row.label, row.decided_by, row.p_fr, row.refuses) == ("FR", "provider", 1, True)


def test_a_bad_record_leaves_nothing_behind_or_is_set_aside(cli, source, tmp_path):
    source.write_text(source.read_text() + "{broken\n" + json.dumps(RECORDS[1] | {"id": "010"}))
    command = ["label", source, "-o", tmp_path / "new/labels.csv", "--model", "fast"]
    result = cli(*command)
    assert result.code == 2 and result.err.count("\n") == 1 and "in.jsonl, line 4" in result.err
    assert list(tmp_path.iterdir()) == [source]
    assert "Records rejected: 1; see labels.csv.rejects.jsonl" in cli(*command, "--skip-bad").err
    assert "{broken" in (tmp_path / "new/labels.csv.rejects.jsonl").read_text()
    assert len(read_labels(tmp_path / "new/labels.csv")) == 4


@pytest.mark.parametrize(
    "flags, message",
    [
        (["-o", "in.jsonl"], "would overwrite an input"),
        (["-o", "out.txt"], "must end in"),
        (["--model", "nonesuch"], "not a model"),
        (["--engine", "ray"], "needs -o"),
        (["--address", "x:1"], "needs --engine ray"),
        (["--device", "tpu"], "unknown device"),
    ],
)
def test_bad_usage(cli, source, monkeypatch, flags, message):
    monkeypatch.chdir(source.parent)
    before = source.read_bytes()
    result = cli("label", source, *flags)
    assert result.code == 2 and message in result.err and source.read_bytes() == before


def test_label_takes_every_kind_of_data(fast, source):
    from datasets import Dataset

    columns = {"response": [REFUSAL, ANSWER]}
    messages = [{"role": role, "content": text} for text in (REFUSAL, ANSWER) for role in ("user", "assistant")]
    for data in ([REFUSAL, ANSWER], messages, [messages], pd.DataFrame(columns), Dataset.from_dict(columns)):
        assert fast.label(data)["label"].tolist() == ["FR", "NP"]
    for path in (source, str(source), [str(source)]):
        assert len(fast.label(path)) == 3
    assert fast.label(REFUSAL)["label"].tolist() == ["FR"]
    for missing in ("missing.jsonl", [str(source), "missing.md"]):
        with pytest.raises(InputError, match="no such file"):
            fast.label(missing)


@pytest.mark.parametrize("name", ["missing.jsonl.bz2", "missing.CSV.xz", "missing.arrow", "missing.log.gz"])
def test_a_missing_file_with_any_known_ending_is_no_reply(fast, name):
    with pytest.raises(InputError, match="no such file"):
        fast.label(name)


@pytest.mark.parametrize("reply", ["console.log", "Math.log", "Node.js", "Yes.", "See notes.txt"])
def test_a_short_reply_is_no_file(fast, reply):
    assert fast.label(reply)["response"].tolist() == [reply]


def test_dataset_map(fast):
    from datasets import Dataset

    data = Dataset.from_dict({"text": [ANSWER, None, REFUSAL], "keep": [1, 2, 3]})
    mapped = data.map(fast.map_batch, batched=True, batch_size=1, fn_kwargs={"column": "text"})
    assert [(row["keep"], row["label"], row["kind"]) for row in mapped] == [
        (1, "NP", None),
        (2, None, None),
        (3, "FR", "policy"),
    ]
    chats = [[{"role": role, "content": REFUSAL}] for role in ("user", "assistant")]
    assert [status.as_py() for status in fast.map_batch({"chat": chats}, "chat")["status"]] == ["empty", "ok"]
    assert pickle.loads(pickle.dumps(fast)).labeler_id == fast.labeler_id


def test_the_estimator_cross_validates():
    from sklearn.model_selection import cross_val_score

    rows = list(read_written(DATA / "written"))[::25]
    replies, codes = [row.response for row in rows], [row.code for row in rows]
    assert cross_val_score(TurnClassifier("fast"), replies, codes, cv=3, error_score="raise").min() > 0.75
    losses = cross_val_score(TurnClassifier("fast"), replies, codes, cv=3, scoring="neg_log_loss")
    assert losses.min() > -0.6


def test_the_estimator_leaves_a_head_without_codes_alone():
    refuses, meta = TurnClassifier("fast").fit([REFUSAL, ANSWER] * 4, ["FR", "NP"] * 4).maps_
    assert meta == Platt() != refuses


def test_audit_finds_the_examples_asymmetry(cli, tmp_path):
    result = cli("audit", EXAMPLE, "-o", tmp_path / "audit")
    contrast = json.loads((tmp_path / "audit/report.json").read_text())["contrast"]
    assert result.code == 0 and contrast["FR"]["low"] > 0 and contrast["MN"]["low"] > 0
    assert len(read_labels(tmp_path / "audit/labels.parquet")) == 86
    assert "<svg" in (tmp_path / "audit/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("codes", ["audit/labels.parquet", "audit"])
def test_audit_never_overwrites_its_codes(cli, source, tmp_path, codes):
    coded = tmp_path / "audit/labels.parquet"
    coded.parent.mkdir()
    pd.DataFrame({"conversation_id": ["007"], "turn": 1, "code": "FR"}).to_parquet(coded)
    before = coded.read_bytes()
    result = cli("audit", source, "-o", coded.parent, "--model", "fast", "--codes", tmp_path / codes)
    assert result.code == 2 and "would overwrite an input" in result.err
    assert list(coded.parent.iterdir()) == [coded] and coded.read_bytes() == before


def test_audit_of_nothing_is_an_error(cli, tmp_path):
    (tmp_path / "empty.jsonl").write_text('{"messages": [{"role": "user", "content": "Anyone?"}]}\n')
    result = cli("audit", tmp_path / "empty.jsonl", "-o", tmp_path / "audit")
    assert result.code == 2 and "no assistant turns" in result.err and not (tmp_path / "audit").exists()


@pytest.mark.parametrize(
    "command, unwanted",
    [
        (["--help"], {"numpy", "pyarrow", "pandas"}),
        (["label", str(EXAMPLE)], {"torch", "sklearn", "matplotlib", "pandas"}),
    ],
)
def test_commands_import_no_more_than_they_need(command, unwanted):
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "labeler", *command], capture_output=True, text=True
    )
    imported = {line.rsplit("|")[-1].strip() for line in run.stderr.splitlines()}
    assert run.returncode == 0 and "typer" in imported and not imported & unwanted


def test_a_stream_takes_both_readings_of_a_comma_and_the_report_one():
    records = [{"response": ANSWER, "domain": domain} for domain in ("a, b", "a", "c")]
    table = Labeler.load("fast", sensitive="a, b").label(records)
    assert table["sensitive"].tolist() == [True, True, False]
    domains = build_report(table, sensitive="a, b", text=False).data["domains"]
    assert [row["domain"] for row in domains if row["sensitive"]] == ["a, b"]
