"""Users and items: their ids, positions and standing."""

import hashlib
import secrets
from collections.abc import Sequence

import numpy as np

from affinet.base.arrays import NONE, Array, Growing, Mask, Nodes, Times
from affinet.base.jit import inline, kernel
from affinet.base.strings import Strings, Symbols
from affinet.graph.times import FOREVER, LONG_AGO, NEVER

USER, ITEM = 0, 1  # a node's side
_BURIED = 2  # added to a side: the space of its tombstones

PRESENT = 1  # it took part in an event, and was not merely named by an action
DELETED = 2
HIDDEN = 4
SETTLED = 8  # a dated items row fixed its creation time
DESCRIBED = 16  # it has had an items row

NODE = np.dtype(
    [
        ("created", "i8"),
        ("first_dated", "i8"),  # its first event that had a date and some strength
        ("deleted", "i8"),  # events up to this time are dropped
        ("moderated", "i8"),  # when it was last hidden or shown
        ("slot", "i4"),  # its place among the nodes of its side
        ("author", "i4"),
        ("audience", "i4"),
        ("side", "i2"),
        ("flags", "i2"),
    ]
)
_BLANK = np.array((FOREVER, FOREVER, NEVER, NEVER, NONE, NONE, NONE, USER, 0), NODE)


class NodeTable:
    """A node keeps its position until a compaction. Deleting it swaps its id for a keyed hash."""

    STATE = ("_names", "_records", "_members", "secret", "has_tombstones")

    def __init__(self) -> None:
        self._names = Symbols()
        self._records = Growing(NODE, fill=_BLANK)
        self._members = [Growing(np.int32), Growing(np.int32)]
        self.secret = secrets.token_hex(16)
        self.has_tombstones = False
        self.recalled = 0  # how often `add` has been given a deleted id

    def __len__(self) -> int:
        return len(self._records)

    @property
    def records(self) -> Array:
        return self._records.array

    def members(self, side: int) -> Nodes:
        """Every node of a side, by slot."""
        return self._members[side].array

    def present(self, side: int) -> Nodes:
        members = self.members(side)
        return members[self.has(members, PRESENT)]

    def count_present(self) -> list[int]:
        """By side."""
        return _count_present(self.records).tolist()

    def has(self, nodes: Nodes, flag: int) -> Mask:
        return self.records["flags"][nodes] & flag != 0

    def outlive(self, nodes: Nodes, times: Times, takes_clock: Mask) -> Mask:
        """Which rows are later than their node's deletion. For a node that has returned, the clock is."""
        return (times > self.records["deleted"][nodes]) | takes_clock & ~self.has(nodes, DELETED)

    def find(self, ids: Sequence[str], side: int) -> Nodes:
        """The position of each id: NONE if it is unknown or deleted."""
        return self._names.find(Strings.of_text(ids), side)

    def ids(self, nodes: Nodes) -> Strings:
        return self._names.strings(nodes)

    def add(self, ids: Strings, side: int) -> Nodes:
        """The position of each id, new and deleted ones included. An empty id gives NONE."""
        if self.has_tombstones:
            nodes = self._names.find(ids, side)
            unknown = np.flatnonzero(nodes == NONE)
            nodes[unknown] = self._names.find(self.digests(ids.take(unknown)), side + _BURIED)
            self.recalled += int(np.count_nonzero(nodes[unknown] != NONE))
            unknown = unknown[nodes[unknown] == NONE]
            nodes[unknown] = self._names.add(ids.take(unknown), side)
        else:
            nodes = self._names.add(ids, side)
        self._enrol(side)
        return nodes

    def add_tombstones(self, digests: Strings, side: int) -> None:
        """Append deleted nodes, whose records the caller fills in."""
        self._names.add(digests, side + _BURIED)
        self._enrol(side)

    def _enrol(self, side: int) -> None:
        if (known := len(self)) < len(self._names):
            members, new = self._members[side], np.arange(known, len(self._names))
            self._records.grow(len(self._names))
            self.records["side"][known:] = side
            self.records["slot"][known:] = new - known + len(members)
            members.append(new)

    def bury(self, nodes: Nodes) -> None:
        """Forget who these distinct nodes were. Whether they are hidden is kept, in case they return."""
        nodes = nodes[~self.has(nodes, DELETED)]
        self._rename(nodes, self.digests(self.ids(nodes)), _BURIED)
        for field in ("created", "first_dated", "author", "audience"):
            self.records[field][nodes] = _BLANK[field]
        self.records["flags"][nodes] = self.records["flags"][nodes] & HIDDEN | DELETED

    def revive(self, nodes: Nodes, ids: Strings, wanted: Array) -> None:
        """Give their ids back to the deleted among the `wanted` row numbers of a column."""
        rows = wanted[self.has(nodes[wanted], DELETED)]
        if not len(rows):
            return
        returning, first = np.unique(nodes[rows], return_index=True)
        self._rename(returning, ids.take(rows[first]), 0)
        self.records["flags"][returning] &= ~DELETED

    def _rename(self, nodes: Nodes, names: Strings, shift: int) -> None:
        for node, name in zip(nodes.tolist(), names.to_bytes(), strict=True):
            self._names.rename(node, name, int(self.records["side"][node]) + shift)

    def digests(self, ids: Strings) -> Strings:
        """Keyed hashes, by which an id can be recognised without being kept."""
        key = bytes.fromhex(self.secret)
        return Strings.of_bytes(
            [hashlib.blake2b(id_, digest_size=16, key=key).digest() for id_ in ids.to_bytes()]
        )


@kernel
def _count_present(records: Array) -> Array:
    counts = np.zeros(2, np.int64)
    for record in records:
        counts[record.side] += record.flags & PRESENT
    return counts


@kernel
def witness(records: Array, nodes: Nodes, times: Times, promoting: Mask) -> None:
    """Note that each node took part in an event. One that is not `promoting` cannot make it look young."""
    for i, node in enumerate(nodes):
        record = records[node]
        record.flags |= PRESENT
        if not record.flags & SETTLED:
            record.created = min(record.created, times[i])
        if times[i] > LONG_AGO and promoting[i]:
            record.first_dated = min(record.first_dated, times[i])


@inline
def born(records: Array, node: int) -> int:
    """When a node's age counts from: its creation or, if that has no date, its first dated event."""
    record = records[node]
    if LONG_AGO < record.created < FOREVER:
        return record.created
    return record.first_dated if record.first_dated < FOREVER else LONG_AGO
