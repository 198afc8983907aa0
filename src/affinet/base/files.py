"""Writes a file whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from affinet.base.errors import InputError

DRAFTS = ".affinet-*"  # what a writer that is killed leaves behind


@contextmanager
def replacing(
    path: Path, private: bool = False, failure: type[InputError] = InputError
) -> Iterator[BinaryIO]:
    """Yield a draft, which takes the path's place if the block ends well. A private file stays private."""
    draft = path.parent / DRAFTS.replace("*", uuid.uuid4().hex)
    try:
        file = open(draft, "xb", opener=partial(os.open, mode=0o600 if private else 0o666))  # noqa: SIM115
        try:
            with file:
                if path.exists() and not private:
                    draft.chmod(path.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise failure(f"cannot write {path}: {error.strerror or error}") from error
