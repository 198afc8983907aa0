"""A data folder as one zip file, and back."""

import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from affinet.base.errors import DiskFullError, InputError, NewerFormatError, StoreError
from affinet.base.files import DRAFTS, failing_as, replacing, sync_folder
from affinet.store import snapshot
from affinet.store.folder import JOURNALS, LOG, POINTER, SNAPSHOT, Folder, claimed
from affinet.store.sqlite import SqliteLog

_MARK = b"affinet backup"
_DAMAGE = (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError, ValueError)


def back_up(path: Path, out: Path, url: str | None = None) -> None:
    """The backup has every change that was acknowledged before the call. A writer may go on meanwhile."""
    if out.resolve().is_relative_to(path.resolve()):
        raise InputError(f"{out} is inside the data folder: keep a backup elsewhere")
    if out.exists() and not _is_backup(out):
        raise InputError(f"{out} exists and is not a backup: choose another name")
    with replacing(out, private=True, failure=StoreError) as file, ExitStack() as opened:
        archive = opened.enter_context(zipfile.ZipFile(file, "w"))
        archive.comment = _MARK
        # The snapshot is taken first, so that it cannot be ahead of the log.
        with (
            suppress(FileNotFoundError, NotADirectoryError),
            (path / SNAPSHOT).open("rb") as source,
            archive.open(SNAPSHOT, "w", force_zip64=True) as member,
        ):
            shutil.copyfileobj(source, member)
        scratch = opened.enter_context(_scratch(out.parent))
        with closing(Folder(path, False, url)) as folder, closing(SqliteLog(scratch / LOG, True)) as copy:
            folder.log.copy_into(copy)
        archive.write(scratch / LOG, LOG)


def restore(backup: Path, path: Path, replace: bool = False) -> None:
    """Nothing in the folder changes until the whole backup has been checked."""
    with claimed(path), failing_as(StoreError, f"cannot restore {backup}"), _scratch(path) as scratch:
        if not replace and any((path / name).exists() for name in (LOG, POINTER, SNAPSHOT)):
            raise InputError(f"{path} is already a data folder: choose another, or --replace discards it")
        try:
            _unpack(backup, scratch)
            snapshot.refuse_newer(scratch / SNAPSHOT)
            with closing(SqliteLog(scratch / LOG, writing=False)) as log:
                log.verify()
        except (DiskFullError, NewerFormatError) as error:
            raise type(error)(str(error).replace(str(scratch), str(backup))) from None
        except _DAMAGE as error:
            raise StoreError(f"{backup} is not an affinet backup, or is damaged ({error})") from error
        for name in (SNAPSHOT, POINTER, *JOURNALS):
            (path / name).unlink(missing_ok=True)
        for name in (LOG, SNAPSHOT):
            sync_folder(path)
            if (scratch / name).exists():
                (scratch / name).replace(path / name)
        sync_folder(path)


def _unpack(backup: Path, folder: Path) -> None:
    """Reading a member to its end checks its checksum."""
    with zipfile.ZipFile(backup) as archive:
        for name in {LOG} | {SNAPSHOT} & set(archive.namelist()):
            (folder / name).touch(0o600)
            with archive.open(name) as source, (folder / name).open("wb") as target:
                shutil.copyfileobj(source, target)
                target.flush()
                os.fsync(target.fileno())


def _is_backup(path: Path) -> bool:
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return archive.comment == _MARK
    return False


@contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    with TemporaryDirectory(prefix=DRAFTS.rstrip("*"), dir=parent) as name:
        yield Path(name)
