"""`recommend`, `similar` and `info`."""

import csv
import io
import re

import pytest
from cli_support import answer, contents, ids, refusal, run

from affinet import Recommender


@pytest.mark.parametrize(
    ("flags", "asked"),
    [
        ([], {}),
        (["-n", 3], {"n": 3}),
        (["--at", "2025-03-10"], {"at": "2025-03-10"}),
        (["--at", "1741564800"], {"at": "2025-03-10"}),
        (["--tag", "stars", "--tag", "jazz"], {"tags": ["stars", "jazz"]}),
        (
            ["--candidate", "stars-1", "--candidate", "stars-2", "--exclude", "stars-1"],
            {"candidates": ["stars-2"]},
        ),
        (
            ["--candidate", "private", "--audience", "staff"],
            {"candidates": ["private"], "audiences": ["staff"]},
        ),
        (["--repeats"], {"repeats": True}),
        (["--recent", "stars-1"], {"recent": ["stars-1"]}),
    ],
)
def test_json_is_the_library_answer(community, flags, asked):
    wanted = Recommender.load(community).recommend("ana", **asked)
    assert wanted
    assert answer("recommend", community, "ana", *flags) == [
        {
            "id": one.id,
            "score": one.score,
            "reasons": [{"kind": why.kind, "subject": why.subject, "text": why.text} for why in one.reasons],
        }
        for one in wanted
    ]


def test_people_and_neighbours_are_the_library_answer(community):
    library = Recommender.load(community)
    for arguments, wanted in [
        (["recommend", community, "ana", "--users"], library.recommend_users("ana")),
        (["recommend", community, "--recent", "jazz-1"], library.recommend(None, recent=["jazz-1"])),
        (["similar", community, "jazz-1", "-n", 4], library.similar_items("jazz-1", 4)),
        (["similar", community, "ana", "--users"], library.similar_users("ana")),
    ]:
        assert ids(*arguments) == [one.id for one in wanted] != []


def test_the_table_has_a_line_for_each_item_with_its_text(community):
    found = ids("recommend", community, "ana")
    lines = run("recommend", community, "ana").stdout.splitlines()
    for line, item in zip(lines[1:], Recommender.load(community).items(found), strict=True):
        assert item["item_id"] in line
        assert item["text"] in line


def test_a_stranger_is_told_about_on_stderr(community):
    assert "trending" in run("recommend", community, "nobody").stderr
    assert len(ids("recommend", community, "nobody")) == 10
    assert "trending" not in run("recommend", community, "nobody", "--recent", "jazz-1").stderr
    assert 'no item "typo"' in run("recommend", community, "--recent", "typo").stderr


@pytest.mark.parametrize("side", [[], ["--users"]])
def test_no_user_is_a_visitor(community, side):
    assert "trending" in run("recommend", community, *side).stderr
    assert ids("recommend", community, *side) == ids("recommend", community, "nobody", *side) != []


@pytest.mark.parametrize(
    "arguments",
    [
        ["recommend", "ana", "--users", "--tag", "jazz"],
        ["recommend", "ana", "--users", "--audience", "staff"],
        ["recommend", "ana", "--users", "--repeats"],
        ["recommend", "ana", "--users", "--recent", "jazz-1"],
        ["similar", "ana", "--users", "--audience", "staff"],
        ["info", "--format", "csv"],
    ],
)
def test_usage_errors(community, arguments):
    assert run(arguments[0], community, *arguments[1:], code=2).stdout == ""


def test_bad_questions(community, tmp_path):
    assert 'no item "nothing"' in refusal("similar", community, "nothing")
    assert "add --users" in refusal("similar", community, "ana")
    assert "soon" in refusal("recommend", community, "ana", "--at", "soon")
    assert "whole number" in refusal("recommend", community, "ana", "-n", 0)
    assert "affinet fit" in refusal("info", tmp_path / "typo")
    assert not (tmp_path / "typo").exists()


def test_a_snapshot_file_reads_like_its_folder_and_neither_changes(folder, tmp_path):
    before = contents(folder)
    Recommender.load(folder).save(tmp_path / "saved")
    assert answer("recommend", tmp_path / "saved", "ana") == answer("recommend", folder, "ana")
    assert contents(folder) == before


def test_info(community):
    assert answer("info", community)["clock"].startswith("2025-04-13T")
    rows = dict(line.split(maxsplit=1) for line in run("info", community).stdout.splitlines())
    assert {"users": "90", "model": "dge", "walks": "5", "expire_after": "none"}.items() <= rows.items()


@pytest.mark.parametrize("form", ["table", "json", "csv"])
def test_no_control_character_reaches_the_terminal(awkward, form):
    result = run("recommend", awkward, "\x1b[31m", "-n", 100, "--format", form)
    assert not re.search(
        "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", (result.stdout_bytes + result.stderr_bytes).decode()
    )
    assert "[red]x[/nothing]" in result.stdout
    assert ":smile:" in result.stdout


def test_json_keeps_ids_and_csv_guards_them(awkward, awkward_ids):
    assert sorted(ids("recommend", awkward, "ana", "-n", 100)) == sorted(awkward_ids)
    text = run("recommend", awkward, "ana", "-n", 100, "--format", "csv").stdout
    assert {"'=1+1", "'007", "a\nb", 'a,"b"'} <= {row["id"] for row in csv.DictReader(io.StringIO(text[1:]))}
