"""A table before validation, the same for files and frames."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, NamedTuple, Protocol, TypeAlias

import pyarrow as pa


class Frame(Protocol):
    """A pandas, Polars or Arrow table. None of their libraries is imported to recognise one."""

    @property
    def columns(self) -> Any: ...


TableLike: TypeAlias = str | PathLike[str] | Frame | Iterable[Mapping[str, Any]]
Cells: TypeAlias = list[Any] | pa.Array | pa.ChunkedArray


def row_number(row: int) -> str:
    return f"row {row + 1}"


class Source(NamedTuple):
    """Raw columns, and the means to say where a row came from.

    `cells` takes a position in `headers`, so a column that is ignored is never converted. `locate`
    turns a row from 0 into "line 14" or "row 13". It runs only for an error, and may be slow.
    """

    name: str
    headers: Sequence[object]
    rows: int
    cells: Callable[[int], Cells]
    locate: Callable[[int], str] = row_number
