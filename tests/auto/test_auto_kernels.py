import numpy as np
import pytest

from affinet.graph.nodes import ITEM
from affinet.models.auto import factors, network
from affinet.models.auto.layout import FEATURES, plan
from affinet.models.auto.ranker import Ranker
from affinet.models.auto.tally import log2

PLAIN = np.array([np.zeros(FEATURES), np.ones(FEATURES)], np.float32)


def slow_scores(weights, features):
    parts = network.layers_of(np.zeros(network.SIZE, np.float32))
    pieces = np.split(weights, np.cumsum([part.size for part in parts])[:-1])
    first, second, last, bias, second_bias, linear = (
        a.reshape(b.shape) for a, b in zip(pieces, parts, strict=True)
    )
    hidden = np.maximum(0, features @ first + bias)
    return np.maximum(0, hidden @ second + second_bias) @ last + features @ linear


@pytest.mark.parametrize("rows", [0, 1, 32, 77])
def test_scores_match_plain_numpy(rows):
    rng = np.random.default_rng(0)
    weights, features = rng.normal(0, 0.1, network.SIZE), rng.normal(size=(rows, FEATURES))
    found = network.score(weights.astype("f4"), PLAIN, features.astype("f4"))
    assert found == pytest.approx(slow_scores(weights, features), abs=1e-4)


def test_the_gradient_matches_the_numeric_one():
    rng = np.random.default_rng(0)
    weights, offsets = rng.normal(0, 0.1, network.SIZE), np.r_[0, 0, 0, rng.random(25), [-np.inf] * 4]
    stored = rng.integers(-300, 300, (1, network.ROWS, FEATURES), np.int16)
    examples = network.Examples(stored, offsets[None].astype("f4"), np.array([3], np.int32))

    def loss(weights):
        odds = np.exp(slow_scores(weights, stored[0] / network.UNIT) + offsets)
        return -np.log(odds[:3] / (odds[:3] + odds[3:].sum())).sum()

    gradient = np.zeros(network.SIZE, np.float32)
    assert network.add_gradient(weights.astype("f4"), PLAIN, examples, 0, gradient) == pytest.approx(
        loss(weights), rel=1e-4
    )
    for i in [*rng.integers(network.SIZE, size=100), *range(network.SIZE - 250, network.SIZE, 3)]:
        step = 1e-6 * np.eye(1, network.SIZE, i)[0]
        assert gradient[i] == pytest.approx((loss(weights + step) - loss(weights - step)) / 2e-6, abs=1e-3)


def test_sampled_rivals_stand_for_all_of_them():
    ranker, features = (
        Ranker(plan(ITEM, ()), 0),
        np.random.default_rng(0).normal(0, 3, (200, FEATURES)).astype("f4"),
    )
    chosen, totals = np.arange(200) < 2, []
    for number in range(300):
        examples = ranker.examples_from(features, chosen, number)
        rows = examples.features[0] / np.float32(network.UNIT)
        assert rows[:2] == pytest.approx(features[:2], abs=0.01)
        totals.append(np.exp(ranker.score(rows) + examples.offsets[0])[2:].sum())
    assert np.mean(totals) == pytest.approx(np.exp(ranker.score(features)[2:]).sum(), rel=0.03)


def test_folding_in_solves_the_least_squares():
    rng = np.random.default_rng(0)
    vectors = rng.normal(0, 0.3, (200, factors.RANK)).astype("f4")
    slots, weights = np.arange(0, 40, 2, dtype=np.int32), rng.random(20) + 0.5
    found, work = np.zeros(factors.RANK, "f4"), np.empty((3, factors.RANK), "f4")
    factors.fold(
        factors.Side(vectors, vectors.T @ vectors, np.arange(200, dtype="i4")),
        slots,
        weights,
        30,
        found,
        work,
    )
    confidence, wanted = np.ones(200), np.zeros(200)
    confidence[slots], wanted[slots] = 1 + factors._CONFIDENCE * weights, 1
    matrix = vectors.T @ (confidence[:, None] * vectors) + factors._RIDGE * np.eye(factors.RANK)
    assert found == pytest.approx(np.linalg.solve(matrix, vectors.T @ (confidence * wanted)), abs=1e-4)


def test_the_quick_logarithm_rises_and_is_close():
    values = np.geomspace(1e-6, 1e12, 500)
    found = np.array([log2(value) for value in values])
    assert (np.diff(found) > 0).all()
    assert found == pytest.approx(np.log2(values), abs=0.09)
