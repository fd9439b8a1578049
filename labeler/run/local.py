"""A run on this machine, from files to a file or to standard output."""

from __future__ import annotations

import logging
import multiprocessing
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import orjson

from labeler.errors import InputError
from labeler.output import refuse_overwrite, write_text
from labeler.readers import ReadOptions, Source, Tally, list_sources
from labeler.readers.pipeline import read_sources
from labeler.run.account import Account
from labeler.run.processes import forked
from labeler.run.progress import with_progress
from labeler.run.spool import Busy, Spool
from labeler.run.stream import Pipeline
from labeler.run.threads import core_count
from labeler.table import write
from labeler.table.extras import encode
from labeler.table.schema import run_record_path

log = logging.getLogger(__name__)

Inputs = Sequence[str | os.PathLike[str]]
# After bad input, less work than this is not worth leaving a folder behind for.
_WORTH_KEEPING_BYTES = 20 << 20
_WORTH_FORKING_BYTES = 500_000
# More than this many would only wait for the process that reads and writes.
_MOST_PROCESSES = 6


@contextmanager
def work_folder(output: Path) -> Iterator[Path]:
    """A hidden folder beside `output`. It outlives a run that is stopped, and goes when one finishes."""
    folder = output.with_name(f".{output.name}.partial")
    created = [parent for parent in folder.absolute().parents if not parent.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield folder
    except InputError as error:
        saved = sum(path.stat().st_size for path in folder.iterdir())
        if saved < _WORTH_KEEPING_BYTES and not isinstance(error, Busy):
            shutil.rmtree(folder)
            with suppress(OSError):
                for parent in created:
                    parent.rmdir()
        raise
    except (KeyboardInterrupt, OSError):
        log.warning("Stopped. The same command carries on from here.")
        raise
    shutil.rmtree(folder)


@contextmanager
def rejects_to(path: Path, tally: Tally) -> Iterator[None]:
    """Write each rejected record to `path`, which exists afterwards only if there was one."""
    with ExitStack() as stack:
        file = None

        def reject(record: dict[str, Any]) -> None:
            nonlocal file
            file = file or stack.enter_context(path.open("wb"))
            file.write(encode(record) + b"\n")

        tally.on_reject = reject
        try:
            yield
        finally:
            tally.on_reject = None


def write_record(path: Path, record: dict[str, Any]) -> None:
    write_text(path, orjson.dumps(record, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE).decode())


def _record(pipeline: Pipeline, account: Account, names: list[str], rejects: Path) -> dict[str, Any]:
    record = account.record(pipeline.classifier.labeler_id, names)
    return {**record, "rejects": rejects.name} if account.tally.records_rejected else record


@contextmanager
def _spread(pipeline: Pipeline, sources: list[Source], workers: int | None) -> Iterator[tuple[Pipeline, int]]:
    """The pipeline and thread count to run with. A long run without an encoder gets worker processes, on Linux."""
    cores = workers or core_count()
    is_long = sum(source.path.stat().st_size for source in sources if source.path) >= _WORTH_FORKING_BYTES
    can_fork = sys.platform == "linux" and not multiprocessing.current_process().daemon
    if cores == 1 or not is_long or not can_fork or pipeline.classifier.model.manifest.mode != "fast":
        yield pipeline, cores
        return
    cores = min(cores, _MOST_PROCESSES)
    pipeline.judge(["Ready."], ["Ready?"], [None])  # Loads what is loaded on first use, for the workers to share.
    with forked(pipeline.judge, cores) as delegate:
        yield replace(pipeline, delegate=delegate), cores + 1


def label_to_stdout(pipeline: Pipeline, inputs: Inputs, options: ReadOptions, workers: int | None) -> dict[str, Any]:
    sources, account = list_sources(inputs, options), Account()
    names = (Path("rejects.jsonl" if copy == 1 else f"{copy}.rejects.jsonl") for copy in count(1))
    rejects = next(path for path in names if not path.exists())
    with _spread(pipeline, sources, workers) as (pipeline, workers), rejects_to(rejects, account.tally):
        batches = pipeline.run(read_sources(sources, options, account.tally), account, workers)
        write.write_json_lines(sys.stdout.buffer, batches if sys.stdout.isatty() else with_progress(batches, account))
    return _record(pipeline, account, [source.name for source in sources], rejects)


def _keep_codes(output: Path) -> None:
    """Stop if the output is somebody's codes. An earlier run's table is replaced even if it carries codes."""
    if not output.is_file() or not output.stat().st_size or run_record_path(output).exists():
        return
    from labeler.codes.write import holds_codes  # Loads pandas.

    try:
        coded = holds_codes(output)
    except InputError:
        return
    if coded:
        raise InputError(f"{output}: already holds codes, which the labels would erase; choose another name")


def label_to_file(
    pipeline: Pipeline, inputs: Inputs, output: Path, options: ReadOptions, workers: int | None
) -> dict[str, Any]:
    write.check_ending(output)
    sources, account = list_sources(inputs, options), Account()
    rejects = output.with_name(output.name + ".rejects.jsonl")
    for path in (output, rejects, run_record_path(output)):
        refuse_overwrite(path, [source.path for source in sources])
    _keep_codes(output)

    with (
        _spread(pipeline, sources, workers) as (pipeline, workers),
        work_folder(output) as folder,
        closing(Spool(folder / "spool", pipeline.fingerprint())) as spool,
    ):
        table = folder / f"table{output.suffix}"
        record = partial(_record, pipeline, account, [source.name for source in sources], rejects)
        with rejects_to(folder / "rejects", account.tally):
            batches = pipeline.run(read_sources(sources, options, account.tally), account, workers, spool)
            write.write_table(table, with_progress(batches, account), record)
        if account.tally.records_rejected:
            os.replace(folder / "rejects", rejects)
        else:
            rejects.unlink(missing_ok=True)
        write_record(run_record_path(output), record())
        os.replace(table, output)
    return record()
