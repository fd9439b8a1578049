"""A run on Ray Data, from many files to a folder of Parquet partitions.

One task labels one file, so conversations stay whole. Each keeps a spool in a folder that all nodes share, from which
a retried task or a restarted run carries on. A second round of tasks writes the partitions, once the ids are unique
across files and the columns' types are agreed.
"""

from __future__ import annotations

import json
import logging
import os
import pickle
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from labeler.errors import InputError, missing_extra
from labeler.output import require_new_folder
from labeler.readers import IdRegistry, ReadOptions, Source, list_sources, read_source
from labeler.readers.pipeline import no_turns
from labeler.run.account import Account
from labeler.run.local import Inputs, rejects_to, work_folder, write_record
from labeler.run.spool import Spool
from labeler.table import extras, write
from labeler.table.schema import run_record_path

if TYPE_CHECKING:
    from labeler.api import Labeler

log = logging.getLogger(__name__)


@contextmanager
def _connected(address: str | None) -> Iterator[None]:
    try:
        import ray
        import ray.data
    except ImportError as error:
        raise missing_extra("--engine ray", "ray") from error
    if ray.is_initialized():
        yield
        return
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    local = {} if address else {"include_dashboard": False}
    try:
        ray.init(address=address or "local", logging_level=logging.ERROR, log_to_driver=False, **local)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"{address or 'local'}: no Ray cluster could be reached ({error})") from error
    try:
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        yield
    finally:
        ray.shutdown()


def _each(task: Callable[[int], Any], count: int, gpus: int = 0) -> Iterator[tuple[int, Any]]:
    """Run `task` for each number on the cluster, and yield the results as they come. Ray retries a lost task."""
    import ray.data

    def run(row: dict[str, Any]) -> dict[str, Any]:
        try:
            result = task(int(row["id"]))
        except (InputError, OSError) as error:  # Ray would bury it in a traceback of its own.
            result = error
        return {"id": row["id"], "result": pickle.dumps(result)}

    for row in ray.data.range(count, override_num_blocks=count).map(run, num_cpus=1, num_gpus=gpus).iter_rows():
        if isinstance(result := pickle.loads(row["result"]), Exception):
            raise result
        yield int(row["id"]), result


def _label_source(labeler: Labeler, source: Source, options: ReadOptions, stem: Path) -> tuple[Account, extras.Types]:
    if not stem.parent.is_dir():
        raise InputError(f"{stem.parent}: a worker cannot see this folder; inputs and output need a shared file system")
    account, pipeline = Account(), labeler._pipeline
    with (
        closing(Spool(stem.with_suffix(".spool"), pipeline.fingerprint())) as spool,
        rejects_to(stem.with_suffix(".rejects"), account.tally),
    ):
        batches = pipeline.run(read_source(source, options, account.tally), account, 1, spool)
        types = write.stage(stem.with_suffix(".rows"), batches)
    return account, types


def _plan_renames(sources: Sequence[Source], stems: Sequence[Path]) -> None:
    """Store beside each file's rows the new names of those ids that an earlier file already used."""
    registry = IdRegistry()
    for source, stem in zip(sources, stems, strict=True):
        renames = {}
        for batch in write.staged(stem.with_suffix(".rows")):
            for name in dict.fromkeys(batch.column("conversation_id").to_pylist()):
                if (claimed := registry.claim(name, source)) != name:
                    renames[name] = claimed
        stem.with_suffix(".renames").write_text(json.dumps(renames), encoding="utf-8")


def _write_partition(stem: Path, folder: Path, types: extras.Types, record: dict[str, Any]) -> None:
    renames = json.loads(stem.with_suffix(".renames").read_text(encoding="utf-8"))

    def renamed(batch: pa.RecordBatch) -> pa.RecordBatch:
        names = [renames.get(name, name) for name in batch.column(0).to_pylist()]
        return batch.set_column(0, batch.field(0), pa.array(names, pa.string()))

    batches = map(renamed, write.staged(stem.with_suffix(".rows")))
    write.write_parquet(folder / f"{stem.name}.parquet", batches, types, record)


def label_on_ray(
    labeler: Labeler, inputs: Inputs, output: Path, options: ReadOptions, address: str | None
) -> dict[str, Any]:
    require_new_folder(output)
    sources = list_sources(inputs, options)
    if unshared := [source.name for source in sources if source.path is None]:
        raise InputError(f"{unshared[0]}: --engine ray reads only files that every node can open")

    with work_folder(output.absolute()) as work, _connected(address):
        stems = [work / f"part-{number:06}" for number in range(len(sources))]
        gpus = int(labeler._pipeline.classifier.device == "cuda")
        results = {}
        for number, result in _each(lambda n: _label_source(labeler, sources[n], options, stems[n]), len(stems), gpus):
            results[number] = result
            log.info("%d of %d files labelled", len(results), len(stems))
        account = Account()
        for part, _ in results.values():
            account.merge(part)
        if not account.turns:
            raise no_turns(sources[0].name, account.tally)
        types = extras.merge_types(results[number][1] for number in range(len(stems)))
        record = account.record(labeler.labeler_id, [source.name for source in sources])

        finished = work / "partitions"
        shutil.rmtree(finished, ignore_errors=True)
        finished.mkdir()
        if account.tally.records_rejected:
            record["rejects"] = "_rejects.jsonl"
            with (finished / record["rejects"]).open("wb") as rejects:
                for number, stem in enumerate(stems):
                    if results[number][0].tally.records_rejected:
                        rejects.write(stem.with_suffix(".rejects").read_bytes())
        _plan_renames(sources, stems)
        brief = {key: record[key] for key in ("format_version", "labeler_id")}
        list(_each(lambda number: _write_partition(stems[number], finished, types, brief), len(stems)))
        write_record(run_record_path(finished), record)
        finished.replace(output)
    return record
