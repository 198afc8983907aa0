"""A trained network over a changing graph. It gives any node a vector, with no retraining (section 4.3)."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np
import torch
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from affinet.base.arrays import NONE, Growing, Nodes, Vectors
from affinet.base.ragged import Ragged
from affinet.graph.graph import View
from affinet.graph.nodes import USER
from affinet.models.graphnet.bags import Bags
from affinet.models.graphnet.course import Course
from affinet.models.graphnet.documents import Documents, Lexicon
from affinet.models.graphnet.layers import pool_size
from affinet.models.graphnet.lists import ENTRY, Lists, WithGuest, as_rows, links_of, to_entries
from affinet.models.graphnet.network import Network, World
from affinet.models.graphnet.sampling import dice
from affinet.models.graphnet.sentences import Sentences
from affinet.models.graphnet.settings import GraphNet
from affinet.models.graphnet.training import Trainer, device_for
from affinet.models.graphnet.vocabulary import Vocabulary
from affinet.models.protocol import TRAINERS, Context

_CHUNK = 2048  # nodes that are embedded at once
_FEW = 64  # nodes, for which one thread is quicker
_SEEDING = threading.Lock()  # layers start from PyTorch's global generator


class Weights:
    """All that is learned. None of it belongs to a node, so it serves any network."""

    STATE = ("lexicon", "flat")

    def __init__(self, settings: GraphNet) -> None:
        self.lexicon: Lexicon = Sentences(settings) if settings.encoder else Vocabulary(settings)
        self.flat = Growing(np.float32)  # the network's; empty before training


class Embedder:
    """Trains on the device, and embeds on the CPU. Only `of_guest` and `features` may run beside readers."""

    STATE = ("weights", "_documents", "_lists", "_vectors")

    def __init__(self, context: Context, settings: GraphNet, comments: bool = True) -> None:
        self._context, self._settings, self._comments = context, settings, comments
        self.weights, self._documents = Weights(settings), Documents(context.graph, comments)
        self._lists, self._vectors = Ragged(ENTRY), Growing(np.float32, (settings.dimensions,))
        self._draws = dice(pool_size(settings), torch.Generator().manual_seed(context.seed))

    @property
    def vectors(self) -> Vectors:
        """By node: u times A for a user, and p for an item. A node with no text or edges has zeros."""
        return self._vectors.array

    def train(self, view: View, items: Nodes, interactions: Nodes) -> None:
        """Learn anew from a view, and the texts of some items and interactions. No vector changes yet."""
        with _threads(self._context.threads):
            trainer, network, words = self.trainer(view, items, interactions)
            if trainers := TRAINERS.get():
                trainers.graphnet(trainer)
            else:
                trainer.run()
        self.weights.flat.assign(parameters_to_vector(network.parameters()).detach().cpu().numpy())
        self.weights.lexicon.table.assign(words.detach().cpu().numpy())
        self.__dict__.pop("_network", None)

    def trainer(self, view: View, items: Nodes, interactions: Nodes) -> tuple[Trainer, Network, torch.Tensor]:
        (graph, seed, threads), device = self._context, device_for(self._settings.device)
        self._documents = Documents(graph, self._comments)
        numbers = np.random.default_rng(seed).permutation(self._documents.numbers(items, interactions))
        self.weights.lexicon.learn(self._documents.texts(numbers), seed, threads)
        self.read(items, interactions)
        network = self._new_network().to(device)
        words = torch.tensor(self.weights.lexicon.table.array, device=device)
        documents = Bags(*(part.to(device).contiguous() for part in self._documents.bags))
        course = Course(view, self._documents, seed, device)
        return Trainer(network, words, documents, course, self._settings, seed), network, words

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
        self.vectors[nodes], world = 0, self._world(Lists.of(self._lists))
        nodes = nodes[(sizes > 0) | (world.documents.sizes.numpy()[2 * nodes] > 0)]
        with _threads(self._context.threads if len(nodes) > _FEW else 1), torch.inference_mode():
            for start in range(0, len(nodes), _CHUNK):
                part = nodes[start : start + _CHUNK].astype(np.int64)
                sides = part[view.nodes["side"][part] == USER], part[view.nodes["side"][part] != USER]
                for side, vectors in zip(
                    sides, self._network(world, *map(torch.from_numpy, sides)), strict=True
                ):
                    self.vectors[side] = vectors.numpy()

    def of_guest(self, items: Nodes) -> Vectors:
        """The vector of somebody who chose these items, and is in no list."""
        guest, lists = np.zeros(len(items), ENTRY), Lists.of(self._lists)
        guest["node"], guest["document"] = items, NONE
        world = self._world(WithGuest(lists.starts, lists.sizes, lists.pool, as_rows(guest)))
        users = torch.tensor([len(lists.starts)])
        with _threads(1), torch.inference_mode():
            return self._network(world, users, users[:0])[0][0].numpy()

    def features(self, items: Nodes) -> Vectors:
        """The language features of items, before any layer."""
        world, nodes = self._world(Lists.of(self._lists)), torch.from_numpy(items.astype(np.int64))
        with torch.inference_mode():
            found = self._network.features(world.words, world.documents, world.lists, nodes[:0], nodes)[1]
        return found[:, : self._settings.text_width].numpy()

    @cached_property
    def _network(self) -> Network:
        network = self._new_network()
        if len(self.weights.flat):
            vector_to_parameters(torch.tensor(self.weights.flat.array), network.parameters())
        return network

    def _new_network(self) -> Network:
        with _SEEDING, torch.random.fork_rng([]):
            torch.default_generator.manual_seed(self._context.seed)
            return Network(self._settings)

    def _world(self, lists: Lists) -> World:
        return World(
            torch.from_numpy(self.weights.lexicon.table.array), self._documents.bags, lists, self._draws
        )


@contextmanager
def _threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
