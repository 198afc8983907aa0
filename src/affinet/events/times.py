"""The rules for a column of times."""

import time
from bisect import bisect_right
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from affinet.events.arrow import STRING, Mask, compute, from_numbers, given, numbers
from affinet.events.columns import NULL_WORDS
from affinet.events.instants import (
    DAY,
    EARLIEST,
    NOT_A_DATE,
    OUT_OF_RANGE,
    SECOND,
    TICKS_PER_SECOND,
    UNIT_BOUNDS,
    UNIT_NAMES,
    USE_ISO,
    parse_date,
    parse_number,
)
from affinet.events.problems import CellError, refuse, warn_once

Micros = npt.NDArray[np.int64]

_ARROW_TICKS = dict(zip(("s", "ms", "us", "ns"), TICKS_PER_SECOND, strict=True))
_FUTURE = "is more than a day ahead of this computer's clock: check its unit and its year"
_BULK_ROWS = 32  # Below this, parsing in Python is quicker than Arrow's calls.
_YEARS = (1900, 2100)
_COMPACT_DATES = (1900_00_00, 2100_00_00)
_SPREADSHEET_DAYS = (36_526, 51_136)  # 2000 to 2039


def read_times(column: pa.Array) -> pa.Array:
    """Return int64 microseconds since 1970, UTC, none more than a day ahead of the wall clock."""
    written = column.type == STRING
    if written and len(column) >= _BULK_ROWS:
        column = _cast_in_bulk(column)
    valid = given(column) if column.null_count else None
    if column.type == STRING:
        micros, valid = _parse_each(column)
    elif pa.types.is_timestamp(column.type):
        values = numbers(column, np.int64)
        micros = _scale(values, _ARROW_TICKS[column.type.unit], *_extent(values))
    elif pa.types.is_floating(column.type):
        values = numbers(column, np.float64)
        valid = given(column) & ~np.isnan(values)
        micros = _from_epochs(np.where(valid, values, 0), written)
    else:
        micros = _from_epochs(numbers(column, np.int64), written)
    return from_numbers(micros, pa.int64(), valid)


def _cast_in_bulk(column: pa.Array) -> pa.Array:
    """Return the column as numbers or timestamps if every cell has the same form, else unchanged."""
    pc = compute()
    # Arrow also reads "0x1f" as an integer and "inf" as a float, so look before casting.
    if pc.all(pc.ascii_is_decimal(column)).as_py():
        kinds = [pa.int64()]
    elif pc.all(pc.match_substring_regex(column, r"^-?\d{1,15}(\.\d*)?$")).as_py():
        kinds = [pa.float64()]
    else:
        kinds = [pa.timestamp(unit, zone) for unit in ("us", "ns") for zone in (None, "UTC")]
    for kind in kinds:
        try:
            column.slice(0, _BULK_ROWS).cast(kind)  # A cast that fails is slow on a long column.
            return column.cast(kind)
        except pa.ArrowInvalid:
            continue
    return column


def _parse_each(column: pa.Array) -> tuple[Micros, Mask]:
    rows = len(column)
    dates, valid = np.zeros(rows, np.int64), np.ones(rows, np.bool_)
    epochs: list[int | float] = [0] * rows
    for row, cell in enumerate(column.to_pylist()):
        text = (cell or "").strip()
        number = parse_number(text)
        if number is not None:
            if not abs(number) < 2**63:
                raise CellError(row, NOT_A_DATE)
            epochs[row] = number
        elif text.lower() in NULL_WORDS:
            valid[row] = False
        else:
            try:
                dates[row] = parse_date(text)
            except ValueError as error:
                raise CellError(row, str(error)) from None
    if not any(epochs):
        return _scale(dates, SECOND, *_extent(dates)), valid
    values = np.array(epochs)
    if dates.any():
        refuse((values >= _YEARS[0]) & (values < _YEARS[1]), f"looks like a year among dates: {USE_ISO}")
    return _scale(dates, SECOND, *_extent(dates)) + _from_epochs(values, written=True), valid


def _extent(values: npt.NDArray[Any]) -> tuple[int | float, int | float]:
    # On short arrays, `argmin` costs a quarter of `min`.
    return values.item(values.argmin()), values.item(values.argmax())


def _from_epochs(values: npt.NDArray[Any], written: bool) -> Micros:
    """Scale numbers by the one unit that their size shows. Zero, which stands in for null, fits any."""
    low, high = _extent(values)
    unit = bisect_right(UNIT_BOUNDS, abs(high))
    if low < 0 or bisect_right(UNIT_BOUNDS, low) != unit:
        unit = _common_unit(values)
    _check_not_calendar(values, high, written)
    return _scale(values, TICKS_PER_SECOND[unit], low, high)


def _common_unit(values: npt.NDArray[Any]) -> int:
    sizes = np.abs(values)
    refuse((sizes < 0) | np.isinf(sizes), NOT_A_DATE)  # The lowest int64 has no absolute value.
    units = np.searchsorted(UNIT_BOUNDS, sizes, side="right")
    usual = int(np.bincount(units[values != 0]).argmax())
    odd = (units != usual) & (values != 0)
    refuse(odd, f"looks like {UNIT_NAMES[units[odd.argmax()]]}, but other rows are in {UNIT_NAMES[usual]}")
    return usual


def _check_not_calendar(values: npt.NDArray[Any], high: float, written: bool) -> None:
    """Catch dates that look like epoch numbers, which would all land in the 1970s.

    Counters and seconds from a start are valid times too, so only digits that can hardly be anything
    else are refused. The doubtful cases get a warning.
    """
    per_day = 10**4 if high > 10**11 else 1  # 202401310930 also gives the hour and minute.
    if _COMPACT_DATES[0] <= high // per_day < _COMPACT_DATES[1]:
        distinct = np.unique(values[values != 0])
        days = distinct // per_day
        month, day = np.divmod(days % 10**4, 100)
        if ((days >= _COMPACT_DATES[0]) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all():
            if written or len(distinct) > 3:
                refuse(values != 0, f"looks like a date, not an epoch: {USE_ISO}")
            _doubt("dates without hyphens")
    for (first, last), guess in ((_YEARS, "years"), (_SPREADSHEET_DAYS, "a spreadsheet's day numbers")):
        if first <= high < last and first <= values[values != 0].min() < high:
            _doubt(guess)


def _doubt(guess: str) -> None:
    warn_once(f"Some timestamps look like {guess} but are read as epoch numbers: {USE_ISO}.")


def _scale(values: npt.NDArray[Any], ticks: int, low: float, high: float) -> Micros:
    """Return a new array of microseconds. The range is checked first, so nothing overflows."""
    latest = (time.time_ns() // 1000 + DAY) * ticks // SECOND
    if high > latest:
        refuse(values > latest, _FUTURE)
    earliest = EARLIEST * ticks // SECOND
    if low < earliest:
        refuse(values < earliest, OUT_OF_RANGE)
    if values.dtype.kind == "f":
        return np.rint(values * (SECOND / ticks)).astype(np.int64)
    return values * (SECOND // ticks) if ticks <= SECOND else values // (ticks // SECOND)
