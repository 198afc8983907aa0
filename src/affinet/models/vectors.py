"""The part that all models with node vectors share."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from affinet.base.arrays import NONE, Nodes, Vectors
from affinet.graph.graph import Change
from affinet.graph.nodes import ITEM
from affinet.models.heat import Heat
from affinet.models.protocol import NOTHING, Context, Model, Query
from affinet.search.best import Ranking
from affinet.search.index import Method, VectorIndex
from affinet.search.score import Probe


class EmbeddedModel(Model):
    """Has a vector for each node, and finds similar ones by cosine. It must refresh its index."""

    STATE: ClassVar[tuple[str, ...]] = ("_index",)

    def __init__(self, context: Context, dimensions: int, width: int, method: Method = "auto") -> None:
        self._context, self._dimensions = context, dimensions
        self._index = VectorIndex(context.graph.nodes, width, method)

    @property
    @abstractmethod
    def _vectors(self) -> Vectors:
        """A row for every node, of the index's width. Zeros mean that nothing is known."""

    def similar(self, node: int, query: Query) -> Ranking:
        if not (norm := np.linalg.norm(self._vectors[node])):
            return NOTHING
        probe = Probe(self._vectors[node] / norm, 0.0, query.gate.at, True)
        return self._index.top(probe, self._vectors, query.side, query.gate, query.n)

    def vectors(self, nodes: Nodes) -> Vectors:
        return self._vectors[nodes, : self._dimensions]

    def closeness(self) -> Vectors:
        return self._vectors


class VectorModel(EmbeddedModel):
    """Ranks by dot product (DGE Eq. 15). Somebody with no vector gets what is trending."""

    STATE: ClassVar[tuple[str, ...]] = (*EmbeddedModel.STATE, "_heat")

    def __init__(self, context: Context, dimensions: int, width: int, method: Method = "auto") -> None:
        super().__init__(context, dimensions, width, method)
        self._heat = Heat(context.graph)

    @abstractmethod
    def _train(self, change: Change, learn: bool) -> Nodes:
        """Return the active nodes, and all others whose vectors changed."""

    @property
    def _decay(self) -> float:
        """What an item's score loses for each microsecond of its age."""
        return 0.0

    def absorb(self, change: Change, learn: bool) -> None:
        self._heat.absorb(change)
        changed = self._train(change, learn)
        self._index.refresh(self._vectors, changed)

    def rank(self, query: Query) -> Ranking:
        taste = self._taste(query)
        if not taste.any():
            return self._heat.rank(query)
        probe = Probe(taste, self._decay if query.side == ITEM else 0.0, query.gate.at, False)
        return self._index.top(probe, self._vectors, query.side, query.gate, query.n, query.among)

    def _taste(self, query: Query) -> Vectors:
        """The user's vector, plus the mean of the recent items'."""
        user, vectors = query.gate.user, self._vectors
        taste = np.zeros(vectors.shape[1], np.float32) if user == NONE else vectors[user]
        return taste + vectors[query.recent].mean(axis=0) if len(query.recent) else taste
