"""Keeps the best n nodes seen so far. Of equal scores, the later node wins."""

from typing import NamedTuple

import numpy as np

from affinet.base.arrays import NONE, Array, Nodes
from affinet.base.jit import inline, kernel, wide
from affinet.graph.eligibility import Gate, admits


class Ranking(NamedTuple):
    """While it is being filled, a heap with the worst at 0. After `finish`, best first."""

    nodes: Nodes
    scores: Array


@kernel
def start(n: int) -> Ranking:
    return Ranking(np.full(max(n, 1), NONE, np.int32), np.full(max(n, 1), -np.inf))


@inline
def offer(best: Ranking, gate: Gate, node: int, score: float) -> None:
    if (score, node) > (best.scores[0], wide(best.nodes[0])) and admits(gate, node):
        _sift(best, len(best.nodes), node, score)


@inline
def keep(best: Ranking, node: int, score: float) -> None:
    """Like `offer`, for a node that will not be shown."""
    if (score, node) > (best.scores[0], wide(best.nodes[0])):
        _sift(best, len(best.nodes), node, score)


@kernel
def finish(best: Ranking) -> Ranking:
    nodes, scores = best
    for size in range(len(nodes) - 1, 0, -1):
        node, score = wide(nodes[size]), scores[size]
        nodes[size], scores[size] = nodes[0], scores[0]
        _sift(best, size, node, score)
    found = 0
    while found < len(nodes) and nodes[found] != NONE:
        found += 1
    return Ranking(nodes[:found], scores[:found])


@kernel
def top(nodes: Nodes, scores: Array, gate: Gate, n: int) -> Ranking:
    """The best `n` admitted among distinct `nodes`, whose `scores` stand beside them."""
    best = start(min(n, len(nodes)))
    for i in range(len(nodes) - 1, -1, -1):
        if scores[i] >= best.scores[0]:
            offer(best, gate, wide(nodes[i]), np.float64(scores[i]))
    return finish(best)


@inline
def _sift(best: Ranking, size: int, node: int, score: float) -> None:
    """Put a node in place of the root."""
    nodes, scores, at = best.nodes, best.scores, 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and (scores[child + 1], nodes[child + 1]) < (scores[child], nodes[child]):
            child += 1
        if (score, node) <= (scores[child], wide(nodes[child])):
            break
        nodes[at], scores[at], at = nodes[child], scores[child], child
    nodes[at], scores[at] = node, score
