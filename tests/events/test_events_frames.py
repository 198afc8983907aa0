"""Frames and lists of dicts, and the rules for ids, weights and tags."""

import logging
import re
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from affinet.base.errors import InputError
from affinet.events import DAY, Batch, as_id, as_ids, read_batch
from affinet.events.schema import MAX_ID_BYTES, MAX_TAGS, MAX_TEXT_BYTES

BIG = 1234567890123456789


def item_column(name, values):
    return read_batch(items=[{"item_id": "i", name: value} for value in values]).items[name].to_pylist()


def weights(values):
    table = read_batch([{"user_id": 1, "item_id": 1, "weight": value} for value in values]).interactions
    assert table["weight"].type == pa.float32()
    return table["weight"].to_pylist()


def test_nothing_given():
    assert read_batch() == read_batch([], pd.DataFrame(), pl.DataFrame(), pa.table({})) == Batch()


def test_types_and_keys_that_differ():
    batch = read_batch(
        [{"user_id": 7, "item_id": "a", "kind": ""}, {"item_id": "b", "user_id": "007", "timestamp": 0}],
        items=iter(
            [{"item_id": "a", "text": "", "audience": "", "author_id": "", "tags": "", "entities": []}]
        ),
    )
    assert batch.rows == 3
    assert batch.interactions.to_pydict() == {
        "user_id": ["7", "007"],
        "item_id": ["a", "b"],
        "timestamp": [None, 0],
        "kind": [None, None],
    }
    assert batch.items.to_pylist() == [
        {"item_id": "a", "author_id": None, "text": "", "audience": "", "tags": [], "entities": []}
    ]
    assert batch.items.schema.types == [pa.large_string()] * 4 + [pa.large_list(pa.large_string())] * 2


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table,
        lambda table: table.to_batches()[0],
        lambda table: pa.concat_tables([table[:1], table[1:]]),
        lambda table: table.to_reader(),
        lambda table: table.to_pylist(),
        lambda table: table.to_pandas(),
        lambda table: table.to_pandas().astype(object),
        lambda table: table.to_pandas().convert_dtypes(),
        lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
        lambda table: table.to_pandas().astype({"item_id": "category", "author_id": "category"}),
        lambda table: table.to_pandas().set_index("item_id"),
        lambda table: table.to_pandas().set_axis([9, 9, 4]),
        pl.from_arrow,
        lambda table: pl.from_arrow(table).lazy(),
        lambda table: pl.from_arrow(table).cast({"item_id": pl.Categorical, "author_id": pl.Int128}),
    ],
)
def test_every_frame_agrees(convert):
    table = pa.table(
        {
            "item_id": ["skipped", "007", "NA", "7"],
            "timestamp": pa.array([5, 86_400_000, None, 0], pa.timestamp("ms", "Asia/Tokyo")),
            "author_id": [1, 7, None, 8],
            "text": ["x", "", None, "é"],
            "tags": [["x"], [" a ", None, ""], None, []],
        }
    )
    assert read_batch(items=convert(table[1:])).items.to_pydict() == {
        "item_id": ["007", "NA", "7"],
        "timestamp": [DAY, None, 0],
        "author_id": ["7", None, "8"],
        "text": ["", None, "é"],
        "tags": [["a"], None, []],
    }


