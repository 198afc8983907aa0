"""Columns of text as flat bytes, and a table that numbers distinct strings."""

import secrets
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from affinet.base.arrays import NONE, Array, Growing, Nodes
from affinet.base.jit import fetch_row, inline, kernel, wide
from affinet.base.random import mix

_ENTRY = np.dtype([("start", "i8"), ("size", "i4"), ("space", "i4")])
_CHUNK = 1 << 16  # strings added at once: room is made for all of them, though most are repeats
_AHEAD = 8  # strings, between the steps of asking the cache for one


class Strings(NamedTuple):
    """String `i` is `data[offsets[i] : offsets[i + 1]]`, in UTF-8."""

    offsets: Array
    data: Array

    @classmethod
    def of_arrow(cls, column: pa.LargeStringArray) -> Self:
        """Nulls become empty strings."""
        if column.null_count:
            column = column.fill_null("")
        _, offsets, data = column.buffers()
        offsets = np.frombuffer(offsets, np.int64, len(column) + 1, 8 * column.offset)
        return cls(offsets - offsets[0], np.frombuffer(data, np.uint8)[offsets[0] : offsets[-1]].copy())

    @classmethod
    def of_bytes(cls, values: Sequence[bytes]) -> Self:
        offsets = np.array([0, *accumulate(map(len, values))], np.int64)
        return cls(offsets, np.frombuffer(bytearray().join(values), np.uint8))

    @classmethod
    def of_text(cls, values: Sequence[str]) -> Self:
        return cls.of_bytes([value.encode(errors="surrogatepass") for value in values])

    @classmethod
    def of_rows(cls, matrix: Array) -> Self:
        """The bytes of each row of a contiguous matrix."""
        offsets = np.arange(len(matrix) + 1) * matrix.shape[1] * matrix.itemsize
        return cls(offsets, matrix.reshape(-1).view(np.uint8))

    @property
    def sizes(self) -> Array:
        return self.offsets[1:] - self.offsets[:-1]

    def take(self, rows: Array) -> "Strings":
        return Strings(*_gather(self.data, self.offsets[rows], self.offsets[rows + 1]))

    def hashed(self) -> "Strings":
        """Eight bytes in place of each string."""
        return Strings.of_rows(_hashes(self))

    def to_bytes(self) -> list[bytes]:
        data = self.data.tobytes()
        return [data[start:stop] for start, stop in pairwise(self.offsets.tolist())]

    def to_text(self) -> list[str]:
        return [value.decode() for value in self.to_bytes()]

    def to_arrow(self) -> pa.LargeStringArray:
        return pa.LargeStringArray.from_buffers(len(self.offsets) - 1, *map(pa.py_buffer, self))


class _Table(NamedTuple):
    slots: Array  # open addressing; a slot left behind by `rename` matches nothing
    entries: Array
    data: Array
    key: int


class Symbols:
    """Numbers strings from 0, in order of arrival. Equal strings in different spaces are different symbols.

    The empty string is never a symbol: its number is NONE.
    """

    STATE = ("_slots", "_entries", "_data", "_key", "_renamed")

    def __init__(self) -> None:
        self._slots = Growing(np.int32, fill=NONE)
        self._slots.grow(16)
        self._entries = Growing(_ENTRY)
        self._data = Growing(np.uint8)
        self._key = secrets.randbits(62)  # so that nobody can choose ids that collide
        self._renamed = 0

    def __len__(self) -> int:
        return len(self._entries)

    def find(self, strings: Strings, space: int = 0) -> Nodes:
        """The number of each string, or NONE."""
        return _find(self._table, strings, space)

    def add(self, strings: Strings, space: int = 0) -> Nodes:
        """The number of each string, new ones included."""
        numbers = np.empty(len(strings.offsets) - 1, np.int32)
        for first in range(0, len(numbers), _CHUNK):
            offsets, count, used = strings.offsets[first : first + _CHUNK + 1], len(self), len(self._data)
            self._make_room(len(offsets))
            self._entries.grow(count + len(offsets))
            self._data.grow(used + int(offsets[-1] - offsets[0]))
            count, used = _add(
                self._table, Strings(offsets, strings.data), space, count, used, numbers[first:]
            )
            self._entries.truncate(count)
            self._data.truncate(used)
        return numbers

    def rename(self, number: int, value: bytes, space: int) -> None:
        """Give a number to another string, which has none, and overwrite the old one."""
        self._make_room(1)
        start, size, _ = self._entries.array[number].item()
        self._data.array[start : start + size] = 0
        self._entries.array[number] = (len(self._data), len(value), space)
        self._data.append(np.frombuffer(value, np.uint8))
        self._renamed += 1
        _enter(self._table, number, number + 1)

    def strings(self, numbers: Array) -> Strings:
        """NONE gives the empty string."""
        return Strings(*_spell(self._table, numbers.astype(np.int32)))

    @property
    def _table(self) -> _Table:
        return _Table(self._slots.array, self._entries.array, self._data.array, self._key)

    def _make_room(self, more: int) -> None:
        needed = 2 * (len(self) + self._renamed + more)
        if needed > len(self._slots):
            self._slots.assign(np.full(1 << needed.bit_length(), NONE, np.int32))
            self._renamed = 0
            _enter(self._table, 0, len(self))


