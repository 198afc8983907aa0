import numpy as np
import pytest
from baseline_support import Bench, chose
from communities import act, communities
from scipy.stats import chisquare

from affinet import Recommender
from affinet.base.arrays import NONE
from affinet.graph.edges import IN, OUT
from affinet.graph.nodes import DELETED, ITEM, USER
from affinet.models.baselines.reservoir import Reservoir
from affinet.models.baselines.rmfx import RMFX, Lesson, train


def sampled(size, seed, *batches):
    reservoir = Reservoir(size, seed)
    for batch in batches:
        reservoir.offer(batch)
    return reservoir.held


def test_the_reservoir_is_uniform():
    values = np.arange(50, dtype=np.int32)
    held = np.array([sampled(5, seed, values) for seed in range(10_000)])
    assert (np.diff(np.sort(held), axis=1) > 0).all()
    assert chisquare(np.bincount(held.ravel(), minlength=50)).pvalue > 0.01


def test_the_reservoir_ignores_batching_and_keeps_all_that_fits():
    values = np.arange(100, dtype=np.int32)
    assert sampled(10, 1, values).tolist() == sampled(10, 1, *np.split(values, [0, 3, 12, 13])).tolist()
    assert sampled(500, 1, *np.split(values, 4)).tolist() == values.tolist()


def steps(bench, side, count, sample=None, buffer=59, rate=0.1, regularisation=0.05):
    factors = bench.factors(side)
    sample = factors._reservoir.held if sample is None else np.int32(sample)
    triples = np.empty((count, 3), np.int32)
    train(
        factors.matrix,
        Lesson(sample, bench.graph.nodes.members(side), buffer, rate, regularisation),
        0,
        0,
        triples,
    )
    return triples[triples[:, 0] != NONE]


@pytest.mark.parametrize("side", [ITEM, USER])
def test_steps_match_the_slow_twin(side):
    bench = Bench(RMFX(dimensions=5, regularisation=0.01), **communities())
    factors = bench.factors(side)
    vectors, violated = factors.vectors.array.astype(np.float64), []
    triples = steps(bench, side, 200)
    for triple in triples:
        rows = [*factors.rows(triple[:1], OUT), *factors.rows(triple[1:], IN)]
        taste, liked, other = vectors[rows]
        violated.append(taste @ (liked - other) < 1)
        vectors[rows] -= 0.1 * (
            0.05 * vectors[rows] - violated[-1] * np.array([liked - other, taste, -taste])
        )
    assert len(triples) == 200
    assert 0 < np.mean(violated) < 1
    np.testing.assert_allclose(factors.vectors.array, vectors, atol=1e-4)


@pytest.mark.parametrize("side", [ITEM, USER])
def test_choices_stand_and_negatives_were_never_chosen(side):
    tables = communities()
    tables["interactions"] += chose("cook-0:sail/0", "cook-0:sail/1", weight=-1)
    bench = Bench(RMFX(dimensions=4), **tables)
    bench.update(actions=[act("delete_user", "cook-7")])
    edges = bench.graph.view().choices(side).edges
    edges = edges[(edges["strength"] > 0) & (edges["ended"] > 0)]
    pairs = set(zip(edges["source"].tolist(), edges["target"].tolist(), strict=True))
    triples = steps(bench, side, 20_000).tolist()
    assert {(user, choice) for user, choice, _ in triples} == pairs
    assert not any((user, other) in pairs or user == other for user, _, other in triples)
    assert not any(bench.graph.nodes.has(np.int32(triples).ravel(), DELETED))


def test_negatives_are_drawn_by_the_inverse_of_their_distance():
    bench = Bench(RMFX(dimensions=1), interactions=chose("me:liked", "x:a", "x:b", "x:c"))
    nodes, vectors = bench.graph.nodes, bench.factors(ITEM).vectors.array
    items = nodes.find(["liked", "a", "b", "c"], ITEM)
    vectors[nodes.find(["me"], USER)], vectors[items, 0] = 1, [5, 4, 7, 1]
    drawn = steps(bench, ITEM, 20_000, sample=[0], buffer=500, rate=0.0)[:, 2]
    np.testing.assert_allclose(
        [np.mean(drawn == item) for item in items], np.array([0, 4, 2, 1]) / 7, atol=0.015
    )


def test_the_boldest_settings_stay_finite():
    settings = RMFX(dimensions=2, rate=0.25, regularisation=0, steps=10_000, buffer=1)
    assert np.isfinite(Recommender(settings, threads=1).fit(**communities()).embeddings("items")[1]).all()
