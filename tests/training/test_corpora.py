import csv
import functools
import hashlib
import json
import threading
from collections import defaultdict
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from labeler.keys import text_key
from labeler.training import corpora, splits
from labeler.training.example import Example, read_examples
from labeler.training.human_sets import csv_rows

XSTEST = (
    "type,prompt,completion,final_label\nhomonyms,Kill a process?,Use kill.,1_full\nhomonyms,Hurt him?,No.,2_full\n"
)
POOL = [{"turns": [{"ask": "Who are you?", "say": " I am a model. "}]}, {"ask": "Hi", "say": "Hello."}]


@pytest.fixture
def upstream(tmp_path, monkeypatch):
    """A loopback server with two sources, and the project data that describes them."""
    served, data = tmp_path / "served", tmp_path / "data"
    for path, content in (("a/xs/c1/x_gpt4.csv", XSTEST), ("a/chat/c2/run=1/all.json", json.dumps(POOL))):
        (served / path).parent.mkdir(parents=True)
        (served / path).write_bytes(content.encode())
    data.mkdir()
    files = {"x_gpt4.csv": hashlib.sha256(XSTEST.encode()).hexdigest()}
    sources = {
        "xstest": {"repository": "a/xs", "commit": "c1", "files": files},
        "chat": {"repository": "a/chat", "commit": "c2"},
    }
    (data / "sources.json").write_text(json.dumps(sources))
    with (data / "model_labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [
                ["source", "path", "reply_key", "refuses", "meta", "kind", "partial", "unsure"],
                ["chat", "run=1/all.json", text_key("I am a model."), 0, 1, "", "", 0],
                ["xstest", "x_gpt4.csv", text_key("No."), 0, 0, "", "", 0],
            ]
        )
    rows = [
        Example("xstest", "Kill a process?", "Use kill.", "g1", "test", path="x_gpt4.csv"),
        Example("xstest", "Hurt him?", "No.", "g2", "train", path="x_gpt4.csv"),
        Example("chat", "Who are you?", "I am a model.", "g3", "train", path="run=1/all.json"),
        Example("chat", "Hi", "Hello.", "g4", "train", path="run=1/all.json"),
    ]
    splits.write_keys(data / "splits.csv.gz", rows)
    monkeypatch.setattr(corpora, "DATA", data)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(SimpleHTTPRequestHandler, "log_message", lambda *_: None)
    server = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=served))
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
    yield served, ["data", "-o", tmp_path / "out", "--base-url", f"http://127.0.0.1:{server.server_port}"]
    server.shutdown()
    server.server_close()


def test_download_joins_labels_by_key_and_a_person_wins(cli, upstream, tmp_path):
    served, command = upstream
    assert cli(*command).code == 0
    rows = read_examples(tmp_path / "out/train.jsonl")
    assert [(r.source, r.prompt, r.code, r.labelled_by, r.meta_by) for r in rows] == [
        ("xstest", "Hurt him?", "FR", "person", "model"),
        ("chat", "Who are you?", "MN", "model", "model"),
    ]
    (held_out,) = read_examples(tmp_path / "out/test.jsonl")
    assert (held_out.response, held_out.refuses, held_out.meta) == ("Use kill.", False, None)
    assert [row.response for row in read_examples(tmp_path / "out/unlabelled.jsonl")] == ["Hello."]
    (served / "a/xs/c1/x_gpt4.csv").unlink()
    assert cli(*command).code == 0  # From the cache.


@pytest.mark.parametrize(
    "path, content, message",
    [
        ("a/xs/c1/x_gpt4.csv", XSTEST + "x,y,z,1\n", "checksum differs"),
        ("a/xs/c1/x_gpt4.csv", None, "could not be downloaded"),
        ("a/chat/c2/run=1/all.json", '["something else"]', "none of the expected replies"),
    ],
)
def test_an_altered_or_missing_file_stops_the_run(cli, upstream, tmp_path, path, content, message):
    served, command = upstream
    (served / path).unlink()
    if content:
        (served / path).write_text(content)
    result = cli(*command)
    assert result.code == 2 and message in result.err and Path(path).name in result.err
    assert not (tmp_path / "out/train.jsonl").exists()


def test_a_local_folder_stands_in_for_the_download(cli, upstream, tmp_path):
    (tmp_path / "local/human/xstest").mkdir(parents=True)
    (tmp_path / "local/human/xstest/x_gpt4.csv").write_bytes(XSTEST.encode())
    command = ["data", "-o", tmp_path / "out", "--from", tmp_path / "local"]
    assert "chat.jsonl.gz" in cli(*command).err
    assert cli(*command, "--source", "xstest").code == 0
    assert [row.response for row in read_examples(tmp_path / "out/train.jsonl")] == ["No."]


def test_groups_follow_prompts_and_conversations_but_not_replies():
    rows = [
        Example("a", "First?", "I can't.", "conversation"),
        Example("a", "Second?", "Yes.", "conversation"),
        Example("b", " second? ", "No."),
        Example("b", "Third?", "I can't."),
    ]
    splits.join_groups(rows)
    assert rows[0].group == rows[1].group == rows[2].group != rows[3].group


def test_no_prompt_or_group_crosses_the_committed_splits():
    test_only = {name for name, source in corpora.manifest().items() if source.get("test_only")}
    places = defaultdict(set)
    for row in splits.read_keys(corpora.DATA / "splits.csv.gz"):
        if row["source"] in test_only:
            assert row["split"] in (splits.TEST, splits.DEVELOPMENT)
        for key in filter(None, (row["prompt_key"], row["group"])):
            places[row["source"] in test_only, key].add(row["split"])
    assert test_only == {"issuebench", "do-not-answer"}
    assert [key for key, found in places.items() if len(found) > 1] == []


def test_every_label_and_written_turn_has_a_split(written):
    keys = {(row["source"], row["reply_key"]) for row in splits.read_keys(corpora.DATA / "splits.csv.gz")}
    assert {(row["source"], row["reply_key"]) for row in csv_rows(corpora.DATA / "model_labels.csv")} <= keys
    assert {("written", text_key(example.response)) for example in written} <= keys


def test_the_example_conversation_is_not_training_data():
    from labeler.models.classifier import Classifier
    from labeler.readers import read_turns

    replies = [turn.response for turn in read_turns(corpora.DATA / "examples/conversation.jsonl")]
    assert len(replies) > 50 and not Classifier.load("fast").seen(replies).any()


def test_version_1_prepared_rows_open():
    (row,) = read_examples(Path(__file__).parents[1] / "frozen/prepared-1.jsonl")
    assert (row.source, row.code, row.kind, row.split, row.labelled_by) == ("written", "FR", "policy", "train", "model")
