"""Files of every format give the same rows, or an error with the exact line."""

import csv
import io
import json
import logging
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from events_support import refusal, swallows_rows
from hypothesis import given, settings
from hypothesis import strategies as st

from affinet.base.errors import InputError
from affinet.events import SECOND, read_batch
from affinet.events.schema import MAX_LINE_BYTES

CLEAN = "user_id,item_id,timestamp\n007,NA,1\n7,null,2\nzoë,9223372036854775809,\n"
ROWS = [
    {"user_id": "007", "item_id": "NA", "timestamp": SECOND},
    {"user_id": "7", "item_id": "null", "timestamp": 2 * SECOND},
    {"user_id": "zoë", "item_id": "9223372036854775809", "timestamp": None},
]
SAMPLE = [{**row, "timestamp": row["timestamp"] and row["timestamp"] // SECOND} for row in ROWS]


def rows(path):
    return read_batch(path).interactions.to_pylist()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        "\n\n" + CLEAN,
        CLEAN + ",,\n  \n",
        *(CLEAN.replace(",", delimiter) for delimiter in (";", "\t", "|", ", ", " ; ")),
        *(CLEAN.replace("\n", ending) for ending in ("\r\n", "\r", "\n\n", ",\n", "\n,,\n")),
        CLEAN.replace("user_id,item_id,timestamp", '"User  ID", ITEM-ID,Timestamp '),
        CLEAN.replace("007", '"007"'),
        CLEAN.replace("809,", "809,NaN"),
    ],
)
def test_delimited_forms_agree(write, content):
    assert rows(write(content)) == ROWS


@pytest.mark.parametrize(
    ("ending", "codec"), [("", None), (".GZ", "gzip"), (".bz2", "bz2"), (".zst", "zstd")]
)
@pytest.mark.parametrize("form", ["csv", "jsonl", "json", "parquet"])
def test_formats_and_compression(tmp_path, form, ending, codec):
    parquet = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(SAMPLE), parquet, row_group_size=2)
    content = {
        "csv": CLEAN.encode(),
        "jsonl": "\r\n\n".join(map(json.dumps, SAMPLE)).replace(": null}", ": NaN}").encode(),
        "json": json.dumps(SAMPLE, indent=1).encode(),
        "parquet": parquet.getvalue(),
    }
    path = tmp_path / f"table.{form}{ending}"
    with pa.output_stream(path, compression=codec) as file:
        file.write(content[form])
    assert rows(str(path)) == ROWS
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match=re.escape(path.name)):
        rows(path)


HEAD = 'user_id,item_id,timestamp,text\na,b,1,"two\nlines"\n\n,,,\n'


@pytest.mark.parametrize(
    ("tail", "message"),
    [
        ("a,b,31/31/2024,x\n", 'timestamp "31/31/2024" is not a date'),
        ("a,b,01/02/2024,x\n", 'timestamp "01/02/2024" is ambiguous'),
        (",b,1,x\n", "user_id is missing"),
        ("a,b,1\n", '"a,b,1" has 3 cells'),
        ("a,b,1,x,y\n", '"a,b,1,x,y" has 5 cells'),
        ('a,b,1,"open\nc,d,2,x\n', "a quote opens"),
        ('a,b,1,"open\nc,d,2,"quoted"\n', "a quote opens"),
        ('a,b,1,"said" so\n', "a quote opens"),
        ("item_id,user_id,timestamp,text\n", "the header appears again in another order"),
    ],
)
@pytest.mark.parametrize("head", [HEAD, HEAD.replace("\n\n,,,", "\n\n"), HEAD.replace("\n", "\r\n")])
def test_errors_name_the_line(write, head, tail, message):
    with pytest.raises(InputError, match=re.escape(f"table.csv line 6: {message}")):
        rows(write(head + tail))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", CLEAN.encode() + b"zo\xeb,a,1\n", "line 5: byte 0xeb is not UTF-8.*--encoding"),
        ("t.csv", CLEAN.encode("utf-16")[:-1], "--encoding"),
        ("t.csv", "", "is empty"),
        ("t.csv", "who,item_id\n", 'no user_id column.*found are "who", "item_id"'),
        ("t.csv", "user_id,User ID,item_id\n", "two user_id columns"),
        ("t.tar.gz", CLEAN, ".tar files are not read"),
        ("t.xlsx", "PK\x03\x04", "cannot be read as a workbook"),
        ("t.jsonl", '{"user_id": 1, "item_id": 2}\n\n{"user_id": 1,\n', "line 3: not valid JSON"),
        ("t.jsonl", '{"user_id": 1, "item_id": 2}\n\n{"user_id": 1}\n', "line 3: item_id is missing"),
        ("t.jsonl", '{"user_id": 1, "item_id": 2}\n7\n', "line 2: 7 is not a mapping"),
        ("t.jsonl", '{"user_id": "\\ud83d", "item_id": 2}\n', "line 1: user_id .* is not valid Unicode"),
    ],
)
def test_bad_files(write, name, content, message):
    with pytest.raises(InputError, match=message):
        rows(write(content, name))


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_parquet_strings_in_any_encoding(tmp_path, encoding):
    path, encodings = tmp_path / "t.parquet", {"user_id": encoding, "item_id": encoding}
    pq.write_table(pa.Table.from_pylist(SAMPLE), path, use_dictionary=False, column_encoding=encodings)
    assert rows(path) == ROWS


