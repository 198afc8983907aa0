"""What users did with items, with each event's text and id."""

from collections.abc import Callable

import numpy as np

from affinet.base.arrays import NONE, Array, Growing, Mask, Nodes, Times, stretches
from affinet.base.ragged import Ragged
from affinet.base.strings import Strings, Symbols
from affinet.graph.edges import Edges, Fields, edges_of
from affinet.graph.times import FOREVER, NEVER

_SPENT = -2  # an event id that stands for no edge: it was retracted before it came
_HASHED = 1  # the space of the event ids that a compaction has replaced by digests


class Interactions(Edges):
    STATE = (*Edges.STATE, "texts", "_event_ids", "_edge_of_event", "_event_of_edge", "_spent_times")

    def __init__(self, digests: Callable[[Strings], Strings]) -> None:
        super().__init__()
        self._digests = digests
        self.texts = Ragged(np.uint8)  # by edge
        self._event_ids = Symbols()
        self._edge_of_event = Growing(np.int32, fill=NONE)
        self._event_of_edge = Growing(np.int32, fill=NONE)
        self._spent_times = Growing(np.int64)  # of the first events, which are known only by their digests

    def record(
        self, edges: Fields, wanted: Mask | None, event_ids: Strings | None, texts: Strings | None
    ) -> Array:
        """Add the `wanted` rows, except those whose event id has been seen. Return the rows added."""
        rows = np.arange(len(edges["time"])) if wanted is None else np.flatnonzero(wanted)
        if event_ids is not None:
            events = self._number(event_ids)
            rows = rows[self._unseen(events[rows])]
        rows = rows[np.argsort(edges["time"][rows], kind="stable")].astype(np.int32)
        self.extend(edges_of(edges, part) for part in stretches(rows))
        numbers = np.arange(len(self) - len(rows), len(self), dtype=np.int32)
        if event_ids is not None:
            events = events[rows]
            self._event_of_edge.grow(len(self))
            self._event_of_edge.array[numbers] = events
            self._edge_of_event.array[events[events != NONE]] = numbers[events != NONE]
        if texts is not None:
            texts = texts.take(rows)
            self.texts.replace(numbers, texts.sizes, texts.data)
        return rows

    def retract(self, event_ids: Strings, times: Times) -> Nodes:
        """End these events, also if they are yet to come. Return the numbers of the edges ended."""
        events, first = np.unique(self._number(event_ids), return_index=True)
        numbers, times = self._edge_of_event.array[events], times[first]
        self._edge_of_event.array[events] = _SPENT
        numbers, times = numbers[numbers >= 0], times[numbers >= 0]
        standing = self.records["ended"][numbers] == FOREVER
        self.end(numbers[standing], times[standing])
        self.texts.clear(numbers)
        return numbers[standing]

    def event_ids(self, numbers: Nodes) -> Strings:
        events = np.full(len(numbers), NONE)
        known = numbers < len(self._event_of_edge)
        events[known] = self._event_of_edge.array[numbers[known]]
        return self._event_ids.strings(events)

    def spent(self, since: int) -> tuple[Strings, Times]:
        """The digests and times of the event ids that no kept edge bears, but that must not count again.

        Those of events before `since` are left out. One that was retracted before it came has no time yet.
        """
        times, hashed = np.full(len(self._edge_of_event), FOREVER), len(self._spent_times)
        times[:hashed] = self._spent_times.array
        unborne = self._edge_of_event.array != NONE
        numbers = np.flatnonzero(self._event_of_edge.array != NONE)
        events = self._event_of_edge.array[numbers]
        times[events], unborne[events] = (
            self.records["time"][numbers],
            self.records["ended"][numbers] == NEVER,
        )
        events = np.flatnonzero(unborne & (times >= since))
        old, new = (
            self._event_ids.strings(part) for part in (events[events < hashed], events[events >= hashed])
        )
        return Strings.of_bytes(old.to_bytes() + self._digests(new).to_bytes()), times[events]

    def spend(self, digests: Strings, times: Times) -> None:
        """Take in what `spent` gave, before any other event id."""
        self._event_ids.add(digests, _HASHED)
        self._edge_of_event.append(np.full(len(times), _SPENT))
        self._spent_times.append(times)

    def _number(self, event_ids: Strings) -> Nodes:
        if len(self._spent_times):
            events = self._event_ids.find(self._digests(event_ids), _HASHED)
            unknown = np.flatnonzero(events == NONE)
            events[unknown] = self._event_ids.add(event_ids.take(unknown))
        else:
            events = self._event_ids.add(event_ids)
        self._edge_of_event.grow(len(self._event_ids))
        return events

    def _unseen(self, events: Nodes) -> Mask:
        unseen = events == NONE
        named = np.flatnonzero(~unseen)
        named = named[np.unique(events[named], return_index=True)[1]]
        unseen[named] = self._edge_of_event.array[events[named]] == NONE
        return unseen
