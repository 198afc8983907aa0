"""Uniform samples of the induced graphs (section 3.1). One induced hop is two in the bipartite graph."""

from typing import NamedTuple

import torch
from torch import Tensor

from affinet.models.graphnet.lists import NODE, Lists

_DRAWS = 1021  # rows of random numbers. A node uses the one at its position, modulo this.


class Block(NamedTuple):
    """Distinct nodes of one side: the roots, then those that each further hop adds."""

    nodes: Tensor
    levels: list[int]  # how many are within 0 hops, 1 hop, and so on
    pools: Tensor  # for all but the last level's: the places of sampled neighbours among the nodes
    real: Tensor  # which of those are neighbours. The others are the node itself.


def dice(pool: int, generator: torch.Generator) -> Tensor:
    """The random numbers of one sample. With the same ones, a node's sample depends on the graph alone."""
    return torch.rand(_DRAWS, 2, pool, generator=generator, device=generator.device)


def sample(lists: Lists, roots: Tensor, hops: int, draws: Tensor) -> Block:
    """`roots` are distinct."""
    nodes, levels, pools = roots, [len(roots)], [roots.new_empty(0, draws.shape[2])]
    for _ in range(hops):
        found = _hop(lists, nodes[sum(map(len, pools)) :], draws)
        nodes, places = _extend(nodes, found.view(-1))
        pools.append(places.view(found.shape))
        levels.append(len(nodes))
    places = torch.cat(pools)
    return Block(nodes, levels, places, places != torch.arange(len(places), device=roots.device)[:, None])


def _hop(lists: Lists, nodes: Tensor, draws: Tensor) -> Tensor:
    draws, near = draws[nodes % _DRAWS], lists.reach(nodes)
    between = lists.entries(near, (draws[:, 0] * near.size[:, None]).long())[..., NODE]
    far = lists.reach(between.reshape(-1))
    found = lists.entries(far, (draws[:, 1].reshape(-1) * far.size).long()[:, None])[..., NODE]
    linked = (near.size[:, None] > 0) & (far.size.view(between.shape) > 0)
    return torch.where(linked, found.view(between.shape), nodes[:, None])


def _extend(known: Tensor, found: Tensor) -> tuple[Tensor, Tensor]:
    """The known nodes, then the other ones that were found. And the place of each found among those."""
    nodes, inverse = torch.cat([known, found]).unique(return_inverse=True)
    new = torch.ones_like(nodes, dtype=torch.bool).index_fill_(0, inverse[: len(known)], False)
    places = new.cumsum(0) + (len(known) - 1)
    places[inverse[: len(known)]] = torch.arange(len(known), device=known.device)
    return torch.cat([known, nodes[new]]), places[inverse[len(known) :]]
