"""Builds the parts below a model from a few rows, and reads them back by id."""

import numpy as np

from affinet.base.arrays import NO_NODES
from affinet.events import read_batch
from affinet.graph.apply import apply
from affinet.graph.graph import Graph
from affinet.graph.nodes import ITEM, USER
from affinet.graph.rules import Rules
from affinet.models.embedding.semantics import Semantics
from affinet.models.embedding.transitions import Source, Transitions
from affinet.models.embedding.walks import walk


def follows(*pairs):
    return [{"user_id": user, "target_id": target} for user, target in pairs]


def likes(*triples):
    return [{"user_id": user, "item_id": item, "weight": weight} for user, item, weight in triples]


class Net:
    """Users' ids are in lower case, and items' in upper."""

    def __init__(self, neighbours=10, weighted=True, **tables):
        self.graph, self.weighted = Graph(Rules()), weighted
        self.semantics, self.transitions = Semantics(self.graph, neighbours), Transitions()
        self.add(**tables)

    def add(self, **tables):
        change = apply(self.graph, read_batch(**tables), history=False)
        active = np.union1d(change.active, self.semantics.absorb(change.described, change.deleted))
        source = Source(self.graph.view(), self.semantics.similar, NO_NODES, self.weighted)
        self.transitions.refresh(source, active, change.weakened, threads=1)

    def node(self, id_):
        return int(self.graph.nodes.find([id_], ITEM if id_.isupper() else USER)[0])

    def names(self, nodes):
        return self.graph.nodes.ids(np.asarray(nodes)).to_text()

    def block(self, id_, block):
        entries = self._row(self.transitions.rows, 2 * self.node(id_) + block)
        return dict(zip(self.names(entries["target"]), entries["weight"].tolist(), strict=True))

    def similar(self, id_):
        links = self._row(self.semantics.similar, self.node(id_))
        return dict(zip(self.names(links["node"]), links["weight"].tolist(), strict=True))

    def walks(self, start, gait, length, count=40_000, first=0):
        out, starts = np.empty((count, length), np.int32), np.array([self.node(start)], np.int32)
        walk(self.transitions.rows, self.graph.nodes.records, gait, starts, 1, first, out)
        return out

    def frequencies(self, nodes):
        found, counts = np.unique(nodes, return_counts=True)
        return dict(zip(self.names(found), counts / len(nodes), strict=True))

    @staticmethod
    def _row(rows, row):
        start, size, _ = rows.heads[row].item()
        return rows.pool[start : start + size]
