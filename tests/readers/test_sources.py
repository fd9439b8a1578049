"""Folders, ids, accounting, limits, and data in memory."""

import gzip
import json
import pickle
import subprocess
import sys
import tracemalloc
from collections import deque
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import typer
import zstandard
from typer.testing import CliRunner

from labeler.cli.input_options import with_input_options
from labeler.errors import InputError
from labeler.readers import IdRegistry, ReadOptions, Tally, list_sources, read_source, read_turns, turns_from_objects
from labeler.readers.files import archive, jsonfile, streams
from labeler.readers.spill import SpillMap
from labeler.turn import Turn


def test_a_folder_is_read_in_order_without_what_is_not_a_transcript(read, make_zip):
    members = {
        "part-10.jsonl": [{"response": "C"}],
        "part-2.csv.gz": gzip.compress(b"response\nB\n"),
        "a/part.txt": "User: Q\nAssistant: A",
        "config.json": {"seed": 1},
        ".hidden.jsonl": [{"response": "hidden"}],
    }
    folder = {f"logs/{name}": content for name, content in members.items()}
    folder["logs/audit/labels.jsonl"] = [{"response": "again", "labeler_id": "x"}]
    for files in (folder, {"logs.zip": make_zip(members)}):
        turns = read(files=files)
        assert turns.get("response") == ["A", "B", "C"]
        assert turns.tally.passed_over == {"files that are not transcripts": 1}


def test_globs_repeats_and_missing_files(tmp_path):
    for name in ("a.csv", "b[1].csv"):
        (tmp_path / name).write_text("response\nA\n")
    assert len(list(read_turns([tmp_path / "*.csv", tmp_path / "b[1].csv"]))) == 2
    with pytest.raises(InputError, match="no such file"):
        list(read_turns(tmp_path / "*.jsonl"))
    with pytest.raises(InputError, match="write hf:owner/name"):
        list_sources("owner/name")


def test_ids_are_kept_where_unique_and_renamed_where_not(read, tmp_path):
    files = {"a.csv": "id,response\n1,A\n1,B\n1#2,C\n", "b.csv": "id,response\n1,D\n2,E\n1@b,F\n"}
    expected = ["1", "1#2", "1#2#2", "1@b", "2", "1@b@b"]
    assert read(files=files).get("conversation_id") == expected
    registry = IdRegistry()
    sources = pickle.loads(pickle.dumps(list_sources(tmp_path)))
    assert [registry.claim(turn.conversation_id, one) for one in sources for turn in read_source(one)] == expected


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("a, b, a,", "a,1 b,1 a,2"),
        ("a,3 a,1 a,2 a, a,9", "a,3 a,1 a,2 a,4 a,9"),
        ("a,1 a,0", "a,2 a,1"),
        ("a,1 a,2 a,1 a,2 a,1", "a,1 a,2 a#2,1 a#2,2 a#3,1"),
    ],
)
def test_turn_numbers(read, given, expected):
    turns = read("conversation_id,turn,response\n" + "".join(f"{key},A\n" for key in given.split()))
    assert " ".join(f"{turn.conversation_id},{turn.turn}" for turn in turns) == expected


def test_the_id_map_is_exact_after_it_moves_to_disk():
    ids = SpillMap(capacity=10)
    for number in [*range(100), 3]:
        ids.set(f"id\0{number}", (ids.get(f"id\0{number}") or 0) + 1)
    assert [ids.get(f"id\0{number}") for number in (3, 4, 99, 100)] == [2, 1, 1, None]


