"""CSV for spreadsheets, and the way back to the exact text."""

import csv
import io
import re

import pandas as pd
import pyarrow as pa
import pytest
from events_support import pairs, read
from hypothesis import given
from hypothesis import strategies as st

from affinet.events.csv_writer import write_csv

TEXTS = st.lists(st.text("=+-@';,\"\t\r\n 07e.aé\u200b", min_size=1, max_size=8), min_size=1, max_size=6)


def written(texts):
    file = io.BytesIO()
    write_csv(pa.table({"item_id": ["x"] * len(texts), "text": texts}), file)
    return file.getvalue()


def cells(content, delimiter=","):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""), delimiter=delimiter))[1:]


def test_the_file_says_that_it_is_utf8():
    assert written(["zoë"]) == '\ufeffitem_id,text\n"x","zoë"\n'.encode()


def test_what_a_spreadsheet_would_change_is_guarded():
    texts = ["007", "1e5", "1234567890123456789", "123456789012", "1.10", "1,5", "-0", " 7", "50%", "$5"]
    texts += ["3/4", "1-2", "12:30", "5 PM", "MARCH1", "Mon Jan 5 2024", "2024-01-31T09:30:00"]
    texts += ["(5)", "TRUE", "#N/A", "=1+1", " =x", "-x", "\uff20x", "'tis"]
    assert [row[1] for row in cells(written(texts))] == [f"'{text}" for text in texts]


def test_other_text_is_written_as_it_is():
    texts = ["0", "7", "-7", "12345678901", "post-7", "t3_1", "mark1", "May", "o'brien", "a; b", "#jazz"]
    assert [row[1] for row in cells(written(texts))] == texts


@given(TEXTS, st.sampled_from(",;\t"))
def test_no_separator_uncovers_a_formula(texts, delimiter):
    for row in cells(written([*texts, "a;=1+1;b", 'a;"=1+1";b']), delimiter):
        assert not any(
            re.match(r"[ \u200b]*[=+@-]", cell) and not re.fullmatch(r"-\d+", cell) for cell in row
        )


@given(TEXTS)
def test_affinet_and_pandas_get_the_text_back(texts):
    content = written(texts)
    assert read(io.BytesIO(content), "items")["text"] == texts
    frame = pd.read_csv(io.BytesIO(content), dtype=str, keep_default_na=False)
    assert list(frame.replace(r"(^|[;\t\r\n])'", r"\1", regex=True)["text"]) == texts


def test_an_id_of_our_own_file_may_look_like_merged_rows():
    file = io.BytesIO()
    write_csv(pa.table({"user_id": ["a,b\nc"], "item_id": ["d"]}), file)
    assert pairs(io.BytesIO(file.getvalue())) == [("a,b\nc", "d")]


@pytest.mark.parametrize(
    "content",
    ['user,item\n"\'007",b\n', "\ufeffuser,item\n'007,b\n", '\ufeff"user","item"\n"\'007","b"\n'],
)
def test_another_programs_apostrophes_stay(write, content):
    assert pairs(write(content)) == [("'007", "b")]
