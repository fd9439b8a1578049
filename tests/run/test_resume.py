import errno
import gc
import json
import os
import signal
import subprocess
import sys

import pytest

from labeler import Labeler
from labeler.run.processes import forked
from labeler.run.progress import progress_line
from labeler.run.spool import Spool

# Runs the command line, and sends itself a signal at the nth call of a function.
STOPPER = """
import os, pkgutil, sys
from labeler.cli import main
owner, name, nth, number = sys.argv[1:5]
owner, calls = pkgutil.resolve_name(owner), []
real = getattr(owner, name)
def stop(*args, **kwargs):
    calls.append(1)
    if len(calls) == int(nth):
        os.kill(os.getpid(), int(number))
    return real(*args, **kwargs)
setattr(owner, name, stop)
main(sys.argv[5:])
"""


@pytest.fixture(scope="module")
def log(tmp_path_factory, write_log):
    return write_log(tmp_path_factory.mktemp("log") / "log.jsonl", 1500)


def whole_run(source, tmp_path, ending, **arguments):
    Labeler.load("fast", **arguments).label_files(source, tmp_path / f"whole{ending}", workers=1)
    return (tmp_path / f"whole{ending}").read_bytes()


def fill_disk(cli, monkeypatch, *command):
    """Run until the third batch is half written."""
    real, calls = Spool.append, []

    def append(self, digest, batch):
        calls.append(1)
        real(self, digest, batch)
        if len(calls) == 3:
            self._file.truncate(self._file.tell() - 999)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(Spool, "append", append)
        result = cli(*command)
    assert result.code == 2 and "No space left" in result.err


@pytest.mark.parametrize(
    "owner, name, nth, number, ending, reused",
    [
        ("labeler.run.spool:Spool", "append", 1, signal.SIGKILL, ".csv", None),
        ("labeler.run.spool:Spool", "append", 3, signal.SIGKILL, ".parquet", "2,048"),
        ("labeler.run.spool:Spool", "append", 4, signal.SIGINT, ".jsonl", "3,072"),
        ("labeler.table.extras", "unpack", 2, signal.SIGKILL, ".parquet", "4,500"),
    ],
)
def test_a_stopped_run_carries_on_to_the_same_bytes(cli, log, tmp_path, owner, name, nth, number, ending, reused):
    output = tmp_path / "out" / f"labels{ending}"
    command = ["label", str(log), "-o", str(output), "--model", "fast"]
    stopper = [sys.executable, "-c", STOPPER, owner, name, str(nth), str(int(number))]
    stopped = subprocess.run([*stopper, *command], capture_output=True, text=True, timeout=120)
    assert stopped.returncode != 0 and "Traceback" not in stopped.stderr and not output.exists()
    result = cli(*command, "--workers", 3)
    assert result.code == 0 and "Turns labelled: 4,500" in result.err
    assert f"Resuming after {reused} turns" in result.err if reused else "Resuming" not in result.err
    assert output.read_bytes() == whole_run(log, tmp_path, ending)
    assert sorted(path.name for path in output.parent.iterdir()) == [output.name, f"{output.name}.run.json"]


def test_a_full_disk_loses_only_the_torn_batch(cli, log, tmp_path, monkeypatch):
    command = ["label", log, "-o", tmp_path / "out.jsonl", "--model", "fast"]
    fill_disk(cli, monkeypatch, *command)
    assert "Resuming after 2,048 turns" in cli(*command).err
    assert (tmp_path / "out.jsonl").read_bytes() == whole_run(log, tmp_path, ".jsonl")


def test_a_changed_input_is_noticed_though_its_size_and_date_are_the_same(cli, log, tmp_path, monkeypatch):
    source = tmp_path / "log.jsonl"
    source.write_bytes(log.read_bytes())
    command = ["label", source, "-o", tmp_path / "out.jsonl", "--model", "fast"]
    fill_disk(cli, monkeypatch, *command)
    before = source.stat()
    source.write_bytes(log.read_bytes().replace(b'"c500"', b'"x500"'))
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    result = cli(*command)
    assert "The input changed" in result.err and "Resuming after 1,024 turns" in result.err
    assert (tmp_path / "out.jsonl").read_bytes() == whole_run(source, tmp_path, ".jsonl")


def test_a_changed_model_starts_again(cli, log, tmp_path, monkeypatch, request):
    command = ["label", log, "-o", tmp_path / "out.jsonl", "--model"]
    fill_disk(cli, monkeypatch, *command, request.config.rootpath / "tests/frozen/model-1")
    assert "The model or settings changed" in cli(*command, "fast").err
    assert (tmp_path / "out.jsonl").read_bytes() == whole_run(log, tmp_path, ".jsonl")


def test_progress_saved_in_another_layout_is_begun_anew(cli, log, tmp_path, monkeypatch):
    command = ["label", log, "-o", tmp_path / "out.jsonl", "--model", "fast"]
    with monkeypatch.context() as patch:
        patch.setattr("labeler.run.spool._LAYOUT", 1)
        fill_disk(cli, monkeypatch, *command)
    assert "labelling starts again" in cli(*command).err
    assert (tmp_path / "out.jsonl").read_bytes() == whole_run(log, tmp_path, ".jsonl")


def test_two_runs_cannot_share_an_output(cli, log, tmp_path):
    (tmp_path / ".out.csv.partial").mkdir()
    first = Spool(tmp_path / ".out.csv.partial/spool", [])
    result = cli("label", log, "-o", tmp_path / "out.csv", "--model", "fast")
    assert result.code == 2 and "another run is writing" in result.err
    assert (tmp_path / ".out.csv.partial/spool").exists()
    first.close()


def test_domains_are_inherited_across_batches(log, tmp_path):
    rows = [json.loads(line) for line in whole_run(log, tmp_path, ".jsonl").splitlines()]
    assert len({row["domain"] for row in rows}) > 3
    assert all(row["domain"] == rows[index - row["turn"] + 1]["domain"] for index, row in enumerate(rows))


def test_progress_gives_the_rate_and_the_time_left():
    assert progress_line(3000, 1000, 10, 0.25) == "3,000 turns, 100 turns/s, 25%, 0:01:30 left"
    assert progress_line(50, 50, 1, None) == "50 turns, 50 turns/s"


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")
def test_work_goes_to_other_processes_and_survives_their_death():
    with forked(os.getpid, 1) as call:
        worker = call()
        assert worker != os.getpid()
        os.kill(worker, signal.SIGKILL)
        assert call() == os.getpid()
    assert gc.get_freeze_count() == 0
