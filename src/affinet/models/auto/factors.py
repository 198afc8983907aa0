"""A low-rank model of who chose what, by alternating least squares (Hu, Koren and Volinsky, 2008)."""

from typing import NamedTuple

import numpy as np

from affinet.base.arrays import Array, Growing, Nodes, Vectors
from affinet.base.jit import inline, kernel, summing, wide
from affinet.base.random import draw, fraction, stream
from affinet.base.work import spread
from affinet.graph.edges import IN, OUT, Relation, far_end, links
from affinet.graph.nodes import USER, NodeTable
from affinet.models.auto.scene import gain
from affinet.search.score import dot

RANK = 64
_CONFIDENCE = 8.0  # in a typical edge, beside 1 in every absent one
_RIDGE = 30.0
_EDGES = 512  # a hub's latest edges stand for all
_PIECE = 1024


class Side(NamedTuple):
    """The factors of those who choose, or of what is chosen."""

    vectors: Vectors
    gram: Vectors  # the sum of their outer products
    rows: Nodes  # by node. Row 0 stays zero, and stands for all that were left out.


class Factors:
    STATE = ("_vectors", "_grams", "_rows")

    def __init__(self, nodes: NodeTable, side: int, seed: int) -> None:
        self._nodes, self._sides, self._seed = nodes, (USER, side), seed
        self._vectors = [Growing(np.float32, (RANK,)) for _ in self._sides]
        self._rows = [Growing(np.int32) for _ in self._sides]
        self._grams = Growing(np.float32, (RANK, RANK))
        self._grams.grow(2)

    @property
    def chosen(self) -> Side:
        return self._side(1)

    def grow(self, new: Nodes) -> None:
        """Make room for every node, and give rows to those that are `new`."""
        for vectors, rows, side in zip(self._vectors, self._rows, self._sides, strict=True):
            own, first = new[self._nodes.records["side"][new] == side], max(1, len(vectors))
            vectors.grow(first + len(own))
            rows.grow(len(self._nodes))
            rows.array[own] = np.arange(first, first + len(own))

    def solve(self, relation: Relation, nodes: Nodes, typical: float, sweeps: int, threads: int) -> None:
        """Refit distinct `nodes` to their edges, whose mean gain is `typical`. One with none gets zeros."""
        groups = [nodes[rows.array[nodes] > 0] for rows in self._rows]
        for half in (0, 1) * sweeps:
            own, other, members, direction = (
                self._side(half),
                self._side(1 - half),
                groups[half],
                (OUT, IN)[half],
            )
            slots = own.rows[members]
            before = _gram(own.vectors, slots) if sweeps == 1 else None

            def work(piece: int) -> None:
                some = members[piece * _PIECE :][:_PIECE]  # noqa: B023
                _solve(relation, direction, some, own, other, typical, self._seed)  # noqa: B023

            spread(work, -(-len(members) // _PIECE), threads, "Factoring")
            if before is None:
                own.gram[:] = _gram(own.vectors, np.arange(1, len(own.vectors), dtype=np.int32))
            else:
                own.gram[:] += _gram(own.vectors, slots) - before

    def _side(self, half: int) -> Side:
        return Side(self._vectors[half].array, self._grams.array[half], self._rows[half].array)


@kernel
def _gram(vectors: Vectors, slots: Nodes) -> Vectors:
    """In blocks that BLAS multiplies on one thread."""
    total, block = np.zeros((RANK, RANK), np.float32), np.empty((48, RANK), np.float32)
    for first in range(0, len(slots), len(block)):
        size = min(len(block), len(slots) - first)
        for i in range(size):
            _copy(vectors[slots[first + i]], block[i])
        total += block[:size].T @ block[:size]
    return total


@kernel
def _solve(
    relation: Relation,
    direction: int,
    nodes: Nodes,
    own: Side,
    other: Side,
    typical: float,
    seed: int,
) -> None:
    slots, weights, work = np.empty(_EDGES, np.int32), np.empty(_EDGES), np.empty((3, RANK), np.float32)
    for node in nodes:
        (first, stop), count, vector = links(relation, wide(node), direction), 0, own.vectors[own.rows[node]]
        share = max(1.0, (stop - first) / _EDGES) / typical
        for slot in range(max(first, stop - _EDGES), stop):
            slots[count], weights[count] = other.rows[far_end(relation, slot)], share * gain(relation, slot)
            count += weights[count] > 0 and slots[count] > 0
        fold(other, slots[:count], weights[:count], 3, vector, work)
        if count and dot(vector, vector) < 1e-8:  # zeros on both sides would stay zeros
            state = stream(seed + direction, wide(node))
            for i in range(RANK):
                state, bits = draw(state)
                vector[i] = (fraction(bits) - 0.5) / 8


@summing
def fold(other: Side, slots: Nodes, weights: Array, steps: int, vector: Vectors, work: Vectors) -> None:
    """Improve `vector` as the factor of somebody with these edges, by conjugate gradients."""
    residual, direction, image = work[0], work[1], work[2]
    if not len(slots):
        vector[:] = 0
        return
    _apply(other, slots, weights, vector, 1.0, residual)
    for i in range(RANK):
        direction[i] = residual[i] = -residual[i]
    left = dot(residual, residual)
    for _ in range(steps):
        if left < 1e-16:
            break
        _apply(other, slots, weights, direction, 0.0, image)
        step = np.float32(left / dot(direction, image))
        for i in range(RANK):
            vector[i] += step * direction[i]
            residual[i] -= step * image[i]
        before, left = left, dot(residual, residual)
        for i in range(RANK):
            direction[i] = residual[i] + np.float32(left / before) * direction[i]


@summing
def _apply(other: Side, slots: Nodes, weights: Array, vector: Vectors, goal: float, out: Vectors) -> None:
    """The normal equations' matrix times a vector, less `goal` times their right-hand side."""
    for i in range(RANK):
        total = np.float32(_RIDGE) * vector[i]
        for j in range(RANK):
            total += other.gram[i, j] * vector[j]
        out[i] = total
    for edge, slot in enumerate(slots):
        total, confidence = np.float32(0), _CONFIDENCE * weights[edge]
        for i in range(RANK):
            total += other.vectors[slot, i] * vector[i]
        amount = np.float32(confidence * total - goal * (1 + confidence))
        for i in range(RANK):
            out[i] += amount * other.vectors[slot, i]


@inline
def _copy(source: Vectors, target: Vectors) -> None:
    for i in range(RANK):
        target[i] = source[i]
