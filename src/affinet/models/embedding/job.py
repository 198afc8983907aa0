"""The walks of one bout of learning, in numbered pieces. Any process can train it from its arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from affinet.base.arrays import NONE, Array, Mask, Nodes, Vectors, distinct
from affinet.base.ragged import Rows
from affinet.base.work import spread
from affinet.models.embedding.crew import Crew
from affinet.models.embedding.skipgram import Objective
from affinet.models.embedding.walks import Gait, first_visits, walk


class Walker(NamedTuple):
    """All that decides one network's walks."""

    table: Rows
    records: Array
    gait: Gait
    starts: Nodes
    seed: int
    length: int

    def block(self, first: int, count: int) -> Nodes:
        block = np.empty((count, self.length), np.int32)
        walk(self.table, self.records, self.gait, self.starts, self.seed, first, block)
        return block


class Tie(NamedTuple):
    """What joins several networks."""

    weights: list[float]
    placed: list[Mask]
    strength: float

    def blend(self, inputs: Sequence[Vectors], nodes: Nodes, rate: float) -> Vectors:
        """Blend each node over the networks that have it (Eq. 18), and step along Eq. 20's gradient."""
        shares = np.array(self.weights, np.float32)[:, None] * np.array([has[nodes] for has in self.placed])
        shares = (shares / np.maximum(shares.sum(axis=0), 1e-30))[:, :, None]
        rows = np.array([table[nodes] for table in inputs])
        blend = (shares * rows).sum(axis=0)
        if step := rate * self.strength:
            for table, move in zip(inputs, min(1, 2 * step) * shares * (blend - rows), strict=True):
                table[nodes] += move
        return blend


@dataclass(frozen=True)
class Job:
    """Training writes `inputs` and the objective's outputs, and only reads the rest."""

    inputs: list[Vectors]  # by network
    objective: Objective
    walkers: dict[int, Walker]  # by network, for those with somewhere to start
    tie: Tie | None
    window: int
    first: int  # the number of the first walk
    walks: int
    size: int  # walks in a piece
    rate: float
    falling: bool  # the rate, to 0 after the last piece

    @property
    def pieces(self) -> int:
        return -(-self.walks // self.size)

    def train(self, pieces: range, threads: int, visited: Mask) -> list[Nodes]:
        """Return the nodes that the walks met and `visited` lacked, and mark them there."""
        met: list[Nodes] = []
        walks = min(self.walks, len(pieces) * self.size)
        crews = {number: self._crew(number, min(threads, len(pieces)), walks) for number in self.walkers}

        def work(turn: int) -> None:
            piece = pieces[turn]
            rate = self.rate * (1 - piece / self.pieces) if self.falling else self.rate
            first = self.first + piece * self.size
            for number, walker in self.walkers.items():
                block = walker.block(first, min(self.size, self.walks - piece * self.size))
                crews[number].train(block, rate, first)
                if len(new := first_visits(block, visited)):
                    met.append(new)
                if self.tie:
                    self.tie.blend(self.inputs, distinct(block[block != NONE]), rate)

        spread(work, len(pieces), threads, "Training")
        for crew in crews.values():
            crew.finish()
        return met

    def _crew(self, number: int, threads: int, walks: int) -> Crew:
        walker = self.walkers[number]
        tokens = 0 if self.tie else walks * walker.length
        return Crew(self.inputs[number], self.objective, self.window, walker.seed, threads, tokens)
