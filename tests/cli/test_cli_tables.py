"""The options that say how to read tables."""

import gzip
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest
from cli_support import QUICK, answer, refusal, run

from affinet import Recommender, Table


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def file(name, text):
    Path(name).write_text(text)
    return name


def history(folder, user):
    return [(one["item_id"], str(one["timestamp"])[:10]) for one in Recommender.load(folder).history(user)]


@pytest.mark.parametrize("command", ["fit", "update", "evaluate"])
def test_every_option_of_table_is_a_flag(command):
    text = run(command, "--help").stdout.replace("--no-quotes", "--quotes")
    assert all(f"--{field.name.replace('_', '-')}" in text for field in fields(Table)[1:])


def test_options_reach_the_tables_that_they_fit():
    likes = file("likes.csv", "who;what;when\nana;b;02/01/2024\nana;c;03/01/2024\nana;a;01/01/2024\n")
    links, posts = file("links.txt", "ana ben\n"), file("posts.csv", "item_id,date\nb,01/02/2023\n")
    tables = ["--interactions", likes, "--follows", links, "--items", posts, "--mutual"]
    columns = [
        "--columns=user_id,target_id",
        "--columns=interactions:user_id=who,item_id=what,timestamp=when",
    ]
    assert "--date-order" in refusal("fit", "data", *tables, *columns, *QUICK)
    result = run("fit", "data", *tables, *columns, "--date-order=items:mdy", "--date-order=dmy", *QUICK)
    assert result.stdout == ""
    assert "interactions from likes.csv: 3 rows, from 2024-01-01 00:00:00 to 2024-01-03" in result.stderr
    assert "items from posts.csv: 1 row, from 2023-01-02" in result.stderr
    assert history("data", "ana") == [("c", "2024-01-03"), ("b", "2024-01-02"), ("a", "2024-01-01")]
    assert answer("info", "data")["follows"] == 2


def test_update_reads_a_pipe_once_and_keeps_its_rejects():
    run("fit", "data", "--interactions", file("t.csv", "user,item,time\nana,a,1\n"), *QUICK)
    command = [sys.executable, "-m", "affinet", "update", "data", "--interactions", "-", "--skip-bad"]
    piped = gzip.compress(b"user,item,time\nana,b,86400\nana,c,soon\n")
    result = subprocess.run(command, input=piped, capture_output=True, check=True)
    assert b"from standard input: 1 row" in result.stderr
    assert history("data", "ana") == [("b", "1970-01-02"), ("a", "1970-01-01")]
    assert ["ana,c,soon" in path.read_text() for path in Path().glob("*.rejects.csv")] == [True]


@pytest.mark.parametrize(
    "options",
    [
        ["--interactions", "other.csv"],
        ["--follows", "-", "--items", "-"],
        ["--mutual"],
        ["--rejects", "out"],
        ["--sheet", "items:Posts"],
        ["--columns", "user_id=who,item_id"],
    ],
)
def test_wrong_usage(options):
    assert "Error: " in run("fit", "data", "--interactions", "t.csv", *options, code=2).stderr
