"""What one request sees: the graph at its moment, and the user's history in it."""

from typing import NamedTuple

import numpy as np

from affinet.base.arrays import NONE, Array, Nodes, Times
from affinet.base.jit import inline, kernel, wide
from affinet.events import SECOND
from affinet.graph.edges import OUT, Relation, edge_at, far_end, first_since, links, strength, timeline
from affinet.graph.graph import View
from affinet.graph.times import LONG_AGO
from affinet.models.auto.tally import log2

_SILENCE = 6 * 3600 * SECOND
_HISTORY = 100  # of the user's latest choices
_WRITTEN = 16  # of their latest items


class Clock(NamedTuple):
    """After a long silence, or between coarse dates, ages count from the latest event, as in training."""

    now: int
    pace: float  # one over the age at which an edge counts half as "lately"


class History(NamedTuple):
    nodes: Nodes
    times: Times
    long: Array  # each one's weight in the user's whole taste
    short: Array  # and in what they are at just now


@inline
def gain(relation: Relation, slot: int) -> float:
    """What an edge counts: 1 at strength 1, a point more for each doubling, and 0 if it is undone."""
    return log2(np.float32(1) + strength(relation, slot))


@inline
def lately(clock: Clock, time: int) -> float:
    """It falls as the root of the age, from minutes on, and as the age itself once that passes the pace."""
    age = max(0, clock.now - time) * clock.pace
    return 1 / np.sqrt((age + 1 / 256) * (age + 1)) / 4


@kernel
def clock_of(main: Relation, other: Relation, at: int) -> Clock:
    start, stop = timeline(main)
    last = edge_at(main, stop - 1).time if stop > start else LONG_AGO
    now, (other_start, other_stop) = last, timeline(other)
    if other_stop > other_start:
        now = max(now, edge_at(other, other_stop - 1).time)
    # The pace is the time that the community's last few hundred events took, or one step of coarse dates.
    back = min(stop - max(64, (stop - start) // 500), first_since(main, start, stop, last) - 1)
    span = last - edge_at(main, max(start, back)).time if stop > start else 0
    return Clock(at if at < now + _SILENCE else now, 1 / max(span, 60 * SECOND))


@kernel
def recall(graph: View, relation: Relation, user: int, recent: Nodes, written: bool, clock: Clock) -> History:
    """The `recent` nodes and the latest choices, newest first, then items that the user has `written`."""
    size = _HISTORY + _WRITTEN
    found = History(np.empty(size, np.int32), np.empty(size, np.int64), np.empty(size), np.empty(size))
    count = min(len(recent), _HISTORY // 2)
    for i in range(count):
        _note(found, i, wide(recent[len(recent) - 1 - i]), clock.now, 1.0, float(i))
    if user != NONE:
        count = _note_edges(found, count, _HISTORY, relation, user, count)
        if written:
            count = _note_edges(found, count, count + _WRITTEN, graph.authored, user, wide(1))
    return History(found.nodes[:count], found.times[:count], found.long[:count], found.short[:count])


@inline
def _note_edges(found: History, count: int, most: int, relation: Relation, user: int, rank: int) -> int:
    """Events that share a timestamp have all but the same rank."""
    (start, stop), first, block = links(relation, user, OUT), count, count
    for slot in range(stop - 1, max(start, stop - 4 * _HISTORY) - 1, -1):
        weight, time = gain(relation, slot), edge_at(relation, slot).time
        if weight > 0 and count < most:
            block = count if count == first or time != found.times[count - 1] else block
            _note(
                found,
                count,
                far_end(relation, slot),
                time,
                float(weight),
                rank + block - first + (count - block) / 50,
            )
            count += 1
    return count


@inline
def _note(found: History, i: int, node: int, time: int, weight: float, rank: float) -> None:
    found.nodes[i], found.times[i] = node, time
    found.long[i], found.short[i] = weight / (1 + rank / 64), weight / (1 + rank / 3) ** 2
