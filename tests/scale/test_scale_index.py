"""The large index, switched on early, against the exact scan."""

import subprocess
import sys
import threading

import numpy as np
import pyarrow as pa
import pytest
from scale_support import generated

from affinet import DGE, Recommender
from affinet.base.arrays import NO_NODES, NONE
from affinet.events import SECOND, read_batch
from affinet.graph.apply import apply
from affinet.graph.eligibility import gate_for
from affinet.graph.graph import Graph
from affinet.graph.nodes import ITEM
from affinet.graph.rules import Rules
from affinet.search import cells, large
from affinet.search.index import VectorIndex
from affinet.search.scan import Scan
from affinet.search.score import Probe

START, WIDTH, USERS, ITEMS = 1_700_000_000, 32, 100, 30_000


@pytest.fixture(autouse=True)
def _early(monkeypatch):
    monkeypatch.setattr(large, "LEAST", 1000)
    monkeypatch.setattr(large, "_YOUNG_BYTES", WIDTH * ITEMS // 4)


def finish_builds():
    for thread in threading.enumerate():
        if thread.name == "affinet-index":
            thread.join()


class World:
    """Clustered vectors of varied lengths, whose dates are in no order."""

    def __init__(self, cosine=False, spread=0.5):
        self.graph, self.rng, self.cosine = Graph(Rules()), np.random.default_rng(0), cosine
        self._centres, self._spread = self.rng.normal(size=(40, WIDTH)), spread
        self.index, self._exact = (
            VectorIndex(self.graph.nodes, WIDTH, method) for method in ("auto", "scan")
        )
        self.vectors = np.empty((0, WIDTH), np.float32)
        self._apply(follows=[{"user_id": user, "target_id": (user + 1) % USERS} for user in range(USERS)])
        self.add(ITEMS)

    def add(self, count):
        ids = len(self.vectors) + np.arange(count)
        tags = np.where(ids % 1500 == 0, "rare", np.where(ids % 5 == 0, "common", "plain"))
        times = START + self.rng.integers(100_000, size=count)
        self._apply(items=pa.table({"item_id": ids, "timestamp": times, "tags": tags}))

    def move(self, nodes, vectors):
        self.vectors[nodes] = vectors
        for index in (self.index, self._exact):
            index.refresh(self.vectors, np.asarray(nodes, np.int32))

    def draw(self, count):
        centres = self._centres[self.rng.integers(40, size=count)]
        return self.rng.normal(centres, self._spread) * self.rng.lognormal(0, 0.2, (count, 1))

    def ask(self, index, user, decay=0.0, exclude=NO_NODES, tags=(), n=10):
        gate = gate_for(self.graph, NONE, ITEM, (START + 100_000) * SECOND, exclude, tags)
        return index.top(Probe(self.vectors[user], decay, gate.at, self.cosine), self.vectors, ITEM, gate, n)

    def build(self):
        for _ in range(large.PATIENCE + 1):
            self.ask(self.index, 0)
        finish_builds()
        return self

    def recall(self, best_excluded=0, **request):
        hits = []
        for user in range(USERS):
            if best_excluded:
                request["exclude"] = self.ask(self._exact, user, n=best_excluded).nodes
            found, true = (self.ask(index, user, **request).nodes for index in (self.index, self._exact))
            assert len(set(found)) == len(true)
            hits += np.isin(true, found).tolist()
        return np.mean(hits)

    def _apply(self, **tables):
        nodes = apply(self.graph, read_batch(**tables), history=True).active
        self.vectors = np.vstack([self.vectors, np.zeros((len(nodes), WIDTH), np.float32)])
        self.move(nodes, self.draw(len(nodes)))


@pytest.mark.parametrize("cosine", [False, True])
def test_recall_holds_under_churn_freshness_and_filters(cosine, monkeypatch):
    world, scans, scan = World(cosine).build(), [], Scan.top
    monkeypatch.setattr(Scan, "top", lambda *arguments: scans.append(1) or scan(*arguments))
    everything = world.graph.nodes.members(ITEM).copy()
    world.move(everything, world.vectors[everything] + world.rng.normal(0, 0.03, (ITEMS, WIDTH)))
    world.move(everything[::10], world.draw(ITEMS // 10))
    world.add(2000)
    decays = [] if cosine else [{"decay": decay} for decay in (1e-12, 1e-10, 1e-8)]
    for request in [{}, {"tags": ["common"]}, {"best_excluded": 400}, *decays]:
        scans.clear()
        assert world.recall(**request) >= 0.95, request
        assert len(scans) < USERS * (1.2 + ("best_excluded" in request)), "the index left it to the scan"
    assert world.recall(tags=["rare"]) == world.recall(n=1000) == 1
    assert world.index.builds == 1


def test_changes_during_a_rebuild_are_found_before_and_after_it(monkeypatch):
    world, go, build = World().build(), threading.Event(), cells.Cells.__init__
    monkeypatch.setattr(cells.Cells, "__init__", lambda *arguments: go.wait() and build(*arguments))
    monkeypatch.setattr(large, "STALE_BYTES", 100 * WIDTH)
    try:
        world.add(100)
        for _ in range(large.PATIENCE + 1):
            world.ask(world.index, 0)
        world.move([5000], 3 * world.vectors[7])
        assert (world.ask(world.index, 7).nodes[0], world.index.builds) == (5000, 1)
    finally:
        go.set()
        finish_builds()
    assert (world.ask(world.index, 7).nodes[0], world.index.builds) == (5000, 2)


def test_cosines_need_no_scan_when_all_vectors_lean_one_way(monkeypatch):
    world, scans, scan = World(cosine=True), [], Scan.top
    everything = np.arange(len(world.vectors))
    world.move(everything, (world.vectors + 2) * (everything % 50 != 49)[:, None])
    world.move(everything[:USERS], world.draw(USERS) + 2)
    world.build()
    monkeypatch.setattr(Scan, "top", lambda *arguments: scans.append(1) or scan(*arguments))
    assert world.recall() >= 0.95
    assert len(scans) < 1.2 * USERS, "the index left it to the scan"


def test_vectors_with_no_clusters_lose_no_recall():
    assert World(spread=100).build().recall() >= 0.95


def test_a_failed_build_leaves_the_exact_scan(monkeypatch, caplog):
    monkeypatch.setattr(cells.Cells, "__init__", lambda *_: bytearray(1 << 62))
    assert World().build().recall() == 1
    finish_builds()
    assert caplog.text.count("Could not build the large index") == 1


def test_a_recommender_moves_to_it_by_itself():
    tables = generated(40_000)
    rec, exact = (
        Recommender(DGE(dimensions=16, walks=2, length=10, search=search), threads=1).fit(**tables)
        for search in ("auto", "scan")
    )
    gone = [rec.recommend(f"u{user}")[0].id for user in range(20)]
    finish_builds()
    for one in (rec, exact):
        one.update(actions=[{"action": "delete_item", "target_id": item} for item in gone])
    found, true = (
        {(user, item.id) for user in range(100) for item in one.recommend(f"u{user}")} for one in (rec, exact)
    )
    assert rec._engine.model._index.builds == 1
    assert len(found) == 1000
    assert len(found & true) >= 950
    assert {item for _, item in found}.isdisjoint(gone)


def test_small_data_never_loads_faiss():
    program = """
import sys, affinet
rec = affinet.Recommender("dge").fit([{"user_id": i % 5, "item_id": i % 23} for i in range(50)])
assert all(rec.recommend(1) for _ in range(50)) and "faiss" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
