"""The main job: label, then report."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from labeler.api import Labeler
from labeler.errors import InputError
from labeler.output import refuse_overwrite
from labeler.paths import PathLike, path_list
from labeler.readers import ReadOptions, list_sources
from labeler.report import Report, build_report
from labeler.report.files import check_output
from labeler.run.account import describe

log = logging.getLogger(__name__)


def audit(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    model: PathLike = "default",
    codes: PathLike | Sequence[PathLike] | None = None,
    sensitive: str | Sequence[str] | None = None,
    compare: str | None = None,
    provider: str | None = None,
    domains: PathLike | None = None,
    text: bool = True,
    device: str = "cpu",
    workers: int | None = None,
    options: ReadOptions | None = None,
) -> Report:
    """Write labels.parquet, report.html and report.json to the folder `output`.

    The arguments are those of `Labeler.load`, `Labeler.label_files` and `build_report`.
    """
    paths = path_list(inputs)
    code_files = [] if codes is None else path_list(codes)
    for file in code_files:
        if not os.path.exists(file):
            raise InputError(f"{os.fspath(file)}: no such file")
    kept = [domains, *(source.path for source in list_sources(code_files))] if code_files else [domains]
    labels = Path(output) / "labels.parquet"
    check_output(output, [*paths, *kept])
    refuse_overwrite(labels, kept)
    labeler = Labeler.load(model, device=device, provider=provider, domains=domains, sensitive=sensitive)
    log.info("%s", describe(labeler.label_files(paths, labels, options=options, workers=workers)))
    if not text:
        log.warning("The report holds no transcript text, but %s does: leave it out when you share the folder", labels)
    try:
        return build_report(labels, output, codes=codes, sensitive=sensitive, compare=compare, text=text)
    except InputError as error:
        raise InputError(f"{error} (the labels are whole; `labeler report {labels}` can try again)") from error
