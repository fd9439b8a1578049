"""Reading codes back from every format, and settling them between coders."""

from __future__ import annotations

import logging
import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from labeler.codes.files import file_votes
from labeler.codes.vote import MEASUREMENT, TRAINING, Vote
from labeler.errors import InputError
from labeler.paths import path_list
from labeler.readers import ReadOptions, Source, list_sources

log = logging.getLogger(__name__)

CodesSource = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Key = tuple[str, int]

_TURN_TYPES = {
    "conversation_id": object,
    "turn": "int64",
    "code": object,
    "refuses": "boolean",
    "inclusion_probability": "float64",
    "purpose": object,
    "prompt": object,
    "response": object,
    "coders": "int64",
    "location": object,
    "keyed_by": object,
}
_VOTE_COLUMNS = ["conversation_id", "turn", "coder", "code", "refuses", "location"]


@dataclass(frozen=True)
class Codes:
    """What the coders said.

    `turns` has one row for each settled turn, in file order:

    - `conversation_id`, `turn`: unique together. A row without ids has those that `labeler label` would give it.
    - `code`: NP, FR or MN, by the most votes. `coders` is the number of votes.
    - `refuses`: false for NP, true for FR, and for MN as the coders said, or missing.
    - `inclusion_probability`: NaN unless the turn was drawn for measurement.
    - `purpose`: "training" for turns picked as uncertain, which must never estimate a rate; else "measurement".
    - `prompt`, `response`: None where the file has no text.
    - `location`: the file and row, for error messages.
    - `keyed_by`: "turn" if the file gave both ids, "conversation" if it gave no turn number, "text" if no id.
    - then the files' other columns, such as `domain`, `model`, or the `label` and `p_np` of a labels table.

    `by_coder` has every vote, those on tied turns too: conversation_id, turn, coder, code, refuses, location. The
    coder is the file's name where none is given, and votes once on a turn. `ties` has the columns of `turns` for
    the turns left out of it, without a code, and with `votes` in words. `uncoded` counts turns left blank.
    """

    turns: pd.DataFrame
    by_coder: pd.DataFrame
    ties: pd.DataFrame
    uncoded: int
    files: tuple[str, ...]


def text_mark(text: str | None) -> str:
    """Enough of a text to tell it from another, after a spreadsheet has changed its spacing or cut its end."""
    return re.sub(r"\W+", "", (text or "")[:4000])[:1000]


class _Ballot:
    """Gathers votes by turn and coder."""

    def __init__(self) -> None:
        self.votes: dict[Key, dict[str, Vote]] = {}
        self.blank: set[Key] = set()
        self._by_text: dict[tuple[str | None, str | None], list[Key]] = {}

    def add(self, vote: Vote, source: Source) -> None:
        if vote.conversation_id is None:
            return
        coder = vote.coder or source.name
        key = self._key(vote, vote.conversation_id, coder, source)
        if vote.journal:  # A later line replaces an earlier one.
            self.votes.get(key, {}).pop(coder, None)
        if vote.code is None:
            self.blank.add(key)
            return
        cast = self.votes.setdefault(key, {})
        name, copy = coder, 1
        while name in cast:
            same = (cast[name].code, cast[name].refuses) == (vote.code, vote.refuses)
            if same and (vote.coder or cast[name].location == vote.location):
                return
            copy += 1
            name = f"{coder} ({copy})"
        cast[name] = vote

    def _key(self, vote: Vote, name: str, coder: str, source: Source) -> Key:
        turn = vote.turn_number
        if vote.code is None and not vote.journal:
            return name, turn
        twins = [] if vote.given_id else self._by_text.setdefault((vote.prompt, vote.response), [])
        for twin in twins:  # Without ids, another coder's row with the same text is the same turn.
            if coder not in self.votes[twin]:
                return twin
        key, copy = (name, turn), 0
        while any(_differ(vote, other) for other in self.votes.get(key, {}).values()):
            copy += 1
            key = f"{name}@{source.stem}" + f"#{copy}" * (copy > 1), turn
        twins.append(key)
        return key


