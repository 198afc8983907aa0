"""Search over the vectors of users or of items."""

from typing import Literal

from affinet.base.arrays import Nodes, Vectors
from affinet.graph.eligibility import Gate
from affinet.graph.nodes import ITEM, USER, NodeTable
from affinet.search.best import Ranking, top
from affinet.search.scan import Scan
from affinet.search.score import Probe, scores
from affinet.search.threshold import SortedLists

Method = Literal["scan", "threshold"]


class VectorIndex:
    """Both methods give the same answer. `vectors` has a row for every node."""

    STATE = ("_scans",)

    def __init__(self, nodes: NodeTable, width: int, method: Method = "scan") -> None:
        self._nodes, self._method = nodes, method
        self._scans = [Scan(width), Scan(width)]
        self._lists: dict[int, SortedLists] = {}  # built on request

    def refresh(self, vectors: Vectors, changed: Nodes) -> None:
        self._lists.clear()
        for side in (USER, ITEM):
            self._scans[side].refresh(vectors, self._nodes.records, self._nodes.members(side), changed)

    def top(
        self, probe: Probe, vectors: Vectors, side: int, gate: Gate, n: int, among: Nodes | None = None
    ) -> Ranking:
        if among is not None:
            return top(among, scores(probe, vectors, gate.nodes, among), gate, n)
        members = self._nodes.members(side)
        if self._method == "scan" or probe.cosine:
            return self._scans[side].top(probe, vectors, members, gate, n)
        if side not in self._lists:
            self._lists[side] = SortedLists(vectors, gate.nodes, members)
        return self._lists[side].top(probe, vectors, gate, n)
