"""Checks where a report is to go, before the long work."""

import tempfile
from pathlib import Path

from affinet.base.errors import InputError
from affinet.base.files import failing_as

FORMATS = (".html", ".htm", ".json")


def check_target(path: Path) -> None:
    """Refuse a path that could not take a report."""
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"cannot tell the format of {path}: end its name in .html or .json")
    with failing_as(InputError, f"cannot write {path}"):
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
        if not path.parent.is_dir():
            raise InputError(f"cannot write {path}: there is no folder {path.parent}")
        tempfile.TemporaryFile(dir=path.parent).close()
