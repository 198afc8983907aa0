"""The event log, in whichever database keeps it.

Each edition of the log is a table of its own. A new one is written beside the current one and takes over
in one small transaction. The old table is then erased.
"""

import json
import secrets
import threading
import time
import uuid
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from affinet.base.errors import NewerFormatError, StoreError
from affinet.store.entries import REJECTS, Entry, Reject, read_rejects

FORMAT = 1
STEP_PAUSE = 0.001  # seconds, since a lock does not go to whoever has waited longest
COLUMNS = "sequence, name, checksum, data"
_PAGE = 32  # rows that are read at a time
_MISSED = 256  # entries of other writers that are read at a time
_CURSOR = "cursor/"

Row = tuple[int, str, int, bytes | memoryview]
Moves = Mapping[str, tuple[int | None, int]]  # for each cursor: where it stands, and where it goes


class BehindError(StoreError):
    """Another replica has taken the log further than a few entries would explain. Nothing changed."""


class OvertakenError(StoreError):
    """A cursor does not stand where the writer believed. Nothing changed."""


class UnsettledError(StoreError):
    """The database went away within a commit, and has not come back to say how that ended."""


class Basis(NamedTuple):
    """What an engine is built on, and a snapshot fits."""

    edition: str
    secret: str | None  # the key of the tombstones. A compaction keeps it, and `fit` makes another.
    settings: Any  # None until some have been stored


class Head(NamedTuple):
    basis: Basis
    first: int  # sequence numbers, or 0. They count from 1, and go on across compactions.
    last: int

    def continues(self, basis: Basis, sequence: int) -> bool:
        """Whether this log has all that follows an entry. A later edition may, if it starts early enough."""
        if basis.secret != self.basis.secret or sequence > self.last:
            return False
        return basis.edition == self.basis.edition or self.first <= sequence


