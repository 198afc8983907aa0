"""How faults in a table are described."""

import logging
import reprlib
from functools import lru_cache

import numpy as np
import numpy.typing as npt

_SHOWN = 60
_ESCAPES = {code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160))}


class CellError(Exception):
    """A bad cell, by its row from 0. The reader adds the file, the line, the column and the value."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row
        self.cause = cause


def refuse(bad: npt.NDArray[np.bool_], cause: str) -> None:
    """Raise `CellError` for the first row marked in `bad`, if there is one."""
    if bad.any():
        raise CellError(int(bad.argmax()), cause)


def show(value: object) -> str:
    """Return a value as messages quote it: short, on one line, and safe to print."""
    if isinstance(value, int) and value.bit_length() > 256:
        return "(a huge number)"  # Python refuses to print the largest integers.
    if not isinstance(value, str):
        return reprlib.repr(value) if isinstance(value, list | tuple | dict | set) else str(value)[:_SHOWN]
    text = value[:_SHOWN].translate(_ESCAPES).encode(errors="backslashreplace").decode()
    return f'"{text}..."' if len(value) > _SHOWN else f'"{text}"'


@lru_cache(maxsize=1024)
def warn_once(message: str) -> None:
    """Log a warning, but not again for each small update that has the same fault."""
    logging.getLogger("affinet").warning(message)
