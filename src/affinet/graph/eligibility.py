"""The one check of what a request may be shown. It removes; it never lowers a score."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from affinet.base.arrays import NO_NODES, NONE, Array, Mask, Nodes
from affinet.base.jit import inline, kernel, wide
from affinet.base.marks import mark, marked, room_for
from affinet.base.ragged import Rows, span
from affinet.base.strings import Strings
from affinet.graph.edges import IN, OUT, Relation, edge_at, far_end, fetch_edge, links, stands
from affinet.graph.graph import AUDIENCE, TAG, Graph, View
from affinet.graph.nodes import HIDDEN, PRESENT

_BLOCKED, _DISMISSED, _KNOWN, _EXCLUDED = 1, 2, 4, 8
_AHEAD = 16  # edges, that are asked of the cache


class Gate(NamedTuple):
    """One request's filter. Valid until the graph next changes."""

    nodes: Array
    marks: Array
    item_tags: Rows
    tags: Nodes  # empty if any will do; an unknown tag is NONE
    audiences: Nodes
    user: int
    at: int


def gate_for(
    graph: Graph,
    user: int,
    side: int,
    at: int,
    exclude: Nodes = NO_NODES,
    tags: Sequence[str] = (),
    audiences: Sequence[str] = (),
    repeats: bool = False,
    view: View | None = None,
    seen: Nodes = NO_NODES,
) -> Gate:
    """The filter for showing nodes of one side to `user`, who may be NONE, by their events in `view`.

    Neither `exclude` nor `seen` is recommended, but a reason may name what was seen.
    """
    view = view or graph.view()
    known = view.choices(side)
    blocks, dismissals = graph.blocks.view(known.until), graph.dismissals.view(known.until)
    marks = _marks(user, exclude, seen, blocks, dismissals, known, repeats)
    wanted = _labels(graph, tags, TAG), _labels(graph, audiences, AUDIENCE)
    return Gate(graph.nodes.records, marks, graph.tags.rows, *wanted, user, at)


def _labels(graph: Graph, names: Sequence[str], space: int) -> Nodes:
    return graph.labels.find(Strings.of_text(names), space) if names else NO_NODES


@inline
def visible(gate: Gate, node: int) -> bool:
    """Whether the request may learn of a node at all, say in a reason."""
    record = gate.nodes[node]
    if record.flags & (PRESENT | HIDDEN) != PRESENT or record.created > gate.at:
        return False
    if marked(gate.marks, node) & (_BLOCKED | _DISMISSED | _EXCLUDED):
        return False
    author = wide(record.author)
    if author != NONE and (gate.nodes[author].flags & HIDDEN or marked(gate.marks, author) & _BLOCKED):
        return False
    return record.audience == NONE or _holds(gate.audiences, record.audience)


@inline
def admits(gate: Gate, node: int) -> bool:
    """Whether a node may be recommended."""
    if marked(gate.marks, node) or not visible(gate, node):
        return False
    if gate.user != NONE and (node == gate.user or gate.nodes[node].author == gate.user):
        return False
    if not len(gate.tags):
        return True
    start, stop = span(gate.item_tags, node)
    while start < stop and not _holds(gate.tags, gate.item_tags.pool[start]):
        start += 1
    return start < stop


@kernel
def admitted(gate: Gate, nodes: Nodes) -> Mask:
    found = np.empty(len(nodes), np.bool_)
    for i, node in enumerate(nodes):
        found[i] = admits(gate, wide(node))
    return found


@inline
def _holds(values: Nodes, value: int) -> bool:
    found = False
    for held in values:
        found |= held == value
    return found


@kernel
def _marks(
    user: int,
    exclude: Nodes,
    seen: Nodes,
    blocks: Relation,
    dismissals: Relation,
    known: Relation,
    repeats: bool,
) -> Array:
    sources = (
        (blocks, OUT, _BLOCKED),
        (blocks, IN, _BLOCKED),
        (dismissals, OUT, _DISMISSED),
        (known, OUT, _KNOWN),
    )
    size = len(exclude) + len(seen)
    for relation, direction, _ in sources:
        start, stop = links(relation, user, direction) if user != NONE else (0, 0)
        size += stop - start
    marks = room_for(size)
    for node in exclude:
        if node != NONE:
            mark(marks, wide(node), wide(_EXCLUDED))
    for node in seen:
        mark(marks, wide(node), wide(_KNOWN))
    for relation, direction, flag in sources:
        start, stop = links(relation, user, direction) if user != NONE else (0, 0)
        for slot in range(start, stop):
            fetch_edge(relation, min(slot + _AHEAD, stop - 1))
            # With repeats on, an item that the user disliked still stays away.
            if stands(relation, slot) and not (
                flag == _KNOWN and repeats and edge_at(relation, slot).strength
            ):
                mark(marks, far_end(relation, slot), flag)
    return marks
