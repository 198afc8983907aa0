"""Describes each candidate to the ranker. Training and serving both come through here."""

from typing import NamedTuple

import numpy as np

from affinet.base.arrays import NONE, Array, Nodes, Vectors
from affinet.base.jit import fetch_row, inline, kernel, summing, wide
from affinet.base.ragged import span
from affinet.events import SECOND
from affinet.graph.edges import (
    IN,
    OUT,
    Relation,
    edge_at,
    far_end,
    fetch,
    fetch_edge,
    fetch_slot,
    first_since,
    links,
    outgrows_cache,
    strength,
    timeline,
)
from affinet.graph.graph import View
from affinet.graph.nodes import ITEM, born
from affinet.models.auto import layout as at
from affinet.models.auto.scene import Clock, History, gain
from affinet.models.auto.tally import Scratch, log2
from affinet.models.auto.taste import Knowledge, Taste, settled
from affinet.search.score import dot

# Counters fade over 5 minutes, then over spans each 7 times as long. The last, 8 years, all but counts.
_FADES = (1 / (300 * SECOND * 7.0 ** np.arange(at.SCALES))).astype(np.float32)
_NEVER = 30.0  # the log of an age, for what has not happened
_CHOOSERS = 6
_REMEMBERED = 2048  # authors, within one request
_PASSED_OVER = 256  # of a node's latest edges, if none of them counts


class Scene(NamedTuple):
    graph: View
    main: Relation  # of the choices that are being predicted
    other: Relation
    arrivals: Relation
    side: int
    user: int
    last: int  # when the user last acted
    clock: Clock


@kernel
def describe(
    scene: Scene,
    known: Knowledge,
    history: History,
    taste: Taste,
    scratch: Scratch,
    tops: Array,
    nodes: Nodes,
) -> Vectors:
    features = np.zeros((len(nodes), at.FEATURES), np.float32)
    context = np.zeros(at.FEATURES - at.CONTEXT, np.float32)
    _context(scene, history, context)
    scales = np.float32(1) / np.maximum(tops, np.float32(1e-30))
    persons, firsts = _persons(scene, nodes)
    for i in range(len(nodes)):
        for ahead in range(min(3, len(nodes) - i - 1)):
            coming = i + ahead + 1
            _fetch(scene, wide(nodes[coming]), persons[coming] if firsts[coming] == coming else NONE, ahead)
        if i + 2 < len(nodes):
            _fetch_vectors(known, wide(nodes[i + 1]), wide(nodes[i + 2]))
        node, person, row = wide(nodes[i]), persons[i], features[i]
        if firsts[i] == i:
            _doings(scene, person, row)
        for j in range(at.ACTED, at.AGE):
            row[j] = features[firsts[i], j]
        _paths(scratch, scales, node, person, row)
        _counters(scene, node, person, row)
        _choosers(scene, known, taste, scratch, node, person, row)
        _text(known, scratch.terms, node, row)
        if settled(known, scene.graph.nodes, node):
            _vectors(known, taste, scene.graph.nodes, scene.user, node, row)
        for j in range(len(context)):
            row[at.CONTEXT + j] = context[j]
    return features


@kernel
def _persons(scene: Scene, nodes: Nodes) -> tuple[Array, Array]:
    """Each candidate or its author, and the first candidate that has the same."""
    persons, firsts = nodes.astype(np.int64), np.arange(len(nodes))
    if scene.side == ITEM:
        for i, node in enumerate(nodes):
            persons[i] = scene.graph.nodes[node].author
        latest = np.zeros(_REMEMBERED, np.int32)  # a collision only costs the work of a repeat
        for i, person in enumerate(persons):
            earlier = latest[person % _REMEMBERED]
            firsts[i] = latest[person % _REMEMBERED] = earlier if persons[earlier] == person else i
    return persons, firsts


@inline
def _fetch(scene: Scene, node: int, person: int, steps: int) -> None:
    """Start loading the edges of a coming candidate, which is `steps` of `fetch` away."""
    fetch(scene.main, node, IN, steps)
    if scene.side != ITEM:
        fetch(scene.main, node, OUT, steps)
        fetch(scene.other, node, OUT, steps)
    if steps < 2 and outgrows_cache(scene.main):
        _fetch_activity(scene.main, node, wide(IN), steps)
        if person != NONE:
            _fetch_activity(scene.main, person, wide(OUT), steps)
            _fetch_activity(scene.other, person, wide(OUT), steps)


@inline
def _fetch_vectors(known: Knowledge, following: int, after_that: int) -> None:
    fetch_row(known.inputs, following)
    fetch_row(known.outputs, following)
    fetch_row(known.factors.vectors, wide(known.factors.rows[following]))
    fetch_row(known.factors.rows, after_that)