class Log(ABC):
    """A change is on disk when its method returns. Threads may append beside `draft` and `sweep`.

    A log that is not for `writing` shows the entries as they stood when it was opened.
    """

    STEP_BYTES = 1 << 21  # long work writes about this much at a time, and lets appends in between
    PREFIX = ""  # of its tables' names
    shared = False  # other processes write to it too

    def __init__(self, name: str) -> None:
        self.name, self._turn = name, threading.RLock()

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def sweep(self) -> bool:
        """Erase every other edition, and give its room back. False if some of it has to wait."""

    def rewriting(self) -> AbstractContextManager[object]:
        """Be the only one with a draft."""
        return nullcontext()

    def frozen(self) -> AbstractContextManager["Log"]:
        """The log, safe from other processes' compactions."""
        return nullcontext(self)

    def offered(self, basis: Basis) -> int:
        """The sequence number of the snapshot that replicas share, or 0 if none fits."""
        return 0

    def offer(self, path: Path, basis: Basis, sequence: int, retrained: bool) -> None:  # noqa: B027
        """Share a snapshot with other replicas, if that is worth its cost."""

    def fetch(self, path: Path) -> None:  # noqa: B027
        """Copy the snapshot that is `offered` into a file."""

    def head(self) -> Head:
        with self._using():
            basis = Basis(*self._metas(*Basis._fields))
            ends = (f"(SELECT {end}(sequence) FROM {self._table(basis.edition)})" for end in ("min", "max"))
            ((first, last),) = self._run(f"SELECT {', '.join(ends)}")
        return Head(basis, first or 0, last or 0)

    @property
    def identity(self) -> str:
        """It lasts through every edition."""
        return self._metas("identity")[0] or ""

    @property
    def edition(self) -> str:
        return self.head().basis.edition

    @property
    def settings(self) -> Any:
        return self.head().basis.settings

    @property
    def last(self) -> int:
        return self.head().last

    def settle(self, settings: Any, overrule: bool) -> Any:
        """Store settings, unless there are some already. Return those that stand."""
        with self._exclusive():
            if overrule or not self.settings:
                self._set_meta("settings", settings)
            return self.settings

    def cursors(self) -> dict[str, int]:
        """How far each outside source has been read. They move with `append`, and outlast editions."""
        found = self._all_meta().items()
        return {key.removeprefix(_CURSOR): value for key, value in found if key.startswith(_CURSOR)}

    def append(self, entry: Entry, basis: Basis, moves: Moves) -> list[Entry]:
        """Return what other writers have put in its place, and then the entry under its final number."""
        with self._exclusive():
            missed: list[Entry] = []
            if self.shared:
                head, missed = self.since(basis, entry.sequence - 1)
                basis, entry = head.basis, replace(entry, sequence=entry.sequence + len(missed))
                if entry.sequence <= head.last:
                    raise BehindError(f"this replica is far behind {self.name}")
            elif ((head := self.head()).basis.edition, head.last) != (basis.edition, entry.sequence - 1):
                raise StoreError(f"another process has written to {self.name}: open it again")
            for name, (start, end) in moves.items():
                if self._metas(_CURSOR + name) != [start]:
                    raise OvertakenError(f"{name} has been read further")
                self._set_meta(_CURSOR + name, end)
            self._insert(self._table(basis.edition), self._rows(entry))
        return [*missed, entry]

    def since(self, basis: Basis, sequence: int) -> tuple[Head, list[Entry]]:
        """The next few entries after one."""
        if not (head := self.head()).continues(basis, sequence):
            raise BehindError(f"another replica has rewritten {self.name}")
        return head, list(self._entries(head.basis.edition, sequence, min(head.last, sequence + _MISSED)))

    def entries(self, after: int = 0) -> Iterator[Entry]:
        head = self.head()
        return self._entries(head.basis.edition, after, head.last)

    def rejects(self, until: int, most: int) -> list[Reject]:
        """The last messages that were set aside up to an entry, oldest first."""
        found: list[Reject] = []
        table = self._table(self.edition)
        rows = f"FROM {table} WHERE name = '{REJECTS}' AND sequence"
        while len(found) < most and (sequence := self._value(f"SELECT max(sequence) {rows} <= ?", until)):
            pieces = self._run(f"SELECT {COLUMNS} {rows} = ? ORDER BY rowid", sequence)
            found[:0], until = read_rejects(self._parts(pieces)[REJECTS]), sequence - 1
        return found[-most:]

    def draft(self, first: Entry | None) -> str:
        """Start another edition, which counts for nothing until it is adopted. Return its name."""
        self._fill(self._table(edition := uuid.uuid4().hex), self._rows(first) if first else ())
        return edition

    def adopt(self, draft: Basis, over: Basis | None, keep_after: int | None) -> Basis:
        """In one step, make a draft the log, if that is still `over`; None stands for any.

        With `keep_after`, the draft gets the later entries. Without, there must be none to lose.
        """
        with self._exclusive():
            head, table = self.head(), self._table(draft.edition)
            if over and (head.basis != over or (keep_after is None and head.last)):
                raise StoreError(f"another replica has changed {self.name} meanwhile: try again")
            self._run(
                f"INSERT INTO {table} ({COLUMNS}) SELECT {COLUMNS} FROM {self._table(head.basis.edition)} "
                "WHERE sequence > ? ORDER BY sequence, rowid",
                head.last if keep_after is None else keep_after,
            )
            for key, value in draft._asdict().items():
                self._set_meta(key, value)
            return self.head().basis

    def copy_into(self, target: "Log") -> None:
        """The target must hold no entries. The edition keeps its name, so a snapshot fits both."""
        head, empty = self.head(), target.head().basis
        with target.rewriting():
            target.sweep()
            rows = self._read(self._table(head.basis.edition), 0, head.last)
            target._fill(target._table(head.basis.edition), rows)
            with target._exclusive():
                target.adopt(head.basis, empty, None)
                for name, position in self.cursors().items():
                    target._set_meta(_CURSOR + name, position)
            target.sweep()

    @abstractmethod
    def _run(self, query: str, *arguments: Any) -> list[Any]: ...

    @abstractmethod
    def _insert(self, table: str, rows: Iterable[Row]) -> None: ...

    @abstractmethod
    def _create(self, table: str) -> None:
        """A table of `COLUMNS`, with a `rowid` that grows."""

    @abstractmethod
    def _using(self) -> AbstractContextManager[None]:
        """Hold the connection, and turn its errors into `StoreError`."""

    @abstractmethod
    def _transaction(self) -> AbstractContextManager[None]:
        """One within another is a part of it."""

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        """A transaction beside which nobody changes the log."""
        with self._transaction():
            yield

    def _begin(self) -> None:
        """Make a new log's tables, within a transaction."""
        self._run(f"CREATE TABLE {self.PREFIX}meta (key TEXT PRIMARY KEY, value TEXT NOT NULL)")
        self._set_meta("identity", uuid.uuid4().hex)
        self._set_meta("secret", secrets.token_hex(16))
        self._set_meta("edition", self.draft(None))

    def _check_format(self, found: int) -> None:
        if found > FORMAT:
            raise NewerFormatError(f"{self.name} has log format {found}; this affinet reads {FORMAT}")

    def _fill(self, table: str, rows: Iterable[Row]) -> None:
        with self._transaction():
            self._create(table)
            self._run(f"CREATE INDEX {table}_aside ON {table} (sequence) WHERE name = '{REJECTS}'")
        step, size = [], 0
        for row in rows:
            step.append(row)
            if (size := size + len(row[-1])) >= self.STEP_BYTES:
                with self._transaction():
                    self._insert(table, step)
                step, size = [], 0
                time.sleep(STEP_PAUSE)
        with self._transaction():
            self._insert(table, step)

    def _read(self, table: str, after: int, until: int) -> Iterator[Row]:
        query = (
            f"SELECT {COLUMNS}, rowid FROM {table} WHERE (sequence, rowid) > (?, ?) AND sequence <= ? "
            f"ORDER BY sequence, rowid LIMIT {_PAGE}"
        )
        place, more = (after + 1, 0), after < until
        while more and (page := self._run(query, *place, until)):
            yield from (row[:-1] for row in page)
            place, more = (page[-1][0], page[-1][-1]), len(page) == _PAGE

    def _entries(self, edition: str, after: int, until: int) -> Iterator[Entry]:
        for sequence, rows in groupby(self._read(self._table(edition), after, until), itemgetter(0)):
            try:
                yield Entry.of_parts(sequence, self._parts(rows))
            except (pa.ArrowException, OSError, json.JSONDecodeError) as error:
                raise StoreError(f"{self.name} is damaged in entry {sequence}: {error}") from error

    def _parts(self, rows: Iterable[Row]) -> dict[str, bytearray]:
        parts: dict[str, bytearray] = {}
        for sequence, name, crc, data in rows:
            if checksum(name, data) != crc:
                raise StoreError(f"{self.name} is damaged in entry {sequence}: restore a backup")
            parts.setdefault(name, bytearray()).extend(data)
        return parts

    def _rows(self, entry: Entry) -> Iterator[Row]:
        for name, data in entry.parts():
            for start in range(0, len(data), self.STEP_BYTES):
                piece = data[start : start + self.STEP_BYTES]
                yield entry.sequence, name, checksum(name, piece), piece

    def _table(self, edition: str) -> str:
        return f"{self.PREFIX}log_{uuid.UUID(edition).hex}"

    def _metas(self, *keys: str) -> Sequence[Any]:
        query = f"SELECT key, value FROM {self.PREFIX}meta WHERE key IN ({', '.join('?' * len(keys))})"
        found = dict(self._run(query, *keys))
        return [json.loads(found.get(key, "null")) for key in keys]

    def _all_meta(self) -> dict[str, Any]:
        return {key: json.loads(text) for key, text in self._run(f"SELECT key, value FROM {self.PREFIX}meta")}

    def _set_meta(self, key: str, value: Any) -> None:
        upsert = "VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value"
        self._run(f"INSERT INTO {self.PREFIX}meta {upsert}", key, json.dumps(value))

    def _value(self, query: str, *arguments: Any) -> Any:
        return self._run(query, *arguments)[0][0]


def checksum(name: str, data: bytes | memoryview) -> int:
    return zlib.crc32(data, zlib.crc32(name.encode()))
