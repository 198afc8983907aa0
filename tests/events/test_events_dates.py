"""Dates as people write them, and numbers that stand for dates."""

from datetime import UTC, datetime, timedelta

import pytest
from events_support import read, refusal
from hypothesis import given, settings
from hypothesis import strategies as st

from affinet import InputError
from affinet.events import DAY, SECOND

MOMENT = 1_706_736_600 * SECOND  # 2024-01-31 21:30 UTC
MIDNIGHT = MOMENT // DAY * DAY


def rows(cells):
    return [{"item_id": 1, "timestamp": cell} for cell in cells]


def times(cells, **options):
    return read(rows(cells), "items", **options)["timestamp"]


def micros(moment):
    return (moment.replace(tzinfo=UTC) - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)


@pytest.mark.parametrize(
    "cell",
    [
        "31/01/2024 21:30",
        "31.1.24, 21:30:00",
        "1/31/2024 9:30 PM",
        "1/31/24 9:30\u202fp.m.",
        "31-Jan-24 21:30",
        "January 31st, 2024 at 9:30 pm",
        "Wed, 31 Jan 2024 22:30:00 +0100",
        "Wed Jan 31 21:30:00 +0000 2024",
        "Wed Jan 31 2024 16:30:00 GMT-0500 (Eastern Standard Time)",
        "1706736600,0",
        "1,706,736,600",
    ],
)
def test_spellings(cell):
    assert times([cell, "", "NULL", "0000-00-00 00:00:00"]) == [MOMENT, None, None, None]


@pytest.mark.parametrize(
    "cell", ["2024-01-31 21:30 PST", "2024-01-31 21:30 (PST)", "31/01/2024 25:00", "13:00 PM", "30 Feb 2024"]
)
def test_what_cannot_be_read_is_refused(cell):
    assert "row 1" in refusal(rows([cell]), "items")


def test_one_cell_settles_the_order_of_all():
    second_of_january = micros(datetime(2024, 1, 2))
    assert times(["02/01/2024"] * 50 + ["31/01/2024"]) == [second_of_january] * 50 + [MIDNIGHT]
    assert times(["01/02/2024", "01/31/2024"]) == [second_of_january, MIDNIGHT]
    assert times(["01/01/1970"]) == [0]
    assert "row 3" in refusal(rows(["31/01/2024", "30/01/2024", "01/31/2024"]), "items")


def test_two_digit_years():
    assert "--date-order dmy or --date-order mdy or --date-order ymd" in refusal(rows(["01/02/03"]), "items")
    found = [times(["01/02/03"], date_order=order)[0] for order in ("dmy", "mdy", "ymd")]
    assert found == [micros(datetime(*day)) for day in ((2003, 2, 1), (2003, 1, 2), (2001, 2, 3))]
    assert times(["31/12/99"]) == [micros(datetime(1999, 12, 31))]


def test_skipping_rows_settles_no_question(write):
    assert "ambiguous" in refusal(rows(["2024-01-01", "01/02/2024"]), "items", skip_bad=True)


@pytest.mark.parametrize(
    ("cells", "unit", "expected"),
    [
        (["20240131"], "yyyymmdd", [MIDNIGHT]),
        (["202401312130"], "yyyymmdd", [MOMENT]),
        (["20240131213000"], "yyyymmdd", [MOMENT]),
        (["45322.8958333333", "45322"], "excel", [MOMENT, MIDNIGHT]),
        (["1970", "1971"], "year", [0, 365 * DAY]),
        (["1970", "1971"], "s", [1970 * SECOND, 1971 * SECOND]),
        (["1706736600", "1706736600000"], "mixed", [MOMENT, MOMENT]),
        (["1.70674E+12"], "mixed", [1_706_740_000 * SECOND]),
    ],
)
def test_numbers_with_two_readings_need_a_unit(write, cells, unit, expected):
    path = write("item_id,timestamp\n" + "".join(f"a,{cell}\n" for cell in cells))
    assert f"--time-unit {unit}" in refusal(path, "items")
    assert read(path, "items", time_unit=unit)["timestamp"] == expected


FORMS = [
    ("dmy", "%d/%m/%Y %H:%M:%S"),
    ("dmy", "%d.%m.%y %H:%M:%S"),
    ("mdy", "%m/%d/%Y %I:%M:%S %p"),
    ("mdy", "%m-%d-%y %H:%M:%S.%f"),
    ("ymd", "%y/%m/%d %H:%M:%S"),
    ("ymd", "%d %B %Y %H:%M:%S"),
    ("dmy", "%Y/%m/%d %H:%M:%S+00"),
]


@settings(max_examples=300)
@given(
    st.lists(st.datetimes(datetime(1969, 1, 1), datetime(2024, 1, 1)), min_size=1, max_size=4),
    st.sampled_from(FORMS),
)
def test_a_column_is_read_rightly_or_asked_about(moments, form):
    order, pattern = form
    moments = moments if "%f" in pattern else [moment.replace(microsecond=0) for moment in moments]
    cells, expected = [moment.strftime(pattern) for moment in moments], list(map(micros, moments))
    assert times(cells, date_order=order) == expected
    try:
        outcome = times(cells)
    except InputError as error:
        outcome = str(error)
    assert outcome == expected or f"--date-order {order}" in outcome


pieces = [
    "0",
    "1",
    "13",
    "2024",
    "99999999999",
    "-",
    "/",
    ".",
    ",",
    ":",
    " ",
    "T",
    "+",
    "e",
    "Jan",
    "pm",
    "é",
]


@settings(max_examples=400)
@given(
    st.lists(st.lists(st.sampled_from(pieces), max_size=9).map("".join), min_size=1, max_size=3),
    st.sampled_from([None, "s", "ns", "mixed", "yyyymmdd", "year", "excel"]),
    st.booleans(),
)
def test_any_text_is_read_or_refused(tmp_path_factory, cells, unit, skip_bad):
    try:
        found = times(
            cells, time_unit=unit, skip_bad=skip_bad, rejects=tmp_path_factory.getbasetemp() / "any"
        )
    except InputError:
        return
    assert skip_bad or len(found) == len(cells)
    assert all(one is None or -719_162 * DAY <= one <= micros(datetime.now()) + 2 * DAY for one in found)
