"""The threshold algorithm (DGE Alg. 3): read each coordinate's sorted list until nothing unread can win."""

import heapq

import numpy as np

from affinet.base.arrays import Array, Nodes, Vectors
from affinet.base.jit import inline, kernel, wide
from affinet.graph.eligibility import Gate
from affinet.graph.nodes import born
from affinet.search.best import Ranking, finish, offer, start
from affinet.search.score import Probe, score, staleness


class SortedLists:
    """One side's nodes, sorted by each coordinate and by age. Valid until a vector or date changes."""

    def __init__(self, vectors: Vectors, records: Array, members: Nodes) -> None:
        self._lists = np.empty((vectors.shape[1] + 1, len(members)), np.int32)
        for axis in range(vectors.shape[1]):
            self._lists[axis] = members[np.argsort(-vectors[members, axis])]
        self._lists[-1] = members[np.argsort(-_births(records, members))]
        self.examined = 0  # how many nodes the last search scored

    def top(self, probe: Probe, vectors: Vectors, gate: Gate, n: int) -> Ranking:
        """For dot products only: a cosine is not a sum over coordinates."""
        ranking, self.examined = _search(self._lists, probe, vectors, gate, n)
        return ranking


@kernel
def _births(records: Array, nodes: Nodes) -> Array:
    return np.array([born(records, wide(node)) for node in nodes])


@inline
def _head(
    lists: Array, probe: Probe, vectors: Vectors, gate: Gate, axis: int, read: int
) -> tuple[int, float]:
    """A list's next node, and the most that this coordinate can add to any unread one (Eq. 16)."""
    if axis == len(probe.vector):
        node = wide(lists[axis, read])
        return node, -staleness(probe, born(gate.nodes, node))
    # Where the query is negative, the lowest values add the most.
    node = wide(lists[axis, read if probe.vector[axis] >= 0 else lists.shape[1] - 1 - read])
    return node, np.float64(probe.vector[axis]) * vectors[node, axis]


@kernel
def _search(lists: Array, probe: Probe, vectors: Vectors, gate: Gate, n: int) -> tuple[Ranking, int]:
    axes, size = lists.shape
    best, examined = start(min(n, size)), 0
    known, read, bounds = np.full(len(vectors), np.nan), np.zeros(axes, np.int64), np.zeros(axes)
    # The list whose next node scores highest is read first. Each is read once before that order holds.
    waiting = [(-np.inf, axis) for axis in range(axes if size else 0)]
    while waiting and examined < size:
        priority, axis = heapq.heappop(waiting)
        if priority > -np.inf and best.scores[0] > bounds.sum() + 1e-5 * np.abs(bounds).sum():
            break
        node, bounds[axis] = _head(lists, probe, vectors, gate, axis, read[axis])
        if np.isnan(known[node]):
            known[node] = score(probe, vectors, gate.nodes, node)
            offer(best, gate, node, known[node])
            examined += 1
        read[axis] += 1
        heapq.heappush(waiting, (-known[node], axis))
    return finish(best), examined
