"""Cheap moves between Arrow and numpy.

Reading a buffer directly costs a fraction of a compute call, which matters for a one-row update.
"""

from collections.abc import Iterable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

STRING = pa.large_string()
STRINGS = pa.large_list(STRING)

Mask = npt.NDArray[np.bool_]


@cache
def compute() -> Any:
    """Return `pyarrow.compute`, imported on first use because it is slow to load."""
    return import_module("pyarrow.compute")


def reader(data: bytes | bytearray) -> pa.BufferReader:
    """Return a reader over a copy that Arrow owns.

    Arrow's threads can outlive a read. If one lets go of a Python object while the interpreter is
    exiting, the process aborts.
    """
    buffer = pa.allocate_buffer(len(data))
    memoryview(buffer).cast("B")[:] = data
    return pa.BufferReader(buffer)


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()  # Combining always copies.


def _offsets(column: pa.Array) -> npt.NDArray[np.int64]:
    return np.frombuffer(column.buffers()[1], np.int64, len(column) + 1, column.offset * 8)


def lengths(column: pa.Array) -> npt.NDArray[np.int64]:
    """Return each cell's size: bytes for `STRING`, members for `STRINGS`."""
    offsets = _offsets(column)
    return offsets[1:] - offsets[:-1]


def content(column: pa.Array) -> bytes:
    """Return the cells of a `STRING` column end to end."""
    offsets = _offsets(column)
    return column.buffers()[2][offsets[0] : offsets[-1]].to_pybytes()


def first(column: pa.Array, chosen: Mask) -> Any:
    """Return the first of the chosen cells, or None."""
    return column[int(chosen.argmax())].as_py() if chosen.any() else None


def _bits(buffer: pa.Buffer, column: pa.Array) -> Mask:
    bits = np.unpackbits(
        np.frombuffer(buffer, np.uint8), count=column.offset + len(column), bitorder="little"
    )
    return bits[column.offset :].view(np.bool_)


def given(column: pa.Array) -> Mask:
    """Return which cells are not null."""
    return _bits(column.buffers()[0], column) if column.null_count else np.ones(len(column), np.bool_)


def flags(column: pa.Array) -> Mask:
    """Return which cells of a boolean column are true. Nulls are not."""
    return _bits(column.buffers()[1], column) & given(column)


def numbers(column: pa.Array, dtype: npt.DTypeLike) -> npt.NDArray[Any]:
    """Return the cells of a column that is stored as `dtype`, with zero for null."""
    values = np.frombuffer(column.buffers()[1], dtype, column.offset + len(column))[column.offset :]
    return np.where(given(column), values, 0) if column.null_count else values


def _bitmap(mask: Mask) -> pa.Buffer:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))


def from_mask(mask: Mask) -> pa.Array:
    return pa.Array.from_buffers(pa.bool_(), len(mask), [None, _bitmap(mask)])


def from_numbers(values: npt.NDArray[Any], kind: pa.DataType, valid: Mask | None = None) -> pa.Array:
    """Wrap contiguous `values`, with null wherever `valid` is false."""
    bitmap = None if valid is None else _bitmap(valid)
    return pa.Array.from_buffers(kind, len(values), [bitmap, pa.py_buffer(values)])


def only(column: pa.Array, keep: Mask) -> pa.Array:
    """Return `column` with null wherever `keep` is false."""
    if keep.all():
        return column
    return compute().if_else(from_mask(keep), column, pa.nulls(len(column), column.type))


def matches(column: pa.Array, pattern: str) -> Mask:
    """Return which cells the regular expression finds something in."""
    return flags(compute().match_substring_regex(column, pattern))


def among(column: pa.Array, words: Iterable[str]) -> Mask:
    words = list(words)
    if not holds(column, *{word.encode()[:1] for word in words}):
        return np.zeros(len(column), np.bool_)
    return flags(compute().is_in(column, pa.array(words, STRING)))


def holds(column: pa.Array, *pieces: bytes) -> bool:
    """Say whether a `STRING` column's bytes include any piece: a quick test before an exact one."""
    data = content(column)
    return any(piece in data for piece in pieces)
