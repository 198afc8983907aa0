"""Finds true things to say about a result. They come from the graph, so they hold under any model."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from affinet.base.arrays import NONE, Array, Nodes, Vectors
from affinet.base.jit import inline, kernel, wide
from affinet.base.marks import mark, marked, room_for
from affinet.base.ragged import Ragged, Rows, span
from affinet.base.strings import Strings
from affinet.graph.edges import IN, OUT, Relation, edge_at, far_end, links, strength, timeline
from affinet.graph.eligibility import Gate, visible
from affinet.graph.graph import KIND, Graph, View
from affinet.graph.nodes import ITEM
from affinet.graph.times import FOREVER, LONG_AGO
from affinet.models.embedding.semantics import TERM, cosine
from affinet.models.protocol import Model, Query
from affinet.search.score import dot

ABSENT = -2  # in place of a subject: the reason does not hold. NONE means that it holds and has no subject.
_LOOK = 256  # of a node's latest edges
_HISTORY = 32  # of the user's latest items
_CHOOSERS = 16  # of an item's latest
_TAGS = 16  # of each item's first
_POPULAR = 20  # events
_CLOSE = 0.5  # a cosine, where that of two arbitrary items is 0
_CLOSE_TERMS = 0.25
_NO_TERMS = Ragged(TERM).rows
_PAIRS = 32  # of arbitrary items
_TRENDING = 3  # events among the community's latest: a tenth of all, from 20 to 1,000


class Why(IntEnum):
    """From the most telling to the least."""

    FOLLOWS_YOU = 0
    BY_FOLLOWED = 1
    CHOSEN_BY_FOLLOWED = 2
    FOLLOWED_BY_FOLLOWED = 3
    AUTHOR_OF_CHOSEN = 4
    CHOSEN_BEFORE = 5
    CLOSE_TO = 6
    BY_KNOWN_AUTHOR = 7
    TRENDING = 8
    NEW = 9
    TAGGED_LIKE = 10
    CHOSEN_WITH = 11
    ALSO_FOLLOWS = 12
    POPULAR = 13
    DISCOVER = 14  # nothing else holds


class _Viewer(NamedTuple):
    gate: Gate
    chosen: Array  # marks: the users whom they follow, and the items of their history
    history: Nodes  # items that they chose and may still see
    public: Nodes  # the labels of the kinds for which people are named
    close: float  # the cosine above which two items are close


def explain(graph: Graph, query: Query, nodes: Nodes, model: Model) -> Nodes:
    """A row for each node, with a column for each `Why` that holds its subject."""
    public = (
        graph.labels.find(Strings.of_text(graph.rules.public_kinds), KIND)
        if graph.rules.public_kinds
        else nodes[:0]
    )
    vectors, terms = model.closeness(), model.terms() or _NO_TERMS
    vectors = np.empty((0, 0), np.float32) if vectors is None else vectors
    close = _close(vectors, graph.nodes.members(ITEM))
    return _explain(
        graph.view(), query.gate, query.recent, public[public != NONE], vectors, close, terms, nodes
    )


@kernel
def _close(vectors: Vectors, items: Nodes) -> float:
    """Negative sampling leaves all vectors leaning one way, so the bar rises with the usual cosine."""
    total, count, half = 0.0, 0, len(items) // 2 if len(vectors) else 0
    for i in range(0, half, 1 + half // _PAIRS):
        cosine = _cosine(vectors[items[i]], vectors[items[half + i]])
        if not np.isnan(cosine):
            total, count = total + cosine, count + 1
    return 1 - (1 - _CLOSE) * (1 - max(0.0, total / max(1, count))) ** 2


@inline
def _cosine(one: Vectors, two: Vectors) -> float:
    """NaN if either is zero."""
    return dot(one, two) / np.sqrt(dot(one, one) * dot(two, two))


@kernel
def _explain(
    view: View,
    gate: Gate,
    recent: Nodes,
    public: Nodes,
    vectors: Vectors,
    close: float,
    terms: Rows,
    nodes: Nodes,
) -> Nodes:
    viewer = _meet(view, gate, recent, public, close)
    found = np.full((len(nodes), Why.DISCOVER.value + 1), ABSENT, np.int32)
    for i in range(len(nodes)):
        if view.nodes[nodes[i]].side == ITEM:
            _explain_item(view, viewer, wide(nodes[i]), found[i])
            found[i, Why.CLOSE_TO.value] = _closest(viewer, vectors, terms, wide(nodes[i]))
        else:
            _explain_user(view, viewer, wide(nodes[i]), found[i])
        if found[i].max() == ABSENT:
            found[i, Why.DISCOVER.value] = NONE
    return found


@kernel
def _meet(view: View, gate: Gate, recent: Nodes, public: Nodes, close: float) -> _Viewer:
    start, stop = links(view.follows, gate.user, OUT) if gate.user != NONE else (0, 0)
    chosen, history, count = room_for(stop - start + 2 * _HISTORY), np.empty(2 * _HISTORY, np.int32), 0
    for item in recent[::-1][:_HISTORY]:
        history[count] = item
        count += visible(gate, wide(item))
    for slot in range(start, stop):
        if strength(view.follows, slot):
            mark(chosen, far_end(view.follows, slot), wide(1))
    if gate.user != NONE:
        for slot in range(*_latest(view.interactions, gate.user, OUT, _HISTORY)):
            history[count] = far_end(view.interactions, slot)
            count += visible(gate, wide(history[count])) if strength(view.interactions, slot) else 0
    for item in history[:count]:
        mark(chosen, wide(item), wide(1))
    return _Viewer(gate, chosen, history[:count], public, close)


@inline
def _chose(viewer: _Viewer, node: int) -> bool:
    return marked(viewer.chosen, node) != 0


@inline
def _latest(relation: Relation, node: int, direction: int, most: int) -> tuple[int, int, int]:
    """The arguments of a range over a node's latest edges, newest first."""
    start, stop = links(relation, node, direction)
    return stop - 1, max(start, stop - most) - 1, -1


