"""A table before validation, the same for files and frames."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt
import pyarrow as pa

Cells: TypeAlias = list[Any] | pa.Array | pa.ChunkedArray
Lines: TypeAlias = range | npt.NDArray[np.int64]


def row_number(row: int) -> str:
    return f"row {row + 1}"


def numbered(word: str, numbers: Lines) -> Callable[[int], str]:
    """Return a `locate` that holds on to nothing but `numbers`."""
    return lambda row: f"{word} {numbers[row]}"


def as_json(row: object) -> str:
    """Return the text of a row that was never written as a line."""
    if isinstance(row, Mapping):
        row = {str(key): value for key, value in row.items()}
    return json.dumps(row, ensure_ascii=False, default=str)


def cell(cells: Cells, row: int) -> Any:
    try:
        return cells[row] if isinstance(cells, list) else cells[row].as_py()
    except (OverflowError, ValueError):  # A time past the year 9999
        return cells[row].value


class Source(NamedTuple):
    """Raw columns, and the means to say where a row came from. A file gives many, a few megabytes each.

    `cells` takes a position in `headers`, so a column that is ignored is never converted. `locate`
    turns a row from 0 into "line 14" or "row 13", and `text` into the row as it was written.
    """

    name: str
    headers: Sequence[object]
    rows: int
    cells: Callable[[int], Cells]
    locate: Callable[[int], str] = row_number
    text: Callable[[int], str] | None = None
    by_hand: bool = False  # A delimited file or a workbook, which cannot tell a word from a null
