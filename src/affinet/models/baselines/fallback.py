"""Ranks what a model knows something about first, and fills the list with what is trending."""

import numpy as np

from affinet.base.arrays import Array, Nodes, Vectors
from affinet.base.jit import kernel
from affinet.models.heat import Heat
from affinet.models.protocol import Query
from affinet.search.best import Ranking, top
from affinet.search.score import dot


def filled(found: Ranking, heat: Heat, query: Query) -> Ranking:
    """If `found` is short, it must hold all that the model can rank. The rest score below it."""
    if len(found.nodes) >= query.n:
        return found
    hot = heat.rank(query)
    if not len(found.nodes):
        return hot
    rest = np.flatnonzero(~np.isin(hot.nodes, found.nodes))[: query.n - len(found.nodes)]
    scores = hot.scores[rest] - hot.scores[rest[:1]] + found.scores[-1] - 1
    return Ranking(np.append(found.nodes, hot.nodes[rest]), np.append(found.scores, scores))


def by_product(taste: Vectors, vectors: Vectors, rows: Nodes, nodes: Nodes, query: Query) -> Ranking:
    """The best `nodes`, whose vectors stand at `rows`. A row of zeros is left out: it is no opinion."""
    products = _products(taste, vectors, rows)
    known = products != 0
    return top(nodes[known], products[known], query.gate, query.n)


@kernel
def _products(taste: Vectors, vectors: Vectors, rows: Nodes) -> Array:
    found = np.empty(len(rows))
    for i, row in enumerate(rows):
        found[i] = dot(taste, vectors[row])
    return found
