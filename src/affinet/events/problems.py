"""How faults in a table are described."""

import logging
import reprlib
from collections.abc import Sequence
from functools import lru_cache

_SHOWN = 60
_LISTED = 30
_ESCAPES = {code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160))}


class CellError(Exception):
    """A bad cell, by its row from 0. The reader adds the file, the line, the column and the value."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row
        self.cause = cause


def show(value: object) -> str:
    """Return a value as messages quote it: short, on one line, and safe to print."""
    if isinstance(value, int) and value.bit_length() > 256:
        return "(a huge number)"  # Python refuses to print the largest integers.
    if not isinstance(value, str):
        return reprlib.repr(value) if isinstance(value, list | tuple | dict | set) else str(value)[:_SHOWN]
    text = value[:_SHOWN].translate(_ESCAPES).encode(errors="backslashreplace").decode()
    return f'"{text}..."' if len(value) > _SHOWN else f'"{text}"'


def listed(values: Sequence[object]) -> str:
    shown = ", ".join(map(show, values[:_LISTED])) or "none"
    return shown + ", ..." * (len(values) > _LISTED)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@lru_cache(maxsize=1024)
def warn_once(message: str) -> None:
    """Log a warning, but not again for each small update that has the same fault."""
    logging.getLogger("affinet").warning(message)
