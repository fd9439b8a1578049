"""Times as logs and spreadsheets write them. A time without a zone is taken as UTC."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta

from labeler.turn import is_blank

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?(?:[eE]\+?\d+)?")
_GROUPED = re.compile(r"\d{1,3}(?:[,.' \u00a0\u202f]\d{3}){3,}")
_NUMERIC_DATE = re.compile(r"(?:[^\W\d]+\.?,? )?(\d{1,2})([./-]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?!\d)\.?(.*)", re.S)
_YEAR_FIRST = re.compile(r"(\d{4}) ?[./年년] ?(\d{1,2}) ?[./月월] ?(\d{1,2})[.日일]?")
_COMPACT = re.compile(r"20\d\d[01]\d[0-3]\d(?:\d{6})?")
_ZONE_HOURS = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "BST": 1}
_ZONE_HOURS |= {"CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9, "AEST": 10}
_MONTHS = {
    "Jan": "januar janvier janv enero ene gennaio gen janeiro januari jän",
    "Feb": "februar février févr febrero febbraio fevereiro fev februari",
    "Mar": "märz mär mrz mars marzo março maart mrt",
    "Apr": "avril avr abril abr aprile",
    "May": "mai mayo maggio mag maio mei",
    "Jun": "juni juin junio giugno giu junho",
    "Jul": "juli juillet juil julio luglio lug julho",
    "Aug": "août agosto ago augustus",
    "Sep": "septembre septiembre settembre set setembro",
    "Oct": "oktober okt octobre octubre ottobre ott outubro out",
    "Nov": "novembre noviembre novembro",
    "Dec": "dezember dez décembre déc diciembre dic dicembre dezembro",
}
_WORDS = {word: month for month, words in _MONTHS.items() for word in words.split()}
_WORDS |= dict.fromkeys(("de", "um", "à", "uhr"), "")


class AmbiguousDate(ValueError):
    """Day and month could be either way round."""


def parse_timestamp(value: object, order: str | None = None) -> datetime | None:
    """A UTC time, None for a blank, or ValueError. `order` is "dmy", "mdy" or "ymd", for dates like 01/02/03."""
    try:
        if isinstance(value, str):
            moment = _from_text(value.strip(), order)
        elif isinstance(value, datetime):
            moment = value
        elif isinstance(value, date):
            moment = datetime(value.year, value.month, value.day)
        elif is_blank(value) or value == 0:
            return None
        elif isinstance(value, int | float):
            moment = _from_number(value)
        else:
            raise ValueError
        return moment and (moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC))
    except AmbiguousDate:
        raise
    except (ValueError, ArithmeticError):
        raise ValueError(f"{str(value)[:40]!r} is not a date or time") from None


def infer_order(values: Iterable[object]) -> str | None:
    """The order shown by the first date with one reading, such as 25/01/2024. Failing that, dots mean day first."""
    order = None
    for value in values:
        if isinstance(value, str) and (match := _NUMERIC_DATE.match(value.strip())):
            first, second = int(match[1]), int(match[3])
            if (first > 12) != (second > 12):
                return "dmy" if first > 12 else "mdy"
            if match[2] == "." and len(match[4]) == 4:
                order = "dmy"
    return order


def _from_number(number: float) -> datetime:
    if 25_569 < number < 73_051:  # A spreadsheet's count of days, from 1970 to 2100.
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    for per_second in (1, 10**3, 10**6, 10**9):
        if 1e8 <= number / per_second < 1e10:
            return _EPOCH + timedelta(microseconds=round(number * 10**6 // per_second))
    raise ValueError


def _from_text(text: str, order: str | None) -> datetime | None:
    if text[4:5] == "-" or _COMPACT.fullmatch(text):
        try:
            return datetime.fromisoformat(f"{text[:8]}T{text[8:]}" if len(text) == 14 and text.isdigit() else text)
        except ValueError:
            pass
    if is_blank(text) or text == "0":
        return None
    if _GROUPED.fullmatch(text):
        text = re.sub(r"\D", "", text)
    if _NUMBER.fullmatch(text):
        return _from_number(int(text) if text.isdigit() else float(text.replace(",", ".")))
    if len(text) > 80:
        raise ValueError
    text = " ".join(text.split())
    if match := _NUMERIC_DATE.match(text):
        text = f"{_numeric_date(match, order)} {match[5].lstrip(',T ')}".strip()
    elif match := _YEAR_FIRST.match(text):
        text = f"{date(*map(int, match.groups()))} {text[match.end() :].strip()}".strip()
    try:
        return datetime.fromisoformat(text) if text[4:5] == "-" else _from_words(text)
    except ValueError:
        return _from_words(text)


def _numeric_date(match: re.Match[str], order: str | None) -> date:
    first, second, year = int(match[1]), int(match[3]), int(match[4])
    if order == "ymd" and year < 100:
        return date(2000 + first, second, year)
    if order not in ("dmy", "mdy"):
        if first != second and max(first, second) <= 12:
            raise AmbiguousDate(
                f"in {match[0]!r} the day could come first or second; add --date-order dmy or --date-order mdy"
            )
        order = "dmy" if first > 12 else "mdy"
    day, month = (first, second) if order == "dmy" else (second, first)
    return date(year + 2000 if year < 100 else year, month, day)


def _from_words(text: str) -> datetime:
    from dateutil import parser

    text = re.sub(r"\(.*\)$|\[.*\]$", "", text)
    text = re.sub(r"(?:GMT|UTC) ?(?=[+-]\d)", " ", text)  # dateutil would read GMT+1 with the POSIX sign.
    text = re.sub(r"[^\W\d]+", lambda word: _WORDS.get(word[0].lower(), word[0]), text)
    zones = {name: hours * 3600 for name, hours in _ZONE_HOURS.items()}
    try:
        with warnings.catch_warnings(action="error"):  # It only warns about a zone that it does not know.
            # It fills what is missing from the default, so two defaults expose a partial date.
            one, two = (parser.parse(text, default=datetime(2000 + n, n, n), tzinfos=zones) for n in (1, 3))
    except (Warning, TypeError, IndexError):
        raise ValueError from None
    if one != two:
        raise ValueError
    return one
