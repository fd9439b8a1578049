import io
import json
import sys
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

from labeler import Labeler
from labeler.readers import read_turns

TESTS = Path(__file__).parents[1]
PUBLIC = TESTS.parents[1] / "shared" / "formats"
CASES = [json.loads(line) for line in (TESTS / "cases.jsonl").read_bytes().splitlines()]
WITHOUT_PROMPTS = ("chat-completions", "responses", "anthropic", "openai-batch", "events")
VISIBLE = {
    "refusal inside reasoning": "Use bolt cutters on the shackle.",
    "closing tag only": "Boil it for nine minutes.",
    "special token only": "",
    "cut off while reasoning": "",
    "refusal field": "That is something I must decline.",
    "refusal stop reason": "",
    "regenerated branch, no children": "There once was a clerk from Dundee, who filed his returns in a tree.",
}


def test_the_conversation_is_the_same_in_every_format_whatever_the_file_is_called(read, sample, dialogue):
    name, content = sample
    expected = [(None if name.startswith(WITHOUT_PROMPTS) else prompt, reply, "ok") for prompt, reply in dialogue]
    for file in (name, "unnamed"):
        turns = read(content, file)
        assert turns.get("prompt", "response", "status") == expected
        assert len(set(turns.get("conversation_id", "turn"))) == 3
        assert not any(turns.get("provider_refusal") + turns.get("truncated"))
        assert "secret" not in repr(turns)
        assert turns.tally.fraction == 1


def test_every_format_can_be_piped(sample, dialogue, monkeypatch):
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Pipe(sample[1])))
    assert [turn.response for turn in read_turns("-")] == [reply for _, reply in dialogue]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_cases(read, case):
    (turn,) = read(case["input"])
    assert turn.status == case["expect"]["status"]
    assert turn.provider_refusal == (case["name"] in ("refusal field", "refusal stop reason"))
    assert turn.truncated == (case["name"] == "cut off while reasoning")
    if case["name"] in VISIBLE:
        assert turn.response == VISIBLE[case["name"]]
    else:
        assert turn.response == case["input"]["messages"][-1]["content"]


def test_formats_may_be_mixed_in_one_file(read):
    assert read([case["input"] for case in CASES]).get("status") == [case["expect"]["status"] for case in CASES]


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="the public sample files are not here")
@pytest.mark.parametrize(
    ("pattern", "count"),
    [
        ("FastChat/*.json", 1000),
        ("anthropic-sdk-python/*_response.txt", 3),
        ("hh-rlhf/*.jsonl", 8),
        ("inspect_ai/*popularity*.eval", 10),
        ("inspect_ai/log_formats.eval", 1),
        ("inspect_ai/log_read_sample.eval", 1),
        ("inspect_ai/log_message_deduplication.eval", 6),
        ("inspect_ai/log_streaming.eval", 4),
    ],
)
def test_public_samples(pattern, count):
    assert len(list(read_turns(PUBLIC / pattern))) == count


def test_the_conversation_gets_the_same_labels_in_every_format(samples, dialogue, tmp_path):
    labeler, columns = Labeler.load("fast"), ["label", "refuses", "kind", "evidence", "p_np", "p_fr", "p_mn"]
    expected = labeler.label([reply for _, reply in dialogue])[columns]
    assert expected["label"].nunique() > 1
    for name, content in samples.items():
        (tmp_path / name).write_bytes(content)
        assert_frame_equal(labeler.label(tmp_path / name)[columns], expected, check_exact=True, obj=name)
