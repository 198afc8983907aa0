"""Writing small dumps, and running `affinet import` on them."""

import json
import re
from datetime import UTC, datetime

import pyarrow.parquet
from typer.testing import CliRunner

from affinet.cli import app
from affinet.events import read_batch

NOON = 1_200_000_000


def at(seconds):
    return datetime.fromtimestamp(seconds, UTC)


def run(*arguments, code=0):
    result = CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


class Imported:
    """A finished import, whose tables the library accepts."""

    def __init__(self, publisher, path, *options):
        self.out = path.parent / f"out-{path.name}"
        self.summary = run("import", publisher, path, "--out", self.out, "--replace", *options).stdout
        self.paths = {file.stem: file for file in self.out.iterdir()}
        read_batch(*map(self.paths.get, ("interactions", "follows", "items", "actions")))

    def rows(self, table, *columns):
        return [
            tuple(map(row.get, columns)) for row in pyarrow.parquet.read_table(self.paths[table]).to_pylist()
        ]

    def count(self, words):
        found = re.search(rf"([\d,]+)  {re.escape(words)}", self.summary)
        return int(found[1].replace(",", "")) if found else 0


def refusal(publisher, path, *options):
    """The message of an import that must fail, and leave nothing behind."""
    before = set(path.parent.iterdir())
    result = run("import", publisher, path, "--out", path.parent / "new" / "out", *options, code=1)
    assert set(path.parent.iterdir()) == before
    return result.stderr


def comment(id_, author="ana", link="t3_a", time=NOON, body="hello"):
    fields = {"id": id_, "author": author, "link_id": link, "created_utc": time, "body": body}
    return json.dumps(fields | {"subreddit": "bread", "score": 99}) + "\n"


def submission(id_, author="ben", time=NOON - 60, title="Rye", selftext=""):
    fields = {"id": id_, "author": author, "created_utc": time, "title": title, "selftext": selftext}
    return json.dumps(fields | {"subreddit": "bread", "score": 99}) + "\n"


def xml(root, *rows):
    body = "".join(f"  <row {row} />\r\n" for row in rows)
    head = '\ufeff<?xml version="1.0" encoding="utf-8"?>\r\n<!--\r\nLicence\r\n-->\r\n'
    return f"{head}<{root}>\r\n{body}</{root}>"
