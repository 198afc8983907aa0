"""GraphNet's workers, which add up their gradients over Gloo."""

import io
import time
from datetime import timedelta
from typing import Any, NamedTuple

import ray
import ray.train
import torch
from torch import Tensor

from affinet.models.graphnet.training import Peers, Standing, Trainer

_distributed: Any = torch.distributed  # its stubs lack much of Gloo
_PATIENCE = timedelta(minutes=10)  # with a peer that is alive and silent


class Tally(NamedTuple):
    """A fit up to its last check. All but `done` are bytes."""

    done: int = 0
    among: int = 0
    saved: int = 0
    last_saved: int = 0

    @classmethod
    def on(cls, shelf: Any) -> "Tally":
        return cls(*ray.get(shelf.get.remote("tally")) or ())


def packed(value: Any) -> bytes:
    torch.save(value, file := io.BytesIO())
    return file.getvalue()


def unpacked(data: bytes, device: str) -> Any:
    """Only for what `packed` made in this fit."""
    return torch.load(io.BytesIO(data), device, weights_only=False)


class GlooPeers(Peers):
    """They meet at the shelf and listen on their nodes' addresses. PyTorch's store would listen on all."""

    def __init__(self, shelf: Any, meeting: str) -> None:
        context, gloo = ray.train.get_context(), _distributed.ProcessGroupGloo
        options = gloo._Options()
        self.rank, self.count = context.get_world_rank(), context.get_world_size()
        options._devices = [gloo.create_device(hostname=ray.util.get_node_ip_address())]
        options._timeout = _PATIENCE
        self._shelf, self._store, self._offered = shelf, _ShelfStore(shelf), 0
        self._group = gloo(_distributed.PrefixStore(meeting, self._store), self.rank, self.count, options)

    def add_gradients(self, weights: list[Tensor]) -> None:
        """Of the word vectors, only the rows that a batch used are sent."""
        dense = [weight for weight in weights if isinstance(weight, torch.nn.Parameter)]
        grads = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in dense]
        sums = self._sum(torch.cat([grad.reshape(-1) for grad in grads]))
        for weight, grad in zip(dense, sums.split([weight.numel() for weight in dense]), strict=True):
            weight.grad = grad.view_as(weight).clone()
        for words in weights[len(dense) :]:
            grad = torch.zeros_like(words).to_sparse(1) if words.grad is None else words.grad
            words.grad = self._sum(grad.coalesce())

    def add(self, value: float) -> float:
        return float(self._sum(torch.tensor([value], dtype=torch.float64)))

    def checked(self, trainer: Trainer, standing: Standing) -> None:
        offered, self._offered = int(self.add(self._offered)), 0
        if not self.rank:
            state, before = packed(trainer.state(standing)), Tally.on(self._shelf)
            # A plain tuple, so that the shelf need not load PyTorch.
            tally = standing.done, before.among + offered, before.saved + len(state), len(state)
            ray.get(self._shelf.put.remote({"state": state, "tally": tally}))

    def _sum(self, tensor: Tensor) -> Tensor:
        self._offered += (
            tensor.indices().nbytes + tensor.values().nbytes if tensor.is_sparse else tensor.nbytes
        )
        self._group.allreduce([total := tensor.cpu()]).wait()
        return total.to(tensor.device)


class _ShelfStore(_distributed.Store):  # type: ignore[misc]
    def __init__(self, shelf: Any) -> None:
        super().__init__()
        self._shelf = shelf

    def set(self, key: str, value: Any) -> None:
        ray.get(self._shelf.put.remote({key: value}))

    def get(self, key: str) -> bytes:
        deadline = time.monotonic() + _PATIENCE.total_seconds()
        while (value := ray.get(self._shelf.get.remote(key))) is None:
            if time.monotonic() > deadline:
                raise TimeoutError("a peer never came")
            time.sleep(0.05)
        return value

    def wait(self, keys: list[str], timeout: timedelta | None = None) -> None:
        for key in keys:
            self.get(key)
