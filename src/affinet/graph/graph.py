"""The graph's state, and the view through which kernels read it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from affinet.base.arrays import NO_NODES, Array, Nodes, distinct
from affinet.base.ragged import Ragged
from affinet.base.strings import Symbols
from affinet.events import SECOND
from affinet.graph.edges import Edges, Relation, in_time_order
from affinet.graph.interactions import Interactions
from affinet.graph.nodes import DELETED, DESCRIBED, ITEM, PRESENT, NodeTable
from affinet.graph.pairs import PairEdges
from affinet.graph.rules import Rules
from affinet.graph.times import FOREVER, LONG_AGO, NEVER

KIND, NETWORK, AUDIENCE, TAG, ENTITY = range(5)  # the spaces of `Graph.labels`
_STRONGEST = 1e20  # so that sums of strengths stay finite in float32


class View(NamedTuple):
    """The graph as it stood before some time. Valid until the graph next changes."""

    nodes: Array
    interactions: Relation
    follows: Relation
    authored: Relation  # from an author to an item, dated at its creation

    def choices(self, side: int) -> Relation:
        """The edges by which users choose items, or people."""
        return self.interactions if side == ITEM else self.follows


@dataclass
class Change:
    """What one batch did. Each array of nodes is sorted and distinct."""

    interactions: Nodes  # the numbers of the new edges, in time order
    follows: Nodes
    active: Nodes  # new or edited nodes, and the ends of edges that came or went (DGE Eq. 7)
    weakened: Nodes  # the ends of edges that were undone or deleted
    described: Nodes  # items that got a row
    deleted: Nodes
    erasing: bool = False  # it deleted something, or named what is deleted: the log must be compacted

    @classmethod
    def nothing(cls) -> "Change":
        return cls(NO_NODES, NO_NODES, NO_NODES, NO_NODES, NO_NODES, NO_NODES)

    @classmethod
    def joined(cls, graph: "Graph", changes: Sequence["Change"]) -> "Change":
        """What consecutive batches did, as if they had been one."""
        if len(changes) == 1:
            return changes[0]
        interactions, follows, active, weakened, described, deleted = (
            distinct(*(getattr(change, name) for change in changes))
            for name in ("interactions", "follows", "active", "weakened", "described", "deleted")
        )
        edges = graph.interactions.by_time(interactions), graph.follows.by_time(follows)
        return cls(*edges, active, weakened, described, deleted, any(change.erasing for change in changes))

    @classmethod
    def whole(cls, graph: "Graph") -> "Change":
        """All that a graph holds, as if one batch had brought it."""
        relations = graph.interactions, graph.follows
        interactions, follows = (edges.by_time(np.arange(len(edges), dtype=np.int32)) for edges in relations)
        weakened = distinct(*(edges.ends(edges.records["ended"] != FOREVER) for edges in relations))
        active, described, deleted = (
            np.flatnonzero(graph.nodes.records["flags"] & flags).astype(np.int32)
            for flags in (PRESENT | DELETED, DESCRIBED, DELETED)
        )
        return cls(interactions, follows, active, weakened, described, deleted)


class Graph:
    """One writer at a time, and no reader beside it: growing an array may move it."""

    STATE = (
        *("nodes", "labels", "interactions", "follows", "authored", "blocks", "dismissals"),
        *("texts", "tags", "entities", "last_event", "last_item"),
    )

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.nodes = NodeTable()
        self.labels = Symbols()
        self.interactions = Interactions(self.nodes.digests)
        self.follows = PairEdges()
        self.authored = Edges()
        self.blocks = PairEdges()
        self.dismissals = PairEdges()  # of items and of users
        self.texts = Ragged(np.uint8)  # these three by item
        self.tags = Ragged(np.int32)
        self.entities = Ragged(np.int32)
        self.last_event = LONG_AGO
        self.last_item = LONG_AGO

    @property
    def clock(self) -> int:
        """The newest interaction or follow. While none has a date, the newest item."""
        return self.last_event if self.last_event > LONG_AGO else self.last_item

    @property
    def events(self) -> int:
        """How many interactions and follows it has ever held."""
        return len(self.interactions) + len(self.follows)

    @property
    def horizon(self) -> int:
        """Interactions before this time have left the sliding window."""
        window = self.rules.expire_after
        return self.last_event - int(window * SECOND) if window else NEVER

    @property
    def expired(self) -> int:
        """How many interactions have left the sliding window, and still take up room."""
        return len(self.interactions) - len(in_time_order(self.interactions.view()))

    def strengths(self, weights: Array, kinds: Nodes) -> Array:
        """Of interactions, whose kinds are labels or NONE."""
        known = distinct(kinds)
        factors = [self.rules.weight_of(kind) for kind in self.labels.strings(known).to_text()]
        return weights.clip(0, _STRONGEST) * np.array(factors, np.float32)[np.searchsorted(known, kinds)]

    def expire(self) -> Nodes:
        """Forget the interactions that have left the sliding window. Return their ends."""
        expired = self.interactions.expire(self.horizon)
        self.interactions.texts.clear(expired)
        return self.interactions.ends(expired)

    def view(self, until: int = FOREVER) -> View:
        relations = self.interactions, self.follows, self.authored
        return View(self.nodes.records, *(edges.view(until) for edges in relations))
