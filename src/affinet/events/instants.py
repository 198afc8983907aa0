"""Single times, as microseconds since 1970 in UTC."""

import re
from bisect import bisect_right
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np

from affinet.base.errors import InputError
from affinet.events.problems import show

SECOND = 1_000_000
DAY = 86_400 * SECOND
EARLIEST = -719_162 * DAY  # The years 1 to 9999, which `datetime` can print.
LATEST = 2_932_897 * DAY - 1

# Each bound is the year 5138 in the unit below it and 1973 in the unit above.
UNIT_BOUNDS = (10**11, 10**14, 10**17)
UNIT_NAMES = ("seconds", "milliseconds", "microseconds", "nanoseconds")
TICKS_PER_SECOND = (1, 10**3, 10**6, 10**9)

NOT_A_DATE = "is not a date"
OUT_OF_RANGE = "is outside the years 1 to 9999"
USE_ISO = "write dates year first, as in 2024-01-31 or 2024-01-31T09:30:00Z"
UNREAD = f"{NOT_A_DATE}: use epoch numbers, or {USE_ISO}"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)

_NUMBER = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
# `fromisoformat` alone takes any separator, so it would read "2024-01-31-05:00" as five o'clock.
_ISO = re.compile(
    r"(?:\d{4}-\d\d-\d\d(?:[T ]\d\d(?::\d\d(?::\d\d(?:[.,]\d+)?)?)?(?:Z|[+-]\d\d(?::?\d\d){0,2})?)?"
    r"|\d{8}T\d{4}(?:\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d(?::?\d\d)?)?)",
    re.ASCII,
)
_YEAR_FIRST = re.compile(
    r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)"
    r"(?:(?:T|\s+)(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?)\s*(?:Z|UTC|GMT|([+-]\d\d(?::?\d\d)?)(?: UTC)?)?)?",
    re.ASCII | re.IGNORECASE,
)
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d{2,4}\b", re.ASCII)


def _parse_number(text: str) -> int | float | None:
    """Return the number that `text` spells, or None. Whole numbers keep every digit."""
    if len(text) < 20 and text.isascii() and text.isdigit():
        return int(text)
    if not _NUMBER.fullmatch(text):
        return None
    return int(text) if len(text) <= 20 and text[1:].isdigit() and text[0] in "+-" else float(text)


def parse_date(text: str) -> int:
    """Return the time that a year-first date spells, or raise `ValueError` with the cause."""
    if not _ISO.fullmatch(text):
        match = _YEAR_FIRST.fullmatch(text)
        if not match:
            raise ValueError(_why_unread(text))
        year, month, day, hour, rest, zone = match.groups("")
        text = f"{year}-{month:0>2}-{day:0>2}T{hour:0>2}{rest}{zone}"
    try:
        return from_datetime(datetime.fromisoformat(text))
    except ValueError:
        raise ValueError(NOT_A_DATE) from None


def _why_unread(text: str) -> str:
    match = _YEAR_LAST.match(text)
    if not match:
        return UNREAD
    low, high = sorted(map(int, match.groups()))
    if not (1 <= low <= 12 and high <= 31):
        return NOT_A_DATE
    if high <= 12:
        return f"is ambiguous, since the day or the month may come first: {USE_ISO}"
    return f"is not an ISO 8601 date: {USE_ISO}"


def from_datetime(moment: datetime) -> int:
    return (moment - (_NAIVE_EPOCH if moment.utcoffset() is None else _EPOCH)) // _MICROSECOND


def _from_epoch(number: int | float) -> int:
    if not abs(number) < 2**63:
        raise ValueError(NOT_A_DATE)
    ticks = TICKS_PER_SECOND[bisect_right(UNIT_BOUNDS, abs(number))]
    return number * SECOND // ticks if isinstance(number, int) else round(number * (SECOND / ticks))


def time_text(value: object) -> str:
    """Return any kind of time as text that spells a number or an ISO 8601 date."""
    if isinstance(value, str):
        return value
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, np.datetime64):
        return str(value.astype("datetime64[us]"))
    if isinstance(value, int | np.integer) and not isinstance(value, bool | np.timedelta64):
        return str(int(value))
    if isinstance(value, float | np.floating | Decimal):
        return repr(float(value))
    raise ValueError(NOT_A_DATE)


def _to_micros(value: object) -> int:
    if type(value) is int or type(value) is float:
        return _from_epoch(value)
    text = time_text(value).strip()
    number = None if text[4:5] == "-" and text[3].isdigit() else _parse_number(text)
    return parse_date(text) if number is None else _from_epoch(number)


def as_time(value: object, name: str = "at") -> int:
    """Return the argument `name` in microseconds since 1970, UTC.

    Takes an epoch number, whose size gives its unit, an ISO 8601 string, or a date or time object.
    A time with no zone is UTC.
    """
    try:
        micros = _to_micros(value)
    except ValueError as error:
        raise InputError(f"{name} {show(value)} {error}") from None
    if not EARLIEST <= micros <= LATEST:
        raise InputError(f"{name} {show(value)} {OUT_OF_RANGE}")
    return micros
