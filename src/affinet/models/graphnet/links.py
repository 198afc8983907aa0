"""Each node's edges in the bipartite graph, read out as the entries of its list."""

import numpy as np

from affinet.base.arrays import NONE, Array, Nodes
from affinet.base.jit import inline, kernel, wide
from affinet.graph.edges import IN, OUT, edge_at, far_end, links, strength
from affinet.graph.graph import View
from affinet.graph.nodes import USER

# The far end; what the user wrote there, or NONE; and the list's authorships so far, this one included.
ENTRY = np.dtype([("node", "i4"), ("document", "i4"), ("authored", "i4")])
_LINK = np.dtype([("owner", "i4"), ("node", "i4"), ("edge", "i4"), ("time", "i8")])  # edge NONE: authorship


def to_entries(found: Array, documents: Array) -> Array:
    """From links that are grouped by owner."""
    entries, authored = np.empty(len(found), ENTRY), found["edge"] == NONE
    total = np.cumsum(authored)
    entries["node"], entries["document"] = found["node"], documents
    entries["authored"] = total - (total - authored)[np.searchsorted(found["owner"], found["owner"])]
    return entries


@kernel
def links_of(view: View, nodes: Nodes) -> Array:
    """The approving interactions and the authorships of sorted `nodes`, oldest first."""
    most = 0
    for node in nodes:
        for relation in (view.interactions, view.authored):
            start, stop = links(relation, wide(node), OUT if view.nodes[node].side == USER else IN)
            most += stop - start
    found, count = np.empty(most, _LINK), wide(0)
    for node in nodes:
        count = _merge(view, wide(node), found, count)
    return found[:count]


@inline
def _merge(view: View, node: int, found: Array, count: int) -> int:
    direction = OUT if view.nodes[node].side == USER else IN
    chosen, chosen_stop = links(view.interactions, node, direction)
    written, written_stop = links(view.authored, node, direction)
    while chosen < chosen_stop or written < written_stop:
        authored = chosen == chosen_stop or (
            written < written_stop
            and edge_at(view.authored, written).time <= edge_at(view.interactions, chosen).time
        )
        relation, slot = (view.authored, written) if authored else (view.interactions, chosen)
        written, chosen = written + authored, chosen + (not authored)
        if strength(relation, slot) > 0:
            link = found[count]
            link.owner, link.node, link.time = node, far_end(relation, slot), edge_at(relation, slot).time
            link.edge = NONE if authored else relation.lists.pool[slot].edge
            count += 1
    return count
