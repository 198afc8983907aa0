"""The map of a recommender's vectors: a sample of the busiest users and items, laid out and kept a while."""

from collections import Counter
from time import monotonic
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from affinet.base.arrays import NONE, Array, Nodes, Vectors
from affinet.base.errors import InputError
from affinet.engine import Engine
from affinet.graph.eligibility import admitted
from affinet.graph.graph import Graph
from affinet.graph.nodes import ITEM, USER
from affinet.graph.times import FOREVER
from affinet.recommender import Recommender, keeper_of
from affinet.requests import Request, Resolved
from affinet.server.dashboard import layout

MAX_POINTS = 1500
_RECENT_EDGES = 500_000  # of each relation, which decide who is busy
_SUGGESTED = 8
_FEW = 50  # A map of fewer points costs nothing, and follows every event.
_FRESH_SECONDS, _LONGEST_SECONDS = 10, 60
_REST = 50  # A map is kept for this many times as long as it took to draw, within those bounds.
_SIDES = {USER: "user", ITEM: "item"}
_NO_EVENTS = "There is nothing to draw yet. The map appears once people choose items or follow each other."
_NO_VECTORS = "This model has no vectors to draw. The models auto and dge have them."
_UNTRAINED = "The model has learned no vectors yet. The map appears once it has."


class Point(Struct):
    id: str
    side: str
    x: float
    y: float
    group: int


class Map(Struct):
    points: list[Point] = []
    groups: list[str] = []  # their names
    busiest: list[str] = []  # users
    message: str | None = None  # why there are no points
    outdated: bool = False  # whether events have come since it was drawn


class _Sample(NamedTuple):
    """Users, then items, each busiest first."""

    ids: list[str]
    sides: Array
    tags: list[list[str]]
    vectors: Vectors | None


class Atlas:
    """For one thread at a time. It shows only what a visitor could be recommended."""

    def __init__(self, recommender: Recommender) -> None:
        self._keeper = keeper_of(recommender)
        self._map, self._drawn_from, self._fresh_until = Map(), (0, -1), 0.0

    def current(self) -> Map:
        started = monotonic()
        with self._keeper.engine.reading() as engine:
            version = id(engine), engine.sequence  # Retraining swaps the engine.
            if version == self._drawn_from:
                return self._map
            if started < self._fresh_until and _may_show(engine.graph, self._map):
                return replace(self._map, outdated=True)
            sample = _sample(engine)
        self._map, self._drawn_from = _draw(sample, self._map), version
        rest = max(_FRESH_SECONDS, _REST * (monotonic() - started))
        self._fresh_until = monotonic() + min(rest, _LONGEST_SECONDS) * (len(sample.ids) >= _FEW)
        return self._map


def _public(graph: Graph, nodes: Nodes, side: int) -> Nodes:
    return nodes[admitted(Resolved(graph, Request(side)).query(NONE).gate, nodes)]


def _may_show(graph: Graph, drawn: Map) -> bool:
    """Whether nothing on a map has since been deleted or hidden."""
    for side, name in _SIDES.items():
        ids = [point.id for point in drawn.points if point.side == name]
        nodes = graph.nodes.find(ids + drawn.busiest if side == USER else ids, side)
        if len(_public(graph, nodes[nodes != NONE], side)) < len(nodes):
            return False
    return True


def _sample(engine: Engine) -> _Sample:
    graph, activity = engine.graph, np.zeros(len(engine.graph.nodes), np.int64)
    for relation in (graph.interactions, graph.follows, graph.authored):
        edges = relation.records[-_RECENT_EDGES:]
        counted = (edges["ended"] == FOREVER) & (edges["strength"] > 0)
        for end in ("source", "target"):
            activity += np.bincount(edges[end][counted], minlength=len(activity))
    active = np.flatnonzero(activity).astype(np.int32)
    active = active[np.argsort(-activity[active], kind="stable")]
    users, items = (
        _public(graph, active[graph.nodes.records["side"][active] == side], side) for side in _SIDES
    )
    users = users[: max(MAX_POINTS // 2, MAX_POINTS - len(items))]
    nodes = np.concatenate([users, items[: MAX_POINTS - len(users)]])
    try:
        vectors = engine.model.vectors(nodes)
    except InputError:
        vectors = None
    tags = [graph.labels.strings(graph.tags[item][:20]).to_text() for item in nodes[len(users) :]]
    sides = graph.nodes.records["side"][nodes]
    return _Sample(graph.nodes.ids(nodes).to_text(), sides, [[]] * len(users) + tags, vectors)


def _draw(sample: _Sample, earlier: Map) -> Map:
    busiest = [sample.ids[row] for row in np.flatnonzero(sample.sides == USER)[:_SUGGESTED]]
    if not sample.ids:
        return Map(message=_NO_EVENTS)
    if sample.vectors is None:
        return Map(busiest=busiest, message=_NO_VECTORS)
    if not len(rows := np.flatnonzero(sample.vectors.any(axis=1))):
        return Map(busiest=busiest, message=_UNTRAINED)
    keys = [(sample.ids[row], _SIDES[sample.sides[row]]) for row in rows]
    before = {(point.id, point.side): (point.x, point.y) for point in earlier.points}
    start = np.array([before.get(key, (np.nan, np.nan)) for key in keys])
    places = layout.flatten(_directions(sample.vectors[rows], sample.sides[rows]), start)
    cut = layout.groups(places)
    names = _names(sample, [rows[cut == group] for group in range(cut.max() + 1)])
    order = sorted(names)  # A group's colour goes by its number, which thus outlasts a redrawing.
    points = [
        Point(*key, round(x, 4), round(y, 4), order.index(names[group]))
        for key, (x, y), group in zip(keys, layout.spaced(places).tolist(), cut.tolist(), strict=True)
    ]
    return Map(points, order, busiest)


def _directions(vectors: Vectors, sides: Array) -> Vectors:
    """Unit vectors, less what each side has in common, which would part users from their items."""

    def unit(rows: Vectors) -> Vectors:
        return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-20)

    vectors = unit(vectors)
    for side in np.unique(sides):
        vectors[sides == side] -= vectors[sides == side].mean(axis=0)
    return unit(vectors)


def _names(sample: _Sample, members: list[Array]) -> list[str]:
    """For each group, a tag that is both common in it and rare outside; or else its busiest member."""
    everywhere = Counter(tag for tags in sample.tags for tag in tags)
    names: list[str] = []
    for rows in members:
        here = Counter(tag for row in rows for tag in sample.tags[row])
        merits = {
            tag: count**2 / everywhere[tag] for tag, count in here.items() if count > 1 and tag not in names
        }
        names.append(max(merits, key=merits.__getitem__, default=f"around {sample.ids[rows[0]]}"))
    return names
