"""Going on past bad rows, and refusing files that are too large."""

import csv
import gzip
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from events_support import pairs, refusal

from affinet import InputError, Table
from affinet.events import read_batch

GOOD = "user_id,item_id,timestamp,weight\na,b,1706693400,1\n"


def rejected(name="interactions.rejects.csv"):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_each_kind_of_bad_row_is_kept_with_its_line(write, caplog):
    bad = {
        "007,b,soon,1": "timestamp is not a date",
        "a,b": "has 2 cells",
        ",b,1706693400,1": "user_id is missing",
        "é,b,1706693400000,1": "looks like milliseconds",
        "a,b,1706693400,1e99": "weight is too large",
        "a,b,2999-01-01,1": "ahead",
        'a,"open,1706693400,1': "a quote opens",
    }
    path = write((GOOD + "\n".join(bad)).encode() + b"\n\xeb,b,1,1\nc,d,1706693400,2\n")
    assert pairs(path, skip_bad=True) == [("a", "b"), ("c", "d")]
    rows = rejected()
    assert [row["place"] for row in rows] == [f"line {line}" for line in range(3, 11)]
    assert [row["row"] for row in rows[:-1]] == list(bad)
    assert all(cause in row["cause"] for cause, row in zip([*bad.values(), "0xeb"], rows, strict=True))
    assert "Skipped 8 bad rows" in caplog.text


def test_a_spreadsheet_keeps_rejected_text_as_text(write):
    pairs(write('user;item;time\na;b;1\n=1+1;b;x\na;@x;x\na;-7;x\n007\n"two\nlines";b;x\n'), skip_bad=True)
    written = ["'=1+1;b;x", "a;'@x;x", "a;'-7;x", "'007", '"two\nlines";b;x']
    assert [row["row"] for row in rejected()] == written


def test_earlier_rejects_stay_and_a_failed_call_writes_none(write, tmp_path):
    path = write(GOOD + "x\n")
    with pytest.raises(InputError):
        read_batch(Table(path, skip_bad=True), follows="missing.csv")
    pairs(write(GOOD, "good.csv"), skip_bad=True)
    assert not list(tmp_path.glob("*.rejects.csv"))
    pairs(path, skip_bad=True)
    pairs(write(GOOD + "y\n"), skip_bad=True)
    assert [rejected()[0]["row"], rejected("interactions-2.rejects.csv")[0]["row"]] == ["x", "y"]


def test_nothing_but_bad_rows_is_an_error(write):
    assert "every row" in refusal(write("user,item,time\na,b,soon\n"), skip_bad=True)


@pytest.mark.parametrize("form", ["dicts", "jsonl", "parquet"])
def test_other_forms_skip_too(write, form):
    rows = [{"action": action, "target_id": "7"} for action in ("explode", "delete_item", "block")]
    source = {"dicts": rows, "jsonl": write("\n".join(map(json.dumps, rows))), "parquet": "t.parquet"}[form]
    pq.write_table(pa.Table.from_pylist(rows), "t.parquet", row_group_size=2)
    assert read_batch(actions=Table(source, skip_bad=True, rejects="out")).actions.num_rows == 1
    assert [json.loads(row["row"]) for row in rejected("out/actions.rejects.csv")] == rows[::2]


@pytest.mark.parametrize(("form", "place"), [("dicts", "row"), ("json", "row"), ("jsonl", "line")])
def test_values_that_are_not_objects_are_skipped(write, form, place):
    rows = [{"user": "a", "item": "b"}, 7, {"user": "c"}, None, ["d", "e"], {"user": "f", "item": "g"}]
    text = json.dumps(rows) if form == "json" else "\n".join(map(json.dumps, rows))
    source = rows if form == "dicts" else write(text, f"t.{form}")
    assert f"{place} 2: 7 is not a mapping" in refusal(source)
    assert pairs(source, skip_bad=True) == [("a", "b"), ("f", "g")]
    assert [(row["place"], json.loads(row["row"])) for row in rejected()] == [
        (f"{place} {number}", rows[number - 1]) for number in (2, 3, 4, 5)
    ]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "merged", ['"a,b,1\nc,d,2\ne",f,3', 'a,"b,1\nc,d,2\ne,f",3', 'a,b,"1\nc,d,2\ne,f,3"']
)
def test_stray_quotes_do_not_merge_rows(write, merged, ending):
    path = write(f'user,item,time\n{merged}\n"two\nlines","x,y",4\n'.replace("\n", ending))
    assert "line 2: stray quotes join 3 lines" in refusal(path)
    assert pairs(path, skip_bad=True) == [(f"two{ending}lines", "x,y")]
    assert [row["row"] for row in rejected()] == [merged.replace("\n", ending)]


def test_a_truncated_file_is_not_a_bad_row(write):
    packed = gzip.compress((GOOD + "".join(f"{n},b,1706693400,1\n" for n in range(999))).encode())
    assert "ended before" in refusal(write(packed[:-100]), skip_bad=True)


@pytest.mark.parametrize("unit", [b"xxxx", b"a,b\n", b"\0\0\0\0"])
def test_compression_bombs(write, unit):
    path = write(gzip.compress(b"user_id,item_id\n") + gzip.compress(unit * (1 << 20)) * 2000)
    message = refusal(path)
    assert "compression bomb" in message or "longer than 32 MiB" in message


@pytest.mark.parametrize("column", ["text", "tags"])
@pytest.mark.parametrize("first", [0, None])
def test_a_parquet_file_that_repeats_one_long_value(write, column, first):
    cells = pa.DictionaryArray.from_arrays([first] + [0] * 99_999, ["x" * 1_000_000])
    cells = pa.ListArray.from_arrays(range(100_001), cells) if column == "tags" else cells
    pq.write_table(pa.table({"item_id": range(100_000), column: cells}), "t.parquet", store_schema=False)
    assert "compression bomb" in refusal("t.parquet", "items")


def test_a_parquet_file_whose_values_share_one_long_prefix(write, monkeypatch):
    monkeypatch.setattr("affinet.events.sources.parquet._FREE_BYTES", 1 << 20)
    table = pa.table({"item_id": ["x" * 4000] * 5000})
    pq.write_table(table, "t.parquet", use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY")
    assert "compression bomb" in refusal("t.parquet", "items")
