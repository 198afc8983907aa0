"""Many lists of varying length in one flat array."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from affinet.base.arrays import Array, Growing
from affinet.base.jit import inline, kernel

HEAD = np.dtype([("start", "i8"), ("size", "i4"), ("room", "i4")])


class Rows(NamedTuple):
    """What a kernel sees of a `Ragged`."""

    heads: Array
    pool: Array


@inline
def span(rows: Rows, row: int) -> tuple[int, int]:
    """Where one list starts and stops in the pool. Rows that were never written are empty."""
    if row >= len(rows.heads):
        return 0, 0
    head = rows.heads[row]
    return head.start, head.start + head.size


class Ragged:
    """Each list is contiguous. One that outgrows its room moves to the pool's end, with room to spare."""

    STATE = ("heads", "pool", "_abandoned")

    def __init__(self, dtype: DTypeLike) -> None:
        self.heads = Growing(HEAD)
        self.pool = Growing(dtype)
        self._abandoned = 0

    @property
    def rows(self) -> Rows:
        return Rows(self.heads.array, self.pool.array)

    def __getitem__(self, row: int) -> Array:
        if row >= len(self.heads):
            return self.pool.array[:0]
        start, size, _ = self.heads.array[row].item()
        return self.pool.array[start : start + size]

    def sizes(self, rows: Array) -> Array:
        return _sizes(self.heads.array, rows.astype(np.int64))

    def gather(self, rows: Array) -> Array:
        """A copy of the lists, end to end."""
        rows = rows.astype(np.int64)
        values = np.empty(_sizes(self.heads.array, rows).sum(), self.pool.array.dtype)
        self._copy(rows, values, inward=False)
        return values

    def reserve(self, rows: Array, sizes: Array) -> None:
        """Make room for `sizes` entries in all, in distinct `rows`. Contents and sizes stay."""
        if not len(rows):
            return
        if self._abandoned > len(self.pool) // 2:
            self._pack()
        rows, end = rows.astype(np.int64), len(self.pool)
        self.heads.grow(int(rows.max()) + 1)
        rooms, added = _plan(self.heads.array, rows, sizes.astype(np.int64))
        if added:
            self.pool.grow(end + added)
            width = self.pool.array.itemsize
            self._abandoned += _move(
                self.heads.array, self.pool.array.view(np.uint8), width, rows, rooms, end
            )

    def replace(self, rows: Array, sizes: Array, values: Array) -> None:
        """Set distinct `rows` to consecutive runs of `values`."""
        if not len(rows):
            return
        self.clear(rows)
        self.reserve(rows, sizes)
        self.heads.array["size"][rows] = sizes
        self._copy(rows.astype(np.int64), np.require(values, self.pool.array.dtype, ["C", "W"]), inward=True)

    def clear(self, rows: Array) -> None:
        """Empty the lists, and overwrite what they held."""
        pool = self.pool.array
        _wipe(self.heads.array, pool.view(np.uint8), pool.itemsize, rows.astype(np.int64))

    def drop_first(self, rows: Array, counts: Array) -> None:
        """Shorten distinct lists from the front, at a cost that does not depend on their length."""
        heads = self.heads.array
        heads["start"][rows] += counts
        heads["size"][rows] -= counts
        heads["room"][rows] -= counts
        self._abandoned += int(counts.sum())

    def _copy(self, rows: Array, values: Array, inward: bool) -> None:
        pool = self.pool.array
        _copy(self.heads.array, pool.view(np.uint8), pool.itemsize, rows, values.view(np.uint8), inward)

    def _pack(self) -> None:
        heads, packed = self.heads.array, Growing(self.pool.array.dtype)
        packed.grow(int(heads["size"].sum()))
        self._copy(np.arange(len(heads)), packed.array, inward=False)
        self.pool = packed
        heads["room"] = heads["size"]
        heads["start"] = np.cumsum(heads["size"], dtype=np.int64) - heads["size"]
        self._abandoned = 0


@kernel
def _sizes(heads: Array, rows: Array) -> Array:
    sizes = np.zeros(len(rows), np.int64)
    for i, row in enumerate(rows):
        if row < len(heads):
            sizes[i] = heads[row].size
    return sizes


@kernel
def _copy(heads: Array, pool: Array, width: int, rows: Array, values: Array, inward: bool) -> None:
    """Between lists and the bytes of their values, end to end."""
    done = 0
    for row in rows:
        if row < len(heads):
            size = heads[row].size * width
            listed, run = pool[heads[row].start * width :][:size], values[done : done + size]
            source, target = (run, listed) if inward else (listed, run)
            for byte in range(len(run)):
                target[byte] = source[byte]
            done += size


@kernel
def _plan(heads: Array, rows: Array, sizes: Array) -> tuple[Array, int]:
    """The new room of each list that must move, else 0, and their sum. A first write gets little to spare."""
    rooms = np.zeros(len(rows), np.int64)
    for i, row in enumerate(rows):
        if sizes[i] > heads[row].room:
            rooms[i] = sizes[i] + (sizes[i] // 2 if heads[row].room else sizes[i] // 128 * 4)
    return rooms, rooms.sum()


@kernel
def _move(heads: Array, pool: Array, width: int, rows: Array, rooms: Array, end: int) -> int:
    abandoned = 0
    for i, row in enumerate(rows):
        if rooms[i]:
            head = heads[row]
            source, target = pool[head.start * width :], pool[end * width :]
            for byte in range(head.size * width):
                target[byte], source[byte] = source[byte], 0
            abandoned += head.room
            head.start, head.room = end, rooms[i]
            end += rooms[i]
    return abandoned


@kernel
def _wipe(heads: Array, pool: Array, width: int, rows: Array) -> None:
    for row in rows:
        if row < len(heads):
            head = heads[row]
            for byte in range(head.start * width, (head.start + head.size) * width):
                pool[byte] = 0
            head.size = 0
