"""The event log in SQLite: every batch in order, as Arrow streams."""

import json
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from affinet.base.errors import StoreError
from affinet.events import TABLES, Batch

FORMAT = 1
_PART_BYTES = 1 << 26  # SQLite refuses a value past 1 GB
_SCHEMA = (
    "CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE batches (sequence INTEGER PRIMARY KEY, history INTEGER NOT NULL, learn INTEGER NOT NULL)",
    "CREATE TABLE parts (sequence INTEGER NOT NULL, name TEXT NOT NULL, data BLOB NOT NULL)",
    "CREATE INDEX parts_by_batch ON parts (sequence)",
    f"PRAGMA user_version = {FORMAT}",
)


class Entry(NamedTuple):
    batch: Batch
    history: bool  # it came through `fit`
    learn: bool


class Log:
    """A change is on disk when its method returns. The caller keeps threads apart."""

    def __init__(self, path: Path, writing: bool) -> None:
        self._path = path
        with self._errors():
            address = f"{path.resolve().as_uri()}?mode={'rwc' if writing else 'rw'}"
            self._db = sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)
        try:
            self._prepare(writing)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._db.close()

    def meta(self, key: str) -> Any:
        """The log's `identity`, which changes when it restarts, or its `settings`. None if not set."""
        with self._errors():
            found = self._db.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
        return found and json.loads(found[0])

    def set_meta(self, key: str, value: Any) -> None:
        with self._errors():
            self._db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, json.dumps(value)))

    def renew_identity(self) -> None:
        """No snapshot made before this fits the log."""
        self.set_meta("identity", uuid.uuid4().hex)

    @property
    def last(self) -> int:
        """The sequence number of the last batch. They count from 1."""
        with self._errors():
            return self._db.execute("SELECT coalesce(max(sequence), 0) FROM batches").fetchone()[0]

    def append(self, entry: Entry) -> None:
        with self.transaction():
            self._insert(entry)

    def restart(self, entry: Entry, settings: Any) -> None:
        """Replace all batches with one, in one step."""
        with self.transaction():
            self._db.execute("DELETE FROM parts")
            self._db.execute("DELETE FROM batches")
            self.renew_identity()
            self.set_meta("settings", settings)
            self._insert(entry)

    def entries(self, after: int) -> Iterator[Entry]:
        with self._errors():
            batches = self._db.execute("SELECT * FROM batches WHERE sequence > ? ORDER BY 1", (after,))
            for sequence, history, learn in batches:
                streams: dict[str, bytearray] = {}
                query = "SELECT name, data FROM parts WHERE sequence = ? ORDER BY rowid"
                for name, data in self._db.execute(query, (sequence,)):
                    streams.setdefault(name, bytearray()).extend(data)
                tables = {name: pa.ipc.open_stream(data).read_next_batch() for name, data in streams.items()}
                for table in tables.values():
                    table.validate(full=True)  # kernels check no bounds
                yield Entry(Batch(**tables), bool(history), bool(learn))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Within it, reads see one state of the log, and writes happen all or not at all."""
        with self._errors(), self._db:
            self._db.execute("BEGIN")
            yield

    def _prepare(self, writing: bool) -> None:
        with self._errors():
            version = self._db.execute("PRAGMA user_version").fetchone()[0]
            if version != FORMAT and (version or not writing):
                raise StoreError(f"{self._path} has log format {version}; this affinet reads {FORMAT}")
            if writing:
                for setting in ("journal_mode = WAL", "synchronous = FULL", "secure_delete = ON"):
                    self._db.execute(f"PRAGMA {setting}")
        if not version:
            with self.transaction():
                for statement in _SCHEMA:
                    self._db.execute(statement)
                self.renew_identity()

    def _insert(self, entry: Entry) -> None:
        added = self._db.execute("INSERT INTO batches VALUES (NULL, ?, ?)", (entry.history, entry.learn))
        for name in TABLES:
            if (table := getattr(entry.batch, name)) is not None:
                sink = pa.BufferOutputStream()
                with pa.ipc.new_stream(sink, table.schema) as stream:
                    stream.write_batch(table)
                data = memoryview(sink.getvalue())
                for start in range(0, len(data), _PART_BYTES):
                    part = added.lastrowid, name, data[start : start + _PART_BYTES]
                    self._db.execute("INSERT INTO parts VALUES (?, ?, ?)", part)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, pa.ArrowException, OSError) as error:
            raise StoreError(f"cannot use {self._path}: {error}") from error
