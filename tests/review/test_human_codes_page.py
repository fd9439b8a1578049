"""Runs the commands of docs/human-codes.md, with the example's codes standing in for the person."""

import csv
import json
import re
import shlex
import shutil
from pathlib import Path

from labeler.review.server import ReviewServer

ROOT = Path(__file__).parents[2]


def code_everything(server):
    with open(ROOT / "data" / "examples" / "conversation-codes.csv") as file:
        truth = {int(row["turn"]): row["code"] for row in csv.DictReader(file)}
    for number, item in enumerate(server.items):
        server.journal.add(server.coder, number, truth[item["stored"]["turn"]])
    raise KeyboardInterrupt


def test_the_pages_commands_run(cli, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data" / "examples", tmp_path / "data" / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("webbrowser.open", lambda url: None)
    monkeypatch.setattr(ReviewServer, "serve_forever", code_everything)
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "human-codes.md").read_text(), re.DOTALL)
    commands = [shlex.split(line)[1:] for line in "".join(blocks).splitlines()]
    assert {"label", "sample", "review", "evaluate", "calibrate", "report"} <= {command[0] for command in commands}
    for command in commands:
        result = cli(*command)
        assert result.code == 0, (command, result.err)
        assert Path(command[command.index("-o") + 1]).exists()
    report = json.loads(Path("report/report.json").read_text())
    assert report["codes"]["used"] == 60 and report["contrast"]["FR"]["corrected"]