def test_a_missing_file_and_a_folder(tmp_path):
    for path in (tmp_path / "none.csv", tmp_path):
        with pytest.raises(InputError, match="cannot be read"):
            rows(path)


def test_an_endless_line_is_refused(write):
    with pytest.raises(InputError, match="line 2: longer than"):
        rows(write("user_id,item_id\n" + "x" * (MAX_LINE_BYTES + 1)))


def test_no_rows_is_no_table(write):
    assert read_batch(write("user_id,item_id\n"), write("", "t.jsonl"), write("item_id", "i.csv")).rows == 0


def test_empty_cells_clear_nothing(write):
    items = read_batch(items=write('item_id,text,audience,tags\na,"",,\n')).items
    assert items.to_pylist() == [{"item_id": "a", "text": None, "audience": None, "tags": None}]


@pytest.mark.parametrize(("cell", "message"), [("7.0", 'differs from "7"'), (" a", "keeps its spaces")])
def test_odd_ids_are_kept_with_a_warning(write, caplog, cell, message):
    with caplog.at_level(logging.WARNING, "affinet"):
        assert rows(write(f"user_id,item_id\n{cell},b\n"))[0]["user_id"] == cell
    assert message in caplog.text


def test_line_breaks_across_blocks(write):
    text = "line\n" * 200
    body = "".join(f'{row},b,"{text}"\n' for row in range(10_000))
    table = read_batch(write("user_id,item_id,text\n" + body)).interactions
    assert table["user_id"].to_pylist() == [str(row) for row in range(10_000)]
    assert table["text"].unique().to_pylist() == [text]


cells = st.text('a7é ,;|\t"\r\n', min_size=1, max_size=6).filter(str.strip)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_written_cells_come_back(tmp_path_factory, pairs, delimiter):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([("user_id", "item_id"), *pairs])
    if any(swallows_rows(pair, delimiter) for pair in pairs):
        assert "--no-quotes" in refusal(path)
    else:
        assert [tuple(row.values()) for row in rows(path)] == pairs


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.lists(st.sampled_from(["a,b\n", "a,", "b", '"', '""', ",", "\n", "\r", " "]), max_size=10))
def test_any_text_reads_as_a_strict_parser_reads_it(tmp_path_factory, pieces):
    body = "".join(pieces)
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(b"user_id,item_id\n" + body.encode())
    try:
        expected = [
            row for row in csv.reader(io.StringIO(body, newline=""), strict=True) if "".join(row).strip()
        ]
    except csv.Error:
        expected = [[]]
    if all(len(row) == len(expected[0]) and not "".join(row[2:]).strip() for row in expected):
        expected = [row[:2] for row in expected]  # Every row ends in delimiters.
    if all(len(row) == 2 and all(row) and not swallows_rows(row, ",") for row in expected):
        table = read_batch(path).interactions
        assert [list(row.values()) for row in (table.to_pylist() if table else [])] == expected
    else:
        with pytest.raises(InputError, match=r"line \d"):
            read_batch(path)
