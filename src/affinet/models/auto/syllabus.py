"""Picks the events that the ranker learns from, and the view of the past in which each is asked about."""

from typing import NamedTuple

import numpy as np

from affinet.base.arrays import Array, Nodes, distinct
from affinet.base.jit import kernel, wide
from affinet.graph.edges import OUT, Edges, Relation, far_end, first_since, in_time_order, links
from affinet.graph.graph import Change, Graph, View
from affinet.graph.nodes import ITEM, USER
from affinet.graph.times import FOREVER, LONG_AGO, NEVER
from affinet.models.embedding.budget import EVENTS

_WINDOWS = 0.3, 0.7  # the least and the most of a history that is replayed
_UNDATED_WINDOW = 0.25
_MOST_EVENTS = 200_000  # in that end
_STAGES = 16


class Lesson(NamedTuple):
    """What one user chose at one moment."""

    side: int
    user: int
    time: int
    before: int  # edges of that very time are known if their number is lower
    chosen: Nodes
    repeats: bool  # it is asked with repeats on


class Stage(NamedTuple):
    """Some lessons, then the events that they came from."""

    lessons: list[Lesson]
    view: View  # once the stage is over
    time: int  # up to which that view runs
    active: list[Nodes]  # by side: the ends of the stage's edges
    last: bool


