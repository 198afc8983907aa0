"""A data folder: the log, which is the truth, and a snapshot, which saves replaying it.

A replica's folder holds no log, only a pointer to the one in PostgreSQL.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout

from affinet.base.errors import InputError, StoreError
from affinet.base.files import DRAFTS, failing_as, replacing, sync_folder
from affinet.store import snapshot
from affinet.store.address import Address
from affinet.store.log import Log
from affinet.store.sqlite import SqliteLog

LOG, POINTER, SNAPSHOT, _LOCK = "log.sqlite", "log.json", "snapshot.npz", "writer.lock"
JOURNALS = f"{LOG}-wal", f"{LOG}-shm"


class LockedError(StoreError):
    """Another writer has the folder."""


class _Pointer(msgspec.Struct):
    url: str  # without its password
    identity: str


def is_data_folder(path: Path) -> bool:
    return (path / LOG).exists() or (path / POINTER).exists()


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Be a folder's one writer, making it if need be. If this fails, a folder that it made is taken away."""
    made = not path.exists()
    try:
        with ExitStack() as held:
            with failing_as(StoreError, f"cannot use {path} as a data folder"):
                path.mkdir(mode=0o700, parents=True, exist_ok=True)
                try:
                    held.enter_context(FileLock(path / _LOCK, timeout=0, thread_local=False))
                except Timeout:
                    made = False
                    raise LockedError(f"{path} is open for writing elsewhere: close it there first") from None
                for draft in path.glob(DRAFTS):  # left by a writer that was killed
                    (shutil.rmtree if draft.is_dir() else Path.unlink)(draft)
            yield
    finally:
        if made and not is_data_folder(path):
            with suppress(OSError):
                (path / _LOCK).unlink(missing_ok=True)
                path.rmdir()


class Folder:
    """One process at a time opens a folder for writing, which creates it. Others may read beside it.

    `url` names a log in PostgreSQL. A folder remembers it, all but the password,
    and prefers the environment's AFFINET_LOG to what it remembers.
    """

    def __init__(self, path: Path, writing: bool, url: str | None = None) -> None:
        self.path, self.snapshot, self.writing = path.absolute(), path.absolute() / SNAPSHOT, writing
        if self.snapshot.exists() and not is_data_folder(path):
            raise StoreError(f"{path} has lost its {LOG}: put it back, or load {path / SNAPSHOT} by itself")
        if not writing and not is_data_folder(path):
            raise StoreError(f"{path} is not a data folder: make one with `affinet fit`")
        snapshot.refuse_newer(self.snapshot)
        with ExitStack() as opened:
            if writing:
                opened.enter_context(claimed(path))
            self._new, pointer = not is_data_folder(path), _pointer(path)
            if pointer and url is None:
                url = os.environ.get("AFFINET_LOG") or pointer.url
            if url is not None:
                if (path / LOG).exists():
                    raise StoreError(
                        f"{path} has a log of its own: `affinet move {path} --log URL` takes it to "
                        "PostgreSQL, and a further replica needs a new folder"
                    )
                self.log = opened.enter_context(_shared(path, writing, url, pointer))
            else:
                if self._new:
                    with failing_as(StoreError, f"cannot use {path} as a data folder"):
                        (path / LOG).touch(0o600)  # SQLite gives its journals the same permissions
                self.log = opened.enter_context(closing(SqliteLog(path / LOG, writing)))
            if self._new:
                sync_folder(self.path.parent)
            self._opened = opened.pop_all()

    def close(self) -> None:
        self._opened.close()

    def abandon(self) -> None:
        """Close it after a failure, and leave nothing behind if it was made just now."""
        with self._opened:
            if self._new and (self.log.shared or not self.log.last):
                self.log.close()
                for name in (SNAPSHOT, POINTER, *JOURNALS, LOG):
                    (self.path / name).unlink(missing_ok=True)

    def drop_snapshot(self) -> None:
        if self.snapshot.is_file():
            with failing_as(StoreError, f"cannot remove {self.snapshot}"):
                self.snapshot.unlink()
            sync_folder(self.path)


def stored_settings(path: Path, url: str | None) -> Any:
    """Those that opening would find, or None. Whatever is wrong is for the opening to say."""
    with (
        suppress(StoreError),
        closing(_connect(url, False) if url else Folder(path, writing=False)) as opened,
    ):
        return (opened if isinstance(opened, Log) else opened.log).settings
    return None


def move(path: Path, url: str) -> None:
    """Take a folder's own log to PostgreSQL. If this is cut short, calling it again finishes it."""
    if not (path / LOG).exists():
        raise InputError(f"{path} has no log of its own to move")
    with claimed(path):
        with closing(SqliteLog(path / LOG, writing=True)) as own, closing(_connect(url, True)) as target:
            if (target.head(), target.cursors()) != (own.head(), own.cursors()):
                if target.last:
                    raise InputError(f"{target.name} already holds events: name an empty database or schema")
                own.copy_into(target)
            _point(path, url, target)
        with failing_as(StoreError, f"cannot remove {path / LOG}"):
            for name in (*JOURNALS, LOG):
                (path / name).unlink(missing_ok=True)
        sync_folder(path)


@contextmanager
def _shared(path: Path, writing: bool, url: str, pointer: _Pointer | None) -> Iterator[Log]:
    with closing(_connect(url, writing, pointer.identity if pointer else None)) as log:
        if writing and (not pointer or pointer.url != Address.of(url).public()):
            _point(path, url, log)
        yield log


def _connect(url: str, writing: bool, identity: str | None = None) -> Log:
    address = Address.of(url)  # which asks for the extra
    from affinet.store.postgres import PostgresLog

    return PostgresLog(address, writing, identity)


def _point(path: Path, url: str, log: Log) -> None:
    pointer = _Pointer(Address.of(url).public(), log.identity)
    with replacing(path / POINTER, private=True, failure=StoreError) as file:
        file.write(msgspec.json.encode(pointer) + b"\n")


def _pointer(path: Path) -> _Pointer | None:
    if not (file := path / POINTER).exists():
        return None
    try:
        with failing_as(StoreError, f"cannot read {file}"):
            return msgspec.json.decode(file.read_bytes(), type=_Pointer)
    except msgspec.DecodeError as error:
        raise StoreError(f"{file} is damaged ({error}): start this replica in a new folder") from error
