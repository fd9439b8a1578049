"""Turns from data that is already in memory."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

from labeler.errors import InputError
from labeler.readers.columns import TABLE_COLUMNS
from labeler.readers.context import Context
from labeler.readers.files.hub import dataset_rows
from labeler.readers.files.wrappers import unwrap
from labeler.readers.ids import Numbering
from labeler.readers.options import ReadOptions
from labeler.readers.pipeline import Lookahead, no_turns, read_turns
from labeler.readers.problems import BadRecord, Unreadable
from labeler.readers.records import RecordReader
from labeler.readers.tally import Tally
from labeler.readers.values import plain, valid_text
from labeler.turn import Turn

_NAME = "data"
_END = object()


def turns_from_objects(data: Any, options: ReadOptions | None = None, tally: Tally | None = None) -> Iterator[Turn]:
    """The turns of replies (strings), message lists, records, SDK responses, `Turn`s, a DataFrame or a Dataset.

    A string is always a reply, never a file name; `Path` objects are read as files.
    """
    options, tally = options or ReadOptions(), tally or Tally()
    items = iter(_items(data))
    first: Any = next(items, _END)
    if first is _END:
        raise no_turns(_NAME, tally)
    items = chain([first], items)
    if isinstance(first, os.PathLike):
        yield from read_turns(items, options, tally)
    elif isinstance(first, Turn):
        yield from _given_turns(items, tally)
    else:
        records = Lookahead((f"{_NAME}, item {number}", _record(item)) for number, item in enumerate(items, 1))
        count = 0
        for turn in RecordReader(Context(_NAME, _NAME, options, tally, records.survey)).turns(records):
            count += 1
            yield turn
        if not count:
            raise no_turns(_NAME, tally)


def _items(data: Any) -> Iterable[Any]:
    if isinstance(data, str | os.PathLike | Turn) or hasattr(data, "model_dump"):
        return [data]
    if hasattr(data, "itertuples"):
        names = [str(name) for name in data.columns]
        return (dict(zip(names, row, strict=True)) for row in data.itertuples(index=False, name=None))
    if hasattr(data, "to_batches"):
        return (row for batch in data.to_batches(1024) for row in batch.to_pylist())
    if hasattr(data, "features"):
        return dataset_rows(data)
    if hasattr(data, "iter_rows"):
        return data.iter_rows(named=True)
    if isinstance(data, Mapping):
        if data and all(hasattr(split, "features") for split in data.values()):
            return ({"split": str(name), **row} for name, split in data.items() for row in dataset_rows(split))
        return (record for _, record in unwrap(_NAME, dict(data)))
    if isinstance(data, bytes) or not (isinstance(data, Iterable) or hasattr(data, "__getitem__")):
        raise InputError(f"cannot read turns from {type(data).__name__}; give replies, messages, records or a table")
    return data


def _record(item: Any) -> Any:
    try:
        value = plain(item)
    except BadRecord as error:
        return Unreadable(str(error))
    if value is None or isinstance(item, str):
        return {"response": value}
    return value


def _given_turns(turns: Iterable[Any], tally: Tally) -> Iterator[Turn]:
    """Copies of ready-made turns, with the guarantees that the readers give."""
    numbering = Numbering()
    for number, given in enumerate(turns, 1):
        if not isinstance(given, Turn):
            raise InputError(f"{_NAME}, item {number}: expected a Turn like the first item")
        extra = {f"input_{key}" if key in TABLE_COLUMNS else key: value for key, value in given.extra.items()}
        turn = replace(given, prompt=plain(given.prompt), response=valid_text(given.response), extra=plain(extra))
        if turn.status == "ok" and not turn.provider_refusal and not turn.response.strip():
            turn.status = "empty"
        name = valid_text(str(turn.conversation_id))
        if turn.turn > 0:
            numbering.place(name, turn)
        else:
            numbering.add(name, [turn], continues=True, history=False)
        tally.records_read += 1
        yield turn
