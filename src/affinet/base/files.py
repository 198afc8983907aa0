"""Writes a file whole or not at all."""

import errno
import os
import uuid
from collections.abc import Iterator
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
