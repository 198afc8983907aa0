"""Files as people and other programs write them: the same rows, or a question that names its option."""

import csv
import gzip
import io
import logging
import lzma

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from events_support import pairs, read, refusal, swallows_rows
from hypothesis import given, settings
from hypothesis import strategies as st

from affinet import InputError, Table
from affinet.events import DAY, SECOND, read_batch
from affinet.events.sources import streams

HEADER, BODY = "user_id,item_id,timestamp\n", "007,NA,1\nzoë,1e5,2\n"
CLEAN = HEADER + BODY
ROWS = {"user_id": ["007", "zoë"], "item_id": ["NA", "1e5"], "timestamp": [SECOND, 2 * SECOND]}
NAMES = ["user_id", "item_id", "timestamp"]


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.replace(",", delimiter) for delimiter in ("::", " ", "   ")),
        *(CLEAN.encode(name) for name in ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")),
        "Likes, January 2024\n\n" + CLEAN,
        "User item ratings\n" + CLEAN,
        "Values,,\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        '# made by "ana\n# user_id,item_id\n' + CLEAN,
        "# " + CLEAN,
        HEADER + BODY.replace("\n", '\n# an "open quote\n#\n#checked\n# saved by a spreadsheet,,\n'),
        HEADER + BODY.replace("\n", ",\n"),
        HEADER.replace("\n", ",\n") + BODY,
        HEADER + BODY.replace("\n", "\n\ufeff" + HEADER),
        (HEADER + BODY.replace("\n", "\n" + HEADER)).replace("user_id", "user_id "),
        '"User\nID",ItemId,DateTime\n' + BODY,
        "userId,movieId,ts\n" + BODY,
        "user_id:token\titem_id:token\ttimestamp:float\n" + BODY.replace(",", "\t"),
        ",user_id,item_id,timestamp\n0,007,NA,1\n1,zoë,1e5,2\n",
        "```csv\n" + CLEAN + "```\n",
        " user | item | ts\n------+------+---\n 007  | NA   |  1\n zoë  | 1e5  |  2\n(2 rows)\n",
        "+---+---+---+\n| user | item | ts |\n+---+---+---+\n| 007 | NA | 1 |\n| zoë | 1e5 | 2 |\n+---+\n",
        gzip.compress(HEADER.encode()) + gzip.compress(BODY.encode()),
        lzma.compress(CLEAN.encode()),
        '{"userId": "007", "item": "NA", "time": 1}\n{"userId": "zoë", "item": "1e5", "time": 2}\n',
    ],
    ids=lambda content: ascii(content)[:40],
)
def test_ordinary_files_agree_as_paths_and_as_streams(write, content):
    path = write(content)
    assert read(path) == ROWS
    assert read(io.BytesIO(path.read_bytes())) == ROWS


@pytest.mark.parametrize(
    "content",
    [
        *(BODY.replace(",", delimiter) for delimiter in (",", "::", " ", "\t", ";", ", ")),
        "Likes\n\n" + BODY,
        "% konect\n# Nodes: 2 Edges:\n" + BODY.replace(",", " "),
        CLEAN,
        "#" + CLEAN,
    ],
)
def test_named_columns_keep_the_first_row_and_drop_a_header(write, content):
    assert read(write(content), columns=NAMES) == ROWS


@pytest.mark.parametrize(
    ("content", "options", "words", "answer", "expected"),
    [
        ("1,2\n3,4\n", {}, "--columns user_id,item_id", {"columns": NAMES[:2]}, [("1", "2"), ("3", "4")]),
        (
            "who,what\n1,2\n",
            {},
            "--columns user_id=",
            {"columns": {"user_id": "Who", "what": "item_id"}},
            None,
        ),
        ("who,what\n1,2\n", {"columns": NAMES[:2]}, "--skip-lines 1", {"skip_lines": 1}, None),
        ("1,x,2\n", {"columns": NAMES[:2]}, "is 3 cells", {"columns": ["user", "_", "item"]}, None),
        ("3,4\nuser_id,item_id\n1,2\n", {}, "line 1: looks like a row", {"skip_lines": 1}, None),
        ("user,uid,item\n0,1,2\n", {}, "two user_id columns", {"columns": {"user_id": "uid"}}, None),
        ("user,item\n1,2\n# by hand, today\n", {}, "--comments skip", {"comments": "skip"}, None),
        ("user,item\n# 1,2\n", {}, "--comments keep", {"comments": "keep"}, [("# 1", "2")]),
        ("user,item\n1.23E+18,2\n", {}, "--keep-ids", {"keep_ids": True}, [("1.23E+18", "2")]),
        ('user\titem\n1\t"a\n2\tb"\n', {}, "--no-quotes", {"quotes": False}, [("1", '"a'), ("2", 'b"')]),
    ],
)
def test_a_question_names_the_option_that_settles_it(write, content, options, words, answer, expected):
    path = write(content)
    assert words in refusal(path, **options)
    assert pairs(path, **options | answer) == (expected or [("1", "2")])


