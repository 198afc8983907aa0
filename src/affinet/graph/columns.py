"""Reads a validated Arrow table as the flat arrays that the graph takes."""

import numpy as np
import pyarrow as pa

from affinet.base.arrays import STRETCH, Array, Mask, Times
from affinet.base.strings import Strings
from affinet.graph.times import UNDATED


def release_tables(rows: int) -> None:
    """Arrow keeps the memory of tables that are gone. After so many rows, it may be worth asking for."""
    if rows > STRETCH:
        pa.default_memory_pool().release_unused()


class Columns:
    """Each method gives None for a column that the table lacks."""

    def __init__(self, table: pa.RecordBatch) -> None:
        self._columns = dict(zip(table.schema.names, table.columns, strict=True))
        self.size: int = table.num_rows
        given = self._shared("timestamp", UNDATED)
        self.times: Times = np.full(self.size, UNDATED) if given is None else given  # read-only

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def strings(self, name: str) -> Strings:
        return Strings.of_arrow(self._columns[name])

    def optional(self, name: str) -> Strings | None:
        return self.strings(name) if name in self else None

    def numbers(self, name: str, default: float) -> Array | None:
        return None if (values := self._shared(name, default)) is None else values.copy()

    def _shared(self, name: str, default: float) -> Array | None:
        if name not in self:
            return None
        column = self._columns[name]
        return (column.fill_null(default) if column.null_count else column).to_numpy()

    def given(self, name: str) -> Mask:
        """Which rows are not null."""
        if name not in self or not self._columns[name].null_count:
            return np.full(self.size, name in self)
        return self._columns[name].is_valid().to_numpy(zero_copy_only=False)

    def lists(self, name: str, rows: Array) -> tuple[Array, Strings]:
        """The lengths of some rows' lists, which are not null, and their members end to end."""
        column = self._columns[name].take(rows)
        return np.diff(column.offsets.to_numpy()), Strings.of_arrow(column.flatten())
