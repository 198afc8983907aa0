"""Flat arrays that grow."""

import mmap
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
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
STRETCH = 1 << 20  # rows at a time, where a temporary for all of them would be too large
_PAGED_BYTES = 1 << 24  # from this size an array gets pages of its own, if the system can remap them
_REMAPS = sys.platform == "linux"


class Growing:
    """An array that grows along its first axis, and starts on a cache line. New rows hold `fill`.

    `array` is valid until the next growth. While nobody holds a view of it, the system extends the
    memory in place, so growing does not double the peak. A large array's spare room takes no memory.
    """

    array: Array

    def __init__(self, dtype: DTypeLike, shape: tuple[int, ...] = (), fill: Any = None) -> None:
        self._row = np.dtype((dtype, shape)) if shape else np.dtype(dtype)
        self._fill = fill
        self.adopt(np.zeros(0, np.uint8), 0)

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
        elif self._borrowed:
            self._bytes[before * self._row.itemsize : size * self._row.itemsize] = 0

    def append(self, rows: Array) -> None:
        before = len(self)
        self.grow(before + len(rows))
        self.array[before:] = rows

    def truncate(self, size: int) -> None:
        """Give back the last rows, which must not have been written."""
        self.array = np.ndarray(size, self._row, self._bytes, self._offset)

    def assign(self, rows: Array) -> None:
        """Replace everything."""
        self.adopt(np.zeros(0, np.uint8), 0)
        self.append(rows)

    def adopt(self, memory: Array, size: int) -> None:
        """Replace everything by the first rows of some bytes, with no copy. It grows over the rest."""
        self._bytes, self._offset, self._borrowed = memory, 0, len(memory) > 0
        self._pages: mmap.mmap | None = None
        self.array = np.ndarray(size, self._row, memory)

    @property
    def unsettled(self) -> bool:
        """Whether it lies in adopted memory, and is large enough for pages of its own."""
        return self._borrowed and self.array.nbytes >= _PAGED_BYTES and _REMAPS

    def settle(self, writing: AbstractContextManager[object]) -> None:
        """Move it to pages of its own, if it is unsettled. Readers go on, and writers hold `writing`."""
        with writing:
            if not self.unsettled:
                return
            source, used = self._bytes, self.array.nbytes
        memory = np.frombuffer(pages := _blank_pages(len(source) + CACHE_LINE), np.uint8)
        memory[:used] = source[:used]  # the page faults take longest, so writers wait only for a second copy
        with writing:
            if self._bytes is source:
                memory[: self.array.nbytes] = source[: self.array.nbytes]
                self._bytes, self._pages, self._borrowed = memory, pages, False
                self.truncate(len(self))

    def _reallocate(self, capacity: int, used: int) -> None:
        old, paged = slice(self._offset, self._offset + used), capacity >= _PAGED_BYTES and _REMAPS
        if self._extend(capacity) if paged else used >= capacity // 2 and self._resize(capacity):
            source = self._bytes
        else:
            source, self._pages = self._bytes, _blank_pages(capacity) if paged else None
            self._bytes = (
                np.frombuffer(self._pages, np.uint8) if self._pages else np.zeros(capacity, np.uint8)
            )
        self._offset, self._borrowed = -self._bytes.ctypes.data % CACHE_LINE, False
        if source is not self._bytes or self._offset != old.start:
            self._bytes[self._offset : self._offset + used] = source[old]
            self._bytes[self._offset + used :][:CACHE_LINE] = 0

    def _resize(self, capacity: int) -> bool:
        try:
            self._bytes.resize(capacity)
        except ValueError:  # somebody holds a view, or the memory is borrowed
            return False
        return True

    def _extend(self, capacity: int) -> bool:
        if self._pages is None:
            return False
        del self._bytes
        with suppress(BufferError, OSError):  # somebody holds a view, or memory is short
            self._pages.resize(capacity)
        self._bytes = np.frombuffer(self._pages, np.uint8)
        return len(self._bytes) == capacity


def _blank_pages(size: int) -> mmap.mmap:
    """NumPy's allocator would copy such an array to extend it, and write to all of the new room."""
    try:
        pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    except OSError as error:
        raise MemoryError(f"cannot allocate {size:,} bytes") from error
    with suppress(OSError):  # the system may have no huge pages
        pages.madvise(mmap.MADV_HUGEPAGE)
    return pages


def stretches(rows: Array, size: int = STRETCH) -> Iterator[Array]:
    return (rows[first : first + size] for first in range(0, len(rows), size))


def distinct(*parts: Array) -> Nodes:
    """The values that occur in any part, in order."""
    values = np.concatenate(parts, dtype=np.int32, casting="same_kind")
    values.sort()
    first = np.empty(len(values), np.bool_)
    first[:1] = True
    first[1:] = values[1:] != values[:-1]
    return values[first]
