"""A low `budget` makes a small graph count as large."""

import numpy as np
import pytest
from scale_support import generated

from affinet import DGE, Auto, Recommender
from affinet.base import arrays
from affinet.models.auto.ranker import Ranker

TABLES = generated(12_000)
NODES = 100 + len(TABLES["items"])
QUICK = {"dimensions": 16, "length": 10, "freshness": 0}


def fitted(model):
    return Recommender(model, threads=1).fit(**TABLES)


@pytest.mark.parametrize(
    ("settings", "walks"),
    [({}, 30), ({"budget": 1400}, 3), ({"budget": 10}, 1), ({"budget": 10, "walks": 4}, 4)],
)
def test_walks_thin_out_past_the_budget_unless_they_are_set(settings, walks):
    assert fitted(DGE(**QUICK, **settings))._engine.model._embedding._walked == walks * NODES


def test_a_budget_that_is_not_exceeded_changes_nothing():
    exact, ample = (fitted(DGE(**QUICK, budget=budget)) for budget in (14_000, 10**9))
    assert np.array_equal(exact.embeddings("items")[1], ample.embeddings("items")[1])


def test_side_tables_are_bounded_but_the_graph_is_whole():
    rec = fitted(Auto(lessons=100, dimensions=16, budget=200))
    background = rec._engine.model._background
    known = background.knowledge(1)
    assert known.text.terms.heads["size"][[0, -1]].astype(bool).tolist() == [False, True]  # oldest, newest
    assert np.count_nonzero(known.factors.rows) in range(101, 301)
    assert background.embedding._space.networks[0].transitions.rows.heads["size"].max() <= 2 * 64
    assert rec.embeddings("items")[1].any(axis=1).all()
    assert rec.embeddings("items")[1].shape[1] == 16
    seen = {event["item_id"] for event in rec.history("u1")}
    assert {found.id for found in rec.recommend("u1", NODES, at="2012-01-01")}.isdisjoint(seen)
    rec.update([{"user_id": "u1", "item_id": item} for item in ("p0", "new") * 40])
    assert len(rec.recommend("u2")) == len(rec.similar_items("p0")) == 10


def test_far_past_the_budget_a_request_weighs_fewer_candidates_and_still_fills_its_list(monkeypatch):
    sizes, score = [], Ranker.score
    monkeypatch.setattr(Ranker, "score", lambda self, rows: sizes.append(len(rows)) or score(self, rows))
    near, far = (fitted(Auto(lessons=0, dimensions=16, budget=budget)) for budget in (4000, 3000))
    assert len(near.recommend("u1")) == len(far.recommend("u1")) == 10
    assert sizes[1] < 0.75 * sizes[0]
    assert len(far.recommend("u1", 500)) == 500


@pytest.mark.parametrize("model", [Auto(lessons=300, budget=1000), DGE(**QUICK, budget=5000)])
def test_communities_are_still_found(model):
    rec, authors = fitted(model), TABLES["items"]["author_id"].to_pylist()
    own = [
        int(authors[int(found.id[1:])][1:]) // 20 == user // 20
        for user in range(100)
        for found in rec.recommend(f"u{user}")
    ]
    assert np.mean(own) > 0.6  # by chance, 0.2


def test_a_batch_taken_in_stretches_gives_the_same_graph(monkeypatch):
    events = TABLES["interactions"].take(np.random.default_rng(0).permutation(12_000))
    events = events.append_column("weight", [np.arange(12_000) % 3])
    whole = Recommender("trending").fit(events)
    monkeypatch.setattr(arrays.stretches, "__defaults__", (700,))
    parted = Recommender("trending").fit(events)
    assert parted.recommend("u1", 500) == whole.recommend("u1", 500)
    assert parted.history("u1") == whole.history("u1")
    assert np.array_equal(parted._engine.graph.nodes.records, whole._engine.graph.nodes.records)
