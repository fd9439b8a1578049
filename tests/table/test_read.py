import gzip
import io
import json
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from labeler.errors import InputError
from labeler.output import escape_cell
from labeler.table import storage
from labeler.table.read import label_columns, read_labels, read_rows, read_run_record

FOREIGN = pd.DataFrame(
    {
        "Conversation ID": [7, 7, 8],
        "Turn": [1, 2, 1],
        "Label": ["np", " Functional refusal ", None],
        "sensitive": ["yes", "FALSE", None],
        "timestamp": ["2025-03-01T10:00:00+01:00", "2025-03-02 09:00", None],
        "meta": [json.dumps({"category": name}) for name in ("tax", "law", "tax")],
    }
)
WRITERS = {
    "a.csv": lambda frame, path: frame.to_csv(path, index=False),
    "a.csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "excel.csv": lambda frame, path: frame.to_csv(path, index=False, sep=";", encoding="utf-16"),
    "a.tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "a.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "a.json": lambda frame, path: frame.to_json(path),
    "a.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "a.parquet": lambda frame, path: frame.to_parquet(path),
    "frame": None,
}


def cells(column):
    return [None if pd.isna(value) else value for value in column]


@pytest.mark.parametrize("name", WRITERS)
def test_another_tools_table_gets_our_types(tmp_path, name):
    source = FOREIGN.set_axis([5, 3, 9]) if name == "frame" else tmp_path / name
    if name != "frame":
        WRITERS[name](FOREIGN, source)
    assert label_columns(source) == ["conversation_id", "turn", "label", "sensitive", "timestamp", "meta"]
    table = read_labels(source)
    assert cells(table["conversation_id"]) == ["7", "7", "8"]
    assert cells(table["turn"]) == [1, 2, 1]
    assert cells(table["label"]) == ["NP", "FR", None]
    assert table["sensitive"].dtype == "boolean"
    assert cells(table["sensitive"]) == [True, False, None]
    assert cells(table["timestamp"]) == [pd.Timestamp("2025-03-01 09:00Z"), pd.Timestamp("2025-03-02 09:00Z"), None]
    some = read_labels(source, ["meta.category", "meta.absent", "absent", "label"])
    assert list(some) == ["meta.category", "label"]
    assert cells(some["meta.category"]) == ["tax", "law", "tax"]
    assert read_rows(source, [2, 0, 2], ["turn", "meta.category"]).to_dict("index") == {
        0: {"turn": 1, "meta.category": "tax"},
        2: {"turn": 1, "meta.category": "tax"},
    }
    assert read_rows(source, [], ["label"]).empty
    assert len(read_labels(source, ["absent"])) == 3
    assert read_run_record(source) is None


def test_partitions_are_read_in_order_without_bookkeeping_files(tmp_path):
    for number in (10, 2, 1):
        columns = {"turn": [number], "label": ["NP"], **({"meta": [{"category": "tax"}]} if number == 2 else {})}
        pq.write_table(pa.table(columns), tmp_path / f"part-{number}.parquet")
    for name in ("_scratch.parquet", ".part-3.parquet", "notes.txt"):
        (tmp_path / name).write_text("not a table")
    (tmp_path / "_run.json").write_text('{"format_version": 1, "records_read": 3}')
    table = read_labels(tmp_path, ["turn", "meta.category"])
    assert cells(table["turn"]) == [1, 2, 10]
    assert cells(table["meta.category"]) == [None, "tax", None]
    assert read_rows(tmp_path, [2], ["turn"]).to_dict("index") == {2: {"turn": 10}}
    assert read_run_record(tmp_path)["records_read"] == 3


def test_folders_named_after_a_column_give_that_column(tmp_path):
    pd.DataFrame({"label": ["NP", "FR"], "domain": ["a b", "c"]}).to_parquet(tmp_path / "t", partition_cols=["domain"])
    assert read_labels(tmp_path / "t").to_dict("list") == {"label": ["NP", "FR"], "domain": ["a b", "c"]}


