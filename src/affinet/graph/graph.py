"""The graph's state, and the view through which kernels read it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from affinet.base.arrays import NO_NODES, Array, Nodes
from affinet.base.ragged import Ragged
from affinet.base.strings import Symbols
from affinet.graph.edges import Edges, Relation
from affinet.graph.interactions import Interactions
from affinet.graph.nodes import ITEM, NodeTable
from affinet.graph.pairs import PairEdges
from affinet.graph.rules import Rules
from affinet.graph.times import FOREVER, LONG_AGO

KIND, NETWORK, AUDIENCE, TAG, ENTITY = range(5)  # the spaces of `Graph.labels`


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

    @classmethod
    def nothing(cls) -> "Change":
        return cls(NO_NODES, NO_NODES, NO_NODES, NO_NODES, NO_NODES, NO_NODES)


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
        self.interactions = Interactions()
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

    def view(self, until: int = FOREVER) -> View:
        relations = self.interactions, self.follows, self.authored
        return View(self.nodes.records, *(edges.view(until) for edges in relations))
