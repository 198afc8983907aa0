"""Short paths from a user. Each has a budget of edges, newest first, so a hub costs what anybody does."""

import numpy as np

from affinet.base.arrays import NONE, Array
from affinet.base.jit import fetch_row, inline, kernel, wide
from affinet.base.ragged import Rows, span
from affinet.graph.edges import (
    IN,
    OUT,
    Relation,
    edge_at,
    far_end,
    fetch_edge,
    first_since,
    links,
    outgrows_cache,
    strength,
    timeline,
)
from affinet.graph.graph import View
from affinet.models.auto import layout as at
from affinet.models.auto.scene import Clock, History, gain, lately
from affinet.models.auto.tally import Scratch, Tally, add
from affinet.models.embedding.semantics import Index
from affinet.search.best import Ranking, finish, keep, start

_STREAM = 1024
_FEW_FOLLOWS = 16  # in the whole community: too few to say who is trending


@kernel
def reach_items(graph: View, user: int, chosen: History, clock: Clock, thrift: int, scratch: Scratch) -> None:
    """The largest budgets are divided by `thrift`."""
    targets, people = scratch.targets, scratch.people
    _meet(graph, user, chosen, clock, people)
    _collaborate(graph.interactions, user, chosen, clock, thrift, scratch, wide(at.SHARED))
    _spread(
        _circle(people, wide(at.FOLLOWED), wide(at.SHARED)),
        graph.interactions,
        wide(OUT),
        5000 // thrift,
        clock,
        targets,
        wide(at.FRIENDS),
    )
    for column in (at.FOLLOWED, at.READ):
        _spread(
            _best(people, column, wide(128)),
            graph.authored,
            wide(OUT),
            wide(512),
            clock,
            targets,
            wide(at.CIRCLE),
        )
    for column in (at.READ_LATELY, at.READER_LATELY):
        _spread(
            _best(people, column, wide(16)),
            graph.interactions,
            wide(OUT),
            wide(256),
            clock,
            targets,
            wide(at.PARTNERS),
        )
    if user != NONE:
        first, stop = links(graph.interactions, user, OUT)
        for slot in range(stop - 1, max(first, stop - 512) - 1, -1):
            weight = gain(graph.interactions, slot)
            if weight > 0:
                add(
                    targets,
                    far_end(graph.interactions, slot),
                    wide(at.OWN),
                    float(weight),
                    weight / (stop - slot) ** 2,
                )


@kernel
def reach_by_text(
    text: Index, similar: Rows, records: Array, chosen: History, now: int, targets: Tally
) -> None:
    """The history's nearest items, and the newest that share its telling terms, touched or not."""
    for i in range(min(len(chosen.nodes), 48)):
        item, weight = wide(chosen.nodes[i]), chosen.long[i] + chosen.short[i]
        for slot in range(*span(similar, item)):
            add(
                targets,
                wide(similar.pool[slot].node),
                wide(at.SIMILAR),
                weight * similar.pool[slot].weight,
                0.0,
            )
        for slot in range(*span(text.terms, item)):
            term = text.terms.pool[slot]
            (first, stop), taken = span(text.postings, wide(term.term)), 0
            for place in range(stop - 1, max(first, stop - 256) - 1, -1):
                posting = text.postings.pool[place]
                if taken == 8 or term.weight < 0.3 or i >= 12:
                    break
                if records[posting.node].created <= now:
                    add(
                        targets,
                        wide(posting.node),
                        wide(at.SIMILAR),
                        weight * term.weight * posting.weight / 2,
                        0.0,
                    )
                    taken += 1


