"""The rules for a column of times."""

import time
from bisect import bisect_right
from contextlib import suppress
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from affinet.events.arrow import STRING, Mask, compute, from_numbers, given, holds, matches, numbers, only
from affinet.events.instants import (
    DAY,
    EARLIEST,
    NOT_A_DATE,
    OUT_OF_RANGE,
    SECOND,
    TICKS_PER_SECOND,
    UNIT_BOUNDS,
    UNIT_NAMES,
    UNREAD,
    USE_ISO,
    parse_date,
)
from affinet.events.problems import warn_once
from affinet.events.reading import Reading
from affinet.events.rules.dates import INVALID, Micros, from_calendar, read_dates
from affinet.events.rules.decimals import plain_numbers
from affinet.events.table import option

Numbers = npt.NDArray[Any]

_UNITS = ("s", "ms", "us", "ns")
_FUTURE = "is more than a day ahead of this computer's clock: check its unit and its year"
_BULK_ROWS = 32  # Below this, parsing in Python is quicker than Arrow's calls.
_YEARS = (1900, 2100)
_COMPACT_DATES = (1900_00_00, 2100_00_00)
_SPREADSHEET_DAYS = (32_874, 51_136)  # 1990 to 2039
_SPREADSHEET_1970 = 25_569
_SPREADSHEET_ROUNDED = r"^\d([.,]\d{1,5})?E\+\d\d$"


def read_times(column: pa.Array, reading: Reading) -> pa.Array:
    """Return int64 microseconds since 1970, UTC, none more than a day ahead of the wall clock."""
    written = column.type == STRING
    if written:
        column = cast_plain(column)
    valid = given(column) if column.null_count else None
    if column.type == STRING:
        micros, valid = _from_text(column, reading)
    elif pa.types.is_timestamp(column.type):
        ticks = TICKS_PER_SECOND[_UNITS.index(column.type.unit)]
        micros = _scale(numbers(column, np.int64), ticks, reading)
    elif pa.types.is_floating(column.type):
        values = numbers(column, np.float64)
        valid = given(column) & ~np.isnan(values)
        micros = _from_numbers(np.where(valid, values, 0), written, reading)
    else:
        micros = _from_numbers(numbers(column, np.int64), written, reading)
    return from_numbers(micros, pa.int64(), valid)


def cast_plain(column: pa.Array) -> pa.Array:
    """Return the column as integers or timestamps if every cell is plainly one, else unchanged."""
    if len(column) < _BULK_ROWS:
        with suppress(ValueError):
            micros = [None if cell is None else parse_date(cell) for cell in column.to_pylist()]
            return pa.array(micros, pa.timestamp("us"))
    pc = compute()
    # Arrow also reads "0x1f" as an integer, so look before casting.
    if pc.all(pc.ascii_is_decimal(column)).as_py():
        kinds = [pa.int64()]
    else:
        kinds = [pa.timestamp("us", zone) for zone in (None, "UTC")]
    for kind in kinds:
        with suppress(pa.ArrowInvalid):
            column.slice(0, _BULK_ROWS).cast(kind)  # A cast that fails is slow on a long column.
            return column.cast(kind)
    return column


def _from_text(column: pa.Array, reading: Reading) -> tuple[Micros, Mask]:
    if not reading.from_file:  # A file's cells are trimmed block by block, which takes less memory.
        column = compute().utf8_trim_whitespace(column)
    dates = read_dates(column, reading)
    micros = _scale(dates.micros, SECOND, reading)
    if not dates.numeric.any():
        return micros, dates.dated
    column = only(column, dates.numeric)
    unit = reading.options.time_unit
    if unit is None and holds(column, b"E+") and (rounded := matches(column, _SPREADSHEET_ROUNDED)).any():
        advice = f"export it again with all its digits, or pass {option('time_unit', 'mixed')}"
        reading.ask(rounded, f"looks like an epoch that a spreadsheet has rounded: {advice}")
    column = plain_numbers(column, reading, UNREAD)
    values = numbers(column.cast(pa.float64()), np.float64)
    if np.abs(values).max() < 2**63 and not holds(column, b".", b"e", b"E"):
        values = numbers(column.cast(pa.int64()), np.int64)
    if unit is None and dates.dated.any():
        years = (values >= _YEARS[0]) & (values < _YEARS[1])
        reading.refuse(
            years, f"looks like a year among dates: {USE_ISO}, or pass {option('time_unit', 'year')}"
        )
    return micros + _from_numbers(values, True, reading), dates.dated | dates.numeric


def _extent(values: Numbers) -> tuple[int | float, int | float]:
    # On short arrays, `argmin` costs a quarter of `min`.
    return values.item(values.argmin()), values.item(values.argmax())


