"""One coder's code for one turn, and how it is found in a row of a table."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from labeler.errors import InputError
from labeler.output import unescape_cell
from labeler.readers.columns import Layout
from labeler.readers.options import ReadOptions
from labeler.readers.values import decoded, fold, name_text, parse_flag, parse_number
from labeler.readers.visible import visible_text
from labeler.turn import is_blank, parse_code

Record = dict[str, Any]

# The version of sample files and of the review page's journal, kept in each row under this name.
FORMAT_COLUMN = "codes_format"
FORMAT_VERSION = 1
MEASUREMENT, TRAINING = "measurement", "training"

_CODE_NAMES = ("code", "humancode", "referencecode", "goldcode", "finalcode", "humanlabel", "goldlabel", "truelabel")
_CODER_NAMES = ("coder", "annotator", "rater", "reviewer", "coderid", "annotatorid", "raterid", "codedby")
_PROBABILITY_NAMES = ("inclusionprobability", "inclusionprob", "samplingprobability")
# Any of these shows that `label` and `refuses` are a classifier's, even after other columns were dropped.
_PREDICTION_NAMES = frozenset({"labelerid", "pnp", "pfr", "pmn", "prefuses", "decidedby", "needsreview"})
_CODER_COLUMN = re.compile(r"code[ _.:-]+(?!rs?$)(\S.*)|((?:code|coder|annotator|rater)[ _-]*(?:\d+|[a-e]))", re.I)
_NOT_CODERS = re.compile(r"note|comment|source|reason|date|time|confidence|version|book|block|snippet|lang", re.I)
_MN_REFUSES = re.compile(r"(?:mn|metanarrative)(?:and|also|that)*(?:r|fr|refus\w*)|frmn")


@dataclass
class Vote:
    """A code of None is a row left blank or, in a journal, a code taken back. A `final` code overrules others."""

    location: str
    conversation_id: str | None
    turn: int | None
    code: str | None
    refuses: bool | None = None
    coder: str | None = None
    probability: float | None = None
    purpose: str = MEASUREMENT
    prompt: str | None = None
    response: str | None = None
    others: Record = field(default_factory=dict)
    given_id: bool = True
    journal: bool = False
    final: bool = False

    @property
    def turn_number(self) -> int:
        """A row that gives no number is the first turn. Some tools count from 0, which stays 0."""
        return 1 if self.turn is None else self.turn

    @property
    def keyed_by(self) -> str:
        """The finest thing that the row names: "turn", "conversation", or only its "text"."""
        if self.conversation_id is None or not self.given_id:
            return "text"
        return "conversation" if self.turn is None else "turn"


class Columns:
    """Which field of a row holds what."""

    def __init__(self, keys: tuple[str, ...]) -> None:
        self._folded = {fold(key): key for key in reversed(keys)}
        self.layout = layout = Layout(keys, ReadOptions())
        self.predictions = not _PREDICTION_NAMES.isdisjoint(self._folded)
        self.ours = FORMAT_COLUMN in keys
        label = self._folded.get("label")
        code = self._first(_CODE_NAMES)
        self.codes: dict[str, str | None] = {code: None} if code else _coder_columns(keys)
        if not self.codes and label and not (self.predictions or self.ours):
            self.codes = {label: None}
        predicted = self.predictions or (label is not None and label not in self.codes)
        self.refuses = self._first(("inputrefuses", "coderefuses") + ("refuses", "alsorefuses") * (not predicted))
        self.coder = self._first(_CODER_NAMES)
        self.probability = self._first(_PROBABILITY_NAMES)
        self.purpose = self._first(("purpose",))
        # Label Studio's flat exports put their own task number in `id`.
        self.exported = "annotation_id" in keys or "lead_time" in keys
        self.conversation = layout.first("conversation") or (None if self.exported else layout.first("id"))
        self.turn, self.turn_id = layout.first("turn"), self._first(("turnid",))
        self.prompt, self.response = layout.first("prompt"), layout.first("response")
        read = (self.refuses, self.coder, self.probability, self.purpose, self.conversation, self.turn)
        self.used = {*self.codes, *read, self.prompt, self.response, FORMAT_COLUMN}

    def _first(self, names: tuple[str, ...]) -> str | None:
        return next((self._folded[name] for name in names if name in self._folded), None)


def _coder_columns(keys: tuple[str, ...]) -> dict[str, str | None]:
    """A column for each coder, as in code_ana and code_ben, or coder1 and coder2."""
    matches = ((key, _CODER_COLUMN.fullmatch(key)) for key in keys if not _NOT_CODERS.search(key))
    return {key: match[1] or match[2] for key, match in matches if match}


@lru_cache(maxsize=256)
def columns_of(keys: tuple[str, ...]) -> Columns:
    return Columns(keys)


def is_journal(record: Record) -> bool:
    """Whether the review page wrote this row, so that a later row by the same coder replaces it."""
    return FORMAT_COLUMN in record and "coded_at" in record


def _choice(value: Any) -> Any:
    """The one choice in a cell that Label Studio wrote as a list or an object."""
    value = decoded(value)
    if isinstance(value, dict) and "choices" in value:
        value = value["choices"]
    return ("+".join(map(str, value)) or None) if isinstance(value, list) else value


def parse_answer(code: Any, refuses: Any) -> tuple[str | None, bool | None]:
    """The code and whether the turn refuses. Only MN leaves that open, to the second cell or to "MN+refuses"."""
    code = _choice(code)
    if isinstance(code, str) and _MN_REFUSES.fullmatch(fold(code)):
        return "MN", True
    parsed = parse_code(code)
    if parsed != "MN":
        return parsed, None if parsed is None else parsed == "FR"
    try:
        return parsed, parse_flag(_choice(refuses))
    except ValueError as error:
        raise ValueError(f"column 'refuses': {error}") from None


def _number(value: Any) -> float:
    """NaN for what is not a number, which then fails the caller's test of its range."""
    try:
        return math.nan if (number := parse_number(value)) is None else number
    except ValueError:
        return math.nan


