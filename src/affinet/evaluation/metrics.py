"""Metrics from ranks, with bootstrap intervals. Each case has one right answer, and rank 0 is a miss."""

from collections.abc import Callable, Sequence

import numpy as np

from affinet.base.arrays import Array, Mask

RESAMPLES = 1000
_GROUPS = 2000  # beyond this many users, random groups of them are resampled, which bounds the memory
GAINS: dict[str, Callable[[Array], Array]] = {
    "recall": np.ones_like,  # DGE Eq. 23
    "arhr": np.reciprocal,  # DGE Eq. 24: as mrr, but each user counts once
    "mrr": np.reciprocal,
    "ndcg": lambda ranks: 1 / np.log2(1 + ranks),
}


def gains(metric: str, ranks: Array, k: int) -> Array:
    return np.where((ranks > 0) & (ranks <= k), GAINS[metric](np.maximum(ranks, 1.0)), 0)


class Averager:
    """Resamples users rather than cases, since one user's cases are alike. All models share the resamples."""

    def __init__(self, users: Sequence[str], seed: int) -> None:
        numbers: dict[str, int] = {}
        self._users = np.array([numbers.setdefault(user, len(numbers)) for user in users])
        rng, count = np.random.default_rng(seed), min(len(numbers), _GROUPS)
        self._groups = (rng.permutation(len(numbers)) % count)[self._users]
        draws = rng.integers(count, size=(RESAMPLES, count))
        self._times_drawn = np.array([np.bincount(row, minlength=count) for row in draws], np.float32)

    def weights(self, metric: str, among: Mask | None = None) -> Array:
        """Each case's share in a metric's mean."""
        weights = np.ones(len(self._users)) if among is None else among.astype(float)
        if metric == "arhr":
            weights /= np.maximum(1, np.bincount(self._users, weights))[self._users]
        return weights / weights.sum()

    def estimate(self, metric: str, values: Array, among: Mask | None = None) -> dict[str, float]:
        """The mean of some cases' values, and its 95% interval."""
        weights = self.weights(metric, among)
        sums = np.array([np.bincount(self._groups, part) for part in (weights * values, weights)], np.float32)
        above, under = self._times_drawn @ sums[0], self._times_drawn @ sums[1]
        means = np.sort(above[under > 0] / under[under > 0])
        low, high = means[int(0.025 * len(means))], means[-1 - int(0.025 * len(means))]
        value = float(np.average(values, weights=weights))
        return {"value": value, "low": min(value, float(low)), "high": max(value, float(high))}

    def curve(self, metric: str, ranks: Array, depth: int) -> list[float]:
        """The metric at K from 1 to `depth`."""
        parts = self.weights(metric) * gains(metric, ranks, depth)
        return np.bincount(ranks, parts, minlength=depth + 1)[1:].cumsum().tolist()
