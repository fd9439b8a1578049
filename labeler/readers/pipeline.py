"""Reading sources as one stream of turns."""

from __future__ import annotations

import logging
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import IO, Any

from labeler.errors import InputError
from labeler.readers.context import Context
from labeler.readers.files.detect import FileReader, Member, Records
from labeler.readers.ids import IdRegistry
from labeler.readers.options import ReadOptions
from labeler.readers.problems import NotTranscript
from labeler.readers.records import RecordReader
from labeler.readers.siblings import file_records, list_sources
from labeler.readers.sources import STDIN, Inputs, Source, open_file
from labeler.readers.tally import Tally
from labeler.turn import Turn

log = logging.getLogger(__name__)
_LOOKAHEAD = 5000
_PROGRESS_EVERY = 256


def read_turns(inputs: Inputs, options: ReadOptions | None = None, tally: Tally | None = None) -> Iterator[Turn]:
    """Stream the assistant turns of files, folders, globs, "-" and hub names, including those without a label."""
    options = options or ReadOptions()
    yield from read_sources(list_sources(inputs, options), options, tally or Tally())


def read_sources(sources: list[Source], options: ReadOptions, tally: Tally) -> Iterator[Turn]:
    """The turns of sources that are already listed, with ids that are unique across them."""
    sizes = [source.path.stat().st_size if source.path else 0 for source in sources]
    total, done, count = sum(sizes), 0, 0
    registry = IdRegistry()
    for source, size in zip(sources, sizes, strict=True):

        def advance(fraction: float, start: int = done, size: int = size) -> None:
            tally.fraction = (start + fraction * size) / total if size else None

        turns = _read(source, options, tally, advance)
        for turn in _claimed(turns, source, registry) if len(sources) > 1 else turns:
            count += 1
            yield turn
        done += size
    if not count:
        raise no_turns(sources[0].name + (f" and {len(sources) - 1} more" if len(sources) > 1 else ""), tally)


def read_source(source: Source, options: ReadOptions | None = None, tally: Tally | None = None) -> Iterator[Turn]:
    """The turns of one source, with ids that are unique within it. It may have none."""
    counts = tally or Tally()
    return _read(source, options or ReadOptions(), counts, lambda fraction: setattr(counts, "fraction", fraction))


class NoTurns(InputError):
    """The input holds no assistant turn."""


def no_turns(name: str, tally: Tally) -> InputError:
    counts = {"records read": tally.records_read, "rejected": tally.records_rejected, **tally.passed_over}
    account = ", ".join(f"{reason}: {count}" for reason, count in counts.items() if count) or "it has no records"
    return NoTurns(f"{name}: no assistant turns found ({account})")


def _claimed(turns: Iterable[Turn], source: Source, registry: IdRegistry) -> Iterator[Turn]:
    given = claimed = ""
    for turn in turns:
        if turn.conversation_id != given:
            given, claimed = turn.conversation_id, registry.claim(turn.conversation_id, source)
        turn.conversation_id = claimed
        yield turn


def _read(source: Source, options: ReadOptions, tally: Tally, advance: Callable[[float], None]) -> Iterator[Turn]:
    again = source.path is not None and source.path.is_file()
    yield from _read_file(source, partial(_records, source), FileReader(options, advance), tally, again=again)
    if source.path is not None:
        advance(1.0)


def _read_file(
    source: Source, open_records: Callable[[FileReader], Records], reader: FileReader, tally: Tally, *, again: bool
) -> Iterator[Turn]:
    """The turns of a file, or of each file in an archive. `again` says that it can be opened a second time."""
    options = reader.options

    def survey() -> Iterator[Any]:
        return (record for _, record in open_records(FileReader(options)))

    def companions() -> Iterator[Any]:
        return (record for path in source.companions for record in file_records(path, options))

    try:
        records = open_records(reader)
        first = next(records, None)
        if first is None:
            return
        records = chain([first], records)
        if isinstance(first[1], Member):
            registry = IdRegistry()
            for name, member in records:
                inner = Source(name, found=True)
                turns = _read_file(inner, member.records, FileReader(options), tally, again=True)
                yield from _claimed(turns, inner, registry)
            return
        context = Context(source.name, source.stem, options, tally, survey, companions, reader.kind == "csv")
        if not again:
            lookahead = Lookahead(records)
            records, context.survey = iter(lookahead), lookahead.survey
        yield from RecordReader(context).turns(records)
    except NotTranscript as error:
        if not source.found:
            raise
        log.warning("passed over %s", error)
        tally.pass_over("files that are not transcripts")


def _records(source: Source, reader: FileReader) -> Records:
    if source.path is not None:
        with open_file(source.path) as stream:
            records = reader.records(stream, source.name)
            yield from _with_progress(records, stream, source.path.stat().st_size, reader)
    elif source.name == STDIN:
        yield from reader.records(sys.stdin.buffer, STDIN)
    else:
        from labeler.readers.files.hub import read_hub

        yield from read_hub(source.name)


def _with_progress(records: Records, stream: IO[bytes], size: int, reader: FileReader) -> Records:
    for count, item in enumerate(records):
        if not count % _PROGRESS_EVERY and size and reader.kind != "parquet" and not stream.closed:
            reader.advance(min(stream.tell() / size, 1.0))
        yield item


class Lookahead:
    """Lets records that can be read only once, as from a pipe, be surveyed a limited way ahead."""

    def __init__(self, records: Iterable[tuple[str, Any]]) -> None:
        self._records = iter(records)
        self._waiting: deque[tuple[str, Any]] = deque()
        self._recent: deque[Any] = deque(maxlen=200)

    def __iter__(self) -> Records:
        while item := self._waiting.popleft() if self._waiting else next(self._records, None):
            self._recent.append(item[1])
            yield item

    def survey(self) -> Iterator[Any]:
        yield from list(self._recent)
        for index in range(_LOOKAHEAD):
            self._waiting.extend(islice(self._records, max(index + 1 - len(self._waiting), 0)))
            if index >= len(self._waiting):
                return
            yield self._waiting[index][1]
