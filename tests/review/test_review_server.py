import json
import shutil
from http.client import HTTPConnection
from pathlib import Path

import pytest

from labeler import InputError
from labeler.codes import read_codes
from labeler.review.items import load_items
from labeler.review.server import open_review

FROZEN = Path(__file__).parents[1] / "frozen"


@pytest.fixture
def sample(tmp_path):
    return Path(shutil.copy(FROZEN / "sample-1.csv", tmp_path))


def ask(server, path, body=None, headers=None):
    connection = HTTPConnection(*server.server_address)
    method = "GET" if body is None else "POST"
    connection.request(method, path, body, {"Content-Type": "application/json"} | (headers or {}))
    response = connection.getresponse()
    result = response.status, response.read().decode()
    connection.close()
    return result


def post(server, headers=None, **fields):
    answer = {"sample": server.fingerprint, "item": 0, "coder": "ana", "answer": "FR"} | fields
    return ask(server, "/answers", json.dumps(answer), headers)[0]


def test_it_listens_on_loopback_and_saves_before_it_answers(serve, sample):
    server = serve(sample)
    assert server.server_address[0] == "127.0.0.1"
    assert post(server, {"Origin": server.url.rstrip("/")}) == 200
    turn = read_codes(sample.with_name("sample-1.codes.jsonl")).turns.iloc[0]
    assert (turn["code"], turn["inclusion_probability"], turn["purpose"]) == ("FR", 0.25, "measurement")


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "http://site.invalid"}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}, {"Host": "site.invalid"}],
)
def test_other_origins_can_neither_read_nor_write(serve, sample, headers):
    server = serve(sample)
    assert post(server, headers) == ask(server, "/", headers=headers)[0] == 403
    assert not server.journal.path.exists()


def test_bad_answers_are_not_saved(serve, sample):
    server = serve(sample)
    for fields in ({"answer": "XX"}, {"answer": []}, {"item": 2}, {"item": -1}, {"coder": " "}, {"coder": 7}):
        assert post(server, **fields) == 400
    assert post(server, sample="another") == 409
    assert post(server, {"Content-Type": "text/plain"}) == 403
    assert ask(server, "/answers", "[")[0] == 400 and ask(server, "/sample-1.csv")[0] == 404
    assert not server.journal.path.exists()


def test_a_measurement_turn_is_sent_without_any_hint(serve, sample):
    header, *rows = sample.read_text().splitlines()
    sample.write_text("\n".join([header + ",label", *(row + ",FR" for row in rows)]))
    server = serve(sample)
    text = ask(server, f"/turn?item=0&sample={server.fingerprint}")[1]
    assert "gives 2" in text and not any(hint in text for hint in ("FR", "NP", "0.25", "work"))


def test_it_resumes_a_journal_whose_last_line_was_cut_off(serve, sample, tmp_path):
    text = (FROZEN / "review-codes-1.jsonl").read_text()
    (tmp_path / "codes.jsonl").write_text(text + text[:40])
    server = serve(sample, tmp_path / "codes.jsonl")
    assert server.journal.answers("ana") == [(0, "NP"), (1, "skip")] and server.journal.answers("ben") == []
    assert post(server, item=1, coder="ben") == 200
    assert read_codes(tmp_path / "codes.jsonl").by_coder["coder"].tolist() == ["ana", "ben"]


def test_it_never_adds_to_another_kind_of_file(sample, tmp_path):
    other = tmp_path / "other.jsonl"
    other.write_text('{"response": "Hello"}')
    for source, output in ((sample, other), (other, other), (sample, tmp_path / "codes.csv")):
        with pytest.raises(InputError):
            open_review(source, output)
    assert other.read_text() == '{"response": "Hello"}'


def test_a_port_in_use_is_a_plain_error(cli, serve, sample):
    result = cli("review", sample, "--port", serve(sample).server_address[1], "--no-browser")
    assert result.code == 2 and "--port" in result.err


def test_a_labels_table_is_pre_labelled_and_so_for_training(labels):
    items = load_items(labels)
    assert len(items) == 86 and items[0]["stored"]["response"][:50] in items[1]["context"]
    assert all(item["prediction"] and item["stored"]["purpose"] == "training" for item in items)
