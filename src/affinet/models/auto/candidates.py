"""Takes each source's best, among those that the gate admits."""

import numpy as np

from affinet.base.arrays import NONE, Array, Mask, Nodes, Vectors
from affinet.base.jit import fetch_row, inline, kernel, wide
from affinet.graph.edges import Relation, far_end, timeline
from affinet.graph.eligibility import Gate, admits
from affinet.graph.nodes import ITEM
from affinet.models.auto.layout import BY_FACTORS, BY_VECTORS, COLUMNS, NEWEST, POPULAR
from affinet.models.auto.tally import Scratch, Tally, log2
from affinet.models.auto.taste import Knowledge, Taste
from affinet.search.best import Ranking, keep, offer, start
from affinet.search.score import dot

_POPULARITY = 0.1  # skip-gram divides popularity out of its scores, and this puts some back
_AHEAD = 8  # vectors, that are asked of the cache


@kernel
def gather(
    known: Knowledge, taste: Taste, arrivals: Relation, side: int, gate: Gate, quotas: Array, scratch: Scratch
) -> tuple[Nodes, Array]:
    """The candidates, and the highest admitted value in each column of targets."""
    found, count = np.empty(quotas.sum(), np.int32), wide(0)
    targets = _admitted_best(scratch.targets, gate, np.maximum(quotas[:COLUMNS], 1))
    people = _admitted_best(scratch.people, gate, quotas[COLUMNS : 2 * COLUMNS])
    tops = np.array([max(0, scores.max()) for scores in targets[1]], np.float32)
    for column in range(2 * COLUMNS):
        heaps = targets[0] if column < COLUMNS else people[0]
        count = _take(heaps[column % COLUMNS][: quotas[column]], scratch.taken, found, count)
    count = _take(_newest(arrivals, side, gate, quotas[NEWEST]), scratch.taken, found, count)
    count = _take(first_admitted(known.popular, gate, quotas[POPULAR]), scratch.taken, found, count)
    popular, factors = known.popular, known.factors
    best = _closest(
        taste.long, factors.vectors, factors.rows[popular], popular, 0.0, gate, quotas[BY_FACTORS]
    )
    count = _take(best, scratch.taken, found, count)
    best = _closest(taste.mean, known.outputs, popular, popular, _POPULARITY, gate, quotas[BY_VECTORS])
    count = _take(best, scratch.taken, found, count)
    for node in found[:count]:
        scratch.taken[node] = False
    return found[:count], tops


@kernel
def fill(found: Nodes, popular: Nodes, members: Nodes, gate: Gate, n: int, taken: Mask) -> Nodes:
    """Make up `n` candidates from the popular, then from everything, newest first."""
    filled = np.empty(n, np.int32)
    count = _take(found, taken, filled, wide(0))
    for i in range(len(popular) + len(members)):
        if count == n:
            break
        node = popular[i] if i < len(popular) else members[len(popular) - 1 - i]
        if not taken[node] and admits(gate, wide(node)):
            taken[node], filled[count] = True, node
            count += 1
    for node in filled[:count]:
        taken[node] = False
    return filled[:count]


@kernel
def first_admitted(nodes: Nodes, gate: Gate, most: int) -> Nodes:
    found, count = np.empty(most, np.int32), 0
    for node in nodes:
        if count == most:
            break
        found[count] = node
        count += admits(gate, wide(node))
    return found[:count]


@kernel
def _closest(
    taste: Vectors, vectors: Vectors, rows: Nodes, popular: Nodes, popularity: float, gate: Gate, most: int
) -> Nodes:
    """Among the `popular`, whose vectors are in those `rows`."""
    best = start(most)
    for i in range(len(popular) if most and dot(taste, taste) else 0):
        fetch_row(vectors, wide(rows[min(i + _AHEAD, len(rows) - 1)]))
        offer(best, gate, wide(popular[i]), dot(taste, vectors[rows[i]]) + popularity * log2(1 / (i + 32)))
    return best.nodes


@kernel
def _newest(arrivals: Relation, side: int, gate: Gate, most: int) -> Nodes:
    """The newest items, or the people who acted last."""
    first, stop = timeline(arrivals)
    nodes = np.empty(min(stop - first, 2048), np.int32)
    for i in range(len(nodes)):
        slot = stop - 1 - i
        nodes[i] = (
            far_end(arrivals, slot) if side == ITEM else arrivals.edges[arrivals.lists.pool[slot].edge].source
        )
    return first_admitted(nodes, gate, most)


@kernel
def _admitted_best(tally: Tally, gate: Gate, counts: Array) -> tuple[Nodes, Array]:
    """A heap of nodes and one of scores for each column, filled in one pass."""
    nodes, scores = (
        np.full((COLUMNS, counts.max()), NONE, np.int32),
        np.full((COLUMNS, counts.max()), -np.inf),
    )
    floors = np.where(counts > 0, np.float32(0), np.float32(np.inf))
    for row in range(1, tally.used[0] + 1 if counts.max() else 0):
        _offer_row(tally, row, gate, counts, nodes, scores, floors)
    return nodes, scores


@inline
def _offer_row(
    tally: Tally, row: int, gate: Gate, counts: Array, nodes: Nodes, scores: Array, floors: Array
) -> None:
    above, node = False, wide(tally.nodes[row])
    for column in range(COLUMNS):
        above |= tally.sums[row, column] > floors[column]
    if above and admits(gate, node):
        for column in range(COLUMNS):
            if tally.sums[row, column] > floors[column]:
                best = Ranking(nodes[column][: counts[column]], scores[column][: counts[column]])
                keep(best, node, float(tally.sums[row, column]))
                floors[column] = max(0, best.scores[0])


@inline
def _take(nodes: Nodes, taken: Mask, found: Nodes, count: int) -> int:
    for node in nodes:
        if node >= 0 and not taken[node]:
            taken[node], found[count] = True, node
            count += 1
    return count
