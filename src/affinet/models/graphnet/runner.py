"""Runs the network on an embedder's arrays. PyTorch is loaded with this module, on first need."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from affinet.base.arrays import NONE, Array, Nodes, Vectors
from affinet.base.ragged import Ragged
from affinet.graph.graph import View
from affinet.models.graphnet.bags import Bags
from affinet.models.graphnet.course import Course
from affinet.models.graphnet.documents import Documents
from affinet.models.graphnet.layers import pool_size
from affinet.models.graphnet.links import ENTRY
from affinet.models.graphnet.lists import Lists, WithGuest, as_rows, spans
from affinet.models.graphnet.network import Network, World
from affinet.models.graphnet.sampling import dice
from affinet.models.graphnet.settings import GraphNet
from affinet.models.graphnet.training import Trainer, device_for
from affinet.models.graphnet.weights import Weights
from affinet.models.protocol import TRAINERS, Context

_CHUNK = 2048  # nodes that are embedded at once
_FEW = 64  # nodes, for which one thread is quicker
_SEEDING = threading.Lock()  # layers start from PyTorch's global generator


class Runner:
    """Trains on the device, and embeds on the CPU."""

    def __init__(self, context: Context, settings: GraphNet, weights: Weights) -> None:
        self._context, self._settings, self._weights = context, settings, weights
        self._draws = dice(pool_size(settings), torch.Generator().manual_seed(context.seed))

    def device(self) -> torch.device:
        return device_for(self._settings.device)

    def train(self, set_up: Callable[[], tuple[Trainer, Network, Tensor]]) -> None:
        with _threads(self._context.threads):
            trainer, network, words = set_up()
            if trainers := TRAINERS.get():
                trainers.graphnet(trainer)
            else:
                trainer.run()
        self._weights.flat.assign(parameters_to_vector(network.parameters()).detach().cpu().numpy())
        self._weights.lexicon.table.assign(words.detach().cpu().numpy())
        self.__dict__.pop("_network", None)

    def trainer(
        self, view: View, documents: Documents, device: torch.device
    ) -> tuple[Trainer, Network, Tensor]:
        network, seed = self._new_network().to(device), self._context.seed
        words = torch.tensor(self._weights.lexicon.table.array, device=device)
        bags = Bags(*(part.to(device).contiguous() for part in _bags(documents)))
        course = Course(view, documents, seed, device)
        return Trainer(network, words, bags, course, self._settings, seed), network, words

    def embed(self, documents: Documents, held: Ragged, nodes: Nodes, is_user: Array, out: Vectors) -> None:
        world = self._world(documents, Lists.of(held))
        with _threads(self._context.threads if len(nodes) > _FEW else 1), torch.inference_mode():
            for start in range(0, len(nodes), _CHUNK):
                part, users = nodes[start : start + _CHUNK].astype(np.int64), is_user[start : start + _CHUNK]
                sides = part[users], part[~users]
                found = self._network(world, *map(torch.from_numpy, sides))
                for side, vectors in zip(sides, found, strict=True):
                    out[side] = vectors.numpy()

    def of_guest(self, documents: Documents, held: Ragged, items: Nodes) -> Vectors:
        guest, lists = np.zeros(len(items), ENTRY), Lists.of(held)
        guest["node"], guest["document"] = items, NONE
        world = self._world(documents, WithGuest(lists.starts, lists.sizes, lists.pool, as_rows(guest)))
        users = torch.tensor([len(lists.starts)])
        with _threads(1), torch.inference_mode():
            return self._network(world, users, users[:0])[0][0].numpy()

    def features(self, documents: Documents, held: Ragged, items: Nodes) -> Vectors:
        world, nodes = self._world(documents, Lists.of(held)), torch.from_numpy(items.astype(np.int64))
        with torch.inference_mode():
            found = self._network.features(world.words, world.documents, world.lists, nodes[:0], nodes)[1]
        return found[:, : self._settings.text_width].numpy()

    @cached_property
    def _network(self) -> Network:
        network = self._new_network()
        if len(self._weights.flat):
            vector_to_parameters(torch.tensor(self._weights.flat.array), network.parameters())
        return network

    def _new_network(self) -> Network:
        with _SEEDING, torch.random.fork_rng([]):
            torch.default_generator.manual_seed(self._context.seed)
            return Network(self._settings)

    def _world(self, documents: Documents, lists: Lists) -> World:
        return World(
            torch.from_numpy(self._weights.lexicon.table.array), _bags(documents), lists, self._draws
        )


def _bags(documents: Documents) -> Bags:
    return Bags(*spans(documents.rows), torch.from_numpy(documents.rows.pool.array))


@contextmanager
def _threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
