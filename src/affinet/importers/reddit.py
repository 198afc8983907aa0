"""Reddit, as Pushshift's JSON lines. A submission is an item, and a comment an interaction with it."""

import json
import re
import sqlite3
from collections.abc import Iterator
from functools import partial
from xml.sax.saxutils import unescape

import msgspec

from affinet.importers.files import File
from affinet.importers.lines import records
from affinet.importers.rows import Drop, Interaction, Item, Row, identifier, labels, moment, paragraphs
from affinet.importers.scratch import database
from affinet.importers.tally import Tally

FILES = re.compile(r"(r[cs]_[\w-]+|.+_(comments|submissions))(\.(json|jsonl|ndjson))?")
EXPECTED = "RC_ or RS_ files"
_SINCE = 2005
_GONE = (None, "", "[deleted]", "[removed]", "[deleted by user]", "[ Removed by Reddit ]")

# `time` is the earliest comment's, and null once the submission itself has been seen.
_THREADS = "threads (id TEXT PRIMARY KEY, time INTEGER, subreddit TEXT) WITHOUT ROWID"
_SUBMITTED = (
    "INSERT INTO threads VALUES (?, NULL, NULL) ON CONFLICT (id) DO UPDATE SET time = NULL WHERE time NOTNULL"
)
_COMMENTED = """INSERT INTO threads VALUES (?, ?, ?)
    ON CONFLICT (id) DO UPDATE SET time = excluded.time WHERE excluded.time < time"""
_WAITING_BYTES = 8 << 20
_THREAD_BYTES = 250  # about what Python needs for a thread, besides its subreddit's name


class _Record(msgspec.Struct, gc=False):
    """Scores, flair and counts are left unread: they tell how things stood when the dump was made."""

    id: str
    created_utc: int | float | str
    author: str | None = None
    subreddit: str | None = None
    link_id: str | None = None
    body: str | None = None
    title: str | None = None
    selftext: str | None = None


_decode = msgspec.json.Decoder(_Record).decode


class _Threads:
    """Comments come in bursts, so a thread's are gathered in memory and cost one statement."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._cursor = connection.cursor()
        self._waiting: dict[str, tuple[str, int, str | None]] = {}
        self._size = 0

    def comment(self, item_id: str, time: int, subreddit: str | None) -> None:
        if (first := self._waiting.get(item_id)) is None:
            self._waiting[item_id] = item_id, time, subreddit
            self._size += _THREAD_BYTES + len(subreddit or "")
            if self._size > _WAITING_BYTES:
                self._store()
        elif time < first[1]:
            self._waiting[item_id] = item_id, time, first[2]

    def submit(self, item_id: str) -> None:
        self._waiting.pop(item_id, None)
        if not self._cursor.execute(_SUBMITTED, (item_id,)).rowcount:
            raise Drop("repeated submissions")

    def unsubmitted(self) -> Iterator[tuple[str, int, str | None]]:
        self._store()
        return self._cursor.execute("SELECT * FROM threads WHERE time NOTNULL")

    def _store(self) -> None:
        self._cursor.executemany(_COMMENTED, self._waiting.values())
        self._waiting, self._size = {}, 0


def rows(files: list[File], tally: Tally) -> Iterator[Row]:
    with database(_THREADS) as connection:
        threads = _Threads(connection)
        for file in files:
            yield from records(file, partial(_row, threads, tally), tally)
        for item_id, time, subreddit in threads.unsubmitted():
            tally.noted["items known only from comments, and dated just after the first"] += 1
            yield Item(item_id, time + 1, tags=labels([subreddit or ""]))


def _row(threads: _Threads, tally: Tally, line: str) -> Row:
    record = _record(line)
    time = moment(record.created_utc, _SINCE)
    author = None if record.author in _GONE else identifier(record.author or "")
    if record.link_id is not None:
        if author is None:
            raise Drop("comments by deleted authors")
        if author == "AutoModerator":
            raise Drop("comments by AutoModerator")
        item_id, event_id = identifier(record.link_id), identifier(f"t1_{record.id}")
        threads.comment(item_id, time, record.subreddit)
        return Interaction(author, item_id, time, "comment", None, _text(record.body), event_id)
    if record.title is None:
        raise ValueError(line)
    item_id = identifier(f"t3_{record.id}")
    threads.submit(item_id)
    if author is None:
        tally.noted["items with no author, who was deleted"] += 1
    text = paragraphs(_text(record.title), _text(record.selftext))
    return Item(item_id, time, author, text, labels([record.subreddit or ""]))


def _record(line: str) -> _Record:
    try:
        try:
            return _decode(line)
        except msgspec.DecodeError:  # A text that was cut inside an emoji ends in half a surrogate pair.
            return _decode(json.dumps(json.loads(line), ensure_ascii=False).encode(errors="replace"))
    except (msgspec.DecodeError, RecursionError):
        raise ValueError(line) from None


def _text(text: str | None) -> str | None:
    if not text or text in _GONE:
        return None
    return unescape(text) if "&" in text else text
