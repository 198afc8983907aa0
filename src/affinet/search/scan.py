"""Exact top-k that reads a quarter of the bytes: an 8-bit copy rules out nearly every node."""

from typing import NamedTuple

import numpy as np

from affinet.base.arrays import Array, Growing, Nodes, Vectors
from affinet.base.jit import inline, kernel, prefetch, wide
from affinet.graph.eligibility import Gate
from affinet.graph.nodes import born
from affinet.search.best import Ranking, finish, offer, start
from affinet.search.score import Probe, dot, score, staleness

_SIZE = np.dtype([("step", "f4"), ("norm", "f4")])
_AHEAD = 4096  # bytes


class _Codes(NamedTuple):
    """By slot. A vector is within half a step of `step * code` in each coordinate."""

    codes: Array
    sizes: Array
    births: Array


class Scan:
    """The 8-bit copy of one side's vectors."""

    STATE = ("_codes", "_sizes", "_births")

    def __init__(self, width: int) -> None:
        self._codes = Growing(np.int8, (width,))
        self._sizes = Growing(_SIZE)
        self._births = Growing(np.int64)

    def refresh(self, vectors: Vectors, records: Array, members: Nodes, changed: Nodes) -> None:
        """Take in the vectors and dates of those `changed` nodes that are `members`."""
        for column in (self._codes, self._sizes, self._births):
            column.grow(len(members))
        _encode(self._view, vectors, records, members, changed)

    def top(self, probe: Probe, vectors: Vectors, members: Nodes, gate: Gate, n: int) -> Ranking:
        return _scan(self._view, probe, vectors, members, gate, n)

    @property
    def _view(self) -> _Codes:
        return _Codes(self._codes.array, self._sizes.array, self._births.array)


@inline
def _quantise(vector: Vectors, limit: int, out: Array) -> float:
    largest = np.float32(0)
    for value in vector:
        largest = max(largest, abs(value))
    factor = np.float32(limit) / largest if largest > 1e-30 else np.float32(0)
    for i in range(len(vector)):
        out[i] = np.int32(np.rint(vector[i] * factor))
    return float(largest) / limit


@kernel
def _encode(index: _Codes, vectors: Vectors, records: Array, members: Nodes, changed: Nodes) -> None:
    for node in changed:
        slot = records[node].slot
        if slot < len(members) and members[slot] == node:
            size = index.sizes[slot]
            size.step = _quantise(vectors[node], 127, index.codes[slot])
            size.norm = np.sqrt(dot(vectors[node], vectors[node]))
            index.births[slot] = born(records, wide(node))


@kernel
def _scan(index: _Codes, probe: Probe, vectors: Vectors, members: Nodes, gate: Gate, n: int) -> Ranking:
    width, best = len(probe.vector), start(min(n, len(members)))
    query = np.empty(width, np.int16)
    unit = _quantise(probe.vector, min(32767, 2**31 // (128 * width)), query)
    # The most that both roundings can hide, in steps, with a margin for float32's own.
    slack, length = 0.51 * 128 * width * unit, 1.001 * np.sqrt(dot(probe.vector, probe.vector))
    for value in probe.vector:
        slack += 0.51 * abs(value)
    # Newest first: with freshness the floor rises at once, and old vectors are never read.
    for slot in range(len(members) - 1, -1, -1):
        size, floor = index.sizes[slot], best.scores[0]
        if probe.decay:
            floor += staleness(probe, index.births[slot])
        if probe.cosine and size.norm:
            floor *= size.norm
        if size.norm * length < floor:
            continue
        product = np.int32(0)
        for line in range(0, width, 64):
            prefetch(wide(index.codes.ctypes.data) + slot * width + line - _AHEAD)
        for i in range(width):
            product = np.int32(product + np.int32(index.codes[slot, i]) * np.int32(query[i]))
        if (product * unit + slack) * size.step >= floor:
            node = wide(members[slot])
            offer(best, gate, node, score(probe, vectors, gate.nodes, node))
    return finish(best)
