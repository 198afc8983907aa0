"""What is trending: a counter for each node, which decays with the data's own time."""

import numpy as np

from affinet.base.arrays import Array, Growing, Nodes
from affinet.base.jit import kernel, wide
from affinet.events import DAY, SECOND
from affinet.graph.edges import IN, OUT, Edges, in_time_order
from affinet.graph.graph import Change, Graph
from affinet.graph.nodes import ITEM, USER, born
from affinet.graph.times import FOREVER, LONG_AGO
from affinet.models.protocol import Query
from affinet.search.best import Ranking, top

_SAMPLE = 2000  # the latest events set a half-life
_ACTING = 1 / 8  # what a user gains by acting, beside 1 for being followed


class Heat:
    """Counters are logarithms, so that they never need decaying: log2 of the sum of 2 ** (time / half-life).

    An event counts log2(1 + strength), and a node's creation counts 1.
    """

    STATE = ("_sums", "_scores", "_half_lives", "_recount_at")

    def __init__(self, graph: Graph, half_life: float | None = None) -> None:
        """`half_life` is in seconds. By default it follows how young things are when they are chosen."""
        self._graph, self._fixed = graph, half_life
        self._sums = Growing(np.float64, fill=-np.inf)  # by node: its events
        self._scores = [Growing(np.float64), Growing(np.float64)]  # by side and slot: with its creation
        self._half_lives = Growing(np.float64, fill=DAY)
        self._half_lives.grow(2)
        self._recount_at = 0

    def absorb(self, change: Change) -> None:
        graph, changed = self._graph, change.active
        self._sums.grow(len(graph.nodes))
        streams = (graph.interactions, change.interactions), (graph.follows, change.follows)
        if graph.events >= self._recount_at:
            self._recount_at = 2 * graph.events
            self._half_lives.array[[ITEM, USER]] = [self._half_life(edges) for edges, _ in streams]
            self._recount(changed := np.arange(len(graph.nodes), dtype=np.int32))
        else:
            for edges, numbers in streams:
                self._count(edges, numbers, _ACTING, 1)
            if len(change.weakened):
                self._recount(change.weakened)
        for side in (USER, ITEM):
            self._scores[side].grow(len(graph.nodes.members(side)))
        scores = self._scores[USER].array, self._scores[ITEM].array
        _add_creation(self._sums.array, graph.nodes.records, self._half_lives.array, changed, scores)

    def rank(self, query: Query) -> Ranking:
        """Scores are log2 of the counter at the query's time."""
        nodes, scores = self._graph.nodes.members(query.side), self._scores[query.side].array
        if query.among is not None:
            nodes, scores = query.among, scores[query.gate.nodes["slot"][query.among]]
        found = top(nodes, scores, query.gate, query.n)
        return Ranking(found.nodes, found.scores - query.gate.at / self._half_lives.array[query.side])

    def half_life(self, side: int) -> float:
        """In microseconds."""
        return float(self._half_lives.array[side])

    def _recount(self, nodes: Nodes) -> None:
        self._sums.array[nodes] = -np.inf
        everything = len(nodes) == len(self._sums)  # then the edges are read where they lie, in order
        for edges in (self._graph.interactions, self._graph.follows):
            for direction, shares in ((OUT, (_ACTING, 0)), (IN, (0, 1))):
                numbers = in_time_order(edges.view()) if everything else edges.listed(nodes, direction)
                self._count(edges, numbers, *shares)

    def _count(self, edges: Edges, numbers: Nodes, source: float, target: float) -> None:
        if len(numbers):
            state = self._sums.array, self._graph.nodes.records, self._half_lives.array
            _count(*state, edges.records, numbers, (float(source), float(target)))

    def _half_life(self, edges: Edges) -> float:
        if self._fixed:
            return self._fixed * SECOND
        latest = edges.records[in_time_order(edges.view())[-_SAMPLE:]]
        latest = latest[(latest["time"] > LONG_AGO) & (latest["ended"] == FOREVER) & (latest["strength"] > 0)]
        ages = _ages(self._graph.nodes.records, latest)
        found = max(60 * SECOND, np.quantile(ages[ages > 0], 0.25)) if (ages > 0).any() else DAY
        # Events that leave a sliding window have all but faded by then.
        return min(found, (self._graph.rules.expire_after or np.inf) * SECOND / 8)


@kernel
def _count(
    sums: Array, records: Array, half_lives: Array, edges: Array, numbers: Nodes, shares: tuple[float, float]
) -> None:
    for number in numbers:
        edge = edges[number]
        for node, share in ((edge.source, shares[0]), (edge.target, shares[1])):
            amount = share * np.log2(1.0 + edge.strength)
            if amount > 0 and edge.ended == FOREVER:
                sums[node] = np.logaddexp2(
                    sums[node], np.log2(amount) + edge.time / half_lives[records[node].side]
                )


@kernel
def _add_creation(
    sums: Array, records: Array, half_lives: Array, nodes: Nodes, scores: tuple[Array, Array]
) -> None:
    for node in nodes:
        side = records[node].side
        creation = born(records, wide(node)) / half_lives[side] + (0 if side == ITEM else np.log2(_ACTING))
        scores[side][records[node].slot] = np.logaddexp2(sums[node], creation)


@kernel
def _ages(records: Array, edges: Array) -> Array:
    return np.array([edge.time - born(records, wide(edge.target)) for edge in edges])