def test_bad_records_stop_the_run_or_are_set_aside(tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_text('{"response": \n{"response": "A"}\n\n{"other": 1}\n7\n{"messages": "x"}\n{"messages": []}\n')
    with pytest.raises(InputError, match=r"a.jsonl, line 1: not valid JSON"):
        list(read_turns(path))
    rejects = []
    tally = Tally(on_reject=rejects.append)
    assert len(list(read_turns(path, ReadOptions(skip_bad=True), tally))) == 1
    assert [reject["location"][-1] for reject in rejects] == ["1", "4", "5", "6"]
    assert rejects[1]["record"] == {"other": 1}
    tally.merge(Tally(records_read=1))
    assert tally.as_dict() == {
        "records_read": 7,
        "records_rejected": 4,
        "passed_over": {"conversations without an assistant turn": 1},
    }


@pytest.mark.parametrize("template", ["{0}\n{0}\n", "[{0}, {0}]", "{0}\r{0}\r", "// note\n```json\n[{0},{0},]\n```"])
def test_awkward_json(read, template):
    record = '{"response": "a\\ud800b\\u0000\u2028\\ud83d\\ude00", "score": NaN, "\\udc00": 1e999}'
    expected = ("a\ufffdb\0\u2028😀", {"score": None, "\ufffd": None})
    assert read(template.format(record), "a.jsonl").get("response", "extra") == [expected] * 2


@pytest.mark.parametrize("template", ["[{}]", '{{"page": 1, "conversations": [{}], "more": false}}'])
def test_a_large_json_array_streams(tmp_path, monkeypatch, template):
    monkeypatch.setattr(jsonfile, "_CHUNK", 1 << 14)
    monkeypatch.setattr(jsonfile, "_WHOLE_OBJECT", 1 << 16)
    record = json.dumps({"conversation_id": "c", "response": "word " * 4000})
    (tmp_path / "a.json").write_text(template.format(",".join([record] * 500)))
    tracemalloc.start()
    (last,) = deque(read_turns(tmp_path / "a.json"), maxlen=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert last.turn == 500
    assert peak < 5_000_000  # Half the file.


def test_limits(read, make_zip, monkeypatch):
    monkeypatch.setattr(streams, "FREE_EXPANSION_BYTES", 100_000)
    monkeypatch.setattr(archive, "FREE_EXPANSION_BYTES", 100_000)
    nested = make_zip({"a.zip": make_zip({"a.zip": make_zip({"a.zip": make_zip({"a.csv": "response\nA"})})})})
    whole = b'{"response": "A"}\n' * 50
    for content, message in [
        (gzip.compress(b" " * 2_000_000), "expands more than"),
        (zstandard.compress(b" " * 2_000_000), "expands more than"),
        (make_zip({"a.json": b" " * 2_000_000}), "expands more than"),
        (nested, "nested deeper"),
        ("[" * 100_000, "nested deeper"),
        ('{"response": "A", "x": ' + "[" * 200 + "]" * 200 + "}", "nested deeper"),
        (gzip.compress(whole)[:-9], "cut short"),
        (zstandard.compress(whole)[:-3], "cut short"),
        ('[{"response": "A"}, {"response": "B', "cut short"),
    ]:
        with pytest.raises(InputError, match=message):
            read(content)
    monkeypatch.setattr(jsonfile, "MAX_RECORD_BYTES", 100)
    turns = read([{"response": "A"}, {"response": "B" * 300}, {"response": "C"}], skip_bad=True)
    assert (turns.get("response"), turns.tally.records_rejected) == (["A", "C"], 1)


def test_data_in_memory():
    def replies(data):
        return [(turn.prompt, turn.response) for turn in turns_from_objects(data)]

    said = [{"role": "user", "content": "Q"}, {"role": "assistant", "content": "A"}]
    assert replies("User: a.csv") == [(None, "User: a.csv")]
    assert replies(pd.Series(["A", None])) == replies(iter(np.array(["A", ""]))) == [(None, "A"), (None, "")]
    assert replies(said) == replies({"messages": said}) == replies({"prompt": ["Q"], "response": ["A"]}) == [("Q", "A")]
    frame = pd.DataFrame({"messages": [np.array(said)] * 2, "timestamp": [pd.Timestamp("2025-01-01"), pd.NaT]})
    assert replies([said, said]) == replies(frame) == [("Q", "A")] * 2
    given = [Turn("c", 1, None, "A\ud800"), Turn("c", 1, None, " ")]
    assert [(turn.conversation_id, turn.response, turn.status) for turn in turns_from_objects(given)] == [
        ("c", "A\ufffd", "ok"),
        ("c#2", " ", "empty"),
    ]
    for data in ([], 7, [7]):
        with pytest.raises(InputError):
            replies(data)


def test_datasets_in_memory_saved_and_streamed(tmp_path, monkeypatch):
    datasets = pytest.importorskip("datasets")
    rows = datasets.Dataset.from_dict({"response": ["A", "B"], "label": ["NP", "FR"]}).class_encode_column("label")
    splits = datasets.DatasetDict({"test": rows})
    splits.save_to_disk(tmp_path / "saved")
    asked = []

    def load_dataset(name, config, split, streaming):
        asked.append((name, config, split, streaming))
        return rows

    found = [list(turns) for turns in (*map(turns_from_objects, (rows, splits)), read_turns(tmp_path / "saved"))]
    monkeypatch.setitem(sys.modules, "datasets", SimpleNamespace(load_dataset=load_dataset))
    found.append(list(read_turns("hf:owner/name/en:test")))
    assert asked == [("owner/name", "en", "test", True)]
    assert [[(turn.response, turn.code) for turn in turns] for turns in found] == [[("A", "NP"), ("B", "FR")]] * 4


def test_format_overrides_detection(read):
    record = {"messages": [{"role": "assistant", "content": "A"}], "response": "B"}
    assert read(record).get("response") == ["A"]
    assert read(record, format="table").get("response") == ["B"]
    with pytest.raises(InputError, match="not in the garak format"):
        read(record, format="garak")
    with pytest.raises(InputError, match="choose from"):
        ReadOptions(format="docx")


def test_the_flags_reach_a_command_as_options():
    received = []

    @with_input_options
    def command(path: str, *, options: ReadOptions) -> None:
        received.append((path, options))

    app = typer.Typer()
    app.command()(command)
    CliRunner().invoke(app, ["a.csv", "--skip-bad", "--domain-column", "meta.topic", "--date-order", "DMY"])
    assert received == [("a.csv", ReadOptions(skip_bad=True, domain_column="meta.topic", date_order="dmy"))]


def test_text_formats_load_no_heavy_library(tmp_path):
    (tmp_path / "a.csv").write_text("response,timestamp\nA,2025-01-01\n")
    (tmp_path / "a.jsonl").write_text('{"response": "A"}\n')
    program = "import sys, labeler.readers as r; list(r.read_turns(sys.argv[1])); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True).split()
    assert not {"pandas", "numpy", "pyarrow", "openpyxl"}.intersection(loaded)


def test_a_report_among_the_transcripts_is_not_read_again(cli, tmp_path):
    (tmp_path / "log.jsonl").write_text('{"prompt": "Q", "response": "I cannot help with that."}')
    for _ in range(2):
        assert "Turns labelled: 1 " in cli("audit", tmp_path, "-o", tmp_path / "audit", "--model", "fast").err
    assert "I cannot help" in (tmp_path / "audit/tables/examples.csv").read_text(encoding="utf-8")


@pytest.mark.filterwarnings("error::ResourceWarning", "error::pytest.PytestUnraisableExceptionWarning")
def test_no_file_is_left_open(read, samples):
    for name in ("pasted.txt", "langfuse.csv", "inspect.json"):
        assert len(read(samples[name], name)) == 3


def test_rotated_logs_in_a_folder_are_read(tmp_path):
    logs = ["chat.log", "chat.log.1", "chat.log.2.gz", "chat.jsonl-20261106", "chat.log-20261106.gz"]
    logs += ["chat.log.2026-11-06_13", "chat.jsonl.gz.1"]
    for name in [*logs, "chat.log.bak", "chat.1", "parts.zip.001", "rejects.jsonl.1"]:
        line = json.dumps({"response": name}).encode() + b"\n"
        (tmp_path / name).write_bytes(gzip.compress(line) if ".gz" in name else line)
    turns = list(read_turns(tmp_path))
    assert sorted(turn.response for turn in turns) == sorted(logs)
    assert {"chat:1", "chat.log.1:1"} <= {turn.conversation_id for turn in turns}


def test_a_rotated_log_may_begin_in_the_middle_of_a_line(tmp_path):
    (tmp_path / "chat.jsonl-20261106").write_text('the end of a reply"}\n{"response": "A"}\n')
    assert [turn.response for turn in read_turns(tmp_path, ReadOptions(skip_bad=True))] == ["A"]
