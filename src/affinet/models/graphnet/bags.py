"""Sums of a table's rows, with gradients. On a CPU, kernels spare PyTorch's sort of every index."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding, embedding_bag

from affinet.base.arrays import NONE, Array, Vectors
from affinet.base.jit import inline, kernel, wide
from affinet.base.work import spread

_ALONE = 1 << 17  # rows in all, below which one thread is quicker


class Bags(NamedTuple):
    """Bag `i` holds the rows `pool[starts[i] : starts[i] + sizes[i]]`."""

    starts: Tensor
    sizes: Tensor
    pool: Tensor

    def take(self, bags: Tensor) -> "Bags":
        return Bags(self.starts[bags], self.sizes[bags].long(), self.pool)

    def flat(self) -> tuple[Tensor, Tensor]:
        """All rows end to end, and where each bag starts among them."""
        offsets = self.sizes.cumsum(0) - self.sizes
        shifts = (self.starts - offsets).repeat_interleave(self.sizes)
        return self.pool[shifts + torch.arange(len(shifts), device=shifts.device)].long(), offsets


def sums(table: Tensor, bags: Bags, owners: Tensor, count: int, sparse: bool) -> Tensor:
    """A row for each of `count` owners: the sum of its bags. A `sparse` gradient names only the rows used."""
    if table.device.type == "cpu":
        return _Sums.apply(table, bags, owners, count, sparse)  # type: ignore[no-untyped-call]
    return sums_anywhere(table, bags, owners, count, sparse)


def sums_anywhere(table: Tensor, bags: Bags, owners: Tensor, count: int, sparse: bool) -> Tensor:
    rows, offsets = bags.flat()
    used, places = rows.unique(return_inverse=True)
    found = embedding_bag(places, embedding(used, table, sparse=sparse), offsets, mode="sum")
    return table.new_zeros(count, table.shape[1]).index_add(0, owners, found)


class _Plan(NamedTuple):
    starts: Array
    sizes: Array
    pool: Array
    owners: Array
    threads: int  # each takes the owners of one remainder


class _Sums(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, bags: Bags, owners: Tensor, count: int, sparse: bool) -> Tensor:
        threads = torch.get_num_threads() if bags.sizes.sum() > _ALONE else 1
        plan = _Plan(
            bags.starts.numpy(), bags.sizes.numpy(), bags.pool.int().numpy(), owners.numpy(), threads
        )
        ctx.plan, ctx.shape, ctx.sparse = plan, table.shape, sparse
        out = table.new_zeros(count, table.shape[1])
        spread(lambda piece: _gather(table.detach().numpy(), plan, out.numpy(), piece), threads, threads, "")
        return out

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        plan, (size, width), rows = ctx.plan, ctx.shape, gradients[0].contiguous()
        places = _number_used(plan, size) if ctx.sparse else np.arange(size, dtype=np.int32)
        used = torch.from_numpy(np.flatnonzero(places != NONE))
        parts = rows.new_zeros(plan.threads, len(used), width)

        def work(piece: int) -> None:
            _scatter(rows.numpy(), plan, places, parts[piece].numpy(), piece)

        spread(work, plan.threads, plan.threads, "")
        total = parts.sum(0) if plan.threads > 1 else parts[0]
        if ctx.sparse:
            total = torch.sparse_coo_tensor(
                used[None], total, ctx.shape, is_coalesced=True, check_invariants=False
            )
        return total, None, None, None, None


@inline
def _add(target: Vectors, row: int, source: Vectors, other: int) -> None:
    for i in range(np.uint64(target.shape[1])):  # unsigned, so that no index wraps and the loop vectorises
        target[np.uint64(row), i] += source[np.uint64(other), i]


@kernel
def _gather(table: Vectors, plan: _Plan, out: Vectors, piece: int) -> None:
    for bag, owner in enumerate(plan.owners):
        if owner % plan.threads == piece:
            for slot in range(plan.starts[bag], plan.starts[bag] + plan.sizes[bag]):
                _add(out, owner, table, wide(plan.pool[slot]))


@kernel
def _scatter(rows: Vectors, plan: _Plan, places: Array, out: Vectors, piece: int) -> None:
    for bag, owner in enumerate(plan.owners):
        if owner % plan.threads == piece:
            for slot in range(plan.starts[bag], plan.starts[bag] + plan.sizes[bag]):
                _add(out, wide(places[plan.pool[slot]]), rows, owner)


@kernel
def _number_used(plan: _Plan, total: int) -> Array:
    """For each row, its place among those that are in some bag, or NONE."""
    places = np.full(total, NONE, np.int32)
    for bag in range(len(plan.starts)):
        for slot in range(plan.starts[bag], plan.starts[bag] + plan.sizes[bag]):
            places[plan.pool[slot]] = 0
    used = np.flatnonzero(places == 0)
    places[used] = np.arange(len(used))
    return places
