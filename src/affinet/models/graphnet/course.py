"""The examples that training draws, each batch with the graph that it may see."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from affinet.base.arrays import NONE, Array
from affinet.graph.edges import in_time_order
from affinet.graph.graph import View
from affinet.graph.nodes import ITEM, PRESENT, USER
from affinet.models.graphnet.documents import Documents
from affinet.models.graphnet.links import links_of, to_entries
from affinet.models.graphnet.lists import Earlier, as_rows

_LAST = 2**32 - 1  # past every rank. Edges rank from 1, and what has rank 0 is always visible.
_HELD_OUT, _MOST_HELD_OUT = 0.1, 4096  # the last examples


class Minibatch(NamedTuple):
    lists: Earlier
    users: Tensor  # by example
    items: Tensor
    negatives: Tensor  # shared by the examples
    fair: Tensor  # by example and negative: the user never chose or wrote it


class Course:
    """An example is a user's first interaction with another's item. All stay on the device.

    Interactions are ranked by time, and a batch is a run of examples. It sees the edges and counts from
    before that run. Where there are no dates, the order is random, and it sees all edges but its own
    and the held-out ones.
    """

    def __init__(self, view: View, documents: Documents, seed: int, device: torch.device) -> None:
        numbers, edges = _ranked(view, seed)
        times, pairs = edges["time"], _pairs(edges["source"], edges["target"])
        ranks = np.sort(np.unique(pairs, return_index=True)[1])
        ranks = ranks[view.nodes["author"][edges["target"][ranks]] != edges["source"][ranks]]
        found, keys = _keyed_links(view, numbers, times)
        sizes = np.bincount(found["owner"], minlength=len(view.nodes))
        mine = found[view.nodes["side"][found["owner"]] == USER]

        def held(values: Array) -> Tensor:
            return torch.from_numpy(values.astype(np.int64)).to(device)

        self._undated = int(np.searchsorted(times[ranks], times[:1], side="right").sum())  # examples
        self._ranks = np.append(ranks + 1, _LAST)
        self._users, self._items = held(edges["source"][ranks]), held(edges["target"][ranks])
        pool = as_rows(to_entries(found, documents.written_on(found))).to(device)
        self.taught = len(ranks) - min(_MOST_HELD_OUT, int(_HELD_OUT * len(ranks)))  # the rest validate
        taught = np.bincount(found["owner"][keys & _LAST < self._ranks[self.taught]], minlength=len(sizes))
        self._lists = held(np.cumsum(sizes) - sizes), held(taught), pool, held(keys)
        self._pairs = held(np.append(np.unique(_pairs(mine["owner"], mine["node"])), 2**62))
        self._catalogue, self._born, self._lags = map(held, _ages(view, edges[ranks]))

    def __len__(self) -> int:
        return len(self._users)

    def batch(self, start: int, stop: int, negatives: int, generator: torch.Generator) -> Minibatch:
        dated, users = stop > self._undated, self._users[start:stop]
        last = None if dated or start >= self.taught else int(self._ranks[stop])
        lists = Earlier(*self._lists, int(self._ranks[start]), last)

        def drawn(low: int, high: int) -> Tensor:
            return torch.randint(low, high, (negatives,), generator=generator, device=users.device)

        if dated:  # as old as chosen items are, so that age alone cannot tell them apart
            born = self._born[drawn(start, stop)]
            places = (born - 1 - self._lags[drawn(self._undated, len(self))]) % born
        else:
            places = drawn(0, int(self._born[start]))
        others = self._catalogue[places]
        keys = users[:, None] << 32 | others
        fair = self._pairs[torch.searchsorted(self._pairs, keys)] != keys
        return Minibatch(lists, users, self._items[start:stop], others, fair)


def _pairs(users: Array, items: Array) -> Array:
    return users.astype(np.int64) << 32 | items


def _ranked(view: View, seed: int) -> tuple[Array, Array]:
    """The numbers of the approving interactions, and those, by time. Ties are shuffled by pair."""
    numbers = in_time_order(view.interactions)
    edges = view.interactions.edges[numbers]
    kept = np.flatnonzero((edges["strength"] > 0) & (edges["ended"] >= view.interactions.until))
    distinct, pairs = np.unique(_pairs(edges["source"], edges["target"])[kept], return_inverse=True)
    order = kept[
        np.lexsort((np.random.default_rng(seed).permutation(len(distinct))[pairs], edges["time"][kept]))
    ]
    return numbers[order], edges[order]


def _keyed_links(view: View, numbers: Array, times: Array) -> tuple[Array, Array]:
    """Every node's links by rank. An item always knows its author, who knows it once it is written."""
    found = links_of(view, np.arange(len(view.nodes), dtype=np.int32))
    by_number = np.zeros(len(view.interactions.edges) + 1, np.int64)  # the spare takes the authorships
    by_number[numbers] = np.arange(1, len(numbers) + 1)
    ranks = by_number[found["edge"]]
    later = (found["edge"] == NONE) & (view.nodes["side"][found["owner"]] == USER)
    later &= found["time"] > (times[0] if len(times) else 0)
    ranks[later] = np.searchsorted(times, found["time"][later]) + 1
    keys = _pairs(found["owner"], ranks)
    order = np.argsort(keys, kind="stable")
    return found[order], keys[order]


def _ages(view: View, examples: Array) -> tuple[Array, Array, Array]:
    """Items by creation; how many existed at each example; and how many of those were newer than its item."""
    items = np.flatnonzero((view.nodes["side"] == ITEM) & (view.nodes["flags"] & PRESENT != 0))
    created = view.nodes["created"][items]
    order = np.lexsort((np.random.default_rng(0).random(len(items)), created))
    places = np.zeros(len(view.nodes), np.int64)
    places[items[order]] = np.arange(len(items))
    born = np.searchsorted(created[order], examples["time"], side="right").clip(min=1)
    return items[order], born, (born - 1 - places[examples["target"]]).clip(min=0)
