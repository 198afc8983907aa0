"""The whole network, from nodes to the two vectors whose product is the score (section 3.3)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from affinet.models.graphnet.bags import Bags
from affinet.models.graphnet.features import Features
from affinet.models.graphnet.layers import Tower
from affinet.models.graphnet.lists import Lists
from affinet.models.graphnet.sampling import sample
from affinet.models.graphnet.settings import COUNTS, GraphNet


class World(NamedTuple):
    """What the network reads."""

    words: Tensor  # a vector for each
    documents: Bags  # of words
    lists: Lists
    draws: Tensor


class Network(nn.Module):
    """It starts as the cosine between an item's text and that of a user's items, plus its popularity."""

    def __init__(self, settings: GraphNet) -> None:
        super().__init__()
        self._hops, self.features = settings.layers, Features(settings)
        self.users = Tower(settings.dimensions + settings.text_width, settings)
        self.items = Tower(settings.dimensions, settings)
        self.bilinear = nn.Linear(self.users.outputs, settings.dimensions, bias=False)
        start, counts = nn.init.eye_(self.bilinear.weight).data.mul_(0.5), settings.text_width
        start[counts:], start[counts, counts + COUNTS - 1] = 0, 4  # a user's constant meets an item's count

    def forward(
        self, world: World, users: Tensor, items: Tensor, noise: torch.Generator | None = None
    ) -> tuple[Tensor, Tensor]:
        """For distinct users, u times A; for distinct items, p. There is `noise` only in training."""
        blocks = [
            sample(world.lists, roots, self._hops * bool(len(roots)), world.draws) for roots in (users, items)
        ]
        features = self.features(
            world.words, world.documents, world.lists, *(block.nodes for block in blocks)
        )
        of_users, of_items = (
            tower(inputs, block, noise) if len(inputs) else inputs.new_empty(0, tower.outputs)
            for tower, inputs, block in zip((self.users, self.items), features, blocks, strict=True)
        )
        return self.bilinear(of_users), of_items