def test_another_code_page_is_never_read_in_silence(write, caplog):
    path = write(("user,item\n" + "дым,шлюз\n" * 40).encode("cp1251"))
    assert "--encoding" in refusal(path)
    assert pairs(path, encoding="cp1251")[0] == ("дым", "шлюз")
    assert "--encoding" in refusal(write("user,item\nшлюз,x\n".encode("cp1251")))
    read(write("user,item\nMałgorzata,x\n".encode("cp1250")))
    assert 'read as Windows-1252. If "Ma³gorzata" is wrong' in caplog.text


def test_ids_may_start_with_a_hash(write, caplog):
    assert pairs(write("user_id,item_id\n#ana,#jazz\nben,#1\n")) == [("#ana", "#jazz"), ("ben", "#1")]
    assert "line 2 starts with #" in caplog.text
    assert pairs(write("#ana,x\nben,y\n"), columns=NAMES[:2]) == [("#ana", "x"), ("ben", "y")]
    assert "line 2" in refusal(write(HEADER + "#ana,x\n"))
    assert read(write("text,item_id\n# Heading,a\n"), "items")["text"] == ["# Heading"]


@pytest.mark.parametrize(
    "content",
    [
        "Item ID\n#a\nb c\n",
        ",item_id\n0,#a\n1,b c\n",
        ";item_id\n0;#a\n1;b c\n",
        "item_id;;\n#a;;\nb c;;\n",
        "Item,\nitem_id,tags\n#a,\n# checked,\nb c,x\n",
    ],
)
def test_items_need_only_one_column(write, content):
    assert read(write(content), "items")["item_id"] == ["#a", "b c"]
    assert "line 2" in refusal(write("item_id\n1,Title\n"), "items")


def test_a_column_with_its_own_name_beats_an_alias(write):
    assert pairs(write("author_id,source_id,user_id,item_id\na,s,u,i\n")) == [("u", "i")]
    assert read(write("id,user_id,author_id\ni,u,a\n"), "items") == {"item_id": ["i"], "author_id": ["a"]}
    assert "two item_id columns" in refusal(write("id,post_id\n1,2\n"), "items")


def test_the_direction_of_a_follow_is_never_guessed(write):
    assert pairs(write("followee,follower\nb,a\n"), "follows") == [("a", "b")]
    assert pairs(write("# Directed graph\n# FromNodeId\tToNodeId\n1\t2\n"), "follows") == [("1", "2")]
    path = write("user_id,follower_id\nb,a\n")
    assert "--columns" in refusal(path, "follows")
    assert pairs(path, "follows", columns={"target_id": "user_id"}) == [("a", "b")]


def test_mutual_adds_only_the_missing_direction(write):
    path = write("source_id,target_id\na,b\nb,a\na,c\nd,d\n")
    assert pairs(path, "follows", mutual=True) == [("a", "b"), ("b", "a"), ("a", "c"), ("d", "d"), ("c", "a")]


def test_joined_and_dropped_columns(write):
    path = write("id,date,time,title,body\na,1970-01-02,00:01,Hi,there\nb,1970-01-02,,,\n")
    assert read(path, "items") == {
        "item_id": ["a", "b"],
        "timestamp": [DAY + 60 * SECOND, DAY],
        "text": ["Hi there", None],
    }
    assert pairs(path, "items", columns={"timestamp": "", "text": "body+title"})[0] == ("a", "there Hi")


