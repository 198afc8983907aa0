import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from affinet.base.arrays import NONE
from affinet.events import SECOND, read_batch
from affinet.graph.apply import apply
from affinet.graph.eligibility import gate_for
from affinet.graph.graph import Graph
from affinet.graph.nodes import ITEM, USER
from affinet.graph.rules import Rules
from affinet.search.index import VectorIndex
from affinet.search.score import Probe
from affinet.search.threshold import SortedLists

START, WIDTH = 1_700_000_000, 32
SHAPES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "ties": lambda rng, size: rng.integers(-1, 2, size) * (rng.random((size[0], 1)) < 0.7),
    "scales": lambda rng, size: rng.normal(size=size) * 10 ** rng.uniform(-3, 3, (size[0], 1)),
    "close": lambda rng, size: 1 + rng.integers(-3, 4, size) / 1024,  # 8 bits cannot tell these apart
    "outlier": lambda rng, size: rng.normal(size=size) + 500 * np.eye(1, size[1]),
}


def catalogue(seconds):
    graph = Graph(Rules())
    rows = [{"item_id": i, "timestamp": START + int(second)} for i, second in enumerate(seconds)]
    return graph, apply(graph, read_batch(items=rows), history=True).active


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    seed=st.integers(0, 999),
    size=st.sampled_from([1, 2, 30, 400]),
    n=st.sampled_from([1, 3, 10, 1000]),
    shape=st.sampled_from(list(SHAPES)),
    method=st.sampled_from(["scan", "threshold"]),
    decay=st.sampled_from([0.0, 1e-9, 1e-5]),
    cosine=st.booleans(),
)
def test_every_method_equals_a_full_sort(seed, size, n, shape, method, decay, cosine):
    rng = np.random.default_rng(seed)
    seconds, excluded = rng.integers(1100, size=size), np.flatnonzero(rng.random(size) < 0.3).astype(np.int32)
    graph, items = catalogue(seconds)
    *vectors, query = SHAPES[shape](rng, (size + 1, WIDTH)).astype(np.float32)
    vectors, index = np.array(vectors), VectorIndex(graph.nodes, WIDTH, method)
    index.refresh(vectors, items)
    gate = gate_for(graph, NONE, ITEM, (START + 1000) * SECOND, excluded)
    probe = Probe(query, 0.0 if cosine else decay, gate.at, cosine)
    found = index.top(probe, vectors, ITEM, gate, n)

    everything = index.top(probe, vectors, ITEM, gate, size, among=items)
    assert set(everything.nodes) == set(np.flatnonzero(seconds <= 1000)) - set(excluded)
    ordered = sorted(zip(everything.scores, everything.nodes, strict=True), reverse=True)
    assert list(zip(found.scores, found.nodes, strict=True)) == ordered[:n]
    norms = np.linalg.norm(vectors, axis=1).clip(1e-30) if cosine else np.ones(size)
    expected = vectors.astype(float) @ query / norms - probe.decay * (1000 - seconds) * SECOND
    margin = 1e-5 * (abs(vectors) @ abs(query) / norms) + 1e-9
    assert (abs(found.scores - expected[found.nodes]) <= margin[found.nodes]).all()


@pytest.mark.parametrize("method", ["scan", "threshold"])
def test_a_changed_vector_is_found_and_an_empty_side_gives_nothing(method):
    graph, items = catalogue(range(50))
    vectors, index = np.ones((50, WIDTH), np.float32), VectorIndex(graph.nodes, WIDTH, method)
    probe, gate = Probe(vectors[0].copy(), 0.0, 0, False), gate_for(graph, NONE, ITEM, graph.clock)
    index.refresh(vectors, items)
    assert index.top(probe, vectors, ITEM, gate, 1).nodes == [49]
    vectors[7] = 2
    index.refresh(vectors, items[7:8])
    assert index.top(probe, vectors, ITEM, gate, 1).nodes == [7]
    assert not len(index.top(probe, vectors, USER, gate, 1).nodes)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_threshold_algorithm_stops_early_when_coordinates_agree(sign):
    graph, items = catalogue(np.zeros(2000))
    vectors = np.repeat(np.linspace(-1, 1, 2000, dtype=np.float32)[:, None], WIDTH, axis=1)
    lists, gate = SortedLists(vectors, graph.nodes.records, items), gate_for(graph, NONE, ITEM, graph.clock)
    found = lists.top(Probe(np.full(WIDTH, sign, np.float32), 0.0, gate.at, False), vectors, gate, 3)
    assert found.nodes.tolist() == ([1999, 1998, 1997] if sign > 0 else [0, 1, 2])
    assert lists.examined < 20
