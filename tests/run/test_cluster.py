import json
import os
import threading
import time
from contextlib import suppress

import pandas as pd
import psutil
import pytest

from labeler import InputError, Labeler
from labeler.table.read import read_labels, read_run_record


@pytest.fixture(scope="module")
def cluster():
    import ray

    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    ray.init(address="local", num_cpus=2, include_dashboard=False, object_store_memory=200 << 20)
    yield
    ray.shutdown()


@pytest.fixture
def logs(tmp_path, write_log):
    """Three files whose ids collide."""
    (tmp_path / "logs").mkdir()
    for number, size in enumerate((5000, 300, 200)):
        write_log(tmp_path / f"logs/day{number}.jsonl", size, start=number * 1000)
    return tmp_path / "logs"


def kill_the_worker_writing(spool, killed):
    """Once the spool holds a batch, kill the process that has it open."""
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline and not (spool.exists() and spool.stat().st_size > 100_000):
        time.sleep(0.005)
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if any(file.path == str(spool.resolve()) for file in child.open_files()):
                child.kill()
                killed.append(child.pid)


def test_ray_gives_one_processs_labels_though_a_worker_is_killed(cluster, cli, logs, tmp_path):
    labeler, killed = Labeler.load("fast"), []
    record = labeler.label_files(logs, tmp_path / "local.parquet")
    killer = threading.Thread(
        target=kill_the_worker_writing, args=(tmp_path / ".parts.partial/part-000000.spool", killed)
    )
    killer.start()
    assert cli("label", logs, "-o", tmp_path / "parts", "--engine", "ray", "--model", "fast").code == 0
    killer.join()

    assert killed
    assert len(list((tmp_path / "parts").glob("*.parquet"))) == 3
    pd.testing.assert_frame_equal(read_labels(tmp_path / "parts"), read_labels(tmp_path / "local.parquet"))
    assert read_run_record(tmp_path / "parts") == record
    assert cli("report", tmp_path / "parts", "-o", tmp_path / "report").code == 0
    assert "alarms" in json.loads(cli("spikes", tmp_path / "parts", "--json").out)


def test_a_workers_input_error_reaches_the_user(cluster, tmp_path):
    (tmp_path / "bad.jsonl").write_text('{"response": "Fine."}\n{broken\n')
    with pytest.raises(InputError, match=r"bad\.jsonl, line 2"):
        Labeler.load("fast").label_files(tmp_path / "bad.jsonl", tmp_path / "parts", engine="ray")
    assert not (tmp_path / "parts").exists()
