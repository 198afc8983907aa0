"""A ranker that starts from a prior, and keeps learning from a store of recent examples."""

import numpy as np

from affinet.base.arrays import Array, Growing, Mask, Vectors
from affinet.base.jit import kernel
from affinet.base.random import draw, fraction, stream
from affinet.graph.times import NEVER
from affinet.models.auto import network
from affinet.models.auto.layout import FEATURES, Plan
from affinet.models.auto.network import BATCH, NARROW, ROWS, SIZE, UNIT, WIDE, Examples, layers_of

RATE = 2e-3
DECAY = 0.1
EPOCHS = 6
_KEPT = 4096  # examples, between batches
_DOUBT = 100  # at so many examples, the prior counts as much as what was learned
_CHOSEN = 6  # in one example
_TEMPER = 0.6  # others are sampled by their odds to this power


class Ranker:
    """One thread teaches it while others score: they read a copy that is swapped whole."""

    STATE = (
        "_state",
        "_published",
        "_features",
        "_offsets",
        "_chosen",
        "seen",
        "_steps",
        "_scaled_at",
        "_owed",
        "undated_until",
        "dated",
        "moments",
        "credit",
    )

    def __init__(self, plan: Plan, seed: int) -> None:
        self._mask, self._prior, self._seed = plan.mask, plan.prior, seed
        self._state = Growing(np.float32, (SIZE,))  # the weights, and Adam's two moments
        self._state.grow(3)
        net, rng = layers_of(self._state.array[0]), np.random.default_rng(seed)
        net.first[:] = rng.normal(0, 0.1 / FEATURES**0.5, net.first.shape)
        net.second[:] = rng.normal(0, (2 / WIDE) ** 0.5, (WIDE, NARROW))
        net.linear[:] = plan.prior
        self._published = Growing(np.float32)  # the weights, then the scaling
        self._published.append(np.concatenate([self._state.array[0], np.zeros(FEATURES), plan.mask]))
        self._features = Growing(np.int16, (ROWS, FEATURES))
        self._offsets = Growing(np.float32, (ROWS,))
        self._chosen = Growing(np.int32)
        self.seen = 0  # examples, ever
        self.undated_until = NEVER  # if its examples had no dates: the time that they all share
        self.dated = 0  # events since then
        self.credit = 0.0  # lessons that events have earned
        self.moments = 0  # the distinct timestamps of its lessons
        self._steps = 0
        self._scaled_at = 0
        self._owed = 0  # examples that no step has been taken for

    @property
    def timeless(self) -> bool:
        return self.undated_until != NEVER

    def score(self, features: Vectors) -> Array:
        published = self._published.array
        scores = network.score(published[:SIZE], published[SIZE:].reshape(2, FEATURES), features)
        # What held in a few examples, or on a few dates, may not hold in the next.
        doubt = _DOUBT / (self.seen + 1) + (0 if self.timeless else 1 / max(1, self.moments))
        return (scores + doubt * np.einsum("ij,j->i", features, self._prior)) / (1 + doubt)

    def examples_from(self, features: Vectors, chosen: Mask, number: int) -> Examples:
        """One list of candidates as examples. Its `number` seeds the sample."""
        return _sample(features, self.score(features), chosen, self._seed, number)

    def learn(self, lessons: list[Examples], growing: bool) -> None:
        """Store examples, and take a few steps for each. While it is `growing`, the store drops none."""
        if not lessons:
            return
        new = Examples(*map(np.concatenate, zip(*lessons, strict=True)))
        room = len(new.chosen) if growing else min(len(new.chosen), max(0, _KEPT - len(self._chosen)))
        places = (self.seen + np.arange(room, len(new.chosen))) % _KEPT
        for store, part in zip(self._stores, new, strict=True):
            store.append(part[:room])
            store.array[places] = part[room:]
        self.seen += len(new.chosen)
        self._owed += len(new.chosen)
        if self._owed >= BATCH:
            steps, self._owed = (2 if growing else 4) * self._owed // BATCH, 0
            self._descend(np.full(steps, RATE / (1 if growing or self.seen < _KEPT / 4 else 8)))

    def consolidate(self) -> None:
        """Go over all that is stored at a falling rate, then keep only the latest."""
        if steps := EPOCHS * len(self._chosen) // BATCH:
            self._descend(np.linspace(RATE, 0, steps))
        for store in self._stores:
            store.assign(store.array[-_KEPT:].copy())

    @property
    def _stores(self) -> tuple[Growing, ...]:
        return self._features, self._offsets, self._chosen

    def _descend(self, rates: Array) -> None:
        examples, scaling = Examples(*(store.array for store in self._stores)), self._scaling()
        rng, count = np.random.default_rng((self._seed, self._steps)), len(examples.chosen)
        needed = len(rates) * BATCH
        order = np.concatenate(
            [rng.choice(count, min(count, needed), replace=False) for _ in range(-(-needed // count))]
        )
        network.descend(self._state.array, scaling, examples, order, rates, DECAY, self._steps)
        self._steps += len(rates)
        published = Growing(np.float32)
        published.append(np.concatenate([self._state.array[0], scaling.ravel()]))
        self._published = published

    def _scaling(self) -> Vectors:
        """Standardise again when the examples have doubled, with weights that keep every order."""
        old = self._published.array[SIZE:].reshape(2, FEATURES)
        if self.seen < 2 * self._scaled_at:
            return old
        self._scaled_at, step = self.seen, 1 + len(self._chosen) // 1000
        rows = self._features.array[::step][np.isfinite(self._offsets.array[::step])] / np.float32(UNIT)
        new = np.array([rows.mean(axis=0), self._mask / np.maximum(rows.std(axis=0), 1)], np.float32)
        net, ratio = layers_of(self._state.array[0]), old[1] / np.maximum(new[1], 1e-9)
        if self._steps:
            net.first_bias[:] += ((new[0] - old[0]) * old[1]) @ net.first
            net.first[:] *= ratio[:, None]
        net.linear[:] *= ratio
        return new


@kernel
def _sample(features: Vectors, scores: Array, chosen: Mask, seed: int, number: int) -> Examples:
    """Priority sampling (Duffield, Lund and Thorup) favours hard rivals, and keeps their total unbiased."""
    picks, state = np.flatnonzero(chosen), stream(seed, number)
    count = min(4, -(-len(picks) // _CHOSEN)) if len(picks) < len(chosen) else 0
    found = Examples(
        np.zeros((count, ROWS, FEATURES), np.int16),
        np.full((count, ROWS), -np.inf, np.float32),
        np.zeros(count, np.int32),
    )
    odds, priority = np.exp(_TEMPER * np.maximum(scores - scores.max(), -30)), np.empty(len(scores))
    for example in range(count):
        for i in range(len(scores)):
            state, bits = draw(state)
            priority[i] = 0 if chosen[i] else odds[i] / (1 - fraction(bits))
        own, order = picks[example::count][:_CHOSEN], np.argsort(-priority)
        rivals = min(ROWS - len(own), len(scores) - len(picks))
        found.chosen[example], threshold = len(own), priority[order[rivals]]
        for row in range(len(own) + rivals):
            i = own[row] if row < len(own) else order[row - len(own)]
            found.offsets[example, row] = 0 if row < len(own) else np.log(max(1, threshold / odds[i]))
            for j in range(FEATURES):
                found.features[example, row, j] = np.rint(min(127, max(-127, features[i, j])) * UNIT)
    return found
