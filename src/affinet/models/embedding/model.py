"""A model that is nothing but its walks."""

from dataclasses import replace
from typing import ClassVar

from affinet.base.arrays import Nodes, Vectors, distinct
from affinet.graph.graph import Change
from affinet.models.embedding.embedding import Embedding, Terrain, Training
from affinet.models.embedding.semantics import Semantics
from affinet.models.protocol import Context
from affinet.models.vectors import VectorModel
from affinet.search.index import Method


class WalkModel(VectorModel):
    STATE: ClassVar[tuple[str, ...]] = (*VectorModel.STATE, "_semantics", "_embedding")

    def __init__(
        self, context: Context, training: Training, terrain: Terrain, search: Method = "auto"
    ) -> None:
        self._semantics = Semantics(context.graph, training.neighbours, training.budget)
        self._embedding = Embedding(context, training, terrain, self._semantics)
        super().__init__(context, training.dimensions, self._embedding.width, search)

    @property
    def _vectors(self) -> Vectors:
        return self._embedding.vectors

    def _train(self, change: Change, learn: bool) -> Nodes:
        active = distinct(change.active, self._semantics.absorb(change.described, change.deleted))
        return self._embedding.absorb(self._context.graph.view(), replace(change, active=active), learn)