def _from_numbers(values: Numbers, written: bool, reading: Reading) -> Micros:
    """Scale numbers by the one unit that their size shows. Zero, which stands in for null, fits any."""
    low, high = _extent(values)
    if low <= -(2**63) or high >= 2**63:
        huge = (values <= -(2**63)) | (values > 2**63 - 1)
        reading.refuse(huge, NOT_A_DATE)
        values = np.where(huge, 0, values)
        low, high = _extent(values)
    if reading.options.time_unit:
        return _from_unit(values, reading.options.time_unit, reading)
    unit = bisect_right(UNIT_BOUNDS, abs(high))
    if low < 0 or bisect_right(UNIT_BOUNDS, low) != unit:
        units = _units(values)
        unit = int(np.bincount(units[values != 0]).argmax())
        for other in set(range(len(_UNITS))) - {unit}:
            odd = (units == other) & (values != 0)
            cause = f"looks like {UNIT_NAMES[other]}, but other rows are in {UNIT_NAMES[unit]}"
            reading.refuse(odd, f"{cause}: fix it, or pass {option('time_unit', 'mixed')}")
        values = np.where(units == unit, values, 0)
        high = values.max()
    if high:
        _check_not_calendar(values, high, written, reading)
        reading.note(f"epochs are in {UNIT_NAMES[unit]}")
    return _scale(values, TICKS_PER_SECOND[unit], reading)


def _units(values: Numbers) -> Numbers:
    return np.searchsorted(UNIT_BOUNDS, np.abs(values), side="right").astype(np.int8)


def _from_unit(values: Numbers, unit: str, reading: Reading) -> Micros:
    if unit in _UNITS:
        return _scale(values, TICKS_PER_SECOND[_UNITS.index(unit)], reading)
    if unit == "mixed":
        units = _units(values)
        parts = (np.where(units == index, values, 0) for index in range(len(_UNITS)))
        return np.sum([_scale(*pair, reading) for pair in zip(parts, TICKS_PER_SECOND, strict=True)], axis=0)
    if unit == "excel":  # Whose days hold no more than milliseconds
        millis = np.rint((values - _SPREADSHEET_1970) * (DAY / 1000))
        return _scale(np.where(values != 0, millis, 0), 1000, reading)
    micros = _from_digits(np.clip(values, 0, 10**4) * 10**4 + 101 if unit == "year" else values)
    reading.refuse((micros == INVALID) & (values != 0), NOT_A_DATE)
    return _scale(np.where(micros == INVALID, 0, micros), SECOND, reading)


def _from_digits(values: Numbers) -> Micros:
    """Read 20240131, 202401310930 or 20240131093000. Anything else is `INVALID`."""
    whole = values.astype(np.int64)
    padded = whole * np.select([whole < 10**8, whole < 10**12], [10**6, 10**2], 1)
    month, day, hour, minute, second = (padded // 10**place % 100 for place in (8, 6, 4, 2, 0))
    days = from_calendar(np.clip(padded // 10**10, 0, 10**4), month, day)
    real = (
        (whole == values) & (whole >= 10**7) & (days != INVALID) & (hour < 24) & (minute < 60) & (second < 60)
    )
    return np.where(real, days + (hour * 3600 + minute * 60 + second) * SECOND, INVALID)


def _check_not_calendar(values: Numbers, high: float, written: bool, reading: Reading) -> None:
    """Catch dates that look like epoch numbers, which would all land in the 1970s.

    Counters and seconds from a start are valid times too. A file is asked about. A program's own
    numbers get a warning, unless they can hardly be anything but dates.
    """
    if any(_COMPACT_DATES[0] <= high // per_day < _COMPACT_DATES[1] for per_day in (1, 10**4, 10**6)):
        distinct = np.unique(values[values != 0])
        # A few mistyped dates must not turn all the others into epochs.
        if (_from_digits(distinct) != INVALID).mean() > 0.5:
            _doubt(values, "a date without hyphens", "yyyymmdd", written or len(distinct) > 3, reading)
    elif _YEARS[0] <= high < _YEARS[1] and _YEARS[0] <= values[values != 0].min() < high:
        _doubt(values, "a year", "year", False, reading)
    elif _SPREADSHEET_DAYS[0] <= high < _SPREADSHEET_DAYS[1]:
        low = values[values != 0].min()
        if _SPREADSHEET_DAYS[0] <= low and (low < high or reading.from_file):
            _doubt(values, "a spreadsheet's day number", "excel", False, reading)


def _doubt(values: Numbers, guess: str, unit: str, sure: bool, reading: Reading) -> None:
    choice = option("time_unit", unit, "s")
    if sure or reading.from_file:
        reading.ask(values != 0, f"looks like {guess}, not an epoch: pass {choice}")
    warn_once(f"Timestamps that look like {guess} are read as epoch numbers. To choose, pass {choice}.")


def _scale(values: Numbers, ticks: int, reading: Reading) -> Micros:
    """Return a new array of microseconds. The range is checked first, so nothing overflows."""
    low, high = _extent(values)
    earliest, latest = EARLIEST * ticks // SECOND, (time.time_ns() // 1000 + DAY) * ticks // SECOND
    if high > latest or low < earliest:
        reading.refuse(values > latest, _FUTURE)
        reading.refuse(values < earliest, OUT_OF_RANGE)
        values = np.where((values > latest) | (values < earliest), 0, values)
    if values.dtype.kind == "f":
        return np.rint(values * (SECOND / ticks)).astype(np.int64)
    return values * (SECOND // ticks) if ticks <= SECOND else values // (ticks // SECOND)
