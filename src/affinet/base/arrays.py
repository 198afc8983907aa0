"""Flat arrays that grow."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Mask = NDArray[np.bool_]
Nodes = NDArray[np.int32]  # positions in the graph
Times = NDArray[np.int64]  # microseconds since 1970, in UTC
Vectors = NDArray[np.float32]

NONE = -1  # no position
NO_NODES: Nodes = np.empty(0, np.int32)
CACHE_LINE = 64


class Growing:
    """An array that grows along its first axis, and starts on a cache line. New rows hold `fill`.

    `array` is valid until the next growth. While nobody holds a view of it, the allocator extends the
    memory in place, so growing does not double the peak.
    """

    def __init__(self, dtype: DTypeLike, shape: tuple[int, ...] = (), fill: Any = None) -> None:
        self._row = np.dtype((dtype, shape)) if shape else np.dtype(dtype)
        self._fill = fill
        self._bytes = np.zeros(CACHE_LINE, np.uint8)
        self._offset = 0
        self.array: Array = np.empty(0, self._row)

    def __len__(self) -> int:
        return len(self.array)

    def grow(self, size: int) -> None:
        """Have at least `size` rows."""
        before = len(self.array)
        if size <= before:
            return
        del self.array
        try:
            needed = size * self._row.itemsize + CACHE_LINE
            if needed > len(self._bytes):
                self._reallocate(max(needed, len(self._bytes) * 5 // 4), before * self._row.itemsize)
        except MemoryError:
            size = before
            raise
        finally:
            self.array = np.ndarray(size, self._row, self._bytes, self._offset)
        if self._fill is not None:
            self.array[before:] = self._fill

    def append(self, rows: Array) -> None:
        before = len(self)
        self.grow(before + len(rows))
        self.array[before:] = rows

    def truncate(self, size: int) -> None:
        """Give back the last rows, which must not have been written."""
        self.array = np.ndarray(size, self._row, self._bytes, self._offset)

    def assign(self, rows: Array) -> None:
        """Replace everything."""
        self._bytes, self._offset, self.array = np.zeros(CACHE_LINE, np.uint8), 0, np.empty(0, self._row)
        self.append(rows)

    def _reallocate(self, capacity: int, used: int) -> None:
        old = slice(self._offset, self._offset + used)
        if used >= capacity // 2 and self._resize_in_place(capacity):
            source = self._bytes
        else:
            source, self._bytes = self._bytes, np.zeros(capacity, np.uint8)
        self._offset = -self._bytes.ctypes.data % CACHE_LINE
        if source is not self._bytes or self._offset != old.start:
            self._bytes[self._offset : self._offset + used] = source[old]
            self._bytes[self._offset + used :][:CACHE_LINE] = 0

    def _resize_in_place(self, capacity: int) -> bool:
        try:
            self._bytes.resize(capacity)
        except ValueError:  # somebody holds a view
            return False
        return True


def distinct(*parts: Array) -> Nodes:
    """The values that occur in any part, in order."""
    values = np.concatenate(parts, dtype=np.int32, casting="same_kind")
    values.sort()
    first = np.empty(len(values), np.bool_)
    first[:1] = True
    first[1:] = values[1:] != values[:-1]
    return values[first]
