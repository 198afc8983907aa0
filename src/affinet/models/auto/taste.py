"""A history as vectors, in the spaces that candidates are compared in."""

from typing import NamedTuple

import numpy as np

from affinet.base.arrays import NONE, Array, Nodes, Vectors
from affinet.base.jit import inline, kernel, wide
from affinet.base.ragged import Rows, span
from affinet.models.auto.factors import RANK, Side, fold
from affinet.models.auto.scene import History
from affinet.models.embedding.semantics import Index
from affinet.search.score import dot

_LATEST = 6


class Knowledge(NamedTuple):
    """What is learned slowly, for one side's targets."""

    factors: Side
    inputs: Vectors  # DGE's, by node
    outputs: Vectors
    text: Index
    similar: Rows
    popular: Nodes  # most first
    rarity: Array  # by label: how rare a kind of event is
    typical: float  # the mean gain of an edge
    frontier: int  # nodes born since then count as having no vectors, as they do in training


class Taste(NamedTuple):
    long: Vectors  # factors
    short: Vectors
    mean: Vectors  # DGE vectors, each of length 1: of the whole history, with the user's own
    latest: Vectors  # and of its last few nodes


@inline
def settled(known: Knowledge, records: Array, node: int) -> bool:
    return node != NONE and records[node].created <= known.frontier


@kernel
def taste_of(known: Knowledge, records: Array, user: int, history: History) -> Taste:
    factors, vectors = (
        np.zeros((2, RANK), np.float32),
        np.zeros((1 + _LATEST, known.inputs.shape[1]), np.float32),
    )
    taste = Taste(factors[0], factors[1], vectors[0], vectors[1:])
    slots, weights, count = np.empty(len(history.nodes), np.int32), np.empty((2, len(history.nodes))), 0
    for i, node in enumerate(history.nodes):
        if settled(known, records, wide(node)):
            slots[count] = known.factors.rows[node]
            weights[0, count], weights[1, count] = (
                history.long[i] / known.typical,
                history.short[i] / known.typical,
            )
            _pull(taste.mean, known.inputs[node], history.short[i] + history.long[i] / 2)
            if count < _LATEST:
                _pull(taste.latest[count], known.inputs[node], 1.0)
            count += 1
    if settled(known, records, user):
        _pull(taste.mean, known.inputs[user], 1.0)
    _pull(taste.mean, taste.mean, 1 - np.sqrt(dot(taste.mean, taste.mean)))
    work, few = np.empty((3, RANK), np.float32), min(count, 24)
    fold(known.factors, slots[:count], weights[0, :count], 5, taste.long, work)
    fold(known.factors, slots[:few], weights[1, :few], 3, taste.short, work)
    return taste


@inline
def _pull(total: Vectors, vector: Vectors, weight: float) -> None:
    factor = np.float32(weight / max(1e-12, np.sqrt(dot(vector, vector))))
    for i in range(len(total)):
        total[i] += factor * vector[i]


@kernel
def mark_terms(text: Index, history: History, terms: Array, on: float) -> None:
    """Set each term's mean weight in the history and in its end, or wipe them."""
    long, short = history.long.sum(), history.short.sum()
    for i, node in enumerate(history.nodes):
        for slot in range(*span(text.terms, wide(node))):
            entry = text.terms.pool[slot]
            terms[entry.term, 0] = on * (terms[entry.term, 0] + entry.weight * history.long[i] / long)
            terms[entry.term, 1] = on * (terms[entry.term, 1] + entry.weight * history.short[i] / short)
