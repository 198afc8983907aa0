"""The transition matrix of the user-item network (DGE Eq. 1-6, 21, 22), as one alias table for each row."""

from typing import NamedTuple

import numpy as np

from affinet.base.arrays import NONE, Array, Growing, Nodes
from affinet.base.jit import inline, kernel, wide
from affinet.base.ragged import Ragged, Rows, span
from affinet.base.work import spread
from affinet.graph.edges import IN, OUT, Relation, edge_at, far_end, links, strength
from affinet.graph.graph import View
from affinet.graph.nodes import ITEM, PRESENT
from affinet.models.embedding.budget import ALL

# A node's row has two blocks, `2 * node + block`, each sorted by target and with weights that sum to 1.
ACROSS, WITHIN = 0, 1  # between a user and an item; among users, or among items
ENTRY = np.dtype([("target", "i4"), ("alias", "i4"), ("cut", "f4"), ("weight", "f4")])
_UPKEEP = np.dtype([("built", "i4"), ("touches", "i4")])
_EAGER = 64  # a row up to this long is rebuilt at every change; a longer one when 1 in _LAZY has changed
_LAZY = 16
_UNDO = 256  # an undone edge counts as this many changes
_PIECE = 4096


class Source(NamedTuple):
    """The edges that a matrix is built from."""

    graph: View
    similar: Rows  # by item: (node, weight) of its semantic neighbours
    foreign: Nodes  # the labels of networks to leave out
    weighted: bool  # use ratings and similarities
    most: int = ALL  # of a node's latest edges, in each relation and direction


