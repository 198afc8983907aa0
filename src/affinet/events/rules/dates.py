"""Columns of dates written as text, in any mix of forms.

A column has few shapes, such as "00/00/0000 0:00". Each shape is parsed once, which gives the places of
its digits, and then all the cells of that shape are read together.
"""

import re
from collections.abc import Iterator
from functools import cache
from time import time_ns
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from affinet.events.arrow import Mask, compute, content, lengths, numbers
from affinet.events.instants import DAY, NOT_A_DATE, SECOND, UNREAD
from affinet.events.reading import Reading
from affinet.events.rules.decimals import NULL_WORDS
from affinet.events.table import option

Micros = npt.NDArray[np.int64]

INVALID = np.iinfo(np.int64).min

_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NUMBERS = {name[:size]: n for n, name in enumerate(_MONTHS, 1) for size in (3, 9)} | {"sept": 9}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_CLOCK = (
    r"(?P<hour>00?)(?::(?P<minute>00)(?::(?P<second>00)(?:[.,](?P<fraction>0+))?)?)?"
    r"(?:\s*(?P<half>[ap])\.?m\.?)?"
)
_OFFSET = r"(?P<sign>[+-])(?P<zone_hour>00)(?::?(?P<zone_minute>00)(?::(?P<zone_second>00))?)?"
_ZONE = rf"\s*(?:z|utc|gmt)?(?:{_OFFSET})?"
_TIME = rf"(?:(?:t|,?\s+(?:at )?){_CLOCK}{_ZONE}(?: utc|(?<=[+-]0000) \([a-z ]+\))?)?"
_NAME, _DAY, _YEAR = r"(?P<name>[a-z]{3,9})\.?", r"(?P<day>00?)(?:st|nd|rd|th)?", r"(?P<year>0000|00)"
_FORMS = [
    re.compile(form)
    for form in (
        rf"(?P<year>0000)[-/.](?P<month>00?)[-/.](?P<day>00?){_TIME}",
        rf"(?P<first>00?)[-/.] ?(?P<middle>00?)[-/.] ?{_YEAR}{_TIME}",
        rf"{_WEEKDAY}{_DAY}\.?[-/ ]{_NAME},?[-/ ]{_YEAR}{_TIME}",
        rf"{_WEEKDAY}{_NAME} +{_DAY},? {_YEAR}{_TIME}",
        rf"{_WEEKDAY}{_NAME} +{_DAY} {_CLOCK}{_ZONE} (?P<year>0000)",
        r"(?P<year>0000)(?P<month>00)(?P<day>00)t(?P<hour>00)(?P<minute>00)"
        rf"(?:(?P<second>00)(?:[.,](?P<fraction>0+))?)?{_ZONE}",
    )
]
_NUMBER = re.compile(r"[+-]?[0.,][0.,'\s]*(?:e[+-]?0+)?")
_TO_SHAPE = bytes.maketrans(b"123456789\xe2\x80\xaf", b"000000000   ")  # Apple's narrow space, too
_SLICE = 1 << 16
_LONGEST = 100


class Dates(NamedTuple):
    """`micros` is 0 wherever a cell is not `dated`. Those that are `numeric` are left to the caller."""

    micros: Micros
    dated: Mask
    numeric: Mask


@cache
def _month_starts() -> Micros:
    """Return the day, counted from 1970, on which each month from the year 0 starts."""
    months = np.arange(-1970 * 12, (10_000 - 1970) * 12 + 1).astype("datetime64[M]")
    return months.astype("datetime64[D]").astype(np.int64)


def from_calendar(year: Micros, month: Micros, day: Micros) -> Micros:
    """Return each day's midnight, or `INVALID` where there is no such day."""
    starts, following = _month_starts(), year * 12 + month
    days = starts.take(following - 1, mode="clip") + day - 1
    real = (
        (year >= 1) & (month >= 1) & (month <= 12) & (day >= 1) & (days < starts.take(following, mode="clip"))
    )
    return np.where(real, days * DAY, INVALID)


def read_dates(column: pa.Array, reading: Reading) -> Dates:
    """Read trimmed text. Whether the day or the month comes first is decided once, for all cells."""
    micros, (dated, numeric, ordered) = np.zeros(len(column), np.int64), np.zeros((3, len(column)), np.bool_)
    by_order: dict[str, Micros] = {}
    for shape, rows, digits in _shapes(column):
        if shape in NULL_WORDS:
            continue
        if found := _parse(shape):
            values = _Fields(found, digits).values()
            if shape.startswith("0000-00-00"):  # MySQL's date of zeros is its null.
                filled = (digits > ord("0"))[:, :10].any(axis=1)
                rows, values = rows[filled], {order: value[filled] for order, value in values.items()}
            dated[rows], ordered[rows] = True, "" not in values
            for order, value in values.items():
                if order and order not in by_order:
                    by_order[order] = np.full(len(column), INVALID)
                (by_order[order] if order else micros)[rows] = value
        elif _NUMBER.fullmatch(shape):
            numeric[rows] = True
        else:
            for row in rows:
                reading.reject(int(row), UNREAD)
    if by_order:
        np.copyto(micros, _decide(by_order, ordered, reading), where=ordered)
    invalid = micros == INVALID
    reading.refuse(invalid, NOT_A_DATE)
    micros[invalid] = 0
    return Dates(micros, dated & ~invalid, numeric)


