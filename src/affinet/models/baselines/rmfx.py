"""Stream ranking matrix factorisation (Diaz-Aviles et al., 2012): a hinge loss on pairs from a reservoir."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from msgspec import Meta

from affinet.base.arrays import NO_NODES, NONE, Array, Growing, Nodes, Vectors, distinct
from affinet.base.jit import inline, kernel, wide
from affinet.base.random import below, draw, fraction, stream
from affinet.base.work import spread
from affinet.graph.edges import IN, OUT, Relation, far_end, links, strength
from affinet.graph.times import FOREVER
from affinet.models.baselines.factors import FactorModel, Factors, Matrix, row_of
from affinet.models.baselines.reservoir import Reservoir
from affinet.models.embedding.embedding import Rate
from affinet.models.embedding.walks import first_visits
from affinet.models.protocol import Context, Model, ModelSettings
from affinet.search.score import dot

_PIECE = 1 << 14  # steps
_NOISE = 0.1  # about the length of a first vector's random part
_NEAREST = 1e-6  # scores closer than this count as this close
_LIMIT = np.float32(1e3)  # on a coordinate: with little regularisation, high rates would overflow


@dataclass(frozen=True)
class RMFX(ModelSettings):
    """The rate and the regularisation are the DGE paper's."""

    name: ClassVar[str] = "rmfx"

    dimensions: Annotated[int, Meta(ge=1, le=4096)] = 128
    regularisation: Annotated[float, Meta(ge=0, le=1)] = 0.1
    rate: Rate = 0.1
    reservoir: Annotated[int, Meta(ge=1, lt=2**31)] = 1_000_000  # events
    steps: Annotated[int, Meta(ge=1, le=10_000)] = 10  # for each new event
    buffer: Annotated[int, Meta(ge=1, le=10_000)] = 59  # candidates for a step's negative

    def build(self, context: Context) -> Model:
        return FactorModel(context, self.dimensions, partial(_Stream, context, self))


class Lesson(NamedTuple):
    sample: Nodes  # the numbers of the edges in the reservoir
    catalogue: Nodes
    buffer: int
    rate: float
    regularisation: float


