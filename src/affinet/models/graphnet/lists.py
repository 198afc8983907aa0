"""Each node's neighbours in the bipartite graph, as tensors. The induced graphs are never built."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from affinet.base.arrays import Array
from affinet.base.ragged import Ragged
from affinet.models.graphnet.links import ENTRY

NODE, DOCUMENT, AUTHORED = range(_FIELDS := 3)  # the columns of an entry


class Reach(NamedTuple):
    """By node: `size` entries are visible from `start` on, with a hidden `gap` after `before` of them."""

    start: Tensor
    size: Tensor
    before: Tensor
    gap: Tensor


@dataclass(frozen=True)
class Lists:
    starts: Tensor  # by node
    sizes: Tensor
    pool: Tensor  # a row for each entry, and at least one

    @classmethod
    def of(cls, lists: Ragged) -> Self:
        """Shares their memory, so it is valid until they change."""
        return cls(*spans(lists), as_rows(lists.pool.array))

    def reach(self, nodes: Tensor) -> Reach:
        size = self.sizes[nodes].long()
        return Reach(self.starts[nodes], size, size, torch.zeros_like(size))

    def entries(self, reach: Reach, places: Tensor) -> Tensor:
        """The visible entries at `places`, which has a row for each node. An empty list gives junk."""
        slots = reach.start[:, None] + places + (places >= reach.before[:, None]) * reach.gap[:, None]
        return self._at(slots)

    def _at(self, slots: Tensor) -> Tensor:
        found = self.pool.index_select(0, slots.clamp(0, len(self.pool) - 1).view(-1))
        return found.view(*slots.shape, _FIELDS).long()


@dataclass(frozen=True)
class Earlier(Lists):
    """Without the edges whose rank is from `first` up to any `stop`. `sizes` matter only with one."""

    keys: Tensor  # by entry, rising: its list's node << 32, plus its rank
    first: int
    stop: int | None

    def reach(self, nodes: Tensor) -> Reach:
        start, low = self.starts[nodes], torch.searchsorted(self.keys, (nodes << 32) + self.first)
        if self.stop is None:
            return Reach(start, low - start, low - start, torch.zeros_like(start))
        gap = torch.searchsorted(self.keys, (nodes << 32) + self.stop) - low
        return Reach(start, self.sizes[nodes] - gap, low - start, gap)


@dataclass(frozen=True)
class WithGuest(Lists):
    """With one more user, numbered after all nodes, whose list stands at negative slots."""

    guest: Tensor

    def reach(self, nodes: Tensor) -> Reach:
        stranger = nodes == len(self.starts)
        start, size, _, gap = super().reach(nodes * ~stranger)
        size = torch.where(stranger, len(self.guest), size)
        return Reach(torch.where(stranger, -len(self.guest), start), size, size, gap)

    def _at(self, slots: Tensor) -> Tensor:
        return torch.where(slots[..., None] < 0, self.guest[slots.clamp(max=0)], super()._at(slots))


def spans(lists: Ragged) -> tuple[Tensor, Tensor]:
    return torch.from_numpy(lists.heads.array["start"]), torch.from_numpy(lists.heads.array["size"])


def as_rows(entries: Array) -> Tensor:
    entries = entries if len(entries) else np.zeros(1, ENTRY)
    return torch.from_numpy(entries.view(np.int32).reshape(-1, _FIELDS))