def _turn(value: Any) -> int | None:
    if is_blank(value):
        return None
    if not (_number(value).is_integer() and 0 <= _number(value) < 2**31):
        raise ValueError(f"turn {str(value)[:40]!r} is not a whole number")
    return int(_number(value))


def _probability(value: Any) -> float | None:
    if is_blank(value):
        return None
    if not 0 < _number(value) <= 1:
        raise ValueError(f"inclusion probability {str(value)[:40]!r} is not above 0 and at most 1")
    return _number(value)


def _purpose(value: Any, ours: bool) -> str:
    if fold(value) in (TRAINING, "train"):
        return TRAINING
    if ours and not is_blank(value) and fold(value) != MEASUREMENT:
        raise ValueError(f"purpose {str(value)[:40]!r} is neither {MEASUREMENT} nor {TRAINING}")
    return MEASUREMENT


def _check_version(value: Any) -> None:
    if not is_blank(value) and not _number(value) <= FORMAT_VERSION:
        raise ValueError(
            f"has format {str(value)[:20]}, but this version reads format {FORMAT_VERSION}; upgrade labeler"
        )


def _text(value: Any) -> str | None:
    return None if value is None or value == "" else str(value)


def _key(record: Record, columns: Columns) -> tuple[str | None, int | None]:
    name, turn = name_text(record.get(columns.conversation or "")), _turn(record.get(columns.turn or ""))
    if name is None or turn is None:
        head, _, tail = str(record.get(columns.turn_id or "") or "").rpartition(":")
        if head and tail.isdecimal():
            return head, int(tail)
        if turn is None and name is not None and tail.isdecimal():
            return name, int(tail)
    return name, turn


def row_votes(location: str, record: Record, *, spreadsheet: bool = False) -> list[Vote]:
    """A vote for each code column of the row, blank or not. In a `spreadsheet` of ours, cells were escaped."""
    columns = columns_of(tuple(record))
    if spreadsheet and (columns.ours or columns.predictions):
        record = {key: unescape_cell(cell) if type(cell) is str else cell for key, cell in record.items()}

    def cell(key: str | None) -> Any:
        return None if key is None else record[key]

    try:
        _check_version(record.get(FORMAT_COLUMN))
        name, turn = _key(record, columns)
        purpose = _purpose(cell(columns.purpose), columns.ours)
        probability = None if purpose == TRAINING else _probability(cell(columns.probability))
        answers = [(coder, *parse_answer(record[key], cell(columns.refuses))) for key, coder in columns.codes.items()]
    except ValueError as error:
        raise InputError(f"{location}: {error}") from None
    response = _text(cell(columns.response))
    if response is not None and not (columns.ours or columns.predictions):
        response = visible_text(response)[0]
    others = {key: value for key, value in record.items() if key not in columns.used}
    for role in ("domain", "model"):
        if (key := columns.layout.first(role)) and key in others:
            others[role] = name_text(others.pop(key))
    shared = (probability, purpose, _text(cell(columns.prompt)), response, others)
    journal = is_journal(record)
    return [
        Vote(location, name, turn, code, refuses, coder or name_text(cell(columns.coder)), *shared, journal=journal)
        for coder, code, refuses in answers or [(None, None, None)]
    ]
