"""Minibatch training (section 3.3), stopped early by the MRR of held-out examples (section 3.4)."""

import logging
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from affinet.base.errors import InputError
from affinet.base.work import progress
from affinet.models.graphnet.bags import Bags
from affinet.models.graphnet.course import Course, Minibatch
from affinet.models.graphnet.layers import pool_size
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


class Trainer:
    """Trains `network` and `words` in place. They, the documents and the course are on one device."""

    def __init__(
        self, network: Network, words: Tensor, documents: Bags, course: Course, settings: GraphNet, seed: int
    ) -> None:
        self._network, self._words, self._documents = network, words, documents
        self._course, self._settings, self._seed = course, settings, seed
        self._noise = torch.Generator(words.device).manual_seed(seed)
        self._taught = course.taught
        self._batch = max(1, min(settings.batch, self._taught // _FEWEST_BATCHES))
        self._weights: list[Tensor] = list(network.parameters())
        self._optimisers: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(self._weights, settings.rate, weight_decay=settings.weight_penalty, fused=True)
        ]
        if settings.word_rate and not settings.encoder:
            self._weights.append(words.requires_grad_())
            self._optimisers.append(torch.optim.SparseAdam([words], settings.word_rate))

    def run(self) -> None:
        """End with the weights of the best check."""
        settings = self._settings
        total = min(settings.epochs * self._taught, settings.examples)
        between, runs = min(_BETWEEN_CHECKS * self._batch, self._taught), self.runs()
        best, kept, misses, done = self.validate(), self._copy(), 0, 0
        with progress("Training GraphNet", total) as report:
            while done < total and misses < settings.patience:
                due = min(total, done + between)
                while done < due:
                    start, stop = next(runs)
                    self.step(start, stop)
                    report(done := done + stop - start)
                found, misses = self.validate(), misses + 1
                logger.debug("GraphNet after %d examples: validation MRR %.4f", done, found)
                if found >= best:
                    best, kept, misses = found, self._copy(), 0 if found > best else misses
                else:
                    self._slow_down()
        for weight, value in zip(self._weights, kept, strict=True):
            weight.data.copy_(value)

    def runs(self) -> Iterator[tuple[int, int]]:
        """Batches' bounds for ever, cut at other places in each epoch."""
        rng = np.random.default_rng(self._seed)
        while True:
            cuts = range(int(rng.integers(self._batch // 2, self._batch + 1)), self._taught, self._batch)
            bounds = [bound for bound in pairwise([0, *cuts, self._taught]) if bound[0] < bound[1]]
            yield from (bounds[i] for i in rng.permutation(len(bounds)))

    def step(self, start: int, stop: int) -> Tensor:
        """Eq. 3, and the regulariser on representations. The optimiser holds the one on weights."""
        batch = self._course.batch(start, stop, self._settings.negatives, self._noise)
        chosen, others, size = self._scores(batch, self._noise, training=True)
        odds = float(np.log(self._settings.negatives))  # against any one candidate
        loss = softplus(odds - chosen).mean() + (softplus(others - odds) * batch.fair).sum(1).mean()
        (loss + self._settings.vector_penalty * size).backward()
        for optimiser in self._optimisers:
            optimiser.step()
            optimiser.zero_grad()
        return loss.detach()

    @torch.no_grad()
    def validate(self) -> float:
        """Every check draws the same negatives and neighbours. Ties share their ranks."""
        noise, total = torch.Generator(self._words.device).manual_seed(self._seed), 0.0
        for start in range(self._taught, len(self._course), self._batch):
            stop = min(len(self._course), start + self._batch)
            batch = self._course.batch(start, stop, self._settings.negatives, noise)
            chosen, others, _ = self._scores(batch, noise, training=False)
            ahead = ((others - chosen[:, None]).sign() + 1) / 2
            total += float((1 / (1 + (ahead * batch.fair).sum(1))).sum())
        return total / max(1, len(self._course) - self._taught)

    def _scores(
        self, batch: Minibatch, noise: torch.Generator, training: bool
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Of the chosen items and of the negatives, and the representations' mean square length."""
        users, by_example = batch.users.unique(return_inverse=True)
        items, places = torch.cat([batch.items, batch.negatives]).unique(return_inverse=True)
        world = World(self._words, self._documents, batch.lists, dice(pool_size(self._settings), noise))
        tastes, vectors = self._network(world, users, items, noise if training else None)
        tastes, vectors, count = (
            tastes.index_select(0, by_example),
            vectors.index_select(0, places),
            len(by_example),
        )
        size = tastes.square().sum(1).mean() + vectors.square().sum(1).mean()
        return (tastes * vectors[:count]).sum(1), tastes @ vectors[count:].T, size

    def _slow_down(self) -> None:
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] *= _SLOWER

    def _copy(self) -> list[Tensor]:
        return [weight.detach().clone() for weight in self._weights]
