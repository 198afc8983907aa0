"""Files that are easy to read wrongly, or to refuse wrongly."""

import uuid
from datetime import date, time

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from events_support import pairs, read, refusal

from affinet.events.compression import zstd
from affinet.events.sources import streams

NAMES = ["user_id", "item_id"]


@pytest.mark.parametrize("name", ["Hääyö Käärijä", "JOSÉ ÑÚÑEZ", "€ £", "„Spaß“", "«\xa0café\xa0»", "“CAFÉ”"])
def test_western_text_in_windows_1252(write, name):
    assert pairs(write(("user,item\n" + f"{name},1\n" * 50).encode("cp1252"))) == [(name, "1")] * 50


@pytest.mark.parametrize("first", ["1,", "1", "ana,"])
def test_a_first_row_with_one_cell_is_not_dropped_as_a_title(write, first):
    message = refusal(write(f"{first}\nben,2\ncy,3\n"), columns=NAMES)
    assert "line 1" in message
    assert "--skip-lines 1 or --skip-lines 0" in message


@pytest.mark.parametrize("title", ["Ratings,", "My 2024 ratings", "sep=,"])
def test_a_title_above_rows_with_no_header(write, title):
    assert pairs(write(f"{title}\n1,2\n3,4\n"), columns=NAMES) == [("1", "2"), ("3", "4")]


@pytest.mark.parametrize("gap", [",", "\t", "  "])
def test_a_rule_below_the_header_is_no_row(write, gap):
    assert pairs(write("user,item\n----,----\na,b\n\n(1 rows affected)\n".replace(",", gap))) == [("a", "b")]


def test_a_rule_with_gaps_is_no_row(write):
    assert pairs(write("user,item,time\n-,-,\na,b,1\n")) == [("a", "b")]


@pytest.mark.parametrize(
    ("table", "content", "warning"),
    [
        ("items", 'item_id\n="007"\n', 'keeps its quotes, and differs from "007"'),
        ("items", "item_id\n'007\n", 'keeps its quotes, and differs from "007"'),
        ("items", "item_id,text\n1,a\n#NAME?,b\n", "--null '#NAME?'"),
        ("items", 'item_id,tags\n1,jazz\n2,"jazz, live"\n', '"jazz, live" is read as one of tags'),
        ("interactions", "user,item,kind\na,b,like\na,c,Like\n", '"like" and "Like" are kept as two kinds'),
    ],
)
def test_likely_accidents_are_named(write, caplog, table, content, warning):
    read(write(content), table)
    assert warning in caplog.text


def test_a_byte_order_mark_is_dropped_only_at_the_start_of_a_row(write):
    path = write('item_id,text\n# note\na,"one\n\ufefftwo"\n\ufeffb,\ufeffthree\n')
    assert pairs(path, "items") == [("a", "one\n\ufefftwo"), ("b", "\ufeffthree")]
    assert pairs(write("\ufeff1,2\n" * 2), columns=NAMES) == [("1", "2")] * 2


def test_a_comment_as_wide_as_a_row_above_an_edge_list(write):
    assert pairs(write("% sym unweighted\n1 2 5\n"), columns=[*NAMES, "_"]) == [("1", "2")]


def test_a_databases_text_dump(write):
    path = write('item_id\ttext\n1\t\\N\n2\t"Heat"\n3\\\\\ta\\tb\\r\\nC:\\\\new\n\\.\n')
    assert "line 4" in refusal(path, "items", skip_bad=True)
    assert "--backslashes escape or --backslashes keep" in refusal(path, "items")
    dumped = [("1", None), ("2", '"Heat"'), ("3\\", "a\tb\r\nC:\\new")]
    assert pairs(path, "items", backslashes="escape") == dumped
    assert pairs(path, "items", backslashes="keep")[2] == (r"3\\", r"a\tb\r\nC:\\new")


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("item_id,text\n1,C:\\new\n", r"C:\new"),
        ("item_id\ttext\n1\tC:\\Users\\new\n", r"C:\Users\new"),
        ("item_id\ttext\tunused\n1\t\\N\ta\\nb\n", None),
    ],
)
def test_backslashes_that_raise_no_question(write, content, text):
    assert pairs(write(content), "items") == [("1", text)]


def test_uuids_are_ids(write):
    one = uuid.UUID(int=5)
    pq.write_table(pa.table({"user": pa.array([one.bytes], pa.uuid()), "item": [1]}), "t.parquet")
    wanted = [("00000000-0000-0000-0000-000000000005", "1")]
    assert pairs([{"user": one, "item": 1}]) == pairs("t.parquet") == wanted


def test_a_frames_date_and_time_are_joined():
    row = {"user": ["a"], "item": ["b"], "date": [date(2024, 1, 31)], "time": [time(9, 30)]}
    for frame in (pl.DataFrame(row), pd.DataFrame(row).astype({"date": "datetime64[ns]"})):
        assert read(frame)["timestamp"] == [1706693400 * 10**6]


def test_zstd_with_a_long_window(write):
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 28})
    assert pairs(write(packer.compress(b"user,item\na,b\n") + packer.flush())) == [("a", "b")]


@pytest.mark.parametrize("closed", [True, False])
def test_a_quote_that_stays_open_over_many_blocks(write, monkeypatch, closed):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 1000)
    path = write("user,item,text\n" + "a,b,c\n" * 3000 + 'a,b,"open\n' + "d,e,f\n" * 3000 + '"' * closed)
    texts = read(path, skip_bad=True)["text"][3000:]
    assert texts == (["open\n" + "d,e,f\n" * 3000] if closed else ["f"] * 3000)
    assert closed or "line 3002: a quote opens" in refusal(path)
