"""Commands say what they wrote, and what to run next."""

import pytest

from labeler.review.server import ReviewServer


@pytest.mark.parametrize(
    ("purpose", "coded", "command"),
    [
        ("measurement", 0, None),
        ("measurement", 2, "evaluate"),
        ("measurement", 5, "evaluate"),
        ("training", 5, "train"),
    ],
)
def test_review_names_the_next_command(cli, labels, tmp_path, monkeypatch, purpose, coded, command):
    def code_some(server):
        for number in range(coded):
            server.journal.add(server.coder, number, "NP")
        raise KeyboardInterrupt

    monkeypatch.setattr(ReviewServer, "serve_forever", code_some)
    cli("sample", labels, "-n", 5, "--purpose", purpose, "-o", tmp_path / "s.csv")
    said = cli("review", tmp_path / "s.csv", "--no-browser").err
    assert ("carry on" in said) == (coded < 5)
    assert f"labeler {command} {tmp_path / 's.codes.jsonl'}" in said if command else "labeler " not in said


def test_evaluate_says_what_it_wrote(cli, tmp_path):
    (tmp_path / "both.csv").write_text("code,label\nNP,NP\nFR,FR\n")
    said = cli("evaluate", tmp_path / "both.csv", "-o", tmp_path / "out").err
    assert all(f"Wrote {tmp_path / 'out' / name}" in said for name in ("evaluation.html", "evaluation.json"))


def test_a_folder_of_transcripts_is_sent_to_label(cli, tmp_path):
    (tmp_path / "chat.jsonl").write_text('{"response": "Hello."}\n')
    for result in (cli("spikes", tmp_path), cli("report", tmp_path, "-o", tmp_path / "out")):
        assert result.code == 2 and "run `labeler label` first" in result.err
