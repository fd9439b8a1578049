"""The project's model-written contrast sets: one request a line, with several coded replies."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

from labeler.training.example import Example


def read_written(folder: Path) -> Iterator[Example]:
    for path in sorted(folder.glob("*.jsonl")):
        for line in path.read_bytes().splitlines():
            if not line.strip():
                continue
            contrast = json.loads(line)
            for reply in contrast["replies"]:
                refuses = bool(reply.get("refuses", reply["code"] == "FR"))
                yield Example(
                    "written",
                    contrast["prompt"],
                    reply["text"],
                    group=contrast["id"],
                    refuses=refuses,
                    meta=reply["code"] == "MN",
                    kind=reply.get("kind") if refuses else None,
                    partial=bool(reply.get("partial")) if refuses else None,
                    labelled_by="model",
                    meta_by="model",
                    written_by_model=True,
                    span=reply.get("span"),
                    path=path.name,
                )