@inline
def _closest(viewer: _Viewer, vectors: Vectors, terms: Rows, item: int) -> int:
    """By what two items say if both have terms, since a reader can check that, and otherwise by vector."""
    (start, stop), closest, lead = span(terms, item), wide(ABSENT), 0.0
    for other in viewer.history[: len(viewer.history) * (len(vectors) > 0)]:
        first, last = span(terms, wide(other))
        if start < stop and first < last:
            above = cosine(terms, item, wide(other)) - _CLOSE_TERMS
        else:
            above = _cosine(vectors[item], vectors[other]) - viewer.close
        if other != item and above > lead:
            closest, lead = wide(other), above
    return closest


@inline
def _explain_item(view: View, viewer: _Viewer, item: int, found: Nodes) -> None:
    author = view.nodes[item].author
    if author != NONE and visible(viewer.gate, wide(author)):
        if _chose(viewer, wide(author)):
            found[Why.BY_FOLLOWED.value] = author
        for other in viewer.history:
            if view.nodes[other].author == author and other != item and not _chose(viewer, wide(author)):
                found[Why.BY_KNOWN_AUTHOR.value] = author
    for kind in viewer.public:
        friend = _friend(view.interactions, viewer, item, wide(kind))
        if friend != ABSENT:
            found[Why.CHOSEN_BY_FOLLOWED.value] = friend
    since = _lately(view.interactions)
    if _chosen_by(view.interactions, item, since, _TRENDING):
        found[Why.TRENDING.value] = NONE
    elif view.nodes[item].created >= since:
        found[Why.NEW.value] = NONE
    if _chose(viewer, item):
        found[Why.CHOSEN_BEFORE.value] = NONE
    if _chosen_by(view.interactions, item, LONG_AGO, _POPULAR):
        found[Why.POPULAR.value] = NONE
    found[Why.TAGGED_LIKE.value] = _tagged_like(viewer, item)
    for slot in range(*_latest(view.interactions, item, IN, _CHOOSERS)):
        other = far_end(view.interactions, slot)
        if (
            found[Why.CHOSEN_WITH.value] == ABSENT
            and other != viewer.gate.user
            and strength(view.interactions, slot)
        ):
            found[Why.CHOSEN_WITH.value] = _in_common(view.interactions, viewer, other, item)


@inline
def _tagged_like(viewer: _Viewer, item: int) -> int:
    tags = viewer.gate.item_tags
    start, stop = span(tags, item)
    for other in viewer.history:
        first, last = span(tags, wide(other))
        for theirs in tags.pool[first : min(last, first + _TAGS)]:
            for own in tags.pool[start : min(stop, start + _TAGS)]:
                if own == theirs and other != item:
                    return wide(other)
    return ABSENT


@inline
def _in_common(relation: Relation, viewer: _Viewer, user: int, besides: int) -> int:
    """The latest thing that both the viewer and this user chose."""
    for slot in range(*_latest(relation, user, OUT, _LOOK // 4)):
        node = far_end(relation, slot)
        if (
            _chose(viewer, node)
            and node != besides
            and strength(relation, slot)
            and visible(viewer.gate, node)
        ):
            return node
    return ABSENT


@inline
def _explain_user(view: View, viewer: _Viewer, user: int, found: Nodes) -> None:
    for slot in range(*_latest(view.follows, user, OUT, 16 * _LOOK)):
        if far_end(view.follows, slot) == viewer.gate.user and strength(view.follows, slot):
            found[Why.FOLLOWS_YOU.value] = NONE
    found[Why.FOLLOWED_BY_FOLLOWED.value] = _friend(view.follows, viewer, user, wide(NONE))
    for item in viewer.history[::-1]:
        if view.nodes[item].author == user:
            found[Why.AUTHOR_OF_CHOSEN.value] = item
    if _chosen_by(view.follows, user, _lately(view.follows), _TRENDING):
        found[Why.TRENDING.value] = NONE
    if _chosen_by(view.follows, user, LONG_AGO, _POPULAR):
        found[Why.POPULAR.value] = NONE
    found[Why.ALSO_FOLLOWS.value] = _in_common(view.follows, viewer, user, user)


@inline
def _friend(relation: Relation, viewer: _Viewer, node: int, kind: int) -> int:
    """The latest followed user with an edge of this kind to a node."""
    for slot in range(*_latest(relation, node, IN, _LOOK)):
        other = far_end(relation, slot)
        counts = (
            _chose(viewer, other) and strength(relation, slot) > 0 and edge_at(relation, slot).kind == kind
        )
        if counts and visible(viewer.gate, other):
            return other
    return ABSENT


@inline
def _lately(relation: Relation) -> int:
    """Since when the community's latest events have run. FOREVER if they have no dates."""
    start, stop = timeline(relation)
    if start == stop or edge_at(relation, stop - 1).time == LONG_AGO:
        return FOREVER
    return max(
        LONG_AGO + 1, edge_at(relation, max(start, stop - min(1000, max(20, (stop - start) // 10)))).time
    )


@inline
def _chosen_by(relation: Relation, node: int, since: int, least: int) -> bool:
    count = 0
    for slot in range(*_latest(relation, node, IN, 8 * least)):
        count += edge_at(relation, slot).time >= since if strength(relation, slot) else 0
    return count >= least
