"""Flattens vectors to a plane with t-SNE (van der Maaten and Hinton, 2008), and finds the groups there.

Both compare every pair, so they suit a sample of a few thousand at most.
"""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.linalg import orthogonal_procrustes
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from affinet.base.arrays import Array, Nodes, Vectors
from affinet.base.jit import kernel, summing

MOST_GROUPS = 8
_NEIGHBOURS = 30
_GATHERING_STEPS, _SETTLING_STEPS, _SPACING_STEPS = 120, 250, 50
_EXAGGERATION = 8.0
_NEARLY = 0.05
_ROOM = 0.56  # the gap between points, as a share of what an even spread would give
_SPREAD = 30.0  # about the width at which a layout settles


def flatten(vectors: Vectors, earlier: Array) -> Array:
    """A place for each unit vector, within [0, 1] on both axes.

    `earlier` holds places from the last layout, or NaN. Starting from them keeps the picture steady.
    """
    if len(vectors) < 3:
        return np.array([[0.3, 0.5], [0.7, 0.5]])[: len(vectors)]
    similar = vectors @ vectors.T
    neighbours, pulls = _affinities(similar)
    placed = ~np.isnan(earlier[:, 0])
    random = np.random.default_rng(0)
    if placed.mean() > 0.7:
        closest = np.where(placed, np.arange(len(placed)), np.where(placed, similar, -np.inf).argmax(axis=1))
        start, gathering = (earlier[closest] - 0.5) * _SPREAD, 0
    else:
        axes = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)[0]
        start, gathering = 0.01 * np.resize(axes.T, (2, len(vectors))).T, _GATHERING_STEPS
    places = np.ascontiguousarray(start.T, np.float32)
    for steps, strength, momentum in ((gathering, _EXAGGERATION, 0.5), (_SETTLING_STEPS, 1.5, 0.8)):
        places += random.normal(0, 1e-3, places.shape)  # Points that coincide would never part.
        _descend(places, neighbours, pulls, steps, strength, momentum)
    flat = places.T - places.mean(axis=1, dtype=np.float64)
    flat = flat @ orthogonal_procrustes(flat, start)[0]  # undoes any turn that it took
    return _framed(flat, least=np.ptp(flat, axis=0).max() + 1e-9)


def spaced(places: Array) -> Array:
    """The same picture, with points nudged apart until each can be seen and clicked."""
    places = _framed(places, least=0.5) + np.random.default_rng(0).normal(0, 1e-6, places.shape)
    gap = _ROOM / np.sqrt(max(len(places), 200))
    for _ in range(_SPACING_STEPS):
        first, second = KDTree(places).query_pairs(gap, output_type="ndarray").T
        apart = places[first] - places[second]
        distance = np.linalg.norm(apart, axis=1, keepdims=True).clip(1e-9)
        push, moves = apart * (gap / distance - 1) / 3, np.zeros_like(places)
        np.add.at(moves, first, push)
        np.add.at(moves, second, -push)
        places += moves / np.maximum(1, np.linalg.norm(moves, axis=1, keepdims=True) / (gap / 2))
    return _framed(places, least=1)


def groups(places: Array) -> Nodes:
    """Each place's group, from 0: the finest cut of Ward's tree whose silhouette is nearly the best."""
    if len(places) < 2 * MOST_GROUPS:
        return np.zeros(len(places), np.int32)
    tree, distances = linkage(places, "ward"), cdist(places, places)
    cuts = [fcluster(tree, count, "maxclust") - 1 for count in range(MOST_GROUPS, 1, -1)]
    merits = np.array([_silhouette(distances, cut) for cut in cuts])
    return cuts[np.argmax(merits >= merits.max() - _NEARLY)]


def _framed(places: Array, least: float) -> Array:
    """Centre in the unit square, and scale each axis to fill it, as if it spanned at least `least`."""
    low, high = places.min(axis=0), places.max(axis=0)
    return 0.5 + (places - (low + high) / 2) / np.maximum(high - low, least)


def _silhouette(distances: Array, cut: Nodes) -> float:
    member = np.eye(cut.max() + 1, dtype=np.bool_)[cut]
    means = distances @ member / np.maximum(member.sum(axis=0) - member, 1)
    within, between = means[member], np.where(member, distances.max(), means).min(axis=1)
    return float(((between - within) / np.maximum(np.maximum(within, between), 1e-9)).mean())


def _affinities(similar: Array) -> tuple[Array, Array]:
    """Each point's nearest others, and how hard each pulls. The pulls fall off by rank, and sum to 1."""
    count = min(_NEIGHBOURS, max(2, len(similar) // 4))
    apart = np.where(np.eye(len(similar), dtype=np.bool_), np.inf, -similar)
    neighbours = np.ascontiguousarray(np.argsort(apart, axis=1)[:, :count])
    pulls = np.exp(-2 * np.arange(count) / count)
    return neighbours, pulls / (pulls.sum() * len(similar))


@summing
def _push(xs: Array, ys: Array, x: np.float32, y: np.float32) -> tuple[np.float32, np.float32, np.float32]:
    """What all points do to one: the repulsion, and the sum of Student's t."""
    along = across = total = np.float32(0)
    for other in range(len(xs)):
        dx, dy = x - xs[other], y - ys[other]
        near = np.float32(1) / (np.float32(1) + dx * dx + dy * dy)
        along, across, total = along + near * near * dx, across + near * near * dy, total + near
    return along, across, total


@kernel
def _descend(
    places: Array, neighbours: Array, pulls: Array, steps: int, strength: float, momentum: float
) -> None:
    """Gradient descent with momentum, on a row of x and a row of y. Pulls outweigh pushes by `strength`."""
    xs, ys, size = places[0], places[1], places.shape[1]
    speed, pushes, rate = np.zeros((2, size)), np.zeros((2, size)), 0.5 * size
    for _ in range(steps):
        total = 0.0
        for one in range(size):
            pushes[0, one], pushes[1, one], near = _push(xs, ys, xs[one], ys[one])
            total += float(near) - 1
            for rank in range(len(pulls)):
                other = neighbours[one, rank]
                dx, dy = xs[one] - xs[other], ys[one] - ys[other]
                pull = rate * pulls[rank] / (2 + 2 * (dx * dx + dy * dy))  # half at each end
                speed[0, one], speed[1, one] = speed[0, one] - pull * dx, speed[1, one] - pull * dy
                speed[0, other], speed[1, other] = speed[0, other] + pull * dx, speed[1, other] + pull * dy
        for axis in range(2):
            for one in range(size):
                speed[axis, one] += rate / strength * pushes[axis, one] / max(total, 1e-9)
                places[axis, one] += speed[axis, one]
                speed[axis, one] *= momentum
