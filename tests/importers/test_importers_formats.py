"""Each publisher's layout, with the faults that its real files have."""

import random
from datetime import UTC, datetime, timedelta

import pytest
from importer_support import NOON, Imported, at, comment, put, refusal, submission, xml

from affinet.events.schema import MAX_TEXT_BYTES
from affinet.importers import reddit


def test_reddit(tmp_path):
    comments = [
        comment("1", time=str(NOON), body="a &lt;b&gt; &amp;amp; c"),
        comment("2", author="[deleted]"),
        comment("3", author="AutoModerator"),
        comment("4", link="t3_old", time=NOON + 50, body="[removed]"),
        "\0\0" + comment("5", author="007", link="t3_old", time=NOON + 9, body="cut \ud83d, whole 🙂"),
        comment("6", time=86_400),
        '{"id": "7", "body": \n',
        "[" * 100_000 + "\n",
    ]
    posts = [
        submission("a", selftext="Dense"),
        submission("a"),
        submission("b", "[deleted]", selftext="[deleted]"),
    ]
    done = Imported(
        "reddit", put(tmp_path / "in", {"RC_2008-01": "".join(comments), "RS_2008-01": "".join(posts)})
    )
    assert done.rows("interactions", "user_id", "item_id", "timestamp", "text", "event_id", "weight") == [
        ("ana", "t3_a", at(NOON), "a <b> &amp; c", "t1_1", None),
        ("ana", "t3_old", at(NOON + 50), None, "t1_4", None),
        ("007", "t3_old", at(NOON + 9), "cut ?, whole 🙂", "t1_5", None),
    ]
    assert done.rows("items", "item_id", "timestamp", "author_id", "text", "tags") == [
        ("t3_a", at(NOON - 60), "ben", "Rye\n\nDense", ["bread"]),
        ("t3_b", at(NOON - 60), None, "Rye", ["bread"]),
        ("t3_old", at(NOON + 9) + timedelta(microseconds=1), None, None, ["bread"]),
    ]
    assert done.count("comments by deleted authors (first: RC_2008-01 line 2)") == 1
    assert done.count("lines that cannot be read (first: RC_2008-01 line 7)") == 2
    assert done.count("records in RC_2008-01") == len(comments)
    assert done.count("repeated submissions") == done.count("rows dated before 2005") == 1


@pytest.mark.parametrize("room", [0, 1000, 10**6])
def test_threads_are_the_same_however_few_fit_in_memory(tmp_path, monkeypatch, room):
    monkeypatch.setattr(reddit, "_WAITING_BYTES", room)
    draw = random.Random(0)
    said = [(f"t3_{draw.randrange(12)}", NOON + draw.randrange(1000)) for _ in range(200)]
    lines = [comment(str(n), link=link, time=time) for n, (link, time) in enumerate(said)]
    lines += [submission(str(n % 5)) for n in range(8)]
    draw.shuffle(lines)
    done = Imported("reddit", put(tmp_path / "in", {"RC_1": "".join(lines)}))
    firsts = {link: at(time) + timedelta(microseconds=1) for link, time in sorted(said, reverse=True)}
    submitted = {f"t3_{n}": at(NOON - 60) for n in range(5)}
    assert sorted(done.rows("items", "item_id", "timestamp")) == sorted((firsts | submitted).items())
    assert done.count("repeated submissions") == 3


def test_the_limits_of_ids_and_dates(tmp_path):
    good, bad = ["a" * 1000, "_" * 1000, "Zoë", "-a@B:1/."], ["a" * 1001, "_" * 1001, "@a", "a b", "a\n"]
    new_year = int(datetime(2005, 1, 1, tzinfo=UTC).timestamp())
    times = [new_year, NOON * 1000, NOON + 0.5, new_year - 1, 10**10]
    lines = [comment("1", author) for author in good + bad] + [comment("1", time=time) for time in times]
    done = Imported("reddit", put(tmp_path / "in", {"RC_1": "".join(lines)}))
    assert done.rows("interactions", "user_id", "timestamp") == [
        *((author, at(NOON)) for author in good),
        *(("ana", at(time)) for time in (new_year, NOON, NOON + 0.5)),
    ]
    assert (done.count("lines that cannot be read"), done.count("rows dated before 2005")) == (5, 2)