def _shapes(column: pa.Array) -> Iterator[tuple[str, Micros, npt.NDArray[np.uint8]]]:
    """Yield a shape, rows that have it, and their bytes as a matrix. Earlier rows' shapes come first."""
    for start in range(0, len(column), _SLICE):
        cells = column.slice(start, _SLICE).fill_null("")
        data, offsets = content(cells), np.cumsum(np.append(0, lengths(cells)))
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data.lower().translate(_TO_SHAPE))]
        shapes = compute().dictionary_encode(pa.Array.from_buffers(pa.large_binary(), len(cells), buffers))
        codes = numbers(shapes.indices, np.int32)
        groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        for shape, rows in zip(shapes.dictionary.to_pylist(), groups, strict=True):
            shape = shape if len(shape) <= _LONGEST else b"?"
            windows = np.lib.stride_tricks.sliding_window_view(np.frombuffer(data, np.uint8), len(shape))
            yield shape.decode("latin-1"), rows + start, windows[offsets[rows]]


def _parse(shape: str) -> re.Match[str] | None:
    for form in _FORMS:
        if (found := form.fullmatch(shape)) and found.groupdict().get("name", "may") in _MONTH_NUMBERS:
            return found
    return None


class _Fields:
    """The numbers in cells of one shape."""

    def __init__(self, found: re.Match[str], digits: npt.NDArray[np.uint8]) -> None:
        self._found, self._groups, self._digits = found, found.groupdict(), digits

    def values(self) -> dict[str, Micros]:
        """Return the times under each order that the shape allows; under "" if it leaves no choice."""
        if "first" in self._groups:
            first, middle, year = self._number("first"), self._number("middle"), self._year("year")
            days = {"dmy": from_calendar(year, middle, first), "mdy": from_calendar(year, first, middle)}
            if len(self._groups["first"]) == len(self._groups["year"]) == 2:
                early = from_calendar(self._year("first"), middle, self._number("year"))
                days["ymd"] = np.where(early > time_ns() // 1000 + DAY, INVALID, early)
        else:
            month = self._number("month") + _MONTH_NUMBERS.get(self._groups.get("name", ""), 0)
            days = {"": from_calendar(self._year("year"), month, self._number("day"))}
        clock, real = self._clock()
        return {order: np.where(real & (day != INVALID), day + clock, INVALID) for order, day in days.items()}

    def _number(self, name: str) -> Micros:
        """Return the value of a group's first six digits, or zero if the shape lacks it."""
        value = np.zeros(len(self._digits), np.int64)
        if self._groups.get(name):
            for place in range(*self._found.span(name))[:6]:
                value *= 10
                value += self._digits[:, place] - ord("0")
        return value

    def _year(self, name: str) -> Micros:
        year = self._number(name)
        return year if len(self._groups[name]) == 4 else year + np.where(year < 69, 2000, 1900)  # As POSIX

    def _clock(self) -> tuple[Micros, Mask]:
        hour, minute, second = map(self._number, ("hour", "minute", "second"))
        real = (hour < 24) & (minute < 60) & (second < 60)
        if half := self._groups.get("half"):
            real &= hour <= 12
            hour = hour % 12 + 12 * (half == "p")
        seconds = hour * 3600 + minute * 60 + second
        if sign := self._groups["sign"]:
            hour, minute, second = map(self._number, ("zone_hour", "zone_minute", "zone_second"))
            real &= (hour < 24) & (minute < 60)
            seconds -= (hour * 3600 + minute * 60 + second) * (1 if sign == "+" else -1)
        scale = 10 ** max(0, 6 - len(self._groups["fraction"] or ""))
        return seconds * SECOND + self._number("fraction") * scale, real


def _decide(by_order: dict[str, Micros], ordered: Mask, reading: Reading) -> Micros:
    """Return the times under the one order that reads every cell which any order reads."""
    reads = {order: values != INVALID for order, values in by_order.items()}
    readable = np.logical_or.reduce(list(reads.values()))
    if chosen := reading.options.date_order:
        values = by_order.get(chosen, np.full(len(ordered), INVALID))
        reading.refuse(readable & (values == INVALID), f"is not a date with the {_ORDERS[chosen]}")
        return values
    fitting = [order for order in reads if np.array_equal(reads[order], readable)]
    if not fitting:
        usual = max(reads, key=lambda order: reads[order].sum())
        cause = f"does not have the {_ORDERS[usual]}, as other rows do: fix it, read such files one at a time"
        reading.ask(
            readable & ~reads[usual], f"{cause}, or pass {option('date_order', usual)} and --skip-bad"
        )
    for other in fitting[1:]:
        if (differs := by_order[other] != by_order[fitting[0]]).any():
            ways = " or the ".join(_ORDERS[order] for order in fitting)
            reading.refuse(ordered & ~readable, NOT_A_DATE)
            reading.ask(differs, f"is ambiguous, with the {ways}: pass {option('date_order', *fitting)}")
    reading.note(f"dates have the {_ORDERS[fitting[0]]}")
    return by_order[fitting[0]]
