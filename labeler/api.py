"""`Labeler`: a model and a set of domains, ready to label anything that the readers take."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from labeler.domains import DomainAssigner
from labeler.domains.patterns import split_patterns
from labeler.errors import InputError
from labeler.models.artefact import BUNDLED_MODES
from labeler.models.classifier import Classifier
from labeler.paths import PathLike, path_list
from labeler.readers import ReadOptions, turns_from_objects
from labeler.readers.pipeline import NoTurns
from labeler.readers.sources import plainly_names_input
from labeler.run import local
from labeler.run.account import Account
from labeler.run.stream import Pipeline
from labeler.table import extras
from labeler.turn import Turn

if TYPE_CHECKING:
    import pandas as pd


_ADDED_BY_MAP = (
    *("status", "label", "refuses", "p_np", "p_fr", "p_mn", "p_refuses"),
    *("kind", "partial", "evidence", "needs_review", "decided_by", "labeler_id"),
)


def _looks_like_path(text: Any) -> bool:
    if not isinstance(text, str) or not re.search(r"\w", text[:300]):
        return False
    return plainly_names_input(text) or (("/" in text or "." in text) and os.path.exists(text))


def _names_files(data: Any) -> bool:
    """A string is a reply, unless it is plainly a path. A list names files if all of its strings do."""
    if isinstance(data, str):
        return _looks_like_path(data) or (data.isalnum() and os.path.isdir(data))
    return isinstance(data, list | tuple) and bool(data) and all(map(_looks_like_path, data))


class Labeler:
    """Labels assistant turns. Make one with `Labeler.load`."""

    def __init__(self, pipeline: Pipeline, arguments: tuple[Any, ...]) -> None:
        self._pipeline, self._arguments = pipeline, arguments

    @classmethod
    def load(
        cls,
        model: PathLike = "default",
        *,
        device: str = "cpu",
        provider: str | None = None,
        domains: PathLike | None = None,
        sensitive: str | Iterable[str] | None = None,
    ) -> Labeler:
        """`model` is `default`, `fast`, `encoder` or a folder, and `device` is `cpu`, `cuda` or `mps`.

        The rest concern domains: whose assistant it is, a file of your own domains, and which are sensitive.
        """
        items = [sensitive] if isinstance(sensitive, str) else sensitive or ()
        # An item may be one name that holds commas, or a comma list. The report tells which from the table's domains.
        # A stream does not know them in advance, so both readings count.
        names = (name for item in items for name in (item.strip(), *split_patterns(item)))
        patterns = tuple(dict.fromkeys(filter(None, names)))
        file = None if domains is None else Path(domains).absolute()
        pipeline = Pipeline(Classifier.load(model, device), DomainAssigner.load(file, provider), patterns)
        place = model if model in BUNDLED_MODES else Path(model).absolute()
        return cls(pipeline, (place, device, provider, file, patterns, tuple(map(str, pipeline.fingerprint()))))

    @property
    def labeler_id(self) -> str:
        """The classifier's name and hash."""
        return self._pipeline.classifier.labeler_id

    def __reduce__(self) -> tuple[Any, ...]:
        return _reload, self._arguments

    def label(self, data: Any, *, options: ReadOptions | None = None) -> pd.DataFrame:
        """The labels table for replies, message lists, records, paths, a DataFrame or a `datasets.Dataset`.

        `attrs["run"]` of the result says what was read and skipped.
        """
        import pandas as pd

        if _names_files(data):
            data = [Path(name) for name in ([data] if isinstance(data, str) else data)]
        account = Account()
        rejects: list[dict[str, Any]] = []
        account.tally.on_reject = rejects.append
        batches = list(
            map(extras.to_arrow, self._pipeline.run(turns_from_objects(data, options, account.tally), account))
        )
        types = extras.merge_types(map(extras.types_in, batches))
        table = pa.Table.from_batches([extras.unpack(batch, types) for batch in batches])
        frame = table.to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get)
        frame.attrs["run"] = account.record(self.labeler_id, []) | ({"rejects": rejects} if rejects else {})
        return frame

    def label_files(
        self,
        inputs: PathLike | Iterable[PathLike],
        output: PathLike | None = None,
        *,
        options: ReadOptions | None = None,
        workers: int | None = None,
        engine: str = "local",
        address: str | None = None,
    ) -> dict[str, Any]:
        """Stream files of any size to `output`, or to standard output, and return the run record.

        After an interruption, the same call carries on. With `engine="ray"`, `output` is a folder of partitions.
        """
        paths = path_list(inputs)
        options = options or ReadOptions()
        if engine == "ray":
            from labeler.run.cluster import label_on_ray

            if output is None:
                raise InputError("--engine ray needs -o, a folder for the Parquet partitions")
            return label_on_ray(self, paths, Path(output), options, address)
        if engine != "local":
            raise InputError(f"unknown engine {engine!r}; choose local or ray")
        if address:
            raise InputError("--address needs --engine ray")
        if output is None or os.fspath(output) == "-":
            return local.label_to_stdout(self._pipeline, paths, options, workers)
        return local.label_to_file(self._pipeline, paths, Path(output), options, workers)

    def map_batch(self, batch: Mapping[str, Any], column: str = "response") -> dict[str, Any]:
        """For `Dataset.map(labeler.map_batch, batched=True)`: adds the prediction's columns to each row.

        `column` holds a reply, or a list of messages whose last assistant turn is labelled.
        """
        if column not in batch:
            raise InputError(f"no column {column!r} among {', '.join(batch)}; pass fn_kwargs={{'column': NAME}}")
        if not isinstance(batch[column], list):
            raise InputError("map_batch needs batched=True")
        turns = []
        for number, cell in enumerate(batch[column]):
            try:
                *_, last = turns_from_objects([cell])
            except NoTurns:
                last = Turn("", 1, None, "", status="empty")
            last.conversation_id, last.turn = str(number), 1
            turns.append(last)
        table = pa.Table.from_batches(map(extras.to_arrow, self._pipeline.run(turns, Account())), extras.WORKING_SCHEMA)
        # Typed scalars, or a first batch without a refusal would fix `kind` and `evidence` as columns of nulls.
        return {name: list(table[name]) for name in _ADDED_BY_MAP}


@lru_cache(maxsize=2)
def _reload(model: PathLike, device: str, provider: str | None, file: Path | None, *rest: tuple[str, ...]) -> Labeler:
    """A `Labeler` crosses to another process as its arguments, and is loaded there once."""
    sensitive, fingerprint = rest
    labeler = Labeler.load(model, device=device, provider=provider, domains=file, sensitive=sensitive)
    if labeler._arguments[-1] != fingerprint:
        raise InputError(f"{os.fspath(model)}: this process has another version of the model or the domains")
    return labeler
