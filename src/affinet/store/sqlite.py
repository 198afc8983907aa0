"""A folder's own log. An old edition is zeroed page by page, so no byte of it stays in the file."""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from affinet.base.errors import DiskFullError, StoreError
from affinet.store.log import FORMAT, STEP_PAUSE, Log, Row

_BUSY_MILLISECONDS = 5000
_JOURNAL_BYTES = 1 << 24  # it shrinks to this after a large batch, or a slow reader, has made it grow
# A quota or a limit on a file's size comes as a failed write.
_NO_ROOM = sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE


class SqliteLog(Log):
    def __init__(self, path: Path, writing: bool) -> None:
        super().__init__(str(path))
        with self._using():
            address = f"{path.resolve().as_uri()}?mode={'rwc' if writing else 'rw'}"
            self._db = sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)
        try:
            self._prepare(writing)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._db.close()

    def sweep(self) -> bool:
        other = "SELECT max(name) FROM sqlite_master WHERE type = 'table' AND name GLOB 'log_*' AND name != ?"
        while table := self._value(other, self._table(self.edition)):
            self._erase_some(self._table(table.removeprefix("log_")))
            time.sleep(STEP_PAUSE)
        for _ in range(0, self._value("PRAGMA freelist_count"), pages := self.STEP_BYTES // 4096):
            with self._using():
                self._db.executescript(f"PRAGMA incremental_vacuum({pages})")
            time.sleep(STEP_PAUSE)
        with self._using():
            self._db.execute("PRAGMA busy_timeout = 0")  # appends would wait with it
            try:
                return not self._value("PRAGMA wal_checkpoint(TRUNCATE)")
            finally:
                self._db.execute(f"PRAGMA busy_timeout = {_BUSY_MILLISECONDS}")

    def verify(self) -> None:
        """Read everything, and raise `StoreError` for any damage."""
        if (verdict := self._value("PRAGMA integrity_check(1)")) != "ok":
            raise StoreError(f"{self.name} is damaged: {verdict}")
        for _ in self.entries():
            pass

    def _prepare(self, writing: bool) -> None:
        if not writing:
            self._run("BEGIN")
        self._check_format(version := self._value("PRAGMA user_version"))
        if not version and (not writing or self._value("SELECT count(*) FROM sqlite_master")):
            raise StoreError(f"{self.name} is not an affinet log")
        if not version:
            self._run("PRAGMA auto_vacuum = INCREMENTAL")
        if writing:
            for setting in (
                "journal_mode = WAL",
                "synchronous = FULL",
                "fullfsync = ON",
                "secure_delete = ON",
            ):
                self._run(f"PRAGMA {setting}")
            self._run(f"PRAGMA journal_size_limit = {_JOURNAL_BYTES}")
        if not version:
            with self._transaction():
                self._run(f"PRAGMA user_version = {FORMAT}")
                self._begin()

    def _erase_some(self, table: str) -> None:
        with self._transaction():
            last, size = None, 0
            with closing(self._db.execute(f"SELECT rowid, length(data) FROM {table} ORDER BY 1")) as rows:
                while size < self.STEP_BYTES and (row := rows.fetchone()):
                    last, size = row[0], size + row[1]
            if size < self.STEP_BYTES:
                self._run(f"DROP TABLE {table}")
            else:
                self._run(f"DELETE FROM {table} WHERE rowid <= ?", last)

    def _run(self, query: str, *arguments: Any) -> list[Any]:
        with self._using():
            return self._db.execute(query, arguments).fetchall()

    def _insert(self, table: str, rows: Iterable[Row]) -> None:
        self._db.executemany(f"INSERT INTO {table} VALUES (?, ?, ?, ?)", rows)

    def _create(self, table: str) -> None:
        self._run(f"CREATE TABLE {table} (sequence INTEGER, name TEXT, checksum INTEGER, data BLOB)")
        self._run(f"CREATE INDEX {table}_order ON {table} (sequence)")

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._using():
            if self._db.in_transaction:
                yield
                return
            with self._db:
                self._db.execute("BEGIN")
                yield

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self._turn:
                yield
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorcode", None) in _NO_ROOM:
                raise DiskFullError(f"cannot use {self.name}: the disk is full, or refuses writes") from error
            raise StoreError(f"cannot use {self.name}: {error}") from error
