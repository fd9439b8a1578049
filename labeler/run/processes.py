"""Processes for the first stage, whose many small numpy calls leave threads queueing for the interpreter lock."""

from __future__ import annotations

import gc
import multiprocessing
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any

Work = Callable[..., Any]


def _serve(work: Work, pipe: Connection, inherited: list[Connection]) -> None:
    """Answer requests until the parent's end of the pipe closes, as it does even when the parent is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for connection in inherited:
        connection.close()
    with suppress(EOFError, OSError):
        while True:
            pipe.send(work(*pipe.recv()))


@contextmanager
def forked(work: Work, count: int) -> Iterator[Work]:
    """Yield a stand-in for `work` that any thread may call, and that runs it in one of `count` forked processes.

    Forking shares the loaded models, so a worker costs neither start-up time nor much memory. Enter this before
    starting threads or locking files. If a worker dies, its share of the work is done in this process.
    """
    context = multiprocessing.get_context("fork")
    idle: SimpleQueue[Connection] = SimpleQueue()
    pipes, processes = [], []
    # A collection writes to every object that it visits, which would copy all the shared memory into each process.
    was_frozen = gc.get_freeze_count() > 0
    gc.freeze()
    for _ in range(count):
        ours, theirs = context.Pipe()
        pipes.append(ours)
        processes.append(context.Process(target=_serve, args=(work, theirs, pipes), daemon=True))
        processes[-1].start()
        theirs.close()
        idle.put(ours)

    def call(*arguments: Any) -> Any:
        pipe = idle.get()
        try:
            pipe.send(arguments)
            return pipe.recv()
        except (EOFError, OSError):
            return work(*arguments)
        finally:
            idle.put(pipe)

    try:
        yield call
    finally:
        for process in processes:
            process.kill()
        for process in processes:
            process.join()
        if not was_frozen:
            gc.unfreeze()