class Transitions:
    STATE = ("_table", "_upkeep")

    def __init__(self) -> None:
        self._table = Ragged(ENTRY)
        self._upkeep = Growing(_UPKEEP)

    @property
    def rows(self) -> Rows:
        return self._table.rows

    def degrees(self, nodes: Nodes) -> Array:
        return _degrees(self.rows, nodes)

    def refresh(self, source: Source, nodes: Nodes, weakened: Nodes, threads: int) -> None:
        """Rebuild the rows of distinct `nodes`. Hubs wait, so that an edge costs the same anywhere."""
        self._upkeep.grow(len(source.graph.nodes))
        self._upkeep.array["touches"][weakened] += _UNDO
        rows, sizes = _due(source, self._upkeep.array, nodes)
        self._table.reserve(rows, sizes)
        table, pieces = self.rows, -(-len(rows) // _PIECE)
        # Eq. 1 reads the neighbours' rows, so all are listed before any is weighed.
        for step in (_list, _weigh):
            spread(lambda i: step(source, table, rows[i * _PIECE :][:_PIECE]), pieces, threads, "Linking")  # noqa: B023


@inline
def degree(table: Rows, node: int) -> int:
    across, within = span(table, 2 * node + ACROSS), span(table, 2 * node + WITHIN)
    return across[1] - across[0] + within[1] - within[0]


@inline
def holds(table: Rows, row: int, target: int) -> bool:
    start, end = span(table, row)
    stop = end
    while start < stop:
        middle = (start + stop) >> 1
        if table.pool[middle].target < target:
            start = middle + 1
        else:
            stop = middle
    return start < end and table.pool[start].target == target


@kernel
def _degrees(table: Rows, nodes: Nodes) -> Array:
    found = np.empty(len(nodes), np.int64)
    for i, node in enumerate(nodes):
        found[i] = degree(table, wide(node))
    return found


@inline
def _collect(source: Source, relation: Relation, node: int, direction: int, keys: Array, count: int) -> int:
    """Write edges as keys that sort by target, then weight. If `keys` is empty, only count the most."""
    start, stop = links(relation, node, direction)
    start = max(start, stop - source.most)
    if not len(keys):
        return count + stop - start
    for slot in range(start, stop):
        weight = strength(relation, slot)
        for network in source.foreign:
            weight *= np.float32(network != edge_at(relation, slot).network)
        if weight > 0:
            keys[count] = _key(far_end(relation, slot), weight)
            count += 1
    return count


@inline
def _key(target: int, weight: np.float32) -> int:
    return target << 32 | wide(np.float32(weight).view(np.int32))


@inline
def _gather(source: Source, row: int, keys: Array) -> int:
    view, node, count = source.graph, row >> 1, wide(0)
    is_item = view.nodes[node].side == ITEM
    if not view.nodes[node].flags & PRESENT:
        return count
    if row & 1 == ACROSS:
        for relation in (view.interactions, view.authored):
            count = _collect(source, relation, node, IN if is_item else OUT, keys, count)
    elif is_item:
        for slot in range(*span(source.similar, node)):
            if len(keys):
                keys[count] = _key(wide(source.similar.pool[slot].node), source.similar.pool[slot].weight)
            count += 1
    else:
        for direction in (OUT, IN):
            count = _collect(source, view.follows, node, direction, keys, count)
    return count


@kernel
def _due(source: Source, upkeep: Array, nodes: Nodes) -> tuple[Array, Array]:
    rows, sizes, count = np.empty(2 * len(nodes), np.int64), np.empty(2 * len(nodes), np.int64), 0
    nothing = np.empty(0, np.int64)
    for node in nodes:
        for block in range(2):
            rows[count + block] = 2 * node + block
            sizes[count + block] = _gather(source, 2 * node + block, nothing)
        size, state = sizes[count] + sizes[count + 1], upkeep[node]
        state.touches += 1
        if size <= _EAGER or _LAZY * max(state.touches, abs(size - state.built)) >= size:
            state.built, state.touches = size, 0
            count += 2
    return rows[:count], sizes[:count]


@kernel
def _list(source: Source, table: Rows, rows: Array) -> None:
    """A pair with several edges gets the strongest."""
    for row in rows:
        head = table.heads[row]
        keys = np.empty(head.room + 1, np.int64)
        keys = keys[: _gather(source, row, keys)]
        keys.sort()
        head.size = 0
        for i, key in enumerate(keys):
            if i + 1 == len(keys) or keys[i + 1] >> 32 != key >> 32:
                entry = table.pool[head.start + head.size]
                entry.target = key >> 32
                entry.weight = np.int32(key & 0xFFFFFFFF).view(np.float32) if source.weighted else 1
                head.size += 1


@inline
def _user_similarity(table: Rows, one: int, other: int) -> float:
    """Eq. 1, with each user in their own link vector."""
    few, many = 2 * one + WITHIN, 2 * other + WITHIN
    if table.heads[few].size > table.heads[many].size:
        few, many = many, few
    shared = 2
    for slot in range(*span(table, few)):
        shared += holds(table, many, wide(table.pool[slot].target))
    return shared / np.sqrt((table.heads[few].size + 1.0) * (table.heads[many].size + 1.0))


@kernel
def _weigh(source: Source, table: Rows, rows: Array) -> None:
    for row in rows:
        start, stop = span(table, row)
        entries, total = table.pool[start:stop], 0.0
        social = source.weighted and row & 1 == WITHIN and source.graph.nodes[row >> 1].side != ITEM
        for entry in entries:
            if social:
                entry.weight = _user_similarity(table, row >> 1, wide(entry.target))
            total += entry.weight
        for entry in entries:
            entry.weight /= total
            entry.cut, entry.alias = entry.weight * len(entries), NONE
        _alias(entries)


@inline
def _alias(entries: Array) -> None:
    """Walker's method, in place: each entry below 1 is topped up by one above."""
    large, size = 0, len(entries)
    for first in range(size):
        small = first
        while entries[small].cut < 1 and entries[small].alias == NONE:
            while large < size and entries[large].cut <= 1:
                large += 1
            if large == size:  # only rounding is left
                entries[small].cut = 1
            else:
                entries[small].alias = entries[large].target
                entries[large].cut -= 1 - entries[small].cut
                small = large
