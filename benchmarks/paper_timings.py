"""The paper's experiments that are timings. Run them on a quiet machine."""

import statistics
from functools import partial

import numpy as np
from common import median_seconds, show
from paper_lab import DOUBAN, LASTFM, REDDIT, interval

from affinet import DGE
from affinet.base.work import available_threads
from affinet.events import read_batch
from affinet.graph.apply import apply
from affinet.graph.eligibility import gate_for
from affinet.graph.graph import Graph
from affinet.graph.nodes import ITEM
from affinet.graph.rules import Rules
from affinet.models.baselines.rmfx import RMFX
from affinet.models.protocol import Context, Query
from affinet.search.index import VectorIndex
from affinet.search.score import Probe
from affinet.search.threshold import SortedLists

QUERIES = 200


def threads(lab):
    """Figure 3: the speed-up of a fit, and whether lock-free training loses recall."""
    counts, rows = [count for count in (1, 2, 4, 8) if count <= available_threads()], []
    lab.evaluate(None, LASTFM, [DGE(walks=1)], threads=counts[-1])  # compiles the kernels
    for task in (LASTFM, DOUBAN):
        seconds = {}
        for count in counts:
            reports = [
                lab.evaluate(None, task, ["dge"], threads=count, seed=seed) for seed in range(lab.seeds)
            ]
            runs = [report["models"]["dge"] for report in reports]
            seconds[count] = statistics.median(run["speed"]["fit_s"] for run in runs)
            recall = {
                key: statistics.mean(run["metrics"]["recall"][key] for run in runs)
                for key in ("value", "low", "high")
            }
            row = {"data": task.data, "threads": count, "fit s": f"{seconds[count]:.1f}"}
            rows.append(row | {"speed-up": f"{seconds[1] / seconds[count]:.2f}", "R@10": interval(recall)})
    show(f"Figure 3: DGE with more threads, over {lab.seeds} seeds", rows)


def search(lab):
    """Figure 6: the time to rank items, without ids or reasons. DGE's three methods share one fit."""
    rows = []
    for task in (LASTFM, DOUBAN, REDDIT):
        searcher = _Searcher(lab, task)
        for k in (1, 5, 10, 20):
            queries = [Query(ITEM, gate, k) for gate in searcher.gates]
            times = {
                f"{name} ms": f"{1e3 * median_seconds(method, queries):.3f}"
                for name, method in searcher.methods.items()
            }
            examined, same = np.mean([searcher.audit(query) for query in queries], axis=0)
            checks = {"examined": f"{examined:.1%}", "same answers": f"{same:.0%}"}
            rows.append({"data": task.data, "items": f"{len(searcher.items):,}", "k": k} | times | checks)
    show(f"Figure 6: top-k items, the median of {QUERIES} users", rows)


class _Searcher:
    def __init__(self, lab, task):
        graph = Graph(Rules())
        change = apply(graph, read_batch(**lab.tables(task)), history=True)
        self._dge, rmfx = (settings.build(Context(graph, 0, lab.threads)) for settings in (DGE(), RMFX()))
        for model in (self._dge, rmfx):
            model.absorb(change, learn=True)
            model.study(change, learn=True)
        self.items, self._vectors = graph.nodes.members(ITEM), self._dge.closeness()
        self._lists = SortedLists(self._vectors, graph.nodes.records, self.items)
        self._index = VectorIndex(graph.nodes, self._vectors.shape[1])
        self._index.refresh(self._vectors, self.items)
        users = np.random.default_rng(0).permutation(np.unique(graph.interactions.records["source"]))
        self.gates = [gate_for(graph, int(user), ITEM, graph.clock) for user in users[:QUERIES]]
        self.methods = {
            "threshold": self._threshold,
            "brute force": partial(self._scan, among=self.items),
            "8-bit scan": self._scan,
            "rmfx": rmfx.rank,
        }

    def audit(self, query):
        """The share of the items that the threshold algorithm scores, and whether it agrees with the scan."""
        same = np.array_equal(self._threshold(query).nodes, self._scan(query).nodes)
        return self._lists.examined / len(self.items), same

    def _probe(self, query):
        return Probe(self._vectors[query.gate.user], self._dge._decay, query.gate.at, False)

    def _threshold(self, query):
        return self._lists.top(self._probe(query), self._vectors, query.gate, query.n)

    def _scan(self, query, among=None):
        return self._index.top(self._probe(query), self._vectors, ITEM, query.gate, query.n, among)