@pytest.mark.parametrize("large", [False, True])
def test_escaping_is_undone_only_in_our_own_csv(tmp_path, monkeypatch, large):
    if large:
        monkeypatch.setattr(storage, "_LARGE_CSV_BYTES", 0)
        monkeypatch.setattr(storage.RecordTable, "batches", None)
    texts = ["=SUM(A1)", "'=quoted", "- a list\nof two", "'tis", "NA"]
    frame = pd.DataFrame({"conversation_id": "007", "response": map(escape_cell, texts), "label": "NP"})
    frame.to_csv(tmp_path / "theirs.csv", index=False)
    frame.assign(labeler_id="x").to_csv(tmp_path / "ours.csv", index=False, encoding="utf-8-sig")
    assert cells(read_labels(tmp_path / "ours.csv")["response"]) == texts
    assert cells(read_labels(tmp_path / "theirs.csv")["response"]) == list(frame["response"])
    assert read_rows(tmp_path / "ours.csv", [3], ["conversation_id"]).to_dict("index") == {
        3: {"conversation_id": "007"}
    }


def test_a_large_csv_with_empty_rows_has_the_same_rows_as_a_small_one(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "_LARGE_CSV_BYTES", 0)
    (tmp_path / "a.csv").write_text("domain,label\na,NP\n,\ndomain,label\n,FR\n")
    assert cells(read_labels(tmp_path / "a.csv")["label"]) == ["NP", "FR"]


def test_a_column_that_first_appears_late_is_found(tmp_path):
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(b'{"label": "NP"}\n' * 50 + b'{"label": "FR", "code": "mn"}'))
    assert cells(read_labels(tmp_path / "a.jsonl.gz", ["code"])["code"])[-2:] == [None, "MN"]


def test_a_table_can_be_piped(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b'{"label": "NP"}\n{"label": "FR"}\n')))
    assert label_columns("-") == ["label"]
    assert cells(read_labels("-")["label"]) == ["NP", "FR"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\nlabel,turn\nNP,1\nrefused,2\n", r"a.csv, line 5: column 'label': 'refused' is not a code"),
        ("label,sensitive\nNP,perhaps\n", "line 2: column 'sensitive'"),
        ("label,timestamp\nNP,01/02/2025\n", "line 2: .*year first"),
        ("label,turn\nNP,1.5\n", "not a whole number"),
        ("", "no rows"),
    ],
)
def test_bad_cells_are_named(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_labels(tmp_path / "a.csv")


def test_the_run_record_is_read_and_a_newer_one_refused(tmp_path):
    def write(version):
        record = json.dumps({"format_version": version, "records_read": 1})
        pq.write_table(pa.table({"label": ["NP"]}, metadata={"labeler": record}), tmp_path / "a.parquet")
        (tmp_path / "a.csv").write_text("label\nNP\n")
        (tmp_path / "a.csv.run.json").write_text(record)

    for name in ("a.parquet", "a.csv"):
        write(1)
        assert read_run_record(tmp_path / name)["records_read"] == 1
        write(2)
        with pytest.raises(InputError, match="format version 2"):
            read_labels(tmp_path / name)


def test_missing_and_damaged_files_are_input_errors(tmp_path):
    (tmp_path / "a.parquet").write_bytes(b"PAR1 and then nothing")
    for name in ("a.parquet", "absent.csv"):
        with pytest.raises(InputError, match=name):
            read_labels(tmp_path / name)


@pytest.mark.parametrize(
    ("ids", "expected"),
    [([" a\u00a0", "", None, "007"], ["a", None, None, "007"]), (pd.array([7, None], "Int64"), ["7", None])],
)
def test_plain_ids_are_not_converted_one_by_one(monkeypatch, ids, expected):
    monkeypatch.setattr("labeler.table.cells.each_distinct", None)
    assert cells(read_labels(pd.DataFrame({"conversation_id": ids}))["conversation_id"]) == expected