class Syllabus:
    """The events of an update's `change` or, with none, of the whole graph."""

    def __init__(self, graph: Graph, change: Change | None, seed: int) -> None:
        self._graph, self._rng = graph, np.random.default_rng((seed, graph.events))
        self._edges: list[Edges] = [graph.follows, graph.interactions]  # by side
        self._undated, self._first = [False, False], [0, 0]  # the first new edge
        for side, edges in enumerate(self._edges):
            if change:
                self._first[side] = len(edges) - len((change.follows, change.interactions)[side])
            elif not len(order := in_time_order(edges.view())):
                self._edges[side] = Edges()  # any that it held have expired
            else:
                # Dates that cannot split the events, such as the day of an export, are as good as none.
                self._undated[side] = bool(np.ptp(edges.records["time"][order[[len(order) // 8, -1]]]) == 0)
                if self._undated[side] or len(order) < len(edges) or (np.diff(order) < 0).any():
                    self._edges[side] = self._reordered(edges.records[order], self._undated[side])

    def undated_until(self, side: int) -> int:
        times = self._edges[side].records["time"]
        return int(times[-1]) if self._undated[side] and len(times) else NEVER

    def view(self, lesson: Lesson) -> View:
        """The other relation is cut at the same time if both have dates, and is otherwise whole."""
        other = 1 - lesson.side
        cuts = {lesson.side: (lesson.time, lesson.before), other: (FOREVER, 0)}
        if not any(self._undated):
            cuts[other] = lesson.time, self._first[other]
        return self._view(cuts, FOREVER if self._undated[lesson.side] else lesson.time)

    def lessons(self, side: int, most: int, since: int) -> list[Lesson]:
        """From an update: a sample of its events that are no older than what has been learned."""
        numbers = np.arange(self._first[side], len(self._edges[side]), dtype=np.int32)
        numbers = numbers[self._edges[side].records["time"][numbers] >= since]
        return self._group(side, numbers, self._first[side], most)

    def stages(self, most: int, span: int = EVENTS) -> list[Stage]:
        """From a history: its beginning with no lessons, then its end, with `most` lessons for each side.

        A slow side's end would reach far into the other, so neither replays more than `span` events.
        """
        bounds, stages = self._bounds(most, span), []
        for stage in range(len(bounds[ITEM]) - 1):
            lessons, cuts, active, time = [], {}, [], FOREVER
            for side, edges in enumerate(self._edges):
                first, stop = bounds[side][stage : stage + 2]
                numbers, window = np.arange(first, stop, dtype=np.int32), len(edges) - bounds[side][1]
                if stage and len(numbers):
                    lessons += self._group(
                        side, numbers, first * self._undated[side], -(-most * len(numbers) // window)
                    )
                cuts[side] = (int(edges.records["time"][stop]), stop) if stop < len(edges) else (FOREVER, 0)
                time = time if self._undated[side] else min(time, cuts[side][0])
                active.append(edges.ends(numbers))
            stages.append(
                Stage(lessons, self._view(cuts, time), time, active, stage == len(bounds[ITEM]) - 2)
            )
        return stages

    def _bounds(self, most: int, span: int) -> list[list[int]]:
        """By side, the edge numbers at which stages start and stop. Dated sides are cut at the same times."""
        places = []
        for side, edges in enumerate(self._edges):
            window = (
                min(_MOST_EVENTS, _UNDATED_WINDOW * len(edges))
                if self._undated[side]
                else _window(edges.records, most)
            )
            places.append(
                (len(edges) - np.linspace(window, 0, _STAGES, endpoint=False)).astype(int)[
                    : len(edges) * _STAGES
                ]
            )
        dated = [side for side in (USER, ITEM) if len(self._edges[side]) and not self._undated[side]]
        times = [self._edges[side].records["time"] for side in (USER, ITEM)]
        earliest = max((times[side][-span] for side in dated if len(times[side]) > span), default=NEVER)
        cuts = (
            np.unique(np.concatenate([times[side][places[side]] for side in dated]).clip(earliest))
            if dated
            else np.zeros(_STAGES)
        )
        bounds = []
        for side, edges in enumerate(self._edges):
            if side in dated:
                inner = np.searchsorted(times[side], cuts)
            else:
                inner = np.linspace(
                    places[side][0] if len(edges) else 0, len(edges), len(cuts), endpoint=False
                )
            bounds.append([0, *map(int, inner), len(edges)])
        return bounds

    def _group(self, side: int, numbers: Nodes, before: int, most: int) -> list[Lesson]:
        """Mostly first contacts. The more a community repeats itself, the more lessons have repeats on."""
        edges = self._edges[side].records[numbers]
        edges = edges[(edges["strength"] > 0) & (edges["ended"] > edges["time"])]
        if not len(edges):
            return []
        repeated = _repeated(self._edges[side].view(), self._graph.nodes.records, edges) * (side == ITEM)
        among_all = int(most * (repeated > 0).mean() ** 2 * 0.7 + self._rng.random())
        lessons = self._moments(side, edges[repeated == 0], before, most - among_all, False)
        return lessons + self._moments(side, edges[repeated >= 0], before, among_all, True)

    def _moments(self, side: int, edges: Array, before: int, most: int, repeats: bool) -> list[Lesson]:
        edges = edges[np.lexsort((edges["source"], edges["time"]))]
        moments = edges[["source", "time"]]
        starts = np.flatnonzero(np.append(True, moments[1:] != moments[:-1])[: len(edges)])
        stops, picked = np.append(starts[1:], len(edges)), np.sort(self._rng.permutation(len(starts))[:most])
        return [
            Lesson(side, user, time, before, distinct(edges["target"][start:stop]), repeats)
            for (user, time), start, stop in zip(
                moments[starts[picked]].tolist(), starts[picked], stops[picked], strict=True
            )
        ]

    def _view(self, cuts: dict[int, tuple[int, int]], time: int) -> View:
        follows, interactions = (self._edges[side].view(*cuts[side]) for side in (USER, ITEM))
        return View(
            self._graph.nodes.records,
            interactions,
            follows,
            self._graph.authored.view(min(time + 1, FOREVER)),
        )

    def _reordered(self, records: Array, shuffle: bool) -> Edges:
        """A copy, numbered in time order or at random. A pair's edges, in both directions, stay together."""
        if shuffle:
            records = records[records["ended"] == FOREVER]
            ends = np.sort([records["source"], records["target"]], axis=0).astype(np.int64)
            _, pairs = np.unique(ends[0] << 32 | ends[1], return_inverse=True)
            records = records[np.argsort(self._rng.permutation(len(pairs))[pairs], kind="stable")]
            records["time"] = records["time"].max(initial=LONG_AGO)
        copy = Edges()
        copy.add(records)
        return copy


def _window(edges: Array, lessons: int) -> int:
    """How many of the last events to replay: enough for the lessons, and never those of the first date."""
    least, most = (int(min(_MOST_EVENTS, share * len(edges))) for share in _WINDOWS)
    tail = edges[len(edges) - most :]
    moments = len(np.unique(tail["time"] * 31 + tail["source"]))
    later = np.count_nonzero(edges["time"] > edges["time"][:1])
    return min(int(later), max(1, least, min(most, 2 * lessons * most // max(1, moments))))


@kernel
def _repeated(relation: Relation, records: Array, edges: Array) -> Array:
    """For each edge: 1 if its pair met lately, -1 if it is the user's own item, else 0."""
    found = np.zeros(len(edges), np.int8)
    for i, edge in enumerate(edges):
        first, stop = links(relation, wide(edge.source), OUT)
        stop = first_since(relation, first, stop, edge.time)
        for slot in range(max(first, stop - 256), stop):
            found[i] |= far_end(relation, slot) == edge.target
        if records[edge.target].author == edge.source:
            found[i] = -1
    return found
