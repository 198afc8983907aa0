"""Deleting users and items, so that they stay deleted."""

import numpy as np

from affinet.base.arrays import NO_NODES, Nodes, Times, distinct
from affinet.graph.edges import IN, OUT, Edges
from affinet.graph.graph import Graph
from affinet.graph.nodes import ITEM, USER
from affinet.graph.times import FOREVER, NEVER


def delete(graph: Graph, nodes: Nodes, times: Times) -> tuple[Nodes, Nodes]:
    """Drop all that each node did up to its time, and a user's items with it. FOREVER drops everything.

    A node with nothing later is buried. Return the buried nodes, and all that lost an edge.
    """
    if not len(nodes):
        return NO_NODES, NO_NODES
    records, graph.nodes.has_tombstones = graph.nodes.records, True
    before = records["deleted"][nodes]
    np.maximum.at(records["deleted"], nodes, times)
    users = distinct(nodes[records["side"][nodes] == USER])
    written = graph.authored.records[_due(graph, graph.authored, users, OUT)]
    np.maximum.at(records["deleted"], written["target"], records["deleted"][written["source"]])
    items = distinct(nodes[records["side"][nodes] == ITEM], written["target"])
    created = records["created"][items]
    gone = items[(created <= records["deleted"][items]) | (created == FOREVER)]

    weakened = _drop_edges(graph, users, items, gone)
    everyone = distinct(users, items)
    # FOREVER has done its work. From here on, only events up to the present are dropped.
    total = everyone[records["deleted"][everyone] == FOREVER]
    created = records["created"][total]
    records["deleted"][total] = np.maximum(graph.clock, np.where(created < FOREVER, created, NEVER))
    np.maximum.at(records["deleted"], nodes, before)

    for content in (graph.texts, graph.tags, graph.entities):
        content.clear(gone)
    buried = distinct(gone, users[[not _has_edges(graph, user) for user in users]])
    graph.nodes.bury(buried)
    return buried, weakened


def _drop_edges(graph: Graph, users: Nodes, items: Nodes, gone: Nodes) -> Nodes:
    """Blocks against a deleted user stay, in case they return."""
    interactions = distinct(
        _due(graph, graph.interactions, users, OUT),
        _due(graph, graph.interactions, items, IN),
        graph.interactions.listed(gone, IN),
    )
    graph.interactions.texts.clear(interactions)
    dropped = [
        (graph.interactions, interactions),
        (graph.follows, distinct(*(_due(graph, graph.follows, users, way) for way in (OUT, IN)))),
        (graph.authored, graph.authored.listed(gone, IN)),
        *((edges, _due(graph, edges, users, OUT)) for edges in (graph.blocks, graph.dismissals)),
    ]
    for edges, numbers in dropped:
        edges.records["ended"][numbers] = NEVER
    return distinct(*(edges.ends(numbers) for edges, numbers in dropped[:3]))


def _due(graph: Graph, edges: Edges, nodes: Nodes, direction: int) -> Nodes:
    """The edges of these nodes that are dated up to their deletion."""
    numbers = edges.listed(nodes, direction)
    found = edges.records[numbers]
    due = found["time"] <= graph.nodes.records["deleted"][found["source" if direction == OUT else "target"]]
    return numbers[due & (found["ended"] != NEVER)]


def _has_edges(graph: Graph, user: int) -> bool:
    places = (graph.interactions, OUT), (graph.follows, OUT), (graph.follows, IN), (graph.authored, OUT)
    return any(len(edges.standing(np.array([user]), direction)) for edges, direction in places)