class _Stream(Factors):
    STATE = (*Factors.STATE, "_reservoir", "_steps")

    def __init__(self, context: Context, settings: RMFX, side: int) -> None:
        super().__init__(context, side, settings.dimensions)
        self._settings = settings
        self._reservoir = Reservoir(settings.reservoir, context.seed)
        self._steps = 0  # so far, which numbers the next
        self._visited = Growing(np.bool_)  # scratch by node, all false between calls

    def _advance(self, numbers: Nodes, weakened: Nodes, learn: bool) -> Nodes:
        if not len(numbers):
            return NO_NODES
        self._reservoir.offer(numbers)
        for direction, end in ((OUT, "source"), (IN, "target")):
            new = self._unknown(distinct(self._edges.records[end][numbers]), direction)
            _start(self.matrix, new, direction, self._context.seed)
        if not learn:
            return NO_NODES
        return self._learn(self._settings.steps * min(len(numbers), self._settings.reservoir))

    def _learn(self, steps: int) -> Nodes:
        settings, nodes, matrix = self._settings, self._context.graph.nodes, self.matrix
        sources = self._reservoir.held, nodes.members(self._side)
        lesson = Lesson(*sources, settings.buffer, settings.rate, settings.regularisation)
        self._visited.grow(len(nodes))
        visited: list[Nodes] = []

        def work(piece: int) -> None:
            triples = np.empty((min(_PIECE, steps - piece * _PIECE), 3), np.int32)
            train(matrix, lesson, self._context.seed, self._steps + piece * _PIECE, triples)
            visited.append(first_visits(triples, self._visited.array))

        spread(work, -(-steps // _PIECE), self._context.threads, "Training")
        self._steps += steps
        changed = distinct(*visited)
        self._visited.array[changed] = False
        return changed


@kernel
def train(matrix: Matrix, lesson: Lesson, seed: int, first: int, triples: Nodes) -> None:
    """Take a step for each row of `triples`, and write there its user, choice and negative, or NONE.

    Step `t` draws from `(seed, first + t)`. Threads share the vectors without locks.
    """
    candidates, chances = np.empty(lesson.buffer, np.int64), np.empty(lesson.buffer)
    triples[:] = NONE
    for t in range(len(triples)):
        state, bits = draw(stream(~seed, first + t))
        edge = matrix.relation.edges[lesson.sample[below(bits, len(lesson.sample))]]
        if edge.ended != FOREVER:
            continue
        user, choice = wide(edge.source), wide(edge.target)
        taste, liked = matrix.vectors[row_of(matrix, user, OUT)], matrix.vectors[row_of(matrix, choice, IN)]
        score = dot(taste, liked)
        # Selective sampling: the nearer a candidate's score is to the choice's, the more it has to teach.
        for i in range(lesson.buffer):
            state, bits = draw(state)
            candidates[i] = node = wide(lesson.catalogue[below(bits, len(lesson.catalogue))])
            other = dot(taste, matrix.vectors[row_of(matrix, node, IN)])
            usable = other != 0 and node != choice and node != user
            chances[i] = 1 / max(abs(score - other), _NEAREST) if usable else 0
        negative = _pick(matrix.relation, user, candidates, chances, state)
        if negative != NONE:
            _descend(taste, liked, matrix.vectors[row_of(matrix, negative, IN)], lesson)
            triples[t, 0], triples[t, 1], triples[t, 2] = user, choice, negative


@inline
def _pick(relation: Relation, user: int, candidates: Array, chances: Array, state: np.uint64) -> int:
    """Draw by `chances` among the candidates that the user has not chosen. NONE if there are none."""
    while True:
        state, bits = draw(state)
        total = 0.0
        for chance in chances:
            total += chance
        if not total:
            return wide(NONE)
        left, drawn = total * fraction(bits), 0
        for i in range(len(chances)):
            if chances[i] and left >= 0:
                left, drawn = left - chances[i], i
        if not _has_chosen(relation, user, candidates[drawn]):
            return candidates[drawn]
        chances[drawn] = 0


@inline
def _has_chosen(relation: Relation, user: int, node: int) -> bool:
    start, stop = links(relation, user, OUT)
    while start < stop and not (far_end(relation, start) == node and strength(relation, start) > 0):
        start += 1
    return start < stop


@inline
def _descend(taste: Vectors, liked: Vectors, other: Vectors, lesson: Lesson) -> None:
    """One step down max(0, 1 - taste . (liked - other)) + regularisation / 2 * the squared lengths."""
    pull = np.float32(lesson.rate if dot(taste, liked) - dot(taste, other) < 1 else 0)
    keep = np.float32(1 - lesson.rate * lesson.regularisation)
    for i in range(len(taste)):
        old = taste[i]
        taste[i] = min(max(keep * old + pull * (liked[i] - other[i]), -_LIMIT), _LIMIT)
        liked[i], other[i] = keep * liked[i] + pull * old, keep * other[i] - pull * old


@kernel
def _start(matrix: Matrix, nodes: Nodes, direction: int, seed: int) -> None:
    """A new row is the mean of its known neighbours plus noise, so it is of use before any step draws it."""
    width, opposite = matrix.vectors.shape[1], IN if direction == OUT else OUT
    for node in nodes:
        row, known = row_of(matrix, wide(node), direction), 0
        vector, state = matrix.vectors[row], stream(seed + 1, row)
        for slot in range(*links(matrix.relation, wide(node), direction)):
            other = matrix.vectors[row_of(matrix, far_end(matrix.relation, slot), opposite)]
            if strength(matrix.relation, slot) > 0 and dot(other, other):
                known += 1
                for i in range(width):
                    vector[i] += (other[i] - vector[i]) / known
        for i in range(width):
            state, bits = draw(state)
            vector[i] += _NOISE * np.sqrt(3 / width) * (2 * fraction(bits) - 1)
