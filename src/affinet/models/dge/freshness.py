"""Learns Eq. 17's rate of decay, which the paper does not give: the one that ranks real choices highest."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from affinet.base.arrays import NO_NODES, Array, Growing, Nodes, Vectors
from affinet.base.jit import kernel, wide
from affinet.events import SECOND
from affinet.graph.eligibility import Gate, admits, gate_for
from affinet.graph.graph import Change
from affinet.graph.nodes import ITEM, born
from affinet.graph.times import FOREVER, LONG_AGO
from affinet.models.protocol import Context
from affinet.search.score import dot

# No decay, then a point of score for each 20 years, and so on by halves down to 10 seconds.
RATES = np.array([0, *(1 / (10 * SECOND * 2.0 ** np.arange(26, -1, -1)))])
_EVERY = 32  # one interaction in so many is a probe
_MOST = 300  # probes from one batch
_MEMORY = 2000  # probes
_ENOUGH = 20  # probes, below which there is no decay
_NEWEST = 256  # rivals that are all counted; beyond, each is sampled at this over its distance


class Freshness:
    STATE = ("_merit", "_judged")

    def __init__(self, context: Context) -> None:
        self._graph = context.graph
        self._merit = Growing(np.float64)  # by rate
        self._merit.grow(len(RATES))
        self._judged = 0

    @property
    def decay(self) -> float:
        """For each microsecond."""
        return float(RATES[self._merit.array.argmax()]) if self._judged >= _ENOUGH else 0.0

    def choose_probes(self, change: Change) -> Nodes:
        """A few of the latest dated interactions."""
        if not len(change.interactions):
            return NO_NODES
        every = _EVERY if self._judged >= _MOST else _EVERY // 4
        numbers = change.interactions[-_MOST * _EVERY :]
        numbers = numbers[numbers % (_EVERY if len(numbers) == _MOST * _EVERY else every) == 0]
        edges = self._graph.interactions.records[numbers]
        return numbers[(edges["time"] > LONG_AGO) & (edges["strength"] > 0) & (edges["ended"] == FOREVER)][
            -_MOST:
        ]

    @contextmanager
    def hiding(self, probes: Nodes) -> Iterator[None]:
        strengths = self._graph.interactions.records["strength"]
        kept, strengths[probes] = strengths[probes], 0
        try:
            yield
        finally:
            strengths[probes] = kept

    def judge(self, probes: Nodes, vectors: Vectors) -> None:
        graph = self._graph
        for edge in graph.interactions.records[probes]:
            user, item, time = int(edge["source"]), int(edge["target"]), int(edge["time"])
            gate = gate_for(graph, user, ITEM, time, view=graph.view(time))
            if vectors[user].any() and len(
                ranks := _ranks(gate, vectors, graph.nodes.members(ITEM), item, RATES)
            ):
                self._merit.array[:] = self._merit.array * (1 - 1 / _MEMORY) + 1 / (10 + ranks)
                self._judged += 1


@kernel
def _ranks(gate: Gate, vectors: Vectors, items: Nodes, chosen: int, rates: Array) -> Array:
    """How many items would have outranked the chosen one, at each rate. Empty if it was not on offer."""
    ranks = np.zeros(len(rates) if admits(gate, chosen) else 0)
    affinity, birth = dot(vectors[gate.user], vectors[chosen]), born(gate.nodes, chosen)
    slot, counted = len(items) - 1, 0
    while slot >= 0 and len(ranks):
        rival = wide(items[slot])
        future = gate.nodes[rival].created > gate.at
        stride = 1 + (len(items) - slot if future else counted) // _NEWEST
        if rival != chosen and admits(gate, rival):
            lead, younger = (
                dot(vectors[gate.user], vectors[rival]) - affinity,
                born(gate.nodes, rival) - birth,
            )
            for i, rate in enumerate(rates):
                ranks[i] += stride * (lead + rate * younger > 0)
        slot, counted = slot - stride, counted + stride * (not future)
    return ranks
