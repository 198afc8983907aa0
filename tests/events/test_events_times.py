"""Times, alone and in columns. Long columns take another path than short ones, so both are tried."""

import logging
import time
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from affinet.base.errors import InputError
from affinet.events import DAY, SECOND, as_time, read_batch
from affinet.events.problems import warn_once

MOMENT = 1_706_693_400  # 2024-01-31 09:30 UTC
both_paths = pytest.mark.parametrize("copies", [1, 40])


def column(values):
    return read_batch(items=[{"item_id": 1, "timestamp": value} for value in values]).items[1].to_pylist()


@both_paths
@pytest.mark.parametrize(
    "value",
    [
        *(form(MOMENT * 1000**unit) for unit in range(4) for form in (int, str, float, np.int64)),
        f" {MOMENT}.0 ",
        "1.7066934e9",
        "2024-01-31T09:30:00Z",
        "2024-01-31 09:30",
        "2024-01-31 09:30:00+00",
        "2024-01-31T09:30:00.000000001",
        "2024-01-31 15:00:00 +0530",
        "2024-01-31 09:30:00 UTC",
        "2024/1/31 9:30",
        "20240131T093000Z",
        datetime(2024, 1, 31, 9, 30),
        datetime.fromisoformat("2024-01-31T10:30+01:00"),
        np.datetime64("2024-01-31T09:30"),
        pd.Timestamp("2024-01-31 10:30", tz="Europe/Paris"),
    ],
)
def test_spellings(value, copies):
    assert as_time(value) == MOMENT * SECOND
    assert column([value, None] * copies) == [MOMENT * SECOND, None] * copies


def test_small_numbers_are_seconds():
    assert column([0, 1, 2.5, -1]) == [0, SECOND, 2_500_000, -SECOND]
    assert column([0, MOMENT * 1000]) == [0, MOMENT * SECOND]


def test_dates():
    assert as_time(date(1970, 1, 2)) == as_time("1970-01-02") == DAY
    table = pa.table({"item_id": [1], "timestamp": [date(1970, 1, 2)]})
    assert read_batch(items=table).items[1].to_pylist() == [DAY]


@both_paths
@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        (MOMENT, MOMENT * 1000, "looks like milliseconds, but other rows are in seconds"),
        (str(MOMENT * 1000), str(MOMENT), "looks like seconds, but other rows are in milliseconds"),
        (MOMENT, 9_999_999_999, "more than a day ahead"),
        (MOMENT, -(2**63), "is not a date"),
        (1.0, float("inf"), "is not a date"),
        (1, -9 * 10**10, "outside the years"),
        ("1", "0x10", "is not a date"),
        ("1", "9" * 30, "is not a date"),
        ("2024-01-31", "2024-02-30", "is not a date"),
        ("2024-01-31", "2024-01-31-05:00", "is not a date"),
        ("2024-01-31", "2999-01-01", "more than a day ahead"),
        ("2024-01-31", "01/02/2024", "is ambiguous"),
        ("2024-01-31", "2019", "looks like a year"),
        ("2024-01-31", "20240131", "looks like a date"),
    ],
)
def test_bad_times_name_their_row(good, bad, message, copies):
    with pytest.raises(InputError, match=f"row {2 * copies + 1}: timestamp .*{message}"):
        column([good] * 2 * copies + [bad])


def test_a_day_ahead_is_the_limit():
    assert column([time.time() + 86_000])
    with pytest.raises(InputError, match="ahead"):
        column([time.time() + 87_000])
    with pytest.raises(InputError, match="ahead"):
        read_batch(items=pa.table({"item_id": [1], "timestamp": pa.array([2**62], pa.timestamp("s"))}))
    assert as_time("2999-01-01") > 0


@pytest.mark.parametrize("values", [["20240131"], ["202401310930"], [20240131, 20240201, 20230505, 19991231]])
def test_dates_without_hyphens_are_refused(values):
    with pytest.raises(InputError, match="looks like a date"):
        column(values)


@pytest.mark.parametrize("values", [[1995, 2019], [45_296, 45_400], [20240131]])
def test_doubtful_numbers_are_seconds_with_a_warning(values, caplog):
    warn_once.cache_clear()
    with caplog.at_level(logging.WARNING, "affinet"):
        assert column(values) == [value * SECOND for value in values]
    assert "are read as epoch numbers" in caplog.text


@pytest.mark.parametrize("values", [[2000], [1000, 2000], [20240131, 20240199]])
def test_counters_pass_in_silence(values, caplog):
    warn_once.cache_clear()
    assert column(values) == [value * SECOND for value in values]
    assert not caplog.records


@pytest.mark.parametrize("value", [None, True, "", "soon", "01/02/2024", float("nan"), 10**30, pd.NaT, [1]])
def test_bad_arguments(value):
    with pytest.raises(InputError, match=r"^at "):
        as_time(value)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.datetimes(datetime(1974, 1, 1), datetime(2024, 1, 1)),
    st.integers(-12 * 60, 14 * 60),
    st.sampled_from([1, 40]),
)
def test_any_moment_comes_back(naive, minutes, copies):
    moment = naive.replace(tzinfo=UTC)
    micros = (moment - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)
    local = moment.astimezone(timezone(timedelta(minutes=minutes)))
    for value in (naive, str(naive), local, local.isoformat(), micros, str(micros * 1000), micros / SECOND):
        assert as_time(value) == micros
        assert column([value] * copies) == [micros] * copies