@kernel
def reach_people(
    graph: View, user: int, followed: History, chosen: History, clock: Clock, thrift: int, scratch: Scratch
) -> None:
    targets, people, follows = scratch.targets, scratch.people, graph.follows
    _meet(graph, user, chosen, clock, people)
    _collaborate(follows, user, followed, clock, thrift, scratch, wide(at.COFOLLOW))
    first, stop = timeline(follows)
    if stop - first < _FEW_FOLLOWS:
        _read_lately(graph, targets)
    _share(graph.interactions, user, chosen, 4000 // thrift, people, wide(at.SHARED))
    _spread(
        _nearest(people, wide(at.SHARED), graph.interactions, 32),
        follows,
        wide(OUT),
        wide(2000),
        clock,
        targets,
        wide(at.CIRCLE),
    )
    _spread(
        _circle(people, wide(at.FOLLOWED), wide(at.COFOLLOW)),
        follows,
        wide(OUT),
        4000 // thrift,
        clock,
        targets,
        wide(at.FRIENDS),
    )
    fans = _circle(people, wide(at.FOLLOWER), wide(at.COFOLLOW))
    _spread(fans, follows, wide(OUT), wide(2000), clock, targets, wide(at.FANS))
    _spread(fans, follows, wide(IN), wide(1500), clock, targets, wide(at.OWN))
    for column in (at.FOLLOWED_LATELY, at.FOLLOWER_LATELY):
        partners = _best(people, column, wide(16))
        for direction, target in ((OUT, at.PARTNERS), (IN, at.ONLOOKERS)):
            _spread(partners, follows, direction, wide(256), clock, targets, target)


@kernel
def _meet(graph: View, user: int, chosen: History, clock: Clock, people: Tally) -> None:
    """The people whom the user is directly tied to."""
    for i, item in enumerate(chosen.nodes):
        author = wide(graph.nodes[item].author)
        if author != NONE and author != user:
            add(people, author, wide(at.READ), chosen.long[i], lately(clock, chosen.times[i]))
    if user == NONE:
        return
    first, stop = links(graph.follows, user, OUT)
    for slot in range(max(first, stop - 2048), stop):
        if strength(graph.follows, slot):
            add(
                people,
                far_end(graph.follows, slot),
                wide(at.FOLLOWED),
                1 + 8 / (8 + stop - slot),
                lately(clock, edge_at(graph.follows, slot).time),
            )
    _fan_out(graph.follows, user, wide(IN), wide(1024), 1.0, clock, people, wide(at.FOLLOWER))
    first, stop = links(graph.authored, user, OUT)
    for slot in range(max(first, stop - 16), stop):
        _fan_out(
            graph.interactions,
            far_end(graph.authored, slot),
            wide(IN),
            wide(32),
            1.0,
            clock,
            people,
            wide(at.READER),
        )


@kernel
def _collaborate(
    relation: Relation, user: int, history: History, clock: Clock, thrift: int, scratch: Scratch, column: int
) -> None:
    """Three hops: what the user chose, who else chose that, and what else they chose."""
    _share(relation, user, history, 8000 // thrift, scratch.people, column)
    for offset, count, budget, target in ((0, 80, 7000, at.ALIKE), (1, 32, 2000, at.ALIKE_NOW)):
        nearest = _nearest(scratch.people, column + offset, relation, count)
        _spread(nearest, relation, wide(OUT), budget // thrift, clock, scratch.targets, target)
    _sequels(relation, user, history, scratch.targets)
    _stream(relation, scratch.targets)


@kernel
def _stream(relation: Relation, targets: Tally) -> None:
    """What the community chose last."""
    first, stop = timeline(relation)
    # Where many events share the last timestamp, those that are read are spread over all of them.
    tied = first_since(relation, first, stop, edge_at(relation, stop - 1).time) if stop > first else stop
    for slot in range(max(first, min(tied, stop - _STREAM)), stop, 1 + (stop - tied) // _STREAM):
        weight = gain(relation, slot) * 64 / (64 + max(0, tied - slot))
        if weight > 0:
            add(targets, far_end(relation, slot), wide(at.STREAM), weight, 0.0)


@kernel
def _read_lately(graph: View, targets: Tally) -> None:
    """The authors of what was chosen last, or else those who chose it. All of it counts as a follow."""
    first, stop = timeline(graph.interactions)
    first = max(first, stop - _STREAM)
    for slot in range(first, stop):
        edge, weight = edge_at(graph.interactions, slot), gain(graph.interactions, slot) / (stop - first)
        author = graph.nodes[edge.target].author
        if weight > 0:
            add(targets, wide(edge.source if author == NONE else author), wide(at.STREAM), weight, 0.0)


@kernel
def _share(relation: Relation, user: int, history: History, budget: int, people: Tally, column: int) -> None:
    """Who chose the same things. A rare thing says more."""
    for i, node in enumerate(history.nodes):
        first, stop = links(relation, wide(node), IN)
        most = min(512, budget // (len(history.nodes) - i))
        rarity, budget = 1 / np.sqrt(stop - first + 2), budget - min(most, stop - first)
        _fetch(relation, max(first, stop - most), stop, people)
        for slot in range(max(first, stop - most), stop):
            weight = rarity * gain(relation, slot)
            if weight > 0 and far_end(relation, slot) != user:
                add(
                    people,
                    far_end(relation, slot),
                    column,
                    weight * history.long[i],
                    weight * history.short[i],
                )


@kernel
def _sequels(relation: Relation, user: int, history: History, targets: Tally) -> None:
    """What others chose right after, and right before, each of the user's last choices."""
    for i in range(min(len(history.nodes), 12)):
        first, stop = links(relation, wide(history.nodes[i]), IN)
        first = max(first, stop - (48 if i < 2 else 16))
        for slot in range(first, stop):
            other, number = far_end(relation, slot), relation.lists.pool[slot].edge
            if other == user or not strength(relation, slot):
                continue
            begin, end = links(relation, other, OUT)
            place = first_since(relation, begin, end, edge_at(relation, slot).time)
            while place < min(end - 1, begin + 4096) and relation.lists.pool[place].edge != number:
                place += 1
            for near in range(max(begin, place - 3), min(end, place + 5)):
                weight = (
                    history.short[i]
                    * gain(relation, near)
                    / ((2 + abs(near - place)) * np.sqrt(stop - first + 2))
                )
                if weight > 0 and near != place:
                    add(targets, far_end(relation, near), at.NEXT + (near < place), weight, 0.0)


@kernel
def _best(tally: Tally, column: int, count: int) -> Ranking:
    best = start(count)
    for row in range(1, tally.used[0] + 1):
        if tally.sums[row, column] > max(0, best.scores[0]):
            keep(best, wide(tally.nodes[row]), float(tally.sums[row, column]))
    return finish(best)


@kernel
def _nearest(people: Tally, column: int, relation: Relation, count: int) -> Ranking:
    """Those with the most in common for how much they do, weighted by the square of that."""
    rough, best = _best(people, column, 3 * count), start(count)
    for i, person in enumerate(rough.nodes):
        first, stop = links(relation, wide(person), OUT)
        keep(best, wide(person), rough.scores[i] ** 2 / (stop - first + 16) ** 0.75)
    return finish(best)


@kernel
def _circle(people: Tally, column: int, likeness: int) -> Ranking:
    """Direct ties. Those with more in common count more."""
    found, most = _best(people, column, wide(128)), 1e-30
    for person in found.nodes:
        most = max(most, people.sums[people.rows[person], likeness])
    for i, person in enumerate(found.nodes):
        found.scores[i] *= 0.5 + people.sums[people.rows[person], likeness] / most
    return found


@kernel
def _spread(
    sources: Ranking, relation: Relation, direction: int, budget: int, clock: Clock, tally: Tally, column: int
) -> None:
    for i, source in enumerate(sources.nodes):
        most = min(256, budget // (len(sources.nodes) - i))
        budget -= _fan_out(relation, wide(source), direction, most, sources.scores[i], clock, tally, column)


@inline
def _fetch(relation: Relation, first: int, stop: int, tally: Tally) -> None:
    """Ask for a run of edges at once, so that their cache misses overlap."""
    for slot in range(first, stop if outgrows_cache(relation) else first):
        fetch_edge(relation, slot)
        fetch_row(tally.rows, far_end(relation, slot))


@inline
def _fan_out(
    relation: Relation,
    node: int,
    direction: int,
    most: int,
    weight: float,
    clock: Clock,
    tally: Tally,
    column: int,
) -> int:
    """Add a node's latest edges to a column, and by their age to the next. Return how many were read."""
    first, stop = links(relation, node, direction)
    first = max(first, stop - most)
    weight /= np.sqrt(1 + (stop - first) / 32)
    _fetch(relation, first, stop, tally)
    for slot in range(first, stop):
        amount = weight * gain(relation, slot)
        if amount > 0:
            add(
                tally,
                far_end(relation, slot),
                column,
                amount,
                amount * lately(clock, edge_at(relation, slot).time),
            )
    return stop - first
