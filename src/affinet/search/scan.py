"""Exact top-k that reads a quarter of the bytes: an 8-bit copy rules out nearly every node."""

from typing import NamedTuple

import numpy as np

from affinet.base.arrays import CACHE_LINE, Array, Growing, Nodes, Vectors
from affinet.base.jit import inline, kernel, prefetch, wide
from affinet.graph.eligibility import Gate
from affinet.graph.nodes import born
from affinet.search.best import Ranking, finish, offer, start
from affinet.search.score import Probe, dot, score, staleness

_BLOCK = 64  # vectors


class Codes(NamedTuple):
    """By slot. A vector is within half a step of `step * code` in each coordinate."""

    codes: Array
    steps: Array
    norms: Array
    births: Array


class Scan:
    """The 8-bit copy of one side's vectors."""

    STATE = ("_codes", "_steps", "_norms", "_births")

    def __init__(self, width: int) -> None:
        self._codes = Growing(np.int8, (width,))
        self._steps, self._norms = Growing(np.float32), Growing(np.float32)
        self._births = Growing(np.int64)

    def refresh(self, vectors: Vectors, records: Array, members: Nodes, changed: Nodes) -> None:
        """Take in the vectors and dates of those `changed` nodes that are `members`."""
        for column in (self._codes, self._steps, self._norms, self._births):
            column.grow(len(members))
        _encode(self.view, vectors, records, members, changed)

    def top(self, probe: Probe, vectors: Vectors, members: Nodes, gate: Gate, n: int) -> Ranking:
        return _scan(self.view, probe, vectors, members, gate, n)

    @property
    def view(self) -> Codes:
        return Codes(self._codes.array, self._steps.array, self._norms.array, self._births.array)


@inline
def _quantise(vector: Vectors, limit: int, out: Array) -> float:
    largest = np.float32(0)
    for value in vector:
        largest = max(largest, abs(value))
    factor = np.float32(limit) / largest if largest > 1e-30 else np.float32(0)
    for i in range(len(vector)):
        out[i] = np.int32(np.rint(vector[i] * factor))
    return float(largest) / limit


@inline
def rounded(vector: Vectors, query: Array) -> tuple[float, float]:
    """Write a query in 16 bits. Return its step, and the most that both roundings can hide in a product."""
    unit = _quantise(vector, min(32767, 2**31 // (128 * len(vector))), query)
    slack = 0.51 * 128 * len(vector) * unit  # in a vector's steps, with a margin for float32's own
    for value in vector:
        slack += 0.51 * abs(value)
    return unit, slack


@kernel
def _encode(index: Codes, vectors: Vectors, records: Array, members: Nodes, changed: Nodes) -> None:
    for node in changed:
        slot = records[node].slot
        if slot < len(members) and members[slot] == node:
            index.steps[slot] = _quantise(vectors[node], 127, index.codes[slot])
            index.norms[slot] = np.sqrt(dot(vectors[node], vectors[node]))
            index.births[slot] = born(records, wide(node))


@kernel
def _scan(index: Codes, probe: Probe, vectors: Vectors, members: Nodes, gate: Gate, n: int) -> Ranking:
    width, best = len(probe.vector), start(min(n, len(members)))
    query = np.empty(width, np.int16)
    (unit, slack), length = rounded(probe.vector, query), 1.001 * np.sqrt(dot(probe.vector, probe.vector))
    products = np.empty(_BLOCK, np.int32)
    # With freshness, newest first: the floor rises at once, and old vectors are never read.
    blocks = -(-len(members) // _BLOCK)
    for block in range(blocks):
        first = _BLOCK * (blocks - 1 - block if probe.decay else block)
        stop = min(first + _BLOCK, len(members))
        if probe.decay and not _hopeful(index, probe, length, best.scores[0], first, stop):
            continue
        _multiply(index.codes[first:stop], query, -_BLOCK if probe.decay else _BLOCK // 2, products)
        if not probe.cosine and not _contends(index.steps[first:stop], products, unit, slack, best.scores[0]):
            continue
        for slot in range(stop - 1, first - 1, -1):
            floor = best.scores[0]
            if probe.decay:
                floor += staleness(probe, index.births[slot])
            if probe.cosine and index.norms[slot]:
                floor *= index.norms[slot]
            if (products[slot - first] * unit + slack) * index.steps[slot] >= floor:
                node = wide(members[slot])
                offer(best, gate, node, score(probe, vectors, gate.nodes, node))
    return finish(best)


@inline
def _hopeful(index: Codes, probe: Probe, length: float, floor: float, first: int, stop: int) -> bool:
    """Whether any of these vectors is long enough to make up for its age."""
    found = False
    for slot in range(first, stop):
        found |= index.norms[slot] * length >= floor + staleness(probe, index.births[slot])
    return found


@inline
def _contends(steps: Array, products: Array, unit: float, slack: float, floor: float) -> bool:
    """A first look at a whole block, with no branch, so that it vectorises."""
    count = 0
    for i in range(len(steps)):
        count += (products[i] * unit + slack) * steps[i] >= floor
    return count > 0


@kernel
def _multiply(codes: Array, query: Array, ahead: int, products: Array) -> None:
    """Four rows at a time, which share each load of the query. It fetches the rows that lie `ahead`."""
    count, width = codes.shape
    for row in range(0, count, 4):
        for line in range(0, 4 * width, CACHE_LINE):
            prefetch(wide(codes.ctypes.data) + (row + ahead) * width + line)
        second, third, fourth = min(row + 1, count - 1), min(row + 2, count - 1), min(row + 3, count - 1)
        a = b = c = d = np.int32(0)
        for i in range(width):
            factor = np.int32(query[i])
            a = np.int32(a + np.int32(codes[row, i]) * factor)
            b = np.int32(b + np.int32(codes[second, i]) * factor)
            c = np.int32(c + np.int32(codes[third, i]) * factor)
            d = np.int32(d + np.int32(codes[fourth, i]) * factor)
        products[row], products[second], products[third], products[fourth] = a, b, c, d
