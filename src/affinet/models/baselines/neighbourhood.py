"""Popular in Neighbourhood: what the people around a user choose most often."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from affinet.base.arrays import NO_NODES, NONE, Array, Nodes, distinct
from affinet.base.jit import kernel, wide
from affinet.graph.edges import IN, OUT, Relation, far_end, links, strength
from affinet.graph.graph import Change, View
from affinet.models.baselines.fallback import filled
from affinet.models.heat import Heat
from affinet.models.protocol import Context, Model, ModelSettings, Query
from affinet.search.best import Ranking


@dataclass(frozen=True)
class PN(ModelSettings):
    name: ClassVar[str] = "pn"

    peers: Annotated[int, Meta(ge=0, le=1_000_000)] = 50  # users with the same items who join the friends

    def build(self, context: Context) -> Model:
        return _NeighbourhoodModel(context, self.peers)


class _NeighbourhoodModel(Model):
    """It counts in the graph when it is asked, so it has nothing to learn."""

    STATE = ("_heat",)

    def __init__(self, context: Context, peers: int) -> None:
        self._graph, self._peers, self._heat = context.graph, peers, Heat(context.graph)

    def absorb(self, change: Change, learn: bool) -> None:
        self._heat.absorb(change)

    def rank(self, query: Query) -> Ranking:
        view = self._graph.view()
        counts = _tally(view.choices(query.side), self._neighbours(view, query), OUT, len(view.nodes))
        chosen = _counted(counts) if query.among is None else query.among[counts[query.among] > 0]
        # Counts tie often, and then the one that is trending goes first.
        nodes = self._heat.rank(query._replace(among=chosen, n=len(chosen))).nodes
        nodes = nodes[np.argsort(-counts[nodes], kind="stable")[: query.n]]
        return filled(Ranking(nodes, counts[nodes].astype(np.float64)), self._heat, query)

    def _neighbours(self, view: View, query: Query) -> Nodes:
        total, user = (
            len(view.nodes),
            NO_NODES if query.gate.user == NONE else np.full(1, query.gate.user, np.int32),
        )
        friends = [_counted(_tally(view.follows, user, direction, total)) for direction in (OUT, IN)]
        if not self._peers:
            return distinct(*friends)
        items = distinct(_counted(_tally(view.interactions, user, OUT, total)), query.recent)
        shared = _tally(view.interactions, items, IN, total)
        shared[user] = 0
        peers = _counted(shared)
        return distinct(*friends, peers[np.argsort(-shared[peers], kind="stable")[: self._peers]])


def _counted(counts: Array) -> Nodes:
    return np.flatnonzero(counts > 0).astype(np.int32)


@kernel
def _tally(relation: Relation, nodes: Nodes, direction: int, total: int) -> Array:
    """By node: how many approving edges of `nodes` end there."""
    counts = np.zeros(total, np.int32)
    for node in nodes:
        for slot in range(*links(relation, wide(node), direction)):
            counts[far_end(relation, slot)] += strength(relation, slot) > 0
    return counts
