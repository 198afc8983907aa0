"""Flags for the few nodes that one request cares about. It costs nothing for all the other nodes."""

import numpy as np

from affinet.base.arrays import Array
from affinet.base.jit import inline, kernel, wide

_FLAG_BITS = 8
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@kernel
def room_for(nodes: int) -> Array:
    """A hash table for at most so many nodes. An entry is a node above its flags, or 0."""
    size = 8
    while size < 4 * nodes:
        size *= 2
    return np.zeros(size, np.int64)


@inline
def mark(marks: Array, node: int, flags: int) -> None:
    """`flags` is from 1 to 255."""
    marks[_slot(marks, node)] |= node << _FLAG_BITS | flags


@inline
def marked(marks: Array, node: int) -> int:
    return marks[_slot(marks, node)] & ((1 << _FLAG_BITS) - 1)


@inline
def _slot(marks: Array, node: int) -> int:
    mask = len(marks) - 1
    slot = wide(np.uint64(node) * _GOLDEN >> np.uint64(32)) & mask
    while marks[slot] and marks[slot] >> _FLAG_BITS != node:
        slot = (slot + 1) & mask
    return slot
