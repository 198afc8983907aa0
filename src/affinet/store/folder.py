"""A data folder: the log, which is the truth, and a snapshot, which saves replaying it."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from affinet.base.errors import StoreError
from affinet.base.files import DRAFTS, failing_as, sync_folder
from affinet.store import snapshot
from affinet.store.log import Log

LOG, SNAPSHOT, _LOCK = "log.sqlite", "snapshot.npz", "writer.lock"
JOURNALS = f"{LOG}-wal", f"{LOG}-shm"


class LockedError(StoreError):
    """Another writer has the folder."""


def is_data_folder(path: Path) -> bool:
    return (path / LOG).exists()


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
    """One process at a time opens a folder for writing, which creates it. Others may read beside it."""

    def __init__(self, path: Path, writing: bool) -> None:
        self.path, self.snapshot, self.writing = path.absolute(), path.absolute() / SNAPSHOT, writing
        if self.snapshot.exists() and not is_data_folder(path):
            raise StoreError(f"{path} has lost its {LOG}: put it back, or load {path / SNAPSHOT} by itself")
        if not writing and not is_data_folder(path):
            raise StoreError(f"{path} is not a data folder: make one with `affinet fit`")
        snapshot.refuse_newer(self.snapshot)
        with ExitStack() as opened:
            if writing:
                opened.enter_context(claimed(path))
            self._new = not is_data_folder(path)
            if self._new:
                with failing_as(StoreError, f"cannot use {path} as a data folder"):
                    (path / LOG).touch(0o600)  # SQLite gives its journals the same permissions
                    sync_folder(self.path.parent)
            self.log = Log(path / LOG, writing)
            opened.callback(self.log.close)
            self._opened = opened.pop_all()

    def close(self) -> None:
        self._opened.close()

    def abandon(self) -> None:
        """Close it after a failure, and leave nothing behind if it was made just now."""
        with self._opened:
            if self._new and not self.log.last:
                self.log.close()
                for name in (*JOURNALS, LOG):
                    (self.path / name).unlink(missing_ok=True)

    def drop_snapshot(self) -> None:
        if self.snapshot.is_file():
            with failing_as(StoreError, f"cannot remove {self.snapshot}"):
                self.snapshot.unlink()
            sync_folder(self.path)