@inline
def _stride(first: int, stop: int, slot: int) -> int:
    return min(1 + (stop - slot) // 4, slot - first + 1)


@inline
def _fetch_activity(relation: Relation, node: int, direction: int, steps: int) -> None:
    """Ask for the slots (1), or the edges (0), that `_activity` will read."""
    first, stop = links(relation, node, direction)
    slot = stop - 1
    while slot >= first:
        stride = _stride(first, stop, slot)
        if steps:
            fetch_slot(relation, slot - stride // 2)
        else:
            fetch_edge(relation, slot - stride // 2)
        slot -= stride


@inline
def _age(clock: Clock, time: int) -> float:
    return min(_NEVER, log2(1 + max(0, clock.now - time) / (30 * SECOND)))


@inline
def _paths(scratch: Scratch, scales: Array, node: int, person: int, row: Vectors) -> None:
    targets, people = scratch.targets, scratch.people
    own, theirs = targets.rows[node], people.rows[person] if person != NONE else 0
    for column in range(at.COLUMNS):
        value = targets.sums[own, column]
        row[at.RELATIVE + column] = log2(np.float32(1) + np.float32(32) * value * scales[column])
        row[at.ABSOLUTE + column] = log2(np.float32(1) + np.float32(1024) * value)
    for column in range(at.PEOPLE_COLUMNS):
        row[at.PERSON + column] = log2(np.float32(1) + np.float32(256) * people.sums[theirs, column])


@inline
def _counting(relation: Relation, node: int, direction: int) -> tuple[int, int]:
    """A node's slots up to the last that counts, so that dislikes do not change which edges are read."""
    first, stop = links(relation, node, direction)
    floor = max(first, stop - _PASSED_OVER)
    while stop > floor and not strength(relation, stop - 1):
        stop -= 1
    return first, stop


@summing
def _activity(relation: Relation, node: int, direction: int, clock: Clock, out: Vectors) -> None:
    """Decayed counts, and three ages. Further back, each edge read stands for more that are not."""
    first, stop = _counting(relation, node, direction) if node != NONE else (0, 0)
    slot, seen = stop - 1, 0
    out[at.SCALES] = out[at.SCALES + 1] = out[at.SCALES + 2] = _NEVER
    while slot >= first:
        stride = _stride(first, stop, slot)
        weight, time = gain(relation, slot - stride // 2), edge_at(relation, slot - stride // 2).time
        if weight > 0:
            age, amount = np.float32(max(0, clock.now - time)), np.float32(weight * stride)
            for scale in range(at.SCALES):
                faded = np.float32(1) + age * _FADES[scale]
                out[scale] += amount / (faded * faded)
            out[at.SCALES + min(2, (seen + 1) // 2)], seen = _age(clock, time), seen + 1
            out[at.SCALES + 2] = _age(clock, time)
        slot -= stride
    for scale in range(at.SCALES):
        out[scale] = log2(np.float32(1) + np.float32(32) * out[scale])


@inline
def _count_and_age(relation: Relation, node: int, direction: int, clock: Clock) -> tuple[float, float]:
    first, stop = links(relation, node, direction) if node != NONE else (0, 0)
    if first == stop:
        return 0.0, _NEVER
    return float(log2(1.0 + stop - first)), float(_age(clock, edge_at(relation, stop - 1).time))


@inline
def _doings(scene: Scene, person: int, row: Vectors) -> None:
    _activity(scene.main, person, OUT, scene.clock, row[at.ACTED :])
    _activity(scene.other, person, OUT, scene.clock, row[at.ALSO :])
    relation, direction = (scene.graph.follows, IN) if scene.side == ITEM else (scene.graph.authored, OUT)
    row[at.AGE - 1] = _count_and_age(relation, person, direction, scene.clock)[0]


@inline
def _counters(scene: Scene, node: int, person: int, row: Vectors) -> None:
    clock, birth = scene.clock, born(scene.graph.nodes, node)
    _activity(scene.main, node, IN, clock, row[at.RECEIVED :])
    first, stop = _counting(scene.main, node, wide(IN))
    for slot in range(max(first, stop - 8), stop):
        row[at.AGE + 2] += gain(scene.main, slot) > 0 and edge_at(scene.main, slot).time > scene.last
    row[at.AGE + 2] = log2(1 + row[at.AGE + 2]) if clock.pace else 0
    row[at.AGE + 3] = max(-3, min(3, _age(clock, birth) - _age(clock, scene.last)))
    if scene.side == ITEM:
        first, stop = timeline(scene.arrivals)
        row[at.AGE + 1] = log2(1.0 + stop - first_since(scene.arrivals, max(first, stop - 255), stop, birth))
    else:
        row[at.AGE + 1] = _count_and_age(scene.graph.authored, person, OUT, clock)[1]
    row[at.AGE] = _age(clock, birth)


@inline
def _choosers(
    scene: Scene, known: Knowledge, taste: Taste, scratch: Scratch, node: int, person: int, row: Vectors
) -> None:
    """Who chose it last says what it is, before it has a vector of its own."""
    main, people, records = scene.main, scratch.people, scene.graph.nodes
    first, stop = _counting(main, node, wide(IN))
    alike, followed, rarity, closeness, count = 0.0, 0.0, 0.0, 0.0, 0
    for slot in range(stop - 1, max(first, stop - _CHOOSERS) - 1, -1):
        other, kind = far_end(main, slot), edge_at(main, slot).kind
        if gain(main, slot) > 0:
            alike += people.sums[people.rows[other], at.SHARED if scene.side == ITEM else at.COFOLLOW]
            followed += people.sums[people.rows[other], at.FOLLOWED]
            rarity += known.rarity[kind] if 0 <= kind < len(known.rarity) else 0.0
            row[at.CHOOSERS + 2] += (other == person) / (count + 1)
            row[at.CHOOSERS + 3] += (other == scene.user) / (count + 1)
            if count < 3 and other != scene.user and settled(known, records, other):
                closeness += _cosine(taste.mean, known.inputs[other])
            count += 1
    if scene.side == ITEM and settled(known, records, person):
        closeness += _cosine(taste.mean, known.inputs[person])
    row[at.CHOOSERS], row[at.CHOOSERS + 1] = log2(1 + 64 * alike), log2(1 + 4 * followed)
    row[at.CHOOSERS + 4] = rarity / max(1, count)
    row[at.VECTORS + 3] = 8 * closeness / (min(3, count) + 1)


@inline
def _cosine(unit: Vectors, vector: Vectors) -> float:
    return dot(unit, vector) / max(1e-12, np.sqrt(dot(vector, vector)))


@inline
def _text(known: Knowledge, terms: Array, node: int, row: Vectors) -> None:
    for slot in range(*span(known.text.terms, node)):
        entry = known.text.terms.pool[slot]
        place = at.TEXT + 2 * known.text.labelled[entry.term]
        row[place] += entry.weight * terms[entry.term, 0]
        row[place + 1] += entry.weight * terms[entry.term, 1]
    for place in range(at.TEXT, at.FACTORS):
        row[place] = log2(np.float32(1) + np.float32(128) * row[place])


@inline
def _vectors(known: Knowledge, taste: Taste, records: Array, user: int, node: int, row: Vectors) -> None:
    factor = known.factors.vectors[known.factors.rows[node]]
    long, short, norm = dot(taste.long, factor), dot(taste.short, factor), np.sqrt(dot(factor, factor))
    row[at.FACTORS], row[at.FACTORS + 1] = _signed_log(64 * long), _signed_log(64 * short)
    row[at.FACTORS + 2] = 8 * long / max(1e-12, norm * np.sqrt(dot(taste.long, taste.long)))
    row[at.FACTORS + 3] = log2(1 + 64 * norm)
    row[at.VECTORS] = 4 * dot(taste.mean, known.outputs[node])
    row[at.VECTORS + 1] = 8 * _cosine(taste.mean, known.inputs[node])
    norm = max(1e-12, np.sqrt(dot(known.inputs[node], known.inputs[node])))
    row[at.VECTORS + 2] = 4 * norm
    for i in range(len(taste.latest)):
        cosine = 8 * dot(taste.latest[i], known.inputs[node]) / norm
        row[at.VECTORS + 4] = max(row[at.VECTORS + 4], cosine)
        row[at.VECTORS + 5] += cosine / (i + 2)
    if settled(known, records, user):
        row[at.VECTORS + 6] = dot(known.inputs[user], known.outputs[node])


@inline
def _signed_log(value: float) -> float:
    return np.sign(value) * log2(1 + abs(value))


@kernel
def _context(scene: Scene, history: History, out: Vectors) -> None:
    """How active the user is, and how new and how popular the things that they choose are."""
    clock, total = scene.clock, history.long.sum()
    out[0], out[1] = _count_and_age(scene.main, scene.user, OUT, clock)
    out[2], out[3] = _count_and_age(scene.other, scene.user, OUT, clock)
    written = scene.graph.authored if scene.side == ITEM else scene.graph.follows
    out[4], out[5] = _count_and_age(written, scene.user, OUT if scene.side == ITEM else IN, clock)
    for i, node in enumerate(history.nodes):
        then, share = Clock(min(clock.now, history.times[i]), clock.pace), history.long[i] / total
        out[6] += share * _age(then, born(scene.graph.nodes, wide(node)))
        out[7] += share * _count_and_age(scene.main, wide(node), IN, clock)[0]
        out[8] += share * _age(clock, history.times[i])
        first, stop = links(scene.main, wide(node), IN)
        out[9] += share * log2(1.0 + first_since(scene.main, first, stop, then.now) - first)
        out[10] += _age(clock, history.times[i]) < 7  # within the hour
    out[10] = 2 * log2(1 + out[10])
