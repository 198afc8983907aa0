"""Turns a caller's question, in ids, into a model's query, in positions."""

import time
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import compress
from numbers import Integral
from typing import Any, Self

import numpy as np

from affinet.base.arrays import NO_NODES, NONE, Nodes, distinct
from affinet.base.errors import InputError
from affinet.events import DAY, as_id, as_ids, as_time
from affinet.graph.eligibility import admitted, gate_for
from affinet.graph.graph import Graph
from affinet.graph.nodes import ITEM, PRESENT, USER
from affinet.models.protocol import Query

Id = str | int
Ids = Iterable[Id]
_PEOPLE_FILTERS = ("at", "exclude", "candidates")
_ITEM_FILTERS = ("tags", "audiences", "repeats", "recent")
_LIVE_DAYS = 30

# Set on a server's threads. There an item is posted at the wall clock, which is later than the last event.
LIVE = ContextVar("live", default=False)


@dataclass(slots=True)
class Request:
    side: int
    n: int = 10
    at: Any = None
    exclude: Ids | None = ()
    candidates: Ids | None = None
    tags: Ids | None = None
    audiences: Ids | None = ()
    repeats: bool = False
    recent: Ids | None = ()

    @classmethod
    def of(cls, side: int, n: int, filters: Mapping[str, Any]) -> Self:
        known = _PEOPLE_FILTERS + _ITEM_FILTERS * (side == ITEM)
        if unknown := [name for name in filters if name not in known]:
            raise InputError(f"there is no filter {unknown[0]!r} here: choose from {', '.join(known)}")
        return cls(side, n, **filters)


class Resolved:
    """A checked request, which can be put for any user until the graph next changes."""

    def __init__(self, graph: Graph, request: Request) -> None:
        self._graph, self._request = graph, request
        self._n = min(count(request.n, "n"), len(graph.nodes))
        self._at = _now(graph) if request.at is None else as_time(request.at)
        self._recent = self._known(request.recent, "recent")
        self._exclude = self._known(request.exclude, "exclude")
        self._among = (
            None if request.candidates is None else distinct(self._known(request.candidates, "candidates"))
        )
        self._labels = _names(request.tags, "tags"), _names(request.audiences, "audiences")

    def query(self, user: int) -> Query:
        request, repeats = self._request, bool(self._request.repeats)
        seen = NO_NODES if repeats else self._recent
        gate = gate_for(
            self._graph, user, request.side, self._at, self._exclude, *self._labels, repeats, seen=seen
        )
        return Query(request.side, gate, self._n, self._recent, self._among)

    def around(self, node: int) -> Query | None:
        """The query for what is like a node. None if the request may not see the node itself."""
        itself = np.array([node], np.int32)
        if node == NONE or not admitted(self.query(NONE).gate, itself)[0]:
            return None
        self._exclude = itself
        return self.query(node if self._request.side == USER else NONE)

    def _known(self, ids: Ids | None, name: str) -> Nodes:
        if not (names := _names(ids, name)):
            return NO_NODES
        nodes = self._graph.nodes.find(names, self._request.side)
        return nodes[nodes != NONE]


def position(graph: Graph, id_: Id | None, side: int) -> int:
    """NONE for a visitor, and for an id that is unknown or deleted."""
    if id_ is None:
        return NONE
    return int(graph.nodes.find([as_id(id_, "user_id" if side == USER else "item_id")], side)[0])


def known_of(graph: Graph, ids: list[str], side: int) -> tuple[list[str], Nodes]:
    """Those ids that are in the graph and not deleted, and their positions."""
    nodes = graph.nodes.find(ids, side)
    known = nodes != NONE
    known[known] = graph.nodes.has(nodes[known], PRESENT)
    return list(compress(ids, known)), nodes[known]


def count(value: Any, name: str) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise InputError(f"{name} must be a whole number from 1, not {value!r}")
    return int(value)


def _now(graph: Graph) -> int:
    """The clock; or, when serving, the newest item if it is recent. Old data keeps its own time."""
    if LIVE.get() and graph.last_item > (wall := time.time_ns() // 1000) - _LIVE_DAYS * DAY:
        return max(graph.clock, min(graph.last_item, wall))
    return graph.clock


def _names(values: Ids | None, name: str) -> list[str]:
    return [] if values is None else as_ids(values, name)
