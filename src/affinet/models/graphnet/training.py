"""Minibatch training (section 3.3), stopped early by the MRR of held-out examples (section 3.4)."""

import logging
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from affinet.base.errors import InputError
from affinet.base.work import progress
from affinet.models.graphnet.bags import Bags
from affinet.models.graphnet.course import Course, Minibatch
from affinet.models.graphnet.layers import pool_size, rows
from affinet.models.graphnet.network import Network, World
from affinet.models.graphnet.sampling import dice
from affinet.models.graphnet.settings import GraphNet

logger = logging.getLogger("affinet")
_BETWEEN_CHECKS = 64  # steps, unless an epoch has fewer
_SLOWER = 0.7  # the rates, after a check that was worse than the best
_FEWEST_BATCHES = 8  # in an epoch


def device_for(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:  # a build without CUDA asserts
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise InputError(f'graphnet cannot use the device {name!r}: {cause}. Try "auto".') from error


class Standing(NamedTuple):
    """Where training stands after a check."""

    best: float
    kept: list[Tensor]  # the weights of the best check
    misses: int = 0
    done: int = 0  # examples
    steps: int = 0


class Peers:
    """The trainers that share each batch, and so keep the same weights. This one works alone."""

    rank, count = 0, 1

    def add_gradients(self, weights: list[Tensor]) -> None:
        """Replace each gradient by its sum over all peers."""

    def add(self, value: float) -> float:
        return value

    def checked(self, trainer: "Trainer", standing: Standing) -> None:
        """From here, `trainer.state(standing)` could resume."""


class Trainer:
    """Trains `network` and `words` in place. They, the documents and the course are on one device."""

    def __init__(
        self, network: Network, words: Tensor, documents: Bags, course: Course, settings: GraphNet, seed: int
    ) -> None:
        self.parts, self.peers = (network, words, documents, course, settings, seed), Peers()
        self._network, self._words, self._documents = network, words, documents
        self._course, self.settings, self._seed = course, settings, seed
        self._noise = torch.Generator(words.device).manual_seed(seed)
        self._taught = course.taught
        self.total = min(settings.epochs * self._taught, settings.examples)  # unless it stops early
        self._batch = max(1, min(settings.batch, self._taught // _FEWEST_BATCHES))
        self.weights: list[Tensor] = list(network.parameters())
        self._optimisers: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(self.weights, settings.rate, weight_decay=settings.weight_penalty, fused=True)
        ]
        if settings.word_rate and not settings.encoder:
            self.weights.append(words.requires_grad_())
            self._optimisers.append(torch.optim.SparseAdam([words], settings.word_rate))

    def run(self, standing: Standing | None = None) -> None:
        """End with the weights of the best check."""
        best, kept, misses, done, steps = standing or Standing(self.validate(), self._copy())
        between, runs = min(_BETWEEN_CHECKS * self._batch, self._taught), islice(self.runs(), steps, None)
        with progress("Training GraphNet", self.total) as report:
            while done < self.total and misses < self.settings.patience:
                due = min(self.total, done + between)
                if self.peers.count > 1:  # each draws its own numbers, and the same again on resuming
                    seeds = np.random.SeedSequence((self._seed, self.peers.rank, steps))
                    self._noise.manual_seed(int(seeds.generate_state(1)[0]))
                while done < due:
                    (start, stop), steps = next(runs), steps + 1
                    self.step(start, stop)
                    report(done := done + stop - start)
                found, misses = self.validate(), misses + 1
                logger.debug("GraphNet after %d examples: validation MRR %.4f", done, found)
                if found >= best:
                    best, kept, misses = found, self._copy(), 0 if found > best else misses
                else:
                    self._slow_down()
                self.peers.checked(self, Standing(best, kept, misses, done, steps))
        self.adopt(kept)

    def adopt(self, values: list[Tensor]) -> None:
        for weight, value in zip(self.weights, values, strict=True):
            weight.data.copy_(value)

    def state(self, standing: Standing) -> tuple[Any, ...]:
        return self._copy(), [optimiser.state_dict() for optimiser in self._optimisers], *standing

    def resume(self, state: tuple[Any, ...]) -> Standing:
        weights, moments, *standing = state
        self.adopt(weights)
        for optimiser, saved in zip(self._optimisers, moments, strict=True):
            optimiser.load_state_dict(saved)
        return Standing(*standing)

    def runs(self) -> Iterator[tuple[int, int]]:
        """Batches' bounds for ever, cut at other places in each epoch."""
        rng = np.random.default_rng(self._seed)
        while True:
            cuts = range(int(rng.integers(self._batch // 2, self._batch + 1)), self._taught, self._batch)
            bounds = [bound for bound in pairwise([0, *cuts, self._taught]) if bound[0] < bound[1]]
            yield from (bounds[i] for i in rng.permutation(len(bounds)))

    def step(self, start: int, stop: int) -> None:
        """Each peer takes its part of the batch."""
        rank, count, size = self.peers.rank, self.peers.count, stop - start
        start, stop = start + size * rank // count, start + size * (rank + 1) // count
        if start < stop:
            (self._loss(start, stop) * ((stop - start) / size)).backward()
        self.peers.add_gradients(self.weights)
        for optimiser in self._optimisers:
            optimiser.step()
            optimiser.zero_grad()

    @torch.no_grad()
    def validate(self) -> float:
        """Every check draws the same negatives and neighbours. Ties share their ranks."""
        noise, total = torch.Generator(self._words.device).manual_seed(self._seed), 0.0
        starts = range(self._taught, len(self._course), self._batch)
        for start in starts[self.peers.rank :: self.peers.count]:
            stop = min(len(self._course), start + self._batch)
            batch = self._course.batch(start, stop, self.settings.negatives, noise)
            chosen, others, _ = self._scores(batch, noise, training=False)
            ahead = ((others - chosen[:, None]).sign() + 1) / 2
            total += float((1 / (1 + (ahead * batch.fair).sum(1))).sum())
        return self.peers.add(total) / max(1, len(self._course) - self._taught)

    def _loss(self, start: int, stop: int) -> Tensor:
        """Eq. 3, and the regulariser on representations. The optimiser holds the one on weights."""
        batch = self._course.batch(start, stop, self.settings.negatives, self._noise)
        chosen, others, size = self._scores(batch, self._noise, training=True)
        odds = float(np.log(self.settings.negatives))  # against any one candidate
        loss = softplus(odds - chosen).mean() + (softplus(others - odds) * batch.fair).sum(1).mean()
        return loss + self.settings.vector_penalty * size

    def _scores(
        self, batch: Minibatch, noise: torch.Generator, training: bool
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Of the chosen items and of the negatives, and the representations' mean square length."""
        users, by_example = batch.users.unique(return_inverse=True)
        items, places = torch.cat([batch.items, batch.negatives]).unique(return_inverse=True)
        world = World(self._words, self._documents, batch.lists, dice(pool_size(self.settings), noise))
        tastes, vectors = self._network(world, users, items, noise if training else None)
        tastes, vectors, count = rows(tastes, by_example), rows(vectors, places), len(by_example)
        size = tastes.square().sum(1).mean() + vectors.square().sum(1).mean()
        return (tastes * vectors[:count]).sum(1), tastes @ vectors[count:].T, size

    def _slow_down(self) -> None:
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] *= _SLOWER

    def _copy(self) -> list[Tensor]:
        return [weight.detach().clone() for weight in self.weights]
