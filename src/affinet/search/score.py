"""The score that every search method ranks by (DGE Eq. 15 and 17)."""

from typing import NamedTuple

import numpy as np

from affinet.base.arrays import Array, Nodes, Vectors
from affinet.base.jit import inline, kernel, summing, wide
from affinet.graph.nodes import born


class Probe(NamedTuple):
    """A node scores `vector . its vector - decay * its age`, or by the cosine."""

    vector: Vectors  # of length 1 for a cosine
    decay: float  # for each microsecond; never negative
    at: int
    cosine: bool


@summing
def dot(left: Vectors, right: Vectors) -> float:
    total = np.float32(0)
    for i in range(len(left)):
        total += left[i] * right[i]
    return np.float64(total)


@inline
def staleness(probe: Probe, time: int) -> float:
    """Kept apart from the vectors, in float64: a float32 coordinate cannot tell this minute from the last."""
    return probe.decay * max(0, probe.at - time)


@inline
def score(probe: Probe, vectors: Vectors, records: Array, node: int) -> float:
    product = dot(probe.vector, vectors[node])
    if probe.cosine and product:
        product /= np.sqrt(dot(vectors[node], vectors[node]))
    return product - staleness(probe, born(records, node))


@kernel
def scores(probe: Probe, vectors: Vectors, records: Array, nodes: Nodes) -> Array:
    found = np.empty(len(nodes))
    for i, node in enumerate(nodes):
        found[i] = score(probe, vectors, records, wide(node))
    return found