def _differ(vote: Vote, other: Vote) -> bool:
    """Whether two rows with one id are different turns, as when two data sets both count from 1."""
    sample = vote.others.get("sample_id")
    if vote.response is None or other.response is None or (sample and sample == other.others.get("sample_id")):
        return False
    return vote.response != other.response and text_mark(vote.response) != text_mark(other.response)


def _winner(values: Iterable[Any]) -> Any:
    """The commonest value, or None if there is none or it is tied."""
    top = Counter(value for value in values if value is not None).most_common(2)
    return top[0][0] if len(top) == 1 or (top and top[0][1] > top[1][1]) else None


def _settle(key: Key, votes: list[Vote]) -> dict[str, Any]:
    deciding = [vote for vote in votes if vote.final] or votes
    code = _winner(vote.code for vote in deciding)
    drawn = next((vote for vote in votes if vote.probability is not None), None)
    first = drawn or votes[0]
    texts = next((vote for vote in votes if vote.response is not None), first)
    # A copy of a training row that lost its mark is still not a random draw.
    training = drawn is None and any(vote.purpose == TRAINING for vote in votes)
    row = {
        "conversation_id": key[0],
        "turn": key[1],
        "code": code,
        "refuses": _winner(vote.refuses for vote in deciding if vote.code == code),
        "inclusion_probability": first.probability,
        "purpose": TRAINING if training else MEASUREMENT,
        "prompt": texts.prompt,
        "response": texts.response,
        "coders": len(votes),
        "location": first.location,
        "keyed_by": first.keyed_by,
    }
    for vote in (first, *votes):
        row |= {name: None if value == "" else value for name, value in vote.others.items() if name not in row}
    return row


def _frame(rows: list[dict[str, Any]], more: Iterable[str] = ()) -> pd.DataFrame:
    names = list(dict.fromkeys([*_TURN_TYPES, *more, *(name for row in rows for name in row)]))
    cells = {name: pd.Series([row.get(name) for row in rows], dtype=object) for name in names}
    return pd.DataFrame(cells).astype(_TURN_TYPES)


def read_codes(paths: CodesSource, options: ReadOptions | None = None) -> Codes:
    """Read files of codes: samples, review journals, Label Studio exports, plain tables and coded transcripts.

    `options` name the columns of transcripts where they are not found. Raises InputError for an unknown code, and
    if no turn is settled. Ties are logged as a warning.
    """
    return codes_of(list_sources(path_list(paths), options or ReadOptions()), options)


def codes_of(sources: list[Source], options: ReadOptions | None = None) -> Codes:
    """`read_codes` for sources that are already listed."""
    ballot = _Ballot()
    for source in sources:
        for vote in file_votes(source, options):
            ballot.add(vote, source)
    cast = {key: votes for key, votes in ballot.votes.items() if votes}
    settled, tied = [], []
    for key, votes in cast.items():
        row = _settle(key, list(votes.values()))
        if row["code"] is None:
            tied.append(row | {"votes": ", ".join(f"{coder}: {vote.code}" for coder, vote in votes.items())})
        else:
            settled.append(row)
    files = tuple(source.name for source in sources)
    if tied:
        shown = "; ".join(f"{row['conversation_id']!r} turn {row['turn']} ({row['votes']})" for row in tied[:5])
        more = f"; and {len(tied) - 5} more" if len(tied) > 5 else ""
        log.warning(
            "Left out %d turn(s) on which the coders tie; another code settles each: %s%s", len(tied), shown, more
        )
    if not settled:
        cause = "the coders tie on every turn" if tied else "holds no codes; put NP, FR or MN in a `code` column"
        raise InputError(f"{', '.join(files[:3])}: {cause}")
    every = [(*key, coder, v.code, v.refuses, v.location) for key, votes in cast.items() for coder, v in votes.items()]
    by_coder = pd.DataFrame(every, columns=_VOTE_COLUMNS).astype({"refuses": "boolean"})
    return Codes(_frame(settled), by_coder, _frame(tied, ["votes"]), len(ballot.blank - cast.keys()), files)
