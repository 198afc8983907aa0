"""Deleting users and items, so that they stay deleted."""

import numpy as np

from affinet.base.arrays import NO_NODES, Nodes, Times, distinct
from affinet.graph.edges import IN, OUT, Edges
from affinet.graph.graph import Graph
from affinet.graph.nodes import DESCRIBED, USER
from affinet.graph.times import FOREVER, NEVER


class _Cutoffs:
    """Distinct nodes, each with the latest of its times."""

    def __init__(self, nodes: Nodes, times: Times) -> None:
        self.nodes, places = np.unique(nodes, return_inverse=True)
        self.times = np.full(len(self.nodes), NEVER)
        np.maximum.at(self.times, places, times)

    def of(self, nodes: Nodes) -> Times:
        return self.times[np.searchsorted(self.nodes, nodes)]

    def due(self, edges: Edges, direction: int) -> Nodes:
        """The edges of these nodes that are dated up to their time."""
        numbers = edges.listed(self.nodes, direction)
        found = edges.records[numbers]
        due = found["time"] <= self.of(found["source" if direction == OUT else "target"])
        return numbers[due & (found["ended"] != NEVER)]


def delete(graph: Graph, nodes: Nodes, times: Times) -> tuple[Nodes, Nodes]:
    """Drop all that each node did up to its time, and a user's items with it. FOREVER drops everything.

    A node with nothing later is buried. Return the buried nodes, and all that lost an edge.
    """
    if not len(nodes):
        return NO_NODES, NO_NODES
    records, graph.nodes.has_tombstones = graph.nodes.records, True
    is_user = records["side"][nodes] == USER
    users = _Cutoffs(nodes[is_user], times[is_user])
    written = graph.authored.records[graph.authored.standing(users.nodes, OUT)]
    written = written[records["created"][written["target"]] <= users.of(written["source"])]
    items = _Cutoffs(
        np.append(nodes[~is_user], written["target"]), np.append(times[~is_user], users.of(written["source"]))
    )
    # Only an items row says that an item was made anew after its deletion.
    spared = graph.nodes.has(items.nodes, DESCRIBED) & (records["created"][items.nodes] > items.times)
    gone = items.nodes[~spared]

    weakened = _drop_edges(graph, users, items, gone)
    _set_tombstones(graph, users)
    _set_tombstones(graph, items)
    for content in (graph.texts, graph.tags, graph.entities):
        content.clear(gone)
    buried = distinct(gone, users.nodes[[not _has_edges(graph, user) for user in users.nodes]])
    graph.nodes.bury(buried)
    return buried, weakened


def _set_tombstones(graph: Graph, cutoffs: _Cutoffs) -> None:
    """After a total deletion, only events up to the present are dropped."""
    records, nodes = graph.nodes.records, cutoffs.nodes
    created = records["created"][nodes]
    present = np.maximum(graph.clock, np.where(created < FOREVER, created, NEVER))
    times = np.where(cutoffs.times < FOREVER, cutoffs.times, present)
    records["deleted"][nodes] = np.maximum(records["deleted"][nodes], times)


def _drop_edges(graph: Graph, users: _Cutoffs, items: _Cutoffs, gone: Nodes) -> Nodes:
    """Blocks against a deleted user stay, in case they return."""
    interactions = distinct(
        users.due(graph.interactions, OUT),
        items.due(graph.interactions, IN),
        graph.interactions.listed(gone, IN),
    )
    graph.interactions.texts.clear(interactions)
    dropped = [
        (graph.interactions, interactions),
        (graph.follows, distinct(users.due(graph.follows, OUT), users.due(graph.follows, IN))),
        (graph.authored, graph.authored.listed(gone, IN)),
        *((edges, users.due(edges, OUT)) for edges in (graph.blocks, graph.dismissals)),
    ]
    for edges, numbers in dropped:
        edges.end(numbers, NEVER)
    return distinct(*(edges.ends(numbers) for edges, numbers in dropped[:3]))


def _has_edges(graph: Graph, user: int) -> bool:
    places = (graph.interactions, OUT), (graph.follows, OUT), (graph.follows, IN), (graph.authored, OUT)
    return any(len(edges.standing(np.array([user]), direction)) for edges, direction in places)