def test_an_overlong_text_is_cut_between_characters(tmp_path):
    done = Imported("reddit", put(tmp_path / "in", {"RC_1": comment("1", body="a" + "é" * MAX_TEXT_BYTES)}))
    assert done.rows("interactions", "text") == [("a" + "é" * (MAX_TEXT_BYTES // 2 - 1),)]
    assert done.count("texts cut") == 1


def _on(day, hour=12):
    return f'CreationDate="2018-03-{day:02}T{hour:02}:00:00.000"'


SITE = {
    "Posts.xml": xml(
        "posts",
        f'Id="1" PostTypeId="2" ParentId="5" {_on(6)} OwnerUserId="8" Body="&lt;p&gt;Early&#x1F;line"',
        f'Id="2" PostTypeId="2" ParentId="5" {_on(2)} OwnerUserId="8" Body="Merged"',
        f'Id="5" PostTypeId="1" {_on(5)} OwnerUserId="7" Score="52" Title="Is a &lt; b?" '
        'Tags="&lt;c++&gt;&lt;q&gt;" Body="&lt;p&gt;Un&lt;em&gt;sure&lt;/em&gt;&lt;/p&gt;'
        '&lt;p&gt;x &amp;lt;y&amp;gt;&lt;br/&gt;z&lt;/p&gt;"',
        f'Id="6" PostTypeId="1" {_on(5)} OwnerDisplayName="gone" Title="Next" Tags="|a|b|" Body=""',
        f'Id="7" PostTypeId="2" ParentId="6" {_on(6)} Body="By nobody"',
        f'Id="8" PostTypeId="2" ParentId="404" {_on(6)} OwnerUserId="8" Body="Orphan"',
        f'Id="9" PostTypeId="5" {_on(6)} OwnerUserId="-1" Body="Wiki"',
        'Id="10" PostTypeId="1" Title="Broken',
    ),
    "Comments.xml": xml(
        "comments",
        f'Id="1" PostId="7" {_on(7)} UserId="9" Text="a &lt;b&gt;"',
        f'Id="2" PostId="8" {_on(7)} UserId="9" Text="On an orphan"',
        f'Id="3" PostId="5" {_on(7)} UserId="-1" Text="Bot"',
    ),
    "Votes.xml": xml(
        "votes",
        f'Id="1" PostId="5" VoteTypeId="2" {_on(5, 0)}',
        f'Id="2" PostId="5" VoteTypeId="5" UserId="9" {_on(5, 0)}',
    ),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_stack_exchange(tmp_path, encoding):
    done = Imported(
        "stackexchange", put(tmp_path / "in", {name: text.encode(encoding) for name, text in SITE.items()})
    )
    assert done.rows("items", "item_id", "author_id", "text", "tags") == [
        ("5", "7", "Is a < b?\n\nUnsure x <y> z", ["c++", "q"]),
        ("6", None, "Next", ["a", "b"]),
    ]
    assert done.rows("interactions", "user_id", "item_id", "kind", "text", "timestamp") == [
        ("8", "5", "answer", "Early line", datetime(2018, 3, 6, 12, tzinfo=UTC)),
        ("9", "6", "comment", "a <b>", datetime(2018, 3, 7, 12, tzinfo=UTC)),
        ("9", "5", "favourite", None, datetime(2018, 3, 5, 23, 59, 59, 999_999, tzinfo=UTC)),
    ]
    causes = ["answers older", "answers by deleted", "answers whose", "tag wikis", "lines that cannot"]
    assert [done.count(cause) for cause in [*causes, "comments whose", "comments by", "votes other"]] == [
        1
    ] * 8
    assert done.count("records in Posts.xml") == 8


def test_stack_exchange_needs_whole_posts(tmp_path):
    cut = SITE["Posts.xml"].removesuffix("</posts>")
    assert "closing tag is missing" in refusal(
        "stackexchange", put(tmp_path / "in", SITE | {"Posts.xml": cut})
    )
    assert "is not Posts.xml" in refusal("stackexchange", tmp_path / "in" / "Comments.xml")


LASTFM = {
    "artists.dat": 'id\tname\turl\tpictureURL\n1\t"Odd" Björk\tu\tp\n2\tQuiet\tu\t\n',
    "tags.dat": b"tagID\ttagValue\r\n1\tespa\xf1ol\r\n2\ta|b\r\n3\tlater\r\n",
    "user_artists.dat": "userID\tartistID\tweight\r\n5\t2\t999\r\n5\t1\t0\r\n",
    "user_friends.dat": "userID\tfriendID\r\n5\t6\r\n6\t5\r\n",
    "user_taggedartists.dat": "userID\tartistID\ttagID\tday\tmonth\tyear\n"
    "6\t1\t3\t1\t5\t2009\n5\t1\t1\t1\t4\t2009\n5\t1\t2\t1\t4\t2009\n5\t1\t3\t1\t6\t1956\n6\t9\t3\t1\t4\t2009\n",
}


def test_lastfm_dates_nothing_before_it_was_known(tmp_path):
    done = Imported("lastfm", put(tmp_path / "in", LASTFM))
    april, may = datetime(2009, 4, 1, tzinfo=UTC), datetime(2009, 5, 1, tzinfo=UTC)
    assert done.rows("interactions", "user_id", "item_id", "timestamp", "kind", "weight", "text") == [
        ("6", "1", may, "tag", None, "later"),
        ("5", "1", april, "tag", None, "español"),
        ("5", "1", april, "tag", None, "a|b"),
        ("6", "9", april, "tag", None, "later"),
        ("5", "2", may + timedelta(1), "listen", 3, None),
    ]
    assert done.rows("items", "item_id", "timestamp", "text", "tags") == [
        ("1", april + timedelta(seconds=1), '"Odd" Björk', ["español", "a b"]),
        ("9", april + timedelta(seconds=1), None, ["later"]),
        ("2", None, "Quiet", None),
    ]
    assert done.rows("follows", "user_id", "target_id", "timestamp") == [("5", "6", None), ("6", "5", None)]
    assert done.count("rows dated before 2002") == done.count("lines that are not UTF-8") == 1


def test_lastfm_prefers_its_timestamps(tmp_path):
    exact = f"userID\tartistID\ttagID\ttimestamp\n5\t1\t1\t{NOON}000\n5\t1\t2\t-428720400000\n"
    done = Imported("lastfm", put(tmp_path / "in", LASTFM | {"user_taggedartists-timestamps.dat": exact}))
    assert done.rows("interactions", "kind", "timestamp") == [
        ("tag", at(NOON)),
        ("listen", at(NOON + 86_400)),
    ]


@pytest.mark.parametrize(
    "files",
    [
        {
            "movies.csv": 'movieId,title,genres\r\n1,"Café, Le (1995)",Action|War\r\n'
            "2,B,(no genres listed)\r\n",
            "ratings.csv": f"userId,movieId,rating,timestamp\r\n7,1,5.0,{NOON}\r\n"
            f"7,2,1.0,{NOON}\r\n7,2,nan,{NOON}\r\n",
        },
        {
            "movies.dat": b"1::Caf\xe9, Le (1995)::Action|War\n2::B::(no genres listed)\n",
            "ratings.dat": f"7::1::5::{NOON}\n7::2::1::{NOON}",
        },
        {
            "u.item": b"1|Caf\xe9, Le (1995)|||u|0|1" + b"|0" * 15 + b"|1|0\n2|B|||u|1" + b"|0" * 18 + b"\n",
            "u.data": f"7\t1\t5\t{NOON}\n7\t2\t1\t{NOON}\n",
        },
    ],
    ids=["latest", "1m", "100k"],
)
def test_movielens(tmp_path, files):
    done = Imported("movielens", put(tmp_path / "in", files))
    assert done.rows("items", "item_id", "text", "tags") == [
        ("1", "Café, Le (1995)", ["Action", "War"]),
        ("2", "B", None),
    ]
    assert done.rows("interactions", "user_id", "item_id", "weight", "timestamp") == [
        ("7", "1", 2.5, at(NOON)),
        ("7", "2", -1.5, at(NOON)),
    ]


def test_movielens_columns_may_be_recased_but_not_changed(tmp_path):
    folder = put(tmp_path / "in", {"movies.csv": "MovieID,Title,Genres\n1,A,War\n"})
    assert Imported("movielens", folder).rows("items", "item_id", "text") == [("1", "A")]
    for header in ("movieId,title,genres,year", "title,movieId,genres"):
        put(folder, {"movies.csv": f"{header}\n1,A,War,1995\n"})
        assert "line 1: these are not MovieLens's columns" in refusal("movielens", folder)


def test_movielens_tags_and_mixed_sets(tmp_path):
    folder = put(tmp_path / "in", {"tags.dat": f"7::1::a::b::{NOON}\n"})
    assert Imported("movielens", folder).rows("interactions", "kind", "text") == [("tag", "a::b")]
    assert "different MovieLens sets" in refusal("movielens", put(folder, {"u.data": f"7\t1\t5\t{NOON}\n"}))


@pytest.mark.parametrize(
    ("text", "options", "links"),
    [
        ("# Directed graph\n# FromNodeId\tToNodeId\n007\t7\n7\t7\n007\t7\n", (), [("007", "7", None)]),
        ("# Undirected graph: x\n2 1\n1 2\n", (), [("1", "2", None), ("2", "1", None)]),
        ("node_1,node_2\n1,2\n", ("--mutual",), [("1", "2", None), ("2", "1", None)]),
        ("from,to\nnode1,node3\n", (), [("node1", "node3", None)]),
        (
            f"1 2 {NOON + 5}\n3 1 {NOON + 2}\n1 2 {NOON}\n",
            (),
            [("1", "2", at(NOON)), ("3", "1", at(NOON + 2))],
        ),
        ("# FromNodeId\tToNodeId\tSign\n1\t2\t1\n1\t3\t0\n", (), [("1", "2", None)]),
        (f"1,2,4,{NOON}.5\n1,3,-10,{NOON}.5\n", (), [("1", "2", at(NOON + 0.5))]),
        ("1 2 x 0\n", ("--columns", "target_id,user_id,-,timestamp"), [("2", "1", at(0))]),
    ],
)
def test_snap(tmp_path, text, options, links):
    done = Imported("snap", put(tmp_path, {"graph.txt": text}) / "graph.txt", *options)
    assert done.rows("follows", "user_id", "target_id", "timestamp") == links


def test_snap_asks_about_a_column_that_could_be_either(tmp_path):
    path = put(tmp_path, {"graph.txt": "1 2 0\n2 3 2797\n"}) / "graph.txt"
    assert "--columns user_id,target_id,timestamp" in refusal("snap", path)
    assert "--columns takes" in refusal("snap", path, "--columns", "user_id,timestamp")
