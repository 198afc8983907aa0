import numpy as np
import pytest

from affinet.base.arrays import NO_NODES, NONE
from affinet.models.embedding.skipgram import Objective, train
from affinet.models.embedding.tree import Tree

NODES, WIDTH = 40, 64


def grown_tree(first=NODES, total=NODES, beside=NONE):
    tree, nodes = Tree(), np.arange(total, dtype=np.int32)
    tree.add(nodes[:first], lambda nodes: 1.3**nodes, np.full(first, NONE, np.int32), total, 0)
    rest = nodes[first:]
    tree.add(rest, None, np.maximum(rest * beside - 1, NONE).astype(np.int32), total, 0)
    return tree


def path(tree, node):
    branch, branches = tree.branches.above_leaf[node], []
    while branch != NONE:
        branches.append((branch >> 1, branch & 1))
        branch = tree.branches.above_inner[branch >> 1]
    return branches


def log_chance(vector, outputs, branches):
    """Eq. 10."""
    return sum(-np.logaddexp(0, (2 * side - 1) * vector @ outputs[row]) for row, side in branches)


def numeric_gradient(function, matrix):
    gradient = np.zeros_like(matrix)
    for place in np.ndindex(matrix.shape):
        matrix[place] += 1e-6
        above = function()
        matrix[place] -= 2e-6
        gradient[place] = (above - function()) / 2e-6
        matrix[place] += 1e-6
    return gradient


@pytest.mark.parametrize("negatives", [0, 1, 5])
def test_a_small_step_follows_the_numeric_gradient(negatives):
    rng, tree, rate = np.random.default_rng(0), grown_tree(), 1e-3
    inputs, outputs = rng.normal(0, 0.2, (2, NODES, WIDTH))
    walk = [3, 39, 0, 17, 3]

    def likelihood():
        pairs = [(walk[i], walk[j]) for i in range(5) for j in (i - 1, i + 1) if 0 <= j < 5]
        ways = {
            target: [(target, 0)] + [(9, 1)] * negatives if negatives else path(tree, target)
            for target in walk
        }
        return sum(log_chance(inputs[source], outputs, ways[target]) for source, target in pairs)

    moved = inputs.astype(np.float32), outputs.astype(np.float32)
    objective = Objective(moved[1], tree.branches, np.array([9], np.int32), negatives)
    train(np.array([[*walk, NONE, 5]], np.int32), moved[0], objective, moved[1][:0], 1, rate, 0, 0)
    for before, after in zip((inputs, outputs), moved, strict=True):
        expected = numeric_gradient(likelihood, before)
        assert (after - before) / rate == pytest.approx(expected, abs=0.02 * abs(expected).max())


def test_a_window_reaches_each_distance_as_often_as_in_word2vec():
    """With zero inputs and fixed outputs, an input's move counts the targets that it was paired with."""
    size, window, walks, rate = 21, 7, 3000, 1e-7
    inputs, outputs = np.zeros((size, WIDTH), np.float32), np.eye(size + 1, WIDTH, dtype=np.float32)
    objective = Objective(outputs, Tree().branches, np.array([size], np.int32), 1)
    train(
        np.tile(np.arange(size, dtype=np.int32), (walks, 1)),
        inputs,
        objective,
        outputs[:0],
        window,
        rate,
        0,
        0,
    )
    distance = abs(np.arange(size) - 10)
    expected = np.where(distance > 0, np.maximum(0, 1 - (distance - 1) / window), 0)
    assert inputs[10, :size] / (0.5 * rate * walks) == pytest.approx(expected, abs=0.03)


def test_a_copy_of_the_top_trains_like_the_shared_rows():
    rng, tree = np.random.default_rng(0), grown_tree()
    walks, start = rng.integers(NODES, size=(20, 12), dtype=np.int32), rng.normal(0, 0.1, (2, NODES, WIDTH))
    (one, shared), (two, rest) = start.astype(np.float32), start.astype(np.float32)
    top = rest[:8].copy()
    train(walks, one, Objective(shared, tree.branches, NO_NODES, 0), shared[:0], 5, 0.05, 0, 0)
    train(walks, two, Objective(rest, tree.branches, NO_NODES, 0), top, 5, 0.05, 0, 0)
    assert (one == two).all()
    assert (shared == np.vstack([top, rest[8:]])).all()


@pytest.mark.parametrize("first", [2, 10, NODES])
def test_the_leaves_chances_sum_to_one(first):
    rng, tree = np.random.default_rng(0), grown_tree(first)
    vector, outputs = rng.normal(size=8), rng.normal(size=(len(tree), 8))
    assert sum(
        np.exp(log_chance(vector, outputs, path(tree, node))) for node in range(NODES)
    ) == pytest.approx(1)


def test_growth_keeps_old_paths_and_logarithmic_depth():
    before, after = grown_tree(10, 10), grown_tree(10, 5000, beside=1)  # each new node joins the one before
    for node in range(10):
        assert path(after, node)[-len(path(before, node)) :] == path(before, node)
    assert max(len(path(after, node)) for node in range(5000)) <= np.log2(5000) + 5