@inline
def _hash(data: Array, start: int, size: int, key: int) -> np.uint64:
    bits = mix(np.uint64(key))
    for i in range(start, start + size):
        bits = (bits ^ np.uint64(data[i])) * np.uint64(0x9E3779B97F4A7C15)
        bits ^= bits >> np.uint64(29)
    return mix(bits)


@kernel
def _hashes(strings: Strings) -> Array:
    found = np.empty((len(strings.offsets) - 1, 1), np.uint64)
    for i in range(len(found)):
        found[i, 0] = _hash(
            strings.data, strings.offsets[i], strings.offsets[i + 1] - strings.offsets[i], wide(1)
        )
    return found


@inline
def _probe(table: _Table, data: Array, start: int, size: int, space: int) -> int:
    """The slot that holds this string, or the free one where it belongs."""
    mask = len(table.slots) - 1
    slot = wide(_hash(data, start, size, table.key + space) & np.uint64(mask))
    while table.slots[slot] != NONE:
        entry, same = table.entries[table.slots[slot]], 0
        if entry.size == size and entry.space == space:
            while same < size and table.data[entry.start + same] == data[start + same]:
                same += 1
            if same == size:
                break
        slot = (slot + 1) & mask
    return slot


@inline
def _fetch(table: _Table, strings: Strings, i: int, space: int) -> None:
    """A large table misses the cache twice for each string, so ask for coming ones' slots, then entries."""
    for ahead in (2 * _AHEAD, _AHEAD):
        if i + ahead + 1 < len(strings.offsets):
            start, stop = strings.offsets[i + ahead], strings.offsets[i + ahead + 1]
            bits = _hash(strings.data, start, stop - start, table.key + space)
            slot = wide(bits & np.uint64(len(table.slots) - 1))
            if ahead > _AHEAD:
                fetch_row(table.slots, slot)
            else:
                fetch_row(table.entries, wide(table.slots[slot]))


@kernel
def _find(table: _Table, strings: Strings, space: int) -> Nodes:
    numbers = np.empty(len(strings.offsets) - 1, np.int32)
    for i in range(len(numbers)):
        start = strings.offsets[i]
        numbers[i] = table.slots[_probe(table, strings.data, start, strings.offsets[i + 1] - start, space)]
    return numbers


@kernel
def _add(table: _Table, strings: Strings, space: int, count: int, used: int, out: Nodes) -> tuple[int, int]:
    for i in range(len(strings.offsets) - 1):
        start, size = strings.offsets[i], strings.offsets[i + 1] - strings.offsets[i]
        if count > _CHUNK:
            _fetch(table, strings, i, space)
        slot = _probe(table, strings.data, start, size, space)
        if size and table.slots[slot] == NONE:
            entry = table.entries[count]
            entry.start, entry.size, entry.space, table.slots[slot] = used, size, space, count
            for j in range(size):
                table.data[used + j] = strings.data[start + j]
            count, used = count + 1, used + size
        out[i] = table.slots[slot]
    return count, used


@kernel
def _enter(table: _Table, first: int, stop: int) -> None:
    for number in range(first, stop):
        entry = table.entries[number]
        table.slots[_probe(table, table.data, entry.start, wide(entry.size), wide(entry.space))] = number


@kernel
def _spell(table: _Table, numbers: Nodes) -> tuple[Array, Array]:
    starts, stops = np.zeros(len(numbers), np.int64), np.zeros(len(numbers), np.int64)
    for i, number in enumerate(numbers):
        if number != NONE:
            entry = table.entries[number]
            starts[i], stops[i] = entry.start, entry.start + entry.size
    return _gather(table.data, starts, stops)


@kernel
def _gather(data: Array, starts: Array, stops: Array) -> tuple[Array, Array]:
    offsets = np.zeros(len(starts) + 1, np.int64)
    for i in range(len(starts)):
        offsets[i + 1] = offsets[i] + stops[i] - starts[i]
    out = np.empty(offsets[-1], np.uint8)
    for i in range(len(starts)):
        for j in range(stops[i] - starts[i]):
            out[offsets[i] + j] = data[starts[i] + j]
    return offsets, out
