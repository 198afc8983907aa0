"""A log in PostgreSQL, which replicas share, and the snapshot from which new ones start.

A writer takes the next sequence number under a lock that it holds until it has committed. So entries
become visible in the order of their numbers, with no gaps, and a follower cannot pass one that is late.
"""

import threading
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import psycopg

from affinet.base.errors import DiskFullError, StoreError
from affinet.base.files import failing_as, replacing
from affinet.store import snapshot
from affinet.store.address import Address
from affinet.store.log import COLUMNS, FORMAT, Basis, Head, Log, Row, UnsettledError, checksum

# The keys of two advisory locks. Each schema can hold a log of its own.
_APPENDING, _REWRITING = (f"hashtext('affinet ' || current_schema()), {number}" for number in (1, 2))
_CONNECTING = {  # a host that has gone is noticed within seconds. The URL may say otherwise.
    "application_name": "affinet",
    "connect_timeout": "3",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "10000",
}
_SESSION = """
    SET default_transaction_isolation = 'read committed';
    SET statement_timeout = 0; SET lock_timeout = 0; SET idle_in_transaction_session_timeout = 0;
    SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""
# A replica that stalls with the lock is cut off before those that wait for it give up.
_WRITER = "SET idle_in_transaction_session_timeout = '10s'; SET lock_timeout = '15s'"
_SETTLING_SECONDS = 10.0  # to learn how a commit ended, once its connection is lost
_RESTS = 20  # after an upload of the snapshot, none follows for so many times as long as it took
_OFFER = "snapshot"


class PostgresLog(Log):
    PREFIX = "affinet_"
    shared = True

    def __init__(self, address: Address, writing: bool, identity: str | None = None) -> None:
        """With an `identity`, it must be that log. Without, a writer makes one if there is none."""
        super().__init__(str(address))
        self._address, self._writing = address, writing
        self._db: Any = None
        self._depth = 0  # of `_using`
        self._receipts = f"receipt/{uuid.uuid4().hex}"  # the key under which it numbers its commits
        self._rewriter, self._rewriting = threading.RLock(), False
        self._then: tuple[dict[str, Any], Head] | None = None  # what a reader found
        try:
            self._prepare(identity)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with self._turn:
            if self._db and not self._db.closed:
                if self._writing:
                    with suppress(StoreError):
                        self._run("DELETE FROM affinet_meta WHERE key = ?", self._receipts)
                self._db.close()
            self._writing = False  # so it stays closed

    def head(self) -> Head:
        return self._then[1] if self._then else super().head()

    def frozen(self) -> AbstractContextManager[Log]:
        return closing(PostgresLog(self._address, writing=False)) if self._writing else super().frozen()

    @contextmanager
    def rewriting(self, wait: bool = True) -> Iterator[bool]:
        """Yield whether the lock is held. If it is lost, a draft may be swept, and then cannot be adopted."""
        with self._rewriter:
            if self._rewriting:
                yield True
                return
            with self._failing(), closing(self._connect()) as db:
                (answer,) = db.execute(f"SELECT pg_{'' if wait else 'try_'}advisory_lock({_REWRITING})")
                self._rewriting = wait or answer[0]
                try:
                    yield self._rewriting
                finally:
                    self._rewriting = False
                    with suppress(psycopg.Error):  # closing frees it too, but a moment later
                        db.execute("SELECT pg_advisory_unlock_all()")

    def sweep(self) -> bool:
        ours = "schemaname = current_schema() AND tablename ~ '^affinet_log_[0-9a-f]{32}$'"
        tables = {name for (name,) in self._run(f"SELECT tablename FROM pg_tables WHERE {ours}")}
        if not (tables := tables - self._in_use()):
            return True
        with self.rewriting(wait=False) as alone:
            return alone and not [table for table in tables if not self._drop(table)]

    def offered(self, basis: Basis) -> int:
        offer = self._offer(basis)
        return offer["sequence"] if offer and offer["format"] == snapshot.FORMAT else 0

    def offer(self, path: Path, basis: Basis, sequence: int, retrained: bool) -> None:
        def wanted() -> bool:
            offered, offer = self.offered(basis), self._offer(basis)
            stale = not offered or (sequence > offered and time.time() > offer["rests_until"])
            return (retrained or stale) and self.head().basis == basis

        if not wanted():
            return
        with self.rewriting(wait=retrained) as alone:
            if not alone or not wanted():
                return
            started, name = time.time(), uuid.uuid4().hex
            with failing_as(StoreError, f"cannot read {path}"), path.open("rb") as file:
                pieces = iter(partial(file.read, self.STEP_BYTES), b"")
                self._fill(self._table(name), ((1, _OFFER, checksum(_OFFER, one), one) for one in pieces))
            offer = {"name": name, "basis": basis, "sequence": sequence, "format": snapshot.FORMAT}
            with self._exclusive():
                self._run(f"LOCK {self._table(name)} IN ACCESS SHARE MODE")  # it has not been swept
                if self.head().basis == basis:
                    self._set_meta(
                        _OFFER, offer | {"rests_until": started + _RESTS * (time.time() - started)}
                    )
            self.sweep()

    def fetch(self, path: Path) -> None:
        """The file has checksums of its own."""
        with replacing(path, private=True, failure=StoreError) as file:
            for *_, data in self._read(self._table(self._metas(_OFFER)[0]["name"]), 0, 1):
                file.write(data)

    def _offer(self, basis: Basis) -> Any:
        (offer,) = self._metas(_OFFER)
        return offer if offer and Basis(*offer["basis"]) == basis else None

    def _in_use(self) -> set[str]:
        edition, offer = self._metas("edition", _OFFER)
        current = offer and Basis(*offer["basis"]).edition == edition
        return {self._table(edition), self._table(offer["name"] if current else edition)}

    def _drop(self, table: str) -> bool:
        """False if a reader has it."""
        with self._transaction():
            self._run("SET LOCAL lock_timeout = '100ms'")
            try:
                with self._db.transaction():
                    self._db.execute(f"LOCK {table}")
            except psycopg.errors.UndefinedTable:
                return True
            except psycopg.errors.LockNotAvailable:
                return False
            self._run(f"{_WRITER}; SELECT pg_advisory_xact_lock({_APPENDING})")
            if table not in self._in_use():
                self._run(f"DROP TABLE {table}")
        return True

    def _prepare(self, identity: str | None) -> None:
        self._run(f"SELECT pg_advisory_lock{'' if self._writing else '_shared'}({_APPENDING})")
        made = "SELECT count(*) FROM pg_tables WHERE schemaname = current_schema() AND tablename = ?"
        if not self._value(made, "affinet_meta"):
            if identity or not self._writing:
                raise StoreError(f"{self.name} holds no log: name the right database, or use another folder")
            with self._transaction():
                self._begin()
                self._set_meta("format", FORMAT)
        self._check_format(self._metas("format")[0])
        if identity and identity != self.identity:
            raise StoreError(f"{self.name} is not the log that this folder follows: use another folder")
        if not self._writing:
            # Entries never change, so a lock against dropping is all it takes. It holds back no vacuum.
            self._then = self._all_meta(), self.head()
            self._run(f"BEGIN; LOCK {', '.join(self._in_use())} IN ACCESS SHARE MODE")
        self._run("SELECT pg_advisory_unlock_all()")

    def _metas(self, *keys: str) -> Sequence[Any]:
        return [self._then[0].get(key) for key in keys] if self._then else super()._metas(*keys)

    def _all_meta(self) -> dict[str, Any]:
        return self._then[0] if self._then else super()._all_meta()

    def _run(self, query: str, *arguments: Any) -> list[Any]:
        with self._using():
            cursor = self._db.execute(query.replace("?", "%s"), arguments or None, binary=bool(arguments))
            return cursor.fetchall() if cursor.description else []

    def _insert(self, table: str, rows: Iterable[Row]) -> None:
        self._db.cursor().executemany(f"INSERT INTO {table} ({COLUMNS}) VALUES (%s, %s, %s, %b)", rows)

    def _create(self, table: str) -> None:
        """Without statistics, which would keep samples of the data elsewhere."""
        self._run(
            f"CREATE TABLE {table} (sequence bigint, name text, checksum bigint, data bytea, "
            "rowid bigserial, PRIMARY KEY (sequence, rowid)); "
            f"ALTER TABLE {table} ALTER data SET STORAGE EXTERNAL, ALTER data SET STATISTICS 0"
        )

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        receipt, committing = uuid.uuid4().hex, False
        with self._turn:
            try:
                with self._transaction():
                    self._run(f"SELECT pg_advisory_xact_lock({_APPENDING})")
                    yield
                    self._set_meta(self._receipts, receipt)
                    committing = self._depth == 1
            except StoreError:
                if not (committing and self._last_receipt() == receipt):
                    raise

    def _last_receipt(self) -> Any:
        """The lock comes only once the transaction in doubt has ended, one way or the other."""
        deadline = time.monotonic() + _SETTLING_SECONDS
        while time.monotonic() < deadline:
            with suppress(StoreError), self._transaction():
                self._run(f"SELECT pg_advisory_xact_lock({_APPENDING})")
                return self._metas(self._receipts)[0]
            time.sleep(0.1)
        raise UnsettledError(
            f"{self.name} went away within a commit, so the write may or may not be in the log: "
            "a retry counts once if its interactions have an event_id"
        )

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._using():
            with self._db.transaction():
                yield
            if self._db.closed:  # psycopg then skips the commit, and says nothing
                raise psycopg.OperationalError("the connection is lost")

    @contextmanager
    def _using(self) -> Iterator[None]:
        """A writer connects again, but never within a transaction."""
        with self._turn, self._failing():
            if self._db is None or (self._db.closed and self._writing and not self._depth):
                self._db = self._connect()
                if self._writing:
                    self._db.execute(_WRITER)
            self._depth += 1
            try:
                yield
            finally:
                self._depth -= 1

    def _connect(self) -> Any:
        options: dict[str, Any] = _CONNECTING | self._address.options
        db = psycopg.connect(autocommit=True, **options)
        db.execute(_SESSION)
        return db

    @contextmanager
    def _failing(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            cause = str(error).partition("\n")[0]
            if "no password supplied" in cause:
                cause += ". The folder keeps no password: set AFFINET_LOG or PGPASSWORD, or use ~/.pgpass"
            kind = DiskFullError if isinstance(error, psycopg.errors.DiskFull) else StoreError
            raise kind(f"cannot use {self.name}: {cause}") from error
