"""A trained network over a changing graph. It gives any node a vector, with no retraining (section 4.3)."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from affinet.base.arrays import Growing, Nodes, Vectors
from affinet.base.ragged import Ragged
from affinet.graph.graph import View
from affinet.graph.nodes import USER
from affinet.models.graphnet.documents import Documents
from affinet.models.graphnet.links import ENTRY, links_of, to_entries
from affinet.models.graphnet.settings import GraphNet
from affinet.models.graphnet.weights import Weights
from affinet.models.protocol import Context

if TYPE_CHECKING:
    from torch import Tensor

    from affinet.models.graphnet.network import Network
    from affinet.models.graphnet.runner import Runner
    from affinet.models.graphnet.training import Trainer


class Embedder:
    """Plain arrays, which load without PyTorch. Only `of_guest` and `features` may run beside readers."""

    STATE = ("weights", "_documents", "_lists", "_vectors")

    def __init__(self, context: Context, settings: GraphNet, comments: bool = True) -> None:
        self._context, self._settings, self._comments = context, settings, comments
        self.weights, self._documents = Weights(settings), Documents(context.graph, comments)
        self._lists, self._vectors = Ragged(ENTRY), Growing(np.float32, (settings.dimensions,))

    @property
    def vectors(self) -> Vectors:
        """By node: u times A for a user, and p for an item. A node with no text or edges has zeros."""
        return self._vectors.array

    def prepare(self, training: bool) -> None:
        """Load all that comes from outside, or raise `InputError`."""
        runner = self._runner
        if training:
            runner.device()
        self.weights.lexicon.prepare(training)

    def train(self, view: View, items: Nodes, interactions: Nodes) -> None:
        """Learn anew from a view, and the texts of some items and interactions. No vector changes yet."""
        self._runner.train(lambda: self.trainer(view, items, interactions))

    def trainer(self, view: View, items: Nodes, interactions: Nodes) -> "tuple[Trainer, Network, Tensor]":
        (graph, seed, threads), device = self._context, self._runner.device()
        self._documents = Documents(graph, self._comments)
        numbers = np.random.default_rng(seed).permutation(self._documents.numbers(items, interactions))
        self.weights.lexicon.learn(self._documents.texts(numbers), seed, threads)
        self.read(items, interactions)
        return self._runner.trainer(view, self._documents, device)

    def read(self, items: Nodes, interactions: Nodes) -> None:
        """Take in texts that are new, edited or gone, and make room for new nodes."""
        self._documents.read(self._documents.numbers(items, interactions), self.weights.lexicon)
        self._lists.heads.grow(len(self._context.graph.nodes))
        self._vectors.grow(len(self._context.graph.nodes))

    def embed(self, view: View, nodes: Nodes) -> None:
        """Take in the edges of sorted `nodes`, and compute their vectors."""
        found = links_of(view, nodes)
        sizes = np.diff(np.searchsorted(found["owner"], nodes), append=len(found))
        self._lists.replace(nodes, sizes, to_entries(found, self._documents.written_on(found)))
        self.vectors[nodes] = 0
        nodes = nodes[(sizes > 0) | (self._documents.rows.sizes(2 * nodes.astype(np.int64)) > 0)]
        self._runner.embed(
            self._documents, self._lists, nodes, view.nodes["side"][nodes] == USER, self.vectors
        )

    def of_guest(self, items: Nodes) -> Vectors:
        """The vector of somebody who chose these items, and is in no list."""
        return self._runner.of_guest(self._documents, self._lists, items)

    def features(self, items: Nodes) -> Vectors:
        """The language features of items, before any layer."""
        return self._runner.features(self._documents, self._lists, items)

    @cached_property
    def _runner(self) -> "Runner":
        self._settings.check()
        from affinet.models.graphnet.runner import Runner

        return Runner(self._context, self._settings, self.weights)
