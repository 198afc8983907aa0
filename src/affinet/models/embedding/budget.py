"""How much of a large graph a model learns from. Up to `budget` events, all of it."""

from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from affinet.base.arrays import Nodes
from affinet.graph.graph import Graph

Events = Annotated[int, Meta(ge=1, lt=2**62)]
EVENTS = 2_000_000
ALL = 1 << 40  # links: no limit
_FAR = 4  # times the budget
_LINKS = 4096, 64  # just past the budget, and at the least


class Budget(NamedTuple):
    """The graph, its counters and eligibility are always whole. This bounds what a model makes of them."""

    graph: Graph
    events: int

    @property
    def exceeded(self) -> bool:
        return self.graph.events > self.events

    def walks(self, full: int) -> int:
        """From each node. They thin out as the graph grows, until every node starts just one."""
        return max(1, round(full * self.events / self.graph.events)) if self.exceeded else full

    @property
    def links(self) -> int:
        """How many of a node's latest edges of each sort a walk may take."""
        return max(_LINKS[1], self.walks(_LINKS[0])) if self.exceeded else ALL

    @property
    def thrift(self) -> int:
        """By how much a request reads less. Far past the budget, nearly every read misses the cache."""
        return 2 if self.graph.events > _FAR * self.events else 1

    def newest(self, items: Nodes) -> Nodes:
        """As many of these sorted items as one batch may bring into a model's side tables."""
        most = -(-self.events // 2)
        if not self.exceeded or len(items) <= most:
            return items
        return np.sort(items[np.argsort(self.graph.nodes.records["created"][items], kind="stable")[-most:]])
