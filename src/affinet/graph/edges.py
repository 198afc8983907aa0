"""Directed, dated edges, listed in time order by source, by target and all together."""

from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from affinet.base.arrays import Array, Growing, Nodes, distinct
from affinet.base.jit import fetch_row, inline, kernel, prefetch, wide
from affinet.base.ragged import Ragged, Rows, span
from affinet.graph.times import FOREVER, NEVER

EDGE = np.dtype(
    [
        ("time", "i8"),
        ("ended", "i8"),  # when it was undone, else FOREVER
        ("source", "i4"),
        ("target", "i4"),
        ("weight", "f4"),  # as given
        ("strength", "f4"),  # weight times its kind's weight; 0 marks as seen and promotes nothing
        ("kind", "i4"),
        ("network", "i4"),
    ]
)
SLOT = np.dtype([("node", "i4"), ("edge", "i4")])  # the far end; in the timeline, the target
OUT, IN = 1, 2  # a node's lists are rows `2 * node + direction`
_TIMELINE = 0
_STRENGTH_AT = 28  # bytes into an edge
_CACHED = 1 << 19  # edges: more than these are worth asking the cache for
Fields = dict[str, Array]  # some of `EDGE`'s, as columns: far smaller than whole records


class Relation(NamedTuple):
    """What a kernel sees of `Edges`: those made before `until`, or just then and numbered below `before`."""

    edges: Array
    lists: Rows
    until: int
    before: int


@inline
def links(relation: Relation, node: int, direction: int) -> tuple[int, int]:
    """The range of slots for a node's edges, oldest first. Some may have ended."""
    return _bounded(relation, 2 * node + direction)


@inline
def timeline(relation: Relation) -> tuple[int, int]:
    """The range of slots for all edges, oldest first."""
    return _bounded(relation, wide(_TIMELINE))


@inline
def far_end(relation: Relation, slot: int) -> int:
    return wide(relation.lists.pool[slot].node)


@inline
def edge_at(relation: Relation, slot: int) -> Any:
    return relation.edges[relation.lists.pool[slot].edge]


@inline
def stands(relation: Relation, slot: int) -> bool:
    return edge_at(relation, slot).ended >= relation.until


@inline
def strength(relation: Relation, slot: int) -> np.float32:
    """0 for an edge that has ended."""
    return edge_at(relation, slot).strength if stands(relation, slot) else np.float32(0)


@inline
def fetch(relation: Relation, node: int, direction: int, steps: int) -> None:
    """Ask the cache for a node's latest edges (0), or for what leads to them: slots (1), or the row (2)."""
    row = 2 * node + direction
    if steps == 2:
        fetch_row(relation.lists.heads, row)
        return
    start, stop = span(relation.lists, row)
    if steps == 1:
        fetch_slot(relation, stop - 1)
        return
    for slot in range(max(start, stop - 8), stop):
        fetch_edge(relation, slot)


@inline
def outgrows_cache(relation: Relation) -> bool:
    return len(relation.edges) > _CACHED


@inline
def fetch_slot(relation: Relation, slot: int) -> None:
    fetch_row(relation.lists.pool, slot)


@inline
def fetch_edge(relation: Relation, slot: int) -> None:
    """Its end time and its strength may lie on two lines."""
    address = wide(relation.edges.ctypes.data) + relation.lists.pool[slot].edge * relation.edges.itemsize
    prefetch(address)
    prefetch(address + _STRENGTH_AT)


@inline
def first_since(relation: Relation, start: int, stop: int, time: int) -> int:
    """The first slot of a range that is dated `time` or later, else `stop`."""
    while start < stop:
        middle = (start + stop) >> 1
        if edge_at(relation, middle).time < time:
            start = middle + 1
        else:
            stop = middle
    return start


@inline
def _bounded(relation: Relation, row: int) -> tuple[int, int]:
    start, stop = span(relation.lists, row)
    low = start if relation.until < FOREVER else stop
    middle = stop - 1  # the last comes first, since the recent past has most lists whole
    while low < stop:
        number = relation.lists.pool[middle].edge
        if relation.edges[number].time < relation.until + (number < relation.before):
            low = middle + 1
        else:
            stop = middle
        middle = (low + stop) >> 1
    return start, stop


def in_time_order(relation: Relation) -> Nodes:
    """The numbers of all edges, ended or not."""
    return relation.lists.pool["edge"][slice(*timeline(relation))]


