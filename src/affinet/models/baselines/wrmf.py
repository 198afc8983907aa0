"""Weighted regularised matrix factorisation (Hu, Koren and Volinsky, 2008), fitted by `implicit`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Meta

from affinet.base.arrays import NO_NODES, Array, Growing, Nodes, distinct
from affinet.base.extras import needing
from affinet.graph.edges import IN, OUT
from affinet.models.baselines.factors import FactorModel, Factors, approving
from affinet.models.protocol import Context, Model, ModelSettings

_ENDS = {OUT: ("source", "target"), IN: ("target", "source")}  # by direction: the near and the far end
_OPPOSITE = {OUT: IN, IN: OUT}


@dataclass(frozen=True)
class WRMF(ModelSettings):
    """The defaults are the DGE paper's."""

    name: ClassVar[str] = "wrmf"

    dimensions: Annotated[int, Meta(ge=1, le=1024)] = 128
    regularisation: Annotated[float, Meta(ge=1e-4, le=1e6)] = 0.015
    confidence: Annotated[float, Meta(gt=0, le=1e4)] = 1.0  # what one event adds to a pair's weight of 1
    epochs: Annotated[int, Meta(ge=1, le=1000)] = 15
    refit: Annotated[float, Meta(ge=0, le=1e6)] = 0.25  # new events, as a share of those last fitted

    def build(self, context: Context) -> Model:
        needing("baselines", self.name, "implicit.cpu.als")
        return FactorModel(context, self.dimensions, partial(_LeastSquares, context, self))


class _LeastSquares(Factors):
    """Between fits, each row that an event touches is solved again with all the others held still."""

    STATE = (*Factors.STATE, "_grams", "_due")

    def __init__(self, context: Context, settings: WRMF, side: int) -> None:
        super().__init__(context, side, settings.dimensions)
        self._settings = settings
        self._grams = Growing(np.float64, (settings.dimensions, settings.dimensions))
        self._grams.grow(max(OUT, IN) + 1)  # by direction: the sum of its vectors' outer products
        self._due = 0.0  # events until the next fit

    def _advance(self, numbers: Nodes, weakened: Nodes, learn: bool) -> Nodes:
        if not len(numbers) and not len(weakened):
            return NO_NODES
        self._due -= len(numbers)
        with _one_blas_thread():
            if learn and self._due < 0:
                self._fit()
                return np.arange(len(self._context.graph.nodes), dtype=np.int32)
            edges = self._edges.records[numbers]
            # The last round reaches a new user whose only choice was new too.
            for direction, everything in ((OUT, learn), (IN, learn), (OUT, False)):
                nodes = distinct(edges[_ENDS[direction][0]], self._with_role(weakened, direction))
                self._fold_in(nodes if everything else self._unknown(nodes, direction), direction)
        return NO_NODES  # all of them are active

    def _fit(self) -> None:
        from implicit.cpu.als import AlternatingLeastSquares
        from scipy.sparse import csr_matrix

        edges, settings = self._edges.records[approving(self._edges.records)], self._settings
        self._due, self.vectors.array[:], self._grams.array[:] = settings.refit * len(edges), 0, 0
        if not len(edges):
            return
        users, rows = np.unique(edges["source"], return_inverse=True)
        targets, columns = np.unique(edges["target"], return_inverse=True)
        weights = csr_matrix((edges["strength"], (rows, columns)))
        weights.data = self._confidence(weights.data)
        solver = AlternatingLeastSquares(
            factors=settings.dimensions,
            regularization=settings.regularisation,
            iterations=settings.epochs,
            num_threads=self._context.threads,
            random_state=self._context.seed,
        )
        solver.fit(weights, show_progress=False)
        self._set(users, OUT, solver.user_factors)
        self._set(targets, IN, solver.item_factors)

    def _fold_in(self, nodes: Nodes, direction: int) -> None:
        """Hu et al., Eq. 4."""
        if not len(nodes):
            return
        size, opposite = self._settings.dimensions, _OPPOSITE[direction]
        shared = self._grams.array[opposite] + self._settings.regularisation * np.eye(size)
        solved = np.zeros((len(nodes), size), np.float32)
        for i in range(len(nodes)):
            edges = self._edges.records[self._edges.listed(nodes[i : i + 1], direction)]
            edges = edges[approving(edges)]
            others, pairs = np.unique(edges[_ENDS[direction][1]], return_inverse=True)
            vectors = self.vectors.array[self.rows(others, opposite)].astype(np.float64)
            if vectors.any():
                weights = self._confidence(np.bincount(pairs, edges["strength"]))
                solved[i] = np.linalg.solve(shared + (vectors.T * (weights - 1)) @ vectors, weights @ vectors)
        self._set(nodes, direction, solved)

    def _forget(self, nodes: Nodes, direction: int) -> None:
        self._set(nodes, direction, np.zeros((len(nodes), self._settings.dimensions)))

    def _set(self, nodes: Nodes, direction: int, values: Array) -> None:
        rows = self.rows(nodes, direction)
        old, new = self.vectors.array[rows].astype(np.float64), values.astype(np.float64)
        self._grams.array[direction] += new.T @ new - old.T @ old
        self.vectors.array[rows] = values

    def _confidence(self, strengths: Array) -> Array:
        """On a logarithmic scale, so that a count of plays does no harm."""
        return 1 + self._settings.confidence * np.log2(1 + strengths)


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """The solver has threads of its own, and BLAS would start more under each."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield


@cache
def _thread_pools() -> Any:
    return import_module("threadpoolctl").ThreadpoolController()  # it comes with implicit
