"""A data folder: the log, which is the truth, and a snapshot, which saves replaying it."""

from contextlib import ExitStack
from pathlib import Path

from filelock import FileLock, Timeout

from affinet.base.errors import StoreError
from affinet.base.files import DRAFTS
from affinet.store.log import Log

_LOG, _SNAPSHOT, _LOCK = "log.sqlite", "snapshot.npz", "writer.lock"


def is_data_folder(path: Path) -> bool:
    return (path / _LOG).exists()


class Folder:
    """One process at a time opens a folder for writing, which creates it. Others may read beside it."""

    def __init__(self, path: Path, writing: bool) -> None:
        self.path, self.snapshot, self.writing = path, path / _SNAPSHOT, writing
        if self.snapshot.exists() and not is_data_folder(path):
            raise StoreError(f"{path} has lost its {_LOG}: put it back, or load {self.snapshot} by itself")
        with ExitStack() as opened:
            if writing:
                self._claim(opened)
            elif not is_data_folder(path):
                raise StoreError(f"{path} is not a data folder: make one with `affinet fit`")
            self.log = Log(path / _LOG, writing)
            opened.callback(self.log.close)
            self._opened = opened.pop_all()

    def close(self) -> None:
        self._opened.close()

    def _claim(self, opened: ExitStack) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            opened.enter_context(FileLock(self.path / _LOCK, timeout=0, thread_local=False))
        except Timeout:
            raise StoreError(f"{self.path} is open for writing elsewhere: close it there first") from None
        except OSError as error:
            raise StoreError(f"cannot use {self.path} as a data folder: {error.strerror}") from error
        for draft in self.path.glob(DRAFTS):  # left by a writer that was killed
            draft.unlink()
