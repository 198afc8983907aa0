"""Writes a file whole or not at all."""

import errno
import os
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from affinet.base.errors import DiskFullError, InputError

DRAFTS = ".affinet-*"  # what a writer that is killed leaves behind
_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


@contextmanager
def replacing(
    path: Path, private: bool = False, failure: type[InputError] = InputError
) -> Iterator[BinaryIO]:
    """Yield a draft, which takes the path's place if the block ends well. A private file stays private."""
    draft = path.parent / DRAFTS.replace("*", uuid.uuid4().hex)
    with failing_as(failure, f"cannot write {path}"):
        file = open(draft, "xb", opener=partial(os.open, mode=0o600 if private else 0o666))  # noqa: SIM115
        try:
            with file:
                if path.exists() and not private:
                    draft.chmod(path.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
            sync_folder(path.parent)
        finally:
            draft.unlink(missing_ok=True)


def check_target(path: str | os.PathLike[str], formats: Sequence[str]) -> str:
    """Before long work, refuse a path that could not take one of `formats`. Return which it has."""
    target = Path(path)
    if target.suffix.lower() not in formats:
        raise InputError(f"cannot tell the format of {target}: end its name in one of {', '.join(formats)}")
    with failing_as(InputError, f"cannot write {target}"):
        if target.is_dir():
            raise InputError(f"cannot write {target}: it is a folder")
        if not target.parent.is_dir():
            raise InputError(f"cannot write {target}: there is no folder {target.parent}")
        tempfile.TemporaryFile(dir=target.parent).close()
    return target.suffix.lower()


@contextmanager
def failing_as(failure: type[InputError], what: str) -> Iterator[None]:
    """Turn the system's errors into `failure`, or into `DiskFullError`."""
    try:
        yield
    except OSError as error:
        kind = DiskFullError if error.errno in _NO_ROOM else failure
        raise kind(f"{what}: {error.strerror or error}") from error


def sync_folder(path: Path) -> None:
    """Put a folder's list of names on disk, where the system can: Windows and some shares cannot."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
