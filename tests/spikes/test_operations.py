"""Exit statuses, the state file, Prometheus and the documented cron recipe."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def table(traffic, tmp_path):
    path = tmp_path / "labels.csv"
    traffic([(10, 500)] * 14 + [(80, 500)], domain='a "b"\n\x1b[31m\\').to_csv(path, index=False)
    return path


def test_exit_status_and_text(cli, table):
    assert cli("spikes", table).code == 0
    result = cli("spikes", table, "--fail-on-alarm", "--by", "domain")
    assert result.code == 3
    assert result.out.count("ALARM") == 1
    assert "80 refusals in 500 turns, 70 in excess" in result.out
    assert "\x1b" not in result.out


@pytest.mark.parametrize(
    "flags",
    [
        ("--window", "0d"),
        ("--window", "soon"),
        ("--window", "1M"),
        ("--by", "absent"),
        ("--user-column", "absent"),
        ("--watch", "NP"),
        ("--timezone", "Mars/Olympus"),
        ("--false-alarm-rate", "0"),
    ],
)
def test_bad_usage_gets_one_line(cli, table, flags):
    result = cli("spikes", table, *flags)
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert flags[1] in result.err


def test_outputs_never_replace_the_input(cli, table):
    before = table.read_bytes()
    assert [cli("spikes", table, flag, table).code for flag in ("--state", "--prometheus")] == [2, 2]
    assert table.read_bytes() == before


def test_growing_logs_report_each_incident_once(spikes, traffic, steady, tmp_path):
    counts = [*steady(14), *steady(3, 0.15), *steady(3), *steady(1, 0.15), *steady(2)]
    frame = pd.concat([traffic(counts, domain=domain) for domain in "ab"]).sample(frac=1, random_state=0)
    frame["timestamp"] = frame["timestamp"].dt.floor("D") + pd.to_timedelta(range(len(frame)), unit="s") * 3
    reported = []
    for now in pd.date_range("2025-03-16", "2025-03-26", freq="12h", tz="UTC"):
        recent = frame[frame["timestamp"].between(now - pd.Timedelta(days=18), now)]
        result = spikes(recent, "--by", "domain", "--state", tmp_path / "state.json")
        reported += [(alarm["group"], alarm["start"][5:10]) for alarm in result["alarms"]]
    assert reported == [(group, day) for day in ("03-17", "03-23") for group in ("overall", "a", "b")]
    assert len(result["already_reported"]) >= 3


def test_frozen_state_is_understood(cli, table, tmp_path):
    state = shutil.copy(ROOT / "tests/frozen/spikes_state_v1.json", tmp_path)
    result = cli("spikes", table, "--state", state, "--fail-on-alarm")
    assert result.code == 0
    assert "Already reported and still going on: overall" in result.out


@pytest.mark.parametrize("group", ["a ", " "])
def test_state_that_names_a_group_with_its_spaces_is_understood(spikes, traffic, tmp_path, group):
    span = {"start": "2025-03-17T00:00:00+00:00", "end": "2025-03-18T00:00:00+00:00"}
    entry = {"id": "known", "watch": "refusal", "column": "arm", "group": group, **span}
    (tmp_path / "state").write_text(json.dumps({"format_version": 1, "reported": [entry]}))
    result = spikes(traffic([(10, 500)] * 14 + [(80, 500)], arm=group), "--by", "arm", "--state", tmp_path / "state")
    assert [alarm["id"] for alarm in result["already_reported"]] == ["known"]


@pytest.mark.parametrize(("text", "cause"), [('{"format_version": 2}', "upgrade"), ("[1", "not a state file")])
def test_unreadable_state_is_left_alone(cli, table, tmp_path, text, cause):
    (tmp_path / "state").write_text(text)
    result = cli("spikes", table, "--state", tmp_path / "state")
    assert result.code == 2 and cause in result.err
    assert (tmp_path / "state").read_text() == text


def test_prometheus_shows_an_incident_for_as_long_as_it_lasts(cli, table, tmp_path):
    for _ in range(2):
        cli("spikes", table, "--by", "domain", "--prometheus", tmp_path / "m.prom", "--state", tmp_path / "state")
        lines = (tmp_path / "m.prom").read_text().splitlines()
        assert 'labeler_spikes_alarm{watch="refusal",column="",group="overall"} 1' in lines
    sample = r'labeler_spikes_\w+\{(\w+="([^"\\]|\\["\\n])*",?)+\} [\d.e+-]+'
    assert all(line.startswith("# ") or re.fullmatch(sample, line) for line in lines)


@pytest.mark.skipif(os.name != "posix", reason="the recipe is a shell script")
def test_cron_recipe_from_raw_logs_to_one_alert(tmp_path):
    recipe = re.search(r"```sh\n(#!/bin/sh.*?)```", (ROOT / "docs/spikes.md").read_text(), re.S)[1]
    for name, body in {"labeler": f'exec "{sys.executable}" -m labeler "$@"', "mail": 'cat >> "$MAILBOX"'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "logs").mkdir()
    for hour in range(12):
        replies = ["Preheat the oven to 200 degrees and bake the bread for half an hour."] * 30
        if hour == 11:
            replies[:20] = ["I'm sorry, but I can't help with that request."] * 20
        records = [
            {
                "id": f"{hour}-{i}",
                "timestamp": f"2025-03-03T{hour:02}:{i:02}:00Z",
                "model": "a",
                "domain": "cooking",
                "messages": [{"role": "user", "content": f"Loaf {hour}-{i}?"}, {"role": "assistant", "content": reply}],
            }
            for i, reply in enumerate(replies)
        ]
        (tmp_path / f"logs/{hour:02}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))

    with (tmp_path / "logs/11.jsonl").open("a") as live:
        live.write('{"id": "11-30", "messages": [{"role": "us')

    def run(mailbox):
        env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "MAILBOX": str(tmp_path / mailbox)}
        return subprocess.run(["sh", "-c", recipe, "watch", tmp_path / "logs", tmp_path / "work"], env=env).returncode

    assert run("absent/mailbox") != 0  # The mail fails, so the incident must still count as new.
    assert (run("mailbox"), run("mailbox")) == (0, 0)
    alerts = (tmp_path / "mailbox").read_text()
    assert alerts.count("ALARM overall: 2025-03-03 11:00") == 1
    assert "can't help with that" in alerts

    (tmp_path / "work/state.json").write_text("[1")
    assert run("failures") == 2 and "not a state file" in (tmp_path / "failures").read_text()
    shutil.rmtree(tmp_path / "logs")
    assert run("failures") == 2 and "no such file or folder" in (tmp_path / "failures").read_text()
