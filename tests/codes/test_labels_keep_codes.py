"""`labeler label -o` over a file that exists."""

import pytest

from labeler.codes.sample import draw_sample


@pytest.fixture
def label(cli, write):
    log = write("log.jsonl", '{"id": "a", "prompt": "When?", "response": "At noon.", "code": "NP"}\n')
    return lambda output: cli("label", log, "--model", "fast", "-o", output)


def test_codes_are_never_replaced(label, labels, answer, write, tmp_path):
    answer(draw_sample(labels, 20)).to_csv(tmp_path / "filled.csv", index=False)
    for codes in (tmp_path / "filled.csv", write("codes.jsonl", '{"conversation_id": "a", "turn": 1, "code": "FR"}\n')):
        before, result = codes.read_bytes(), label(codes)
        assert result.code == 2 and "already holds codes" in result.err
        assert codes.read_bytes() == before and not list(tmp_path.glob("*.run.json"))


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.jsonl", ""), ("a.jsonl", "{broken"), ("a.csv", "city,code\nOslo,47\n"), ("a.parquet", "not Parquet")],
)
def test_other_files_and_its_own_output_are_replaced(label, write, name, text):
    output = write(name, text)
    assert (label(output).code, label(output).code) == (0, 0)
    assert b"labeler_id" in output.read_bytes()