@pytest.mark.parametrize(
    ("series", "expected"),
    [
        (pd.Series([7, "007", BIG, 8.0, pd.NA], dtype=object), ["7", "007", str(BIG), "8", None]),
        (pd.Series([BIG, "a", None], dtype="category"), [str(BIG), "a", None]),
        (pd.Series(pd.Categorical.from_codes([0, -1], [BIG])), [str(BIG), None]),
        (pd.Series([2**64 - 1], dtype="uint64"), [str(2**64 - 1)]),
        (pd.Series([7, None], dtype="float32"), ["7", None]),
        (pd.Series([np.nan, np.nan]), [None, None]),
        (pd.Series([10**30, Decimal("7.0"), np.str_("a")]), [str(10**30), "7", "a"]),
    ],
)
def test_pandas_ids(series, expected):
    assert (
        read_batch(items=pd.DataFrame({"item_id": "i", "author_id": series})).items[1].to_pylist() == expected
    )


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("item_id", "", "item_id is missing"),
        ("item_id", float("nan"), "item_id is missing"),
        ("item_id", True, "item_id True is not an id"),
        ("author_id", 1.5, "author_id 1.5 is not an id"),
        ("author_id", float(BIG), "too large to hold an id"),
        ("author_id", np.float32(2**24), "too large to hold an id"),
        ("author_id", "x" * (MAX_ID_BYTES + 1), "longer than 4,096 bytes"),
        ("text", "x" * (MAX_TEXT_BYTES + 1), "longer than"),
        ("text", ["a"], "is not text"),
        ("tags", ["a"] * (MAX_TAGS + 1), "more than 10,000"),
        ("tags", ["a", "x" * (MAX_ID_BYTES + 1)], "has a member longer"),
        ("tags", [["a"]], "is not a list of strings"),
        ("tags", '["a", "b', "is not a list of strings"),
        ("tags", "{{a,b},{c,d}}", "is not a list of strings"),
        ("timestamp", True, "timestamp True is not a date"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_cells_name_their_row(name, value, message):
    with pytest.raises(InputError, match=f"^items row 2: .*{re.escape(message)}") as caught:
        read_batch(items=[{"item_id": "a"}, {"item_id": "b", name: value}])
    assert len(str(caught.value)) < 200


def test_tags():
    assert item_column("tags", [" a | b ||", None, "[deleted]"]) == [["a", "b"], None, ["[deleted]"]]
    mixed = ["a|b", ("c|d", 7), np.array(["e"]), {"g", "f"}, float("nan"), 3]
    assert item_column("tags", mixed) == [["a", "b"], ["c|d", "7"], ["e"], ["f", "g"], None, ["3"]]


@pytest.mark.parametrize("member", [pa.string(), pa.int32(), pa.float64(), pa.null()])
def test_lists_of_nothing(member):
    table = pa.table({"item_id": [1, 2], "tags": pa.array([[None], None], pa.list_(member))})
    assert read_batch(items=table).items["tags"].to_pylist() == [[], None]


def test_numbers_as_text():
    assert item_column("text", [1984.0, 1.5, float("nan")]) == ["1984", "1.5", None]


def test_weights():
    assert weights([1, -2, None]) == [1, -2, None]
    assert weights([0.5, float("nan")]) == [0.5, None]
    assert weights([1, 0.5, None]) == [1, 0.5, None]
    assert weights([2**60, 0.5]) == [2**60, 0.5]
    assert weights([" 1e2 ", 2, Decimal("0.5"), "", "NULL"]) == [100, 2, 0.5, None, None]


@pytest.mark.parametrize("value", [float("inf"), 1e39, "1,234", "1_0", "high", True, [1]])
def test_bad_weights(value):
    with pytest.raises(InputError, match="row 2: weight"):
        weights([None, value])


def test_dates_keep_their_neighbours_hours():
    values = [date(1970, 1, 2), datetime(1970, 1, 2, 12), datetime(1970, 1, 3, tzinfo=UTC), pd.NaT]
    assert item_column("timestamp", values) == [DAY, DAY + DAY // 2, 2 * DAY, None]


def test_periods_are_not_epochs():
    frame = pd.DataFrame({"item_id": ["a"], "timestamp": pd.period_range("2024-01", periods=1, freq="M")})
    with pytest.raises(InputError, match="is not a date"):
        read_batch(items=frame)


def test_later_edits_to_a_frame_do_not_reach_the_batch():
    times = np.array([1], "datetime64[us]")
    batch = read_batch(items=pd.DataFrame({"item_id": ["a"], "timestamp": times}, copy=False))
    times[0] = 2
    assert batch.items["timestamp"].to_pylist() == [1]


@pytest.mark.parametrize("table", [7, {"item_id": "a"}, b"a.csv", [("a",)], np.zeros((1, 2))])
def test_not_a_table(table):
    with pytest.raises(InputError, match="items"):
        read_batch(items=table)


def test_unknown_columns_warn_once(caplog):
    with caplog.at_level(logging.WARNING, "affinet"):
        for _ in range(3):
            assert read_batch(items=[{"item_id": 1, "shoe size": object()}]).items.schema.names == ["item_id"]
    assert [record.name for record in caplog.records] == ["affinet"]
    assert "shoe size" in caplog.text


def test_arguments():
    assert [as_id(value, "user") for value in ("é", 7, 7.0, np.int8(7), np.float32(7))] == ["é", *"7777"]
    assert as_ids("ana", "exclude") == ["ana"]
    for values in (7, [7], {7}, np.array([7]), pd.Series([7.0]), pl.Series([7]), pa.array([7])):
        assert as_ids(values, "exclude") == ["7"]


@pytest.mark.parametrize("value", [None, True, np.True_, 1.5, float("nan"), b"a", "\ud800", object()])
def test_bad_arguments(value):
    for read in (as_id, as_ids):
        with pytest.raises(InputError, match=r"^exclude "):
            read(value, "exclude")


scalars = st.one_of(st.none(), st.booleans(), st.integers(), st.floats(), st.text(max_size=4), st.datetimes())


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    st.lists(st.integers() | st.text(min_size=1) | st.integers(-99, 99).map(float), min_size=1, max_size=5)
)
def test_a_table_and_an_argument_spell_ids_alike(values):
    assert item_column("author_id", values) == as_ids(values, "ids")


@settings(derandomize=True, deadline=None, max_examples=400)
@given(
    st.sampled_from(["author_id", "text", "timestamp", "tags", "weight"]),
    st.lists(scalars | st.lists(scalars, max_size=2), min_size=1, max_size=3),
)
def test_any_cells_are_read_or_refused(name, values):
    table = "interactions" if name == "weight" else "items"
    ids = {"user_id": 1, "item_id": 1} if name == "weight" else {"item_id": 1}
    try:
        batch = read_batch(**{table: [{**ids, name: value} for value in values]})
    except InputError:
        return
    getattr(batch, table).validate(full=True)
    assert batch.rows == len(values)
