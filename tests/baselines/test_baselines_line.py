from collections import Counter

import numpy as np
from baseline_support import Bench, chose, followed

from affinet.graph.nodes import ITEM, USER
from affinet.models.baselines.line import LINE
from affinet.models.embedding import crew


def test_it_trains_on_the_edges_of_all_three_graphs_equally_and_on_nothing_else(monkeypatch):
    pairs, train = Counter(), crew.train

    def spy(walks, inputs, objective, top, window, *rest):
        assert window == 1
        pairs.update(
            map(frozenset, zip(walks[:, :-1].ravel().tolist(), walks[:, 1:].ravel().tolist(), strict=True))
        )
        train(walks, inputs, objective, top, window, *rest)

    monkeypatch.setattr(crew, "train", spy)
    links = "a:p", "a:q", "a:r", "b:r", "a:b", "b:c", "p:q"
    items = [{"item_id": item, "tags": ["same"]} for item in "pq"]
    bench = Bench(
        LINE(dimensions=2, samples=10_000),
        interactions=chose(*links[:4]),
        follows=followed(*links[4:6]),
        items=items,
    )
    node = {name: int(bench.graph.nodes.find([name], USER if name < "p" else ITEM)[0]) for name in "abcpqr"}
    assert set(pairs) == {frozenset(node[end] for end in link.split(":")) for link in links}
    np.testing.assert_allclose(np.array([*pairs.values()]) / pairs.total(), 1 / len(links), rtol=0.1)
