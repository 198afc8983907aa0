"""What the matrix models share: one factorisation of the interactions, and one of the follows."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np

from affinet.base.arrays import NONE, Array, Growing, Mask, Nodes, Vectors, distinct
from affinet.base.jit import inline, kernel, wide
from affinet.graph.edges import IN, OUT, Edges, Relation
from affinet.graph.graph import Change
from affinet.graph.nodes import ITEM, USER
from affinet.graph.times import FOREVER
from affinet.models.baselines.fallback import by_product, filled
from affinet.models.protocol import Context, Query
from affinet.models.vectors import VectorModel
from affinet.search.best import Ranking


class Matrix(NamedTuple):
    """What a kernel sees of `Factors`."""

    relation: Relation
    records: Array
    vectors: Vectors
    side: int


@inline
def row_of(matrix: Matrix, node: int, direction: int) -> int:
    """Where a node's vector stands: OUT for one who chooses, IN for what is chosen. A person is both."""
    return node if matrix.side == ITEM else 2 * matrix.records[node].slot + (direction == IN)


def approving(edges: Array) -> Mask:
    return (edges["ended"] == FOREVER) & (edges["strength"] > 0)


class Factors(ABC):
    """Vectors whose products say what each user chooses on one side. Zeros mean that nothing is known."""

    STATE: ClassVar[tuple[str, ...]] = ("vectors",)

    def __init__(self, context: Context, side: int, dimensions: int) -> None:
        self._context, self._side = context, side
        self.vectors = Growing(np.float32, (dimensions,))

    @property
    def matrix(self) -> Matrix:
        return Matrix(self._edges.view(), self._context.graph.nodes.records, self.vectors.array, self._side)

    def rows(self, nodes: Nodes, direction: int) -> Nodes:
        return _rows(self.matrix, nodes, direction)

    def absorb(self, change: Change, learn: bool) -> Nodes:
        """Return the nodes whose vectors may have changed."""
        nodes = self._context.graph.nodes
        self.vectors.grow(len(nodes) if self._side == ITEM else 2 * len(nodes.members(USER)))
        if len(change.deleted):
            for direction in (OUT, IN):
                self._forget(self._with_role(change.deleted, direction), direction)
        numbers = change.interactions if self._side == ITEM else change.follows
        return self._advance(numbers[approving(self._edges.records[numbers])], change.weakened, learn)

    @abstractmethod
    def _advance(self, numbers: Nodes, weakened: Nodes, learn: bool) -> Nodes:
        """Take in new approving edges. Without `learn`, only rows of zeros may change."""

    @property
    def _edges(self) -> Edges:
        return self._context.graph.interactions if self._side == ITEM else self._context.graph.follows

    def _forget(self, nodes: Nodes, direction: int) -> None:
        self.vectors.array[self.rows(nodes, direction)] = 0

    def _with_role(self, nodes: Nodes, direction: int) -> Nodes:
        sides = self._context.graph.nodes.records["side"][nodes]
        return nodes[sides == (USER if direction == OUT else self._side)]

    def _unknown(self, nodes: Nodes, direction: int) -> Nodes:
        return nodes[~self.vectors.array[self.rows(nodes, direction)].any(axis=1)]


class FactorModel(VectorModel):
    """Its embeddings are the factors of the interactions."""

    STATE = (*VectorModel.STATE, "_factors")

    def __init__(self, context: Context, dimensions: int, factors: Callable[[int], Factors]) -> None:
        super().__init__(context, dimensions, dimensions)
        self._factors = [factors(USER), factors(ITEM)]

    def rank(self, query: Query) -> Ranking:
        factors, user = self._factors[query.side], query.gate.user
        if query.side == ITEM:
            taste = self._taste(query)
        elif user == NONE:
            return self._heat.rank(query)
        else:
            taste = factors.vectors.array[row_of(factors.matrix, user, OUT)]
        nodes = self._context.graph.nodes.members(query.side) if query.among is None else query.among
        found = by_product(taste, factors.vectors.array, factors.rows(nodes, IN), nodes, query)
        return filled(found, self._heat, query)

    @property
    def _vectors(self) -> Vectors:
        return self._factors[ITEM].vectors.array

    def _train(self, change: Change, learn: bool) -> Nodes:
        self._factors[USER].absorb(change, learn)
        return distinct(change.active, self._factors[ITEM].absorb(change, learn))


@kernel
def _rows(matrix: Matrix, nodes: Nodes, direction: int) -> Nodes:
    rows = np.empty(len(nodes), np.int32)
    for i, node in enumerate(nodes):
        rows[i] = row_of(matrix, wide(node), direction)
    return rows
