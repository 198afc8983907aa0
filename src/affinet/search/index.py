"""Search over the vectors of users or of items."""

from functools import partial
from typing import Literal

import numpy as np

from affinet.base.arrays import Nodes, Vectors
from affinet.graph.eligibility import Gate
from affinet.graph.nodes import ITEM, USER, NodeTable
from affinet.search import large
from affinet.search.best import Ranking, top
from affinet.search.scan import Scan
from affinet.search.score import Probe, scores
from affinet.search.threshold import SortedLists

Method = Literal["auto", "scan", "threshold"]
_SAMPLES = 64  # queries, by which a large index sets its effort


class VectorIndex:
    """`scan` and `threshold` are exact, and so is `auto` until a side is large enough for an index.

    `vectors` has a row for every node.
    """

    STATE = ("_scans",)

    def __init__(self, nodes: NodeTable, width: int, method: Method = "auto") -> None:
        self._nodes, self._method = nodes, method
        self._scans = [Scan(width), Scan(width)]
        self._lists: dict[int, SortedLists] = {}  # built on request
        self._large: dict[tuple[int, bool], large.Large] = {}  # by side, and whether it is for cosines

    @property
    def builds(self) -> int:
        """How many builds of a large index have finished."""
        return sum(index.builds for index in list(self._large.values()))

    def refresh(self, vectors: Vectors, changed: Nodes) -> None:
        self._lists.clear()
        for side in (USER, ITEM):
            self._scans[side].refresh(vectors, self._nodes.records, self._nodes.members(side), changed)
        for (side, _), index in list(self._large.items()):
            records = self._nodes.records
            index.note(self._scans[side].view, records["slot"][changed[records["side"][changed] == side]])

    def top(
        self, probe: Probe, vectors: Vectors, side: int, gate: Gate, n: int, among: Nodes | None = None
    ) -> Ranking:
        if among is not None:
            return top(among, scores(probe, vectors, gate.nodes, among), gate, n)
        members = self._nodes.members(side)
        if self._method == "auto" and len(members) >= large.LEAST:
            index = self._large.setdefault((side, probe.cosine), large.Large(probe.cosine))
            index.tend(live := self._scans[side].view, partial(self._samples, probe, vectors, side))
            if found := index.top(live, probe, vectors, members, gate, n):
                return found
        if self._method != "threshold" or probe.cosine:
            return self._scans[side].top(probe, vectors, members, gate, n)
        if side not in self._lists:
            self._lists[side] = SortedLists(vectors, gate.nodes, members)
        return self._lists[side].top(probe, vectors, gate, n)

    def _samples(self, probe: Probe, vectors: Vectors, side: int) -> Vectors:
        """Users ask by dot product, and a side's own members by cosine."""
        askers = self._nodes.members(side if probe.cosine else USER)
        drawn = np.random.default_rng(0).permutation(askers[:: 1 + len(askers) // (4 * _SAMPLES)])
        queries = np.vstack([probe.vector, vectors[drawn]])
        queries = queries[queries.any(axis=1)][:_SAMPLES]
        return queries / np.linalg.norm(queries, axis=1, keepdims=True) if probe.cosine else queries
