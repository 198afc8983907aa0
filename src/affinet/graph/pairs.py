"""Edges that are switched on and off, such as follows and blocks. For a pair, the latest timestamp wins."""

import numpy as np

from affinet.base.arrays import NO_NODES, NONE, Array, Growing, Mask, Nodes
from affinet.base.jit import kernel
from affinet.base.strings import Strings, Symbols
from affinet.graph.edges import Edges
from affinet.graph.times import FOREVER, NEVER

_PAIR = np.dtype([("latest", "i8"), ("off", "i8"), ("edge", "i8")])  # off: when it was last switched off
SWITCH = np.dtype([("source", "i4"), ("target", "i4"), ("latest", "i8"), ("off", "i8")])


class PairEdges(Edges):
    """A pair has at most one standing edge in each network."""

    STATE = (*Edges.STATE, "_keys", "_pairs", "_previous")

    def __init__(self) -> None:
        super().__init__()
        self._keys = Symbols()
        self._pairs = Growing(_PAIR, fill=np.array((NEVER, NEVER, NONE), _PAIR))
        self._previous = Growing(np.int32)  # by edge: the same pair's edge in another network

    def switch(self, events: Array, on: Mask, overriding: Mask) -> Nodes:
        """Apply edge records in time order, ties in the order given. Return the numbers of those ended.

        An `overriding` event wins whatever its time.
        """
        if not len(events):
            return NO_NODES
        order = np.argsort(events["time"], kind="stable")
        events = events[order]
        pairs = self._number(events)
        self._previous.grow(len(self) + len(events))
        state = self.records, self._pairs.array, self._previous.array
        added, ended = _switch(*state, events, pairs, on[order], overriding[order])
        del state
        self._uncount(ended)
        self.add(added)
        self._previous.truncate(len(self))
        return ended

    def switches(self) -> Array:
        """A `SWITCH` record for each pair, whether or not it has an edge."""
        found, keys = np.empty(len(self._pairs), SWITCH), self._keys.strings(np.arange(len(self._pairs)))
        found["source"], found["target"] = keys.data.view(np.int32).reshape(-1, 2).T
        found["latest"], found["off"] = self._pairs.array["latest"], self._pairs.array["off"]
        return found

    def fill(self, edges: Array, switches: Array) -> None:
        """Start from edges in time order, some of which may have ended, and from what `switches` gave."""
        self._number(switches)
        self._pairs.array["latest"], self._pairs.array["off"] = switches["latest"], switches["off"]
        self.add(edges)
        standing = np.flatnonzero(edges["ended"] == FOREVER)
        pairs = self._number(edges[standing])
        self._previous.grow(len(self))
        _chain(self._pairs.array, self._previous.array, standing, pairs)

    def _number(self, records: Array) -> Nodes:
        pairs = self._keys.add(Strings.of_rows(np.column_stack((records["source"], records["target"]))))
        self._pairs.grow(len(self._keys))
        return pairs


@kernel
def _chain(pairs: Array, previous: Array, standing: Array, numbers: Nodes) -> None:
    for i, edge in enumerate(standing):
        pair = pairs[numbers[i]]
        previous[edge], pair.edge = pair.edge, edge


@kernel
def _switch(
    edges: Array, pairs: Array, previous: Array, events: Array, numbers: Nodes, on: Mask, overriding: Mask
) -> tuple[Array, Nodes]:
    added, count = np.empty_like(events), 0
    ended = [np.int32(0) for _ in range(0)]
    for i, event in enumerate(events):
        pair = pairs[numbers[i]]
        # A late "on" loses only to an "off": it may belong to another network than the later "on".
        if event.time < (pair.off if on[i] else pair.latest) and not overriding[i]:
            pair.off = max(pair.off, event.time)
            continue
        pair.latest = max(pair.latest, event.time)
        number, held = pair.edge, False
        while number != NONE:
            edge = edges[number] if number < len(edges) else added[number - len(edges)]
            if edge.ended == FOREVER:
                held |= edge.network == event.network
                if not on[i]:
                    edge.ended = pair.latest
                    ended.append(np.int32(number))
            number = previous[number]
        if not on[i]:
            pair.edge, pair.off = NONE, pair.latest
        elif not held:
            added[count], previous[len(edges) + count] = event, pair.edge
            pair.edge = len(edges) + count
            count += 1
    return added[:count], np.array(ended)
