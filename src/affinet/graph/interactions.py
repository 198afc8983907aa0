"""What users did with items, with each event's text and id."""

import numpy as np

from affinet.base.arrays import NONE, Array, Growing, Mask, Nodes, Times
from affinet.base.ragged import Ragged
from affinet.base.strings import Strings, Symbols
from affinet.graph.edges import Edges
from affinet.graph.times import FOREVER

_SPENT = -2  # an event id that stands for no edge: it was retracted before it came


class Interactions(Edges):
    STATE = (*Edges.STATE, "texts", "_event_ids", "_edge_of_event", "_event_of_edge")

    def __init__(self) -> None:
        super().__init__()
        self.texts = Ragged(np.uint8)  # by edge
        self._event_ids = Symbols()
        self._edge_of_event = Growing(np.int32, fill=NONE)
        self._event_of_edge = Growing(np.int32, fill=NONE)

    def record(
        self, edges: Array, wanted: Mask | None, event_ids: Strings | None, texts: Strings | None
    ) -> Array:
        """Add the `wanted` rows, except those whose event id has been seen. Return the rows added."""
        rows = np.arange(len(edges)) if wanted is None else np.flatnonzero(wanted)
        if event_ids is not None:
            events = self._number(event_ids)
            rows = rows[self._unseen(events[rows])]
        rows = rows[np.argsort(edges["time"][rows], kind="stable")]
        numbers = np.arange(len(self), len(self) + len(rows))
        self.add(edges.take(rows))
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
        events = self._number(event_ids)
        numbers = self._edge_of_event.array[events]
        self._edge_of_event.array[events] = _SPENT
        numbers, times = numbers[numbers >= 0], times[numbers >= 0]
        standing = self.records["ended"][numbers] == FOREVER
        self.records["ended"][numbers[standing]] = times[standing]
        self.texts.clear(numbers)
        return numbers[standing]

    def event_ids(self, numbers: Nodes) -> Strings:
        events = np.full(len(numbers), NONE)
        known = numbers < len(self._event_of_edge)
        events[known] = self._event_of_edge.array[numbers[known]]
        return self._event_ids.strings(events)

    def _number(self, event_ids: Strings) -> Nodes:
        events = self._event_ids.add(event_ids)
        self._edge_of_event.grow(len(self._event_ids))
        return events

    def _unseen(self, events: Nodes) -> Mask:
        unseen = events == NONE
        named = np.flatnonzero(~unseen)
        named = named[np.unique(events[named], return_index=True)[1]]
        unseen[named] = self._edge_of_event.array[events[named]] == NONE
        return unseen
