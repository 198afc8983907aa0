"""The file of rows that were left out."""

import csv
import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import TextIO

from affinet.base.errors import InputError
from affinet.events.reading import Reject

ENDING = ".rejects.csv"

_SIGNS = "=+\\-@\uff1d\uff0b\uff0d\uff20"
# Where a spreadsheet could start a formula or show a number. Some split a line at semicolons or tabs.
_NOT_PLAIN_TEXT = re.compile(
    rf"\A(?=[\s\x00-\x1f\u200b-\u200f\ufeff'{_SIGNS}]|[\d.,:/ -]+(?:[eE][+-]?\d+)?\Z)"
    rf"|(?<=[;\t\r\n])(?=[ \"]*[{_SIGNS}](?![\d.,]+(?:[;\t\r\n]|\Z)))"
)


def write_rejects(folder: Path, table: str, rejects: Sequence[Reject]) -> Path:
    """Write a new CSV file. Each row is one cell, so that a spreadsheet leaves its ids as they are."""
    try:
        path, file = _new_file(folder, table)
        with file:
            writer = csv.writer(file, quoting=csv.QUOTE_ALL)
            writer.writerow(Reject._fields)
            writer.writerows(map(_as_text, reject) for reject in rejects)
    except OSError as error:
        raise InputError(f"cannot write the rejected rows in {folder}: {error.strerror or error}") from None
    return path


def _new_file(folder: Path, table: str) -> tuple[Path, TextIO]:
    """An earlier file stays: if its rows came through a pipe, it is their only copy."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = (folder / f"{table}{f'-{number}' * (number > 1)}{ENDING}" for number in count(1))
    path = next(path for path in paths if not path.exists() and not path.is_symlink())
    # Without the byte order mark, Excel reads UTF-8 as a local code page.
    return path, path.open("x", encoding="utf-8-sig", errors="backslashreplace", newline="")


def _as_text(cell: str) -> str:
    return _NOT_PLAIN_TEXT.sub("'", cell)