def test_movielens_and_recbole_items(write):
    movies = write('1::"Heat" (1995): a, b::Action|Crime\n2::Léon::Drama\n'.encode("cp1252"), "movies.dat")
    assert read(movies, "items", columns=["item_id", "text", "tags"]) == {
        "item_id": ["1", "2"],
        "text": ['"Heat" (1995): a, b', "Léon"],
        "tags": [["Action", "Crime"], ["Drama"]],
    }
    recbole = write("item_id:token\tclass:token_seq\n1\tAction Crime\n", "ml.item")
    assert read(recbole, "items")["tags"] == [["Action", "Crime"]]


def test_database_nulls(write):
    path = write("item_id,author_id,audience,text,tags\nNULL,\\N,NULL,\\N,NULL\nnull,NA,NA,x,y\n")
    assert read(path, "items") == {
        "item_id": ["NULL", "null"],
        "author_id": [None, "NA"],
        "text": [None, "x"],
        "audience": [None, "NA"],
        "tags": [None, ["y"]],
    }
    assert "user_id" in refusal(write("user_id,item_id\n\\N,a\n"))
    path = write("item_id,author_id\na,NULL\n")
    assert "--null NULL or --null ''" in refusal(path, "items")
    assert pairs(path, "items", null="NULL") == [("a", None)]
    assert pairs(path, "items", null="") == [("a", "NULL")]


@pytest.mark.parametrize(
    ("cell", "tags"),
    [
        ('["a", "b|c", 7, null]', ["a", "b|c", "7"]),
        ("['a', \"it's\"]", ["a", "it's"]),
        ("['a' 'b']", ["a", "b"]),
        ('{a, "b,c","d\\"e",NULL,"NULL"}', ["a", "b,c", 'd"e', "NULL"]),
        ("[a, b]", ["a", "b"]),
        ("[x]|[y]", ["[x]", "[y]"]),
        ("{}", []),
        ("[]", []),
    ],
)
def test_lists_written_as_text(cell, tags):
    assert read([{"item_id": 1, "tags": cell}], "items")["tags"] == [tags]


@pytest.mark.parametrize(
    ("cells", "weights"),
    [
        (["1,5", "2", ""], [1.5, 2, None]),
        (["1,250", "0,5"], [1.25, 0.5]),
        (["1,250", "0.5"], [1250, 0.5]),
        (["1.250", "1.234,5", "1 000"], [1250, 1234.5, 1000]),
        (["0,125"], [0.125]),
    ],
)
def test_the_decimal_mark_is_decided_for_the_column(write, cells, weights):
    assert read(write("user;item;rating\n" + "".join(f"a;b;{cell}\n" for cell in cells)))["weight"] == weights


@pytest.mark.parametrize(("cell", "point", "comma"), [("1,250", 1250, 1.25), ("1.250", 1.25, 1250)])
def test_decimals_or_thousands(write, cell, point, comma):
    path = write(f"user;item;rating\na;b;{cell}\n")
    assert "--decimal point or --decimal comma" in refusal(path)
    assert [read(path, decimal=mark)["weight"] for mark in ("point", "comma")] == [[point], [comma]]


def test_a_true_number_keeps_its_point_beside_decimal_commas():
    assert read([{"user": 1, "item": 1, "weight": w} for w in (1.125, "2,5")])["weight"] == [1.125, 2.5]


def test_a_pattern_over_files_of_different_forms(write):
    write("user,item,date\na,x,02/01/1970\n", "part-1.csv")
    write("date;weight;item;user\n13/01/1970;2;y;b\n", "part-2.csv")
    pq.write_table(
        pa.table({"item": [7], "user": ["c"], "ts": pa.array([1], pa.timestamp("s"))}), "part-3.pq"
    )
    write("not a part", "part-4.rejects.csv")
    assert read("part-*") == {
        "user_id": ["a", "b", "c"],
        "item_id": ["x", "y", "7"],
        "timestamp": [DAY, 12 * DAY, SECOND],
        "weight": [None, 2, None],
    }
    write("user,item,date\nd,z,01/14/1970\n", "part-5.csv")
    assert refusal("part-*").startswith(
        'part-5.csv line 2: timestamp "01/14/1970" does not have the day first'
    )
    assert "matches no file" in refusal("none-*")
    assert read(write(CLEAN, "likes [1].csv")) == ROWS


