"""Training on several threads (DGE section 4.2.3). Rows that all of them write would bounce between caches.

So each thread trains copies of the busiest rows, and now and then merges what it learned. The rest are
shared, without locks. With negative sampling all are shared: merged copies learn measurably less.
"""

import threading

import numpy as np

from affinet.base.arrays import Growing, Nodes, Vectors
from affinet.base.jit import kernel, summing
from affinet.models.embedding.skipgram import Objective, train

_TOP = 64  # inner nodes of the tree, which every token writes
_COPIES_BYTES = 1 << 28  # all rows are copied if every thread's copies fit in this
_ROUND = 4  # tokens for each node, between merges of all rows
_ROUNDS = 24  # the fewest such merges for each thread


class _Copy:
    def __init__(self, shared: Vectors) -> None:
        aligned = Growing(np.float32, shared.shape[1:])
        aligned.append(shared)
        self.rows, self._base, self._shared = aligned.array, aligned.array.copy(), shared

    def merge(self) -> None:
        merge(self._shared, self._base, self.rows)


class _Hand:
    """What one thread trains."""

    def __init__(self, inputs: Vectors, objective: Objective, whole: bool) -> None:
        self.tokens = 0
        if whole:
            self.copies = [_Copy(inputs), _Copy(objective.outputs)]
            inputs, outputs = (copy.rows for copy in self.copies)
            self.arrays = inputs, objective._replace(outputs=outputs), outputs[:0]
        else:
            self.copies = [_Copy(objective.outputs[:_TOP])]
            self.arrays = inputs, objective, self.copies[0].rows


class Crew:
    """Trains one network. `tokens` is the work to come, or 0 if others write its inputs meanwhile."""

    def __init__(
        self, inputs: Vectors, objective: Objective, window: int, seed: int, threads: int, tokens: int
    ) -> None:
        self._inputs, self._objective, self._window, self._seed = inputs, objective, window, seed
        self._shared = threads == 1 or objective.negatives
        fits = 2 * threads * (inputs.nbytes + objective.outputs.nbytes) <= _COPIES_BYTES
        self._whole = fits and tokens >= _ROUNDS * _ROUND * threads * len(inputs)
        self._hands: dict[int, _Hand] = {}
        self._merging = threading.Lock()

    def train(self, walks: Nodes, rate: float, first: int) -> None:
        """Any number of threads may call this at once."""
        if self._shared:
            top = self._objective.outputs[:0]
            train(walks, self._inputs, self._objective, top, self._window, rate, self._seed, first)
            return
        if (hand := self._hands.get(threading.get_ident())) is None:
            with self._merging:
                hand = self._hands[threading.get_ident()] = _Hand(self._inputs, self._objective, self._whole)
                hand.tokens = (
                    self._whole * _ROUND * len(self._inputs) // len(self._hands)
                )  # so they take turns
        train(walks, *hand.arrays, self._window, rate, self._seed, first)
        hand.tokens += walks.size
        if hand.tokens >= self._whole * _ROUND * len(self._inputs):
            self._merge(hand)

    def finish(self) -> None:
        for hand in self._hands.values():
            self._merge(hand)

    def _merge(self, hand: _Hand) -> None:
        with self._merging:
            for copy in hand.copies:
                copy.merge()
        hand.tokens = 0


@kernel
def merge(shared: Vectors, base: Vectors, own: Vectors) -> None:
    """`shared` and `own` both grew out of `base`. All three end as their merger."""
    for row in range(len(shared)):
        _merge_row(shared, base, own, row)


@summing
def _merge_row(shared: Vectors, base: Vectors, own: Vectors, row: int) -> None:
    """Adasum (Maleki et al., 2021): two moves add up where they differ, and average where they agree."""
    theirs = mine = both = np.float32(0)
    for i in range(shared.shape[1]):
        one, other = shared[row, i] - base[row, i], own[row, i] - base[row, i]
        theirs, mine, both = theirs + one * one, mine + other * other, both + one * other
    keep, take = np.float32(1 - both / (2 * theirs + 1e-30)), np.float32(1 - both / (2 * mine + 1e-30))
    for i in range(shared.shape[1]):
        start = base[row, i]
        merged = start + keep * (shared[row, i] - start) + take * (own[row, i] - start)
        shared[row, i] = base[row, i] = own[row, i] = merged
