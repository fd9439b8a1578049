import subprocess
import sys
import threading
from pathlib import Path

import pytest

from labeler.cli import main
from labeler.review.server import open_review

EXAMPLE = Path(__file__).parents[2] / "data" / "examples" / "conversation.jsonl"


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    path = tmp_path_factory.mktemp("review") / "labels.parquet"
    with pytest.raises(SystemExit):
        main(["label", str(EXAMPLE), "--model", "fast", "-o", str(path)])
    return path


@pytest.fixture
def review_process():
    """Start `labeler review` as users do, and return the process and the address that it prints."""
    processes = []

    def start(*args):
        command = [sys.executable, "-m", "labeler", "review", *map(str, args), "--no-browser"]
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return processes[-1], processes[-1].stdout.readline().strip()

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def serve():
    """Serve a file from a thread of this process."""
    servers = []

    def start(*args, **options):
        servers.append(open_review(*args, **options))
        threading.Thread(target=servers[-1].serve_forever, args=[0.02], daemon=True).start()
        return servers[-1]

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