def test_a_list_is_never_paths(write):
    assert "is not a mapping" in refusal([str(write(CLEAN))])


def test_a_file_says_what_was_understood_and_dicts_say_nothing(write, caplog):
    caplog.set_level(logging.INFO, "affinet")
    read_batch([{"userId": 1, "movieId": 2}], items=[{"item_id": 3}])
    assert not caplog.records
    read(write("Export\nuserId;item_id;date\na;b;13/01/2024\na;c;\n"))
    for words in (
        "2 rows",
        'user_id from "userId"',
        "2024-01-13 00:00:00",
        "1 undated",
        "day first",
        "1 title",
    ):
        assert words in caplog.text


def test_tables_whose_ids_do_not_overlap(write, caplog):
    likes = write("user_id,item_id\n007,a\n")
    read_batch(likes, write("user_id,target_id\nx,007\n", "f.csv"), write("item_id\na\n", "i.csv"))
    assert not caplog.records
    read_batch(likes, write("user_id,target_id\n7,8\n", "f.csv"))
    assert 'no user_id of interactions is in follows. Compare "007" and "7"' in caplog.text


def test_frames_must_overlap_only_in_a_whole_history(caplog):
    tables = {
        "interactions": [{"user_id": "ana", "item_id": "old"}],
        "items": pd.DataFrame({"item_id": ["new"]}),
    }
    read_batch(**tables)
    assert not caplog.records
    read_batch(**tables, whole=True)
    assert "do not overlap" in caplog.text


def test_frames_take_options():
    frame = pd.DataFrame(
        {"what": [7.0, None], "when": ["01/02/1970"] * 2}, index=pd.Index([1, 2], name="who")
    )
    options = {"columns": {"user_id": "who", "item_id": "what", "timestamp": "when"}, "date_order": "mdy"}
    assert read(frame[:1], **options) == {"user_id": ["1"], "item_id": ["7"], "timestamp": [DAY]}


def test_a_batch_is_not_read_twice(write):
    batch = read_batch(write(CLEAN))
    assert read_batch(*batch.tables()) == batch


@pytest.mark.parametrize(
    "options",
    [
        {"date_order": "dym"},
        {"columns": "user_id"},
        {"columns": {"who": "what"}},
        {"columns": {"timestamp": "missing", "weight": "missing"}},
        {"encoding": "hex"},
        {"skip_lines": -1},
        {"mutual": True},
    ],
)
def test_bad_options(write, options):
    with pytest.raises(InputError):
        read_batch(Table(write(CLEAN), **options))


def test_an_encoding_shows_late_in_a_file(write, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 64)
    start = (HEADER + "a,b,1\n" * 50).encode()
    assert pairs(write(start + BODY.encode("cp1252")))[-1] == ("zoë", "1e5")
    assert "mixes UTF-8" in refusal(write(start + BODY.encode("cp1252") + b"a,b,1\n" * 50 + BODY.encode()))


cells = st.text('a7é ,;|#:"\r\n', min_size=1, max_size=6).filter(str.strip)


ids = cells.filter(lambda cell: not any(swallows_rows([cell], delimiter) for delimiter in ",;|"))


@settings(max_examples=200)
@given(
    st.lists(st.tuples(ids, cells), min_size=1, max_size=8),
    st.sampled_from(",;|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(8, 60),
)
def test_rows_and_lines_survive_any_block_size(written, delimiter, encoding, quoting, size):
    text = io.StringIO(newline="")
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("itemId", "text"), *written])
    good = text.getvalue()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "BLOCK_BYTES", size)
        patch.setattr("affinet.events.sources.delimited._FIRST_LINES", 1)
        assert pairs(io.BytesIO(good.encode(encoding)), "items", comments="keep") == written
        message = refusal(io.BytesIO(f"{good}{delimiter}a\n".encode(encoding)), "items", comments="keep")
    assert f"line {len(good.splitlines()) + 1}: item_id is missing" in message