class Edges:
    """An edge keeps its number. Undoing it sets `ended`, so the past can be read as it was."""

    STATE: ClassVar[tuple[str, ...]] = ("_records", "_lists")

    def __init__(self) -> None:
        self._records = Growing(EDGE)
        self._lists = Ragged(SLOT)
        self._counts = Growing(np.int32)  # scratch by row, all zero between calls
        self._counted = 0, 0  # so many of the first edges, and how many of them stand

    def __len__(self) -> int:
        return len(self._records)

    @property
    def records(self) -> Array:
        return self._records.array

    def view(self, until: int = FOREVER, before: int = 0) -> Relation:
        return Relation(self.records, self._lists.rows, until, before)

    def add(self, records: Array) -> None:
        """Append edges that are in time order. They may be older than those already held."""
        self.extend([records])

    def extend(self, parts: Iterable[Array]) -> None:
        """Like `add`, for edges that are never all in memory twice."""
        first = len(self)
        for records in parts:
            self._records.append(records)
        if first == len(self):
            return
        self._counts.grow(_rows_needed(self.records, first))
        rows, sizes = _count(self.view(), first, self._counts.array)
        self._lists.reserve(rows, sizes)
        _insert(self.view(), first, rows, self._counts.array)

    def listed(self, nodes: Nodes, direction: int) -> Nodes:
        """The numbers of these nodes' edges, ended or not: node by node, oldest first."""
        return self._lists.gather(2 * nodes.astype(np.int64) + direction)["edge"]

    def standing(self, nodes: Nodes, direction: int) -> Nodes:
        numbers = self.listed(nodes, direction)
        return numbers[self.records["ended"][numbers] == FOREVER]

    def count_standing(self) -> int:
        """It reads only the edges that are new since it was last called."""
        counted, standing = self._counted
        standing += int(np.count_nonzero(self.records["ended"][counted:] == FOREVER))
        self._counted = len(self), standing
        return standing

    def end(self, numbers: Nodes, times: Array | int) -> None:
        """Undo distinct edges. At NEVER, they leave the past as well."""
        self._uncount(numbers[self.records["ended"][numbers] == FOREVER])
        self.records["ended"][numbers] = times

    def _uncount(self, ended: Nodes) -> None:
        counted, standing = self._counted
        self._counted = counted, standing - int(np.count_nonzero(ended < counted))

    def ends(self, numbers: Array | slice) -> Nodes:
        return distinct(self.records["source"][numbers], self.records["target"][numbers])

    def by_time(self, numbers: Nodes) -> Nodes:
        return numbers[np.argsort(self.records["time"][numbers], kind="stable")]

    def kept(self) -> Nodes:
        """The numbers of the edges that are neither deleted nor expired, in time order."""
        numbers = in_time_order(self.view())
        return numbers[self.records["ended"][numbers] != NEVER]

    def expire(self, before: int) -> Nodes:
        """Forget the edges older than a time, and return their numbers."""
        numbers = in_time_order(self.view())[: _count_before(self.view(), before)].copy()
        if len(numbers):
            self.end(numbers, NEVER)
            edges = self.records[numbers]
            rows = 2 * edges["source"] + OUT, 2 * edges["target"] + IN, np.full(len(numbers), _TIMELINE)
            self._lists.drop_first(*np.unique(np.concatenate(rows), return_counts=True))
        return numbers


@inline
def _places(edges: Array, number: int) -> tuple[tuple[int, int], ...]:
    """The rows that list an edge, each with the node that its slot names."""
    source, target = wide(edges[number].source), wide(edges[number].target)
    return (2 * source + OUT, target), (2 * target + IN, source), (wide(_TIMELINE), target)


@kernel
def _rows_needed(edges: Array, first: int) -> int:
    last = 0
    for number in range(first, len(edges)):
        last = max(last, edges[number].source, edges[number].target)
    return 2 * last + IN + 1


@kernel
def _count(relation: Relation, first: int, counts: Array) -> tuple[Array, Array]:
    """Count the new edges of each row. Return those rows, and their sizes to come."""
    rows, found = np.empty(min(len(counts), 3 * (len(relation.edges) - first)), np.int64), 0
    for number in range(first, len(relation.edges)):
        for row, _ in _places(relation.edges, number):
            if not counts[row]:
                rows[found] = row
                found += 1
            counts[row] += 1
    sizes = np.empty(found, np.int64)
    for i in range(found):
        start, stop = span(relation.lists, rows[i])
        sizes[i] = stop - start + counts[rows[i]]
    return rows[:found], sizes


@kernel
def _insert(relation: Relation, first: int, rows: Array, counts: Array) -> None:
    heads, pool = relation.lists
    for number in range(first, len(relation.edges)):
        for row, node in _places(relation.edges, number):
            slot = pool[heads[row].start + heads[row].size]
            slot.node, slot.edge = node, number
            heads[row].size += 1
    for row in rows:
        start, stop = span(relation.lists, row)
        middle, counts[row] = stop - counts[row], 0
        if middle > start and edge_at(relation, middle).time < edge_at(relation, middle - 1).time:
            _merge(relation, start, middle, pool[middle:stop].copy())


@inline
def _merge(relation: Relation, start: int, middle: int, late: Array) -> None:
    """Merge `late` into the slots from `start` to `middle`, from the back."""
    pool, old = relation.lists.pool, middle - 1
    for new in range(len(late) - 1, -1, -1):
        while old >= start and edge_at(relation, old).time > relation.edges[late[new].edge].time:
            pool[old + new + 1] = pool[old]
            old -= 1
        pool[old + new + 1] = late[new]


@kernel
def _count_before(relation: Relation, time: int) -> int:
    start, stop = timeline(relation)
    return first_since(relation, start, stop, time) - start


def new_edges(sources: Nodes, targets: Nodes, times: Array) -> Array:
    """Standing edges of strength 1, with no kind or network."""
    records = _PLAIN.repeat(len(times))
    records["source"], records["target"], records["time"] = sources, targets, times
    return records


def edges_of(fields: Fields, rows: Array) -> Array:
    """Some rows as records. The fields that are not given are those of `new_edges`."""
    records = _PLAIN.repeat(len(rows))
    for name, column in fields.items():
        records[name] = column[rows]
    return records


_PLAIN = np.array([(0, FOREVER, 0, 0, 1, 1, -1, -1)], EDGE)
