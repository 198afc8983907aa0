"""The event log in SQLite.

Each edition of the log is a table of its own. A new one is written beside the current one and takes over
in one small transaction. The old table is then zeroed page by page, so no byte of it stays in the file.
"""

import json
import sqlite3
import threading
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import pyarrow as pa

from affinet.base.errors import DiskFullError, NewerFormatError, StoreError
from affinet.store.entries import Entry

FORMAT = 1
_STEP_BYTES = 1 << 21  # long work writes about this much at a time, and lets appends in between
_STEP_PAUSE = 0.001  # seconds, since a lock does not go to whoever has waited longest
_BUSY_MILLISECONDS = 5000
_JOURNAL_BYTES = 1 << 24  # it shrinks to this after a large batch, or a slow reader, has made it grow
# A quota or a limit on a file's size comes as a failed write.
_NO_ROOM = sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE

_Row = tuple[int, str, int, memoryview]


class Log:
    """A change is on disk when its method returns. Threads may append beside `draft` and `sweep`.

    A log that is not for `writing` shows the entries as they stood when it was opened.
    """

    def __init__(self, path: Path, writing: bool) -> None:
        self._path, self._turn = path, threading.RLock()
        with self._using():
            address = f"{path.resolve().as_uri()}?mode={'rwc' if writing else 'rw'}"
            self._db = sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)
        try:
            self._prepare(writing)
            self.edition: str = self._meta("edition")  # a snapshot fits only the edition it was made of
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._db.close()

    @property
    def settings(self) -> Any:
        """None until some have been stored."""
        return self._meta("settings")

    @settings.setter
    def settings(self, value: Any) -> None:
        self._set_meta("settings", value)

    @property
    def first(self) -> int:
        """The sequence number of the first entry, or 0. They count from 1, and go on across compactions."""
        return self._value(f"SELECT min(sequence) FROM {_table(self.edition)}") or 0

    @property
    def last(self) -> int:
        return self._value(f"SELECT max(sequence) FROM {_table(self.edition)}") or 0

    def append(self, entry: Entry) -> None:
        with self._transaction():
            self._db.executemany(f"INSERT INTO {_table(self.edition)} VALUES (?, ?, ?, ?)", _rows(entry))

    def entries(self, after: int = 0) -> Iterator[Entry]:
        query = f"SELECT * FROM {_table(self.edition)} WHERE sequence > ? ORDER BY sequence, rowid"
        with self._using():
            for sequence, rows in groupby(self._db.execute(query, (after,)), itemgetter(0)):
                parts: dict[str, bytearray] = {}
                for _, name, checksum, data in rows:
                    if _checksum(name, data) != checksum:
                        raise StoreError(f"{self._path} is damaged in entry {sequence}: restore a backup")
                    parts.setdefault(name, bytearray()).extend(data)
                yield Entry.of_parts(sequence, parts)

    def draft(self, first: Entry | None) -> str:
        """Start another edition, which counts for nothing until it is adopted. Return its name."""
        with self._transaction():
            edition = self._create()
        for row in _rows(first) if first else ():
            with self._transaction():
                self._db.execute(f"INSERT INTO {_table(edition)} VALUES (?, ?, ?, ?)", row)
            time.sleep(_STEP_PAUSE * (len(row[-1]) == _STEP_BYTES))
        return edition

    def adopt(self, edition: str, settings: Any, keep_after: int | None = None) -> None:
        """In one step, make a draft the log, and give it the current entries after `keep_after`, if any."""
        with self._turn:
            with self._transaction():
                if keep_after is not None:
                    tail = f"SELECT * FROM {_table(self.edition)} WHERE sequence > ? ORDER BY sequence, rowid"
                    self._db.execute(f"INSERT INTO {_table(edition)} {tail}", (keep_after,))
                self._set_meta("edition", edition)
                self._set_meta("settings", settings)
            self.edition = edition

    def sweep(self) -> bool:
        """Erase every other edition, and give its room back. False if a reader keeps some of it on disk."""
        other = "SELECT max(name) FROM sqlite_master WHERE type = 'table' AND name GLOB 'log_*' AND name != ?"
        current = _table(self._meta("edition"))  # as it is on disk, even if `adopt` was interrupted
        while table := self._value(other, current):
            self._erase_some(_table(table.removeprefix("log_")))
            time.sleep(_STEP_PAUSE)
        for _ in range(0, self._value("PRAGMA freelist_count"), pages := _STEP_BYTES // 4096):
            with self._using():
                self._db.executescript(f"PRAGMA incremental_vacuum({pages})")
            time.sleep(_STEP_PAUSE)
        with self._using():
            self._db.execute("PRAGMA busy_timeout = 0")  # appends would wait with it
            try:
                return not self._value("PRAGMA wal_checkpoint(TRUNCATE)")
            finally:
                self._db.execute(f"PRAGMA busy_timeout = {_BUSY_MILLISECONDS}")

    def copy_to(self, path: Path) -> None:
        with self._using(f"cannot copy {self._path}"), closing(sqlite3.connect(path)) as copy:
            self._db.backup(copy)

    def verify(self) -> None:
        """Read everything, and raise `StoreError` for any damage."""
        if (verdict := self._value("PRAGMA integrity_check(1)")) != "ok":
            raise StoreError(f"{self._path} is damaged: {verdict}")
        for _ in self.entries():
            pass

    def _prepare(self, writing: bool) -> None:
        with self._using():
            if not writing:
                self._db.execute("BEGIN")
            version = self._value("PRAGMA user_version")
            if version > FORMAT:
                raise NewerFormatError(f"{self._path} has log format {version}; this affinet reads {FORMAT}")
            if not version and (not writing or self._value("SELECT count(*) FROM sqlite_master")):
                raise StoreError(f"{self._path} is not an affinet log")
            if not version:
                self._db.execute("PRAGMA auto_vacuum = INCREMENTAL")
            if writing:
                for setting in (
                    "journal_mode = WAL",
                    "synchronous = FULL",
                    "fullfsync = ON",
                    "secure_delete = ON",
                ):
                    self._db.execute(f"PRAGMA {setting}")
                self._db.execute(f"PRAGMA journal_size_limit = {_JOURNAL_BYTES}")
        if not version:
            with self._transaction():
                self._db.execute("CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL)")
                self._db.execute(f"PRAGMA user_version = {FORMAT}")
                self._set_meta("edition", self._create())

    def _create(self) -> str:
        table = _table(edition := uuid.uuid4().hex)
        self._db.execute(f"CREATE TABLE {table} (sequence INTEGER, name TEXT, checksum INTEGER, data BLOB)")
        self._db.execute(f"CREATE INDEX {table}_order ON {table} (sequence)")
        return edition

    def _erase_some(self, table: str) -> None:
        with self._transaction():
            last, size = None, 0
            with closing(self._db.execute(f"SELECT rowid, length(data) FROM {table} ORDER BY 1")) as rows:
                while size < _STEP_BYTES and (row := rows.fetchone()):
                    last, size = row[0], size + row[1]
            if size < _STEP_BYTES:
                self._db.execute(f"DROP TABLE {table}")
            else:
                self._db.execute(f"DELETE FROM {table} WHERE rowid <= ?", (last,))

    def _meta(self, key: str) -> Any:
        return json.loads(self._value("SELECT max(value) FROM meta WHERE key = ?", key) or "null")

    def _set_meta(self, key: str, value: Any) -> None:
        with self._using():
            self._db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, json.dumps(value)))

    def _value(self, query: str, *arguments: Any) -> Any:
        with self._using():
            return self._db.execute(query, arguments).fetchall()[0][0]

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._using(), self._db:
            self._db.execute("BEGIN")
            yield

    @contextmanager
    def _using(self, what: str = "") -> Iterator[None]:
        try:
            with self._turn:
                yield
        except (sqlite3.Error, pa.ArrowException, OSError) as error:
            what = what or f"cannot use {self._path}"
            if getattr(error, "sqlite_errorcode", None) in _NO_ROOM:
                raise DiskFullError(f"{what}: the disk is full, or refuses writes") from error
            raise StoreError(f"{what}: {error}") from error


def _table(edition: str) -> str:
    return f"log_{uuid.UUID(edition).hex}"


def _rows(entry: Entry) -> Iterator[_Row]:
    for name, data in entry.parts():
        for start in range(0, len(data), _STEP_BYTES):
            piece = data[start : start + _STEP_BYTES]
            yield entry.sequence, name, _checksum(name, piece), piece


def _checksum(name: str, data: bytes | memoryview) -> int:
    return zlib.crc32(data, zlib.crc32(name.encode()))
