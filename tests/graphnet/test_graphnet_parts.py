"""The parts of the network, against slow twins and the paper's equations."""

from collections import Counter, defaultdict

import pytest
import torch
from graphnet_support import forum, graph_of, seeded, settings, trainer_for
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from affinet.graph.nodes import ITEM, USER
from affinet.models.graphnet import bags
from affinet.models.graphnet.layers import Attention, Layer
from affinet.models.graphnet.lists import AUTHORED, DOCUMENT, NODE
from affinet.models.graphnet.sampling import Block, dice, sample


@hypothesis_settings(max_examples=30)
@given(
    st.lists(st.tuples(st.lists(st.integers(0, 6), max_size=5), st.integers(0, 3)), max_size=6), st.booleans()
)
@pytest.mark.parametrize("way", [bags.sums, bags.sums_anywhere])
def test_sums_and_their_gradients(way, owned, sparse):
    table, weights = torch.randn(7, 19, generator=seeded()), torch.randn(4, 19, generator=seeded(1))
    uses = torch.zeros(4, 7)
    for rows, owner in owned:
        for row in rows:
            uses[owner, row] += 1
    sizes, owners = (
        torch.tensor(part).long() for part in ([len(r) for r, _ in owned], [o for _, o in owned])
    )
    pool = torch.tensor([row for rows, _ in owned for row in rows]).int()
    found = way(table.requires_grad_(), bags.Bags(sizes.cumsum(0) - sizes, sizes, pool), owners, 4, sparse)
    (found * weights).sum().backward()
    torch.testing.assert_close(found, uses @ table)
    torch.testing.assert_close(table.grad.to_dense(), uses.T @ weights)
    if sparse:
        assert table.grad.coalesce().indices()[0].tolist() == sorted(set(pool.tolist()))


def test_two_threads_sum_as_one_does():
    sizes, pool = torch.full((2000,), 100), torch.randint(50, (200_000,), generator=seeded())
    found, before = [], torch.get_num_threads()
    for threads in (2, 1):
        torch.set_num_threads(threads)
        table = torch.randint(9, (50, 8), generator=seeded()).float().requires_grad_()
        total = bags.sums(
            table, bags.Bags(sizes.cumsum(0) - sizes, sizes, pool), torch.arange(2000) % 7, 7, True
        )
        (total * torch.arange(7)[:, None]).sum().backward()
        found.append((total.tolist(), table.grad.to_dense().tolist()))
    torch.set_num_threads(before)
    assert found[0] == found[1]


def visible(lists, node):
    reach = lists.reach(torch.tensor([node]))
    return lists.entries(reach, torch.arange(int(reach.size))[None])[0]


@pytest.mark.parametrize("dated", [True, False])
def test_a_batch_sees_neither_its_own_edges_nor_later_ones(dated):
    tables = forum(dated=dated)
    tables["interactions"] += [row | {"text": "said again"} for row in tables["interactions"][::3]]
    graph = graph_of(tables)
    course, edges = trainer_for(graph)[0]._course, graph.interactions.records
    when = {(int(edge["source"]), int(edge["target"])): edge["time"] for edge in edges}
    held_out = course.batch(course.taught, len(course), 1, seeded())
    held_out = set(zip(held_out.users.tolist(), held_out.items.tolist(), strict=True))
    for start in (0, 40, course.taught - 20):
        batch, seen = course.batch(start, start + 20, 64, seeded()), defaultdict(set)
        asked = set(zip(batch.users.tolist(), batch.items.tolist(), strict=True))
        now = min(when[pair] for pair in asked)
        for user in graph.nodes.members(USER).tolist():
            entries = visible(batch.lists, user)
            written = [
                item for item in entries[:, NODE].tolist() if graph.nodes.records["author"][item] == user
            ]
            assert all(graph.nodes.records["created"][written] <= now)
            assert not len(entries) or entries[-1, AUTHORED] == len(set(written))
            comments = edges[[number // 2 for number in entries[:, DOCUMENT].tolist() if number % 2]]
            seen["texts"] |= set(zip(comments["source"].tolist(), comments["target"].tolist(), strict=True))
            seen["users"] |= {(user, item) for item in entries[:, NODE].tolist()}
        for item in graph.nodes.members(ITEM).tolist():
            seen["items"] |= {(user, item) for user in visible(batch.lists, item)[:, NODE].tolist()}
        others = {pair for pair in when if graph.nodes.records["author"][pair[1]] != pair[0]}
        for pairs in seen.values():
            assert not pairs & (asked | held_out)
            assert all(when[pair] <= now for pair in pairs & others)
            assert {pair for pair in others - asked - held_out if when[pair] < now or not dated} <= pairs
        for user, fair in zip(batch.users.tolist(), batch.fair.tolist(), strict=True):
            mine = [
                (user, item) in when or graph.nodes.records["author"][item] == user
                for item in batch.negatives
            ]
            mine = [own or (user, int(item)) in when for own, item in zip(mine, batch.negatives, strict=True)]
            assert fair == [not own for own in mine]
        assert graph.nodes.records["created"][batch.negatives.numpy()].max() <= max(
            when[pair] for pair in asked
        )


def test_negatives_are_as_old_as_the_chosen():
    graph = graph_of(forum(posts=300, each=20))
    batch = trainer_for(graph)[0]._course.batch(400, 440, 500, seeded())
    chosen, others = (
        graph.nodes.records["created"][part.numpy()] / 60e6 for part in (batch.items, batch.negatives)
    )
    assert abs(chosen.mean() - others.mean()) < 4
    assert others.std() < 15


def test_an_induced_hop_is_two_uniform_ones():
    pairs = ["a p", "a q", "b p", "c q", "d q", "e r", "c s", "f s"]
    rows = [dict(zip(("user_id", "item_id"), pair.split(), strict=True)) for pair in pairs]
    graph = graph_of({"interactions": rows})
    lists = trainer_for(graph)[0]._course.batch(0, 0, 1, seeded()).lists
    roots = torch.tensor(graph.nodes.find(["a", "e"], USER)).long()
    block = sample(lists, roots, 2, dice(3000, seeded()))
    names = graph.nodes.ids(block.nodes.numpy()).to_text()
    assert [sorted(names[:size]) for size in block.levels] == [[*"ae"], [*"abcde"], [*"abcdef"]]
    shares = {name: n / 3000 for name, n in Counter(names[i] for i in block.pools[0][block.real[0]]).items()}
    assert shares == pytest.approx({"b": 1 / 4, "c": 1 / 6, "d": 1 / 6}, abs=0.025)
    assert not block.real[1].any()


@pytest.mark.parametrize("aggregator", ["max", "mean"])
def test_a_layer_is_equation_2_in_any_order(aggregator):
    layer, states = Layer(24, settings(aggregator=aggregator)), torch.randn(6, 24, generator=seeded())
    if aggregator == "max":
        pooled = layer.aggregate.mlp(states[[2, 3, 5]]).relu().amax(0)
    else:
        pooled = states[[2, 3, 5]].mean(0)
    for places, gates in (([2, 3, 5, 0], [1.0, 1, 1, 0]), ([4, 5, 2, 3], [0.0, 1, 1, 1])):
        found = layer(states, torch.tensor([places]), torch.tensor([gates]), None)[0]
        torch.testing.assert_close(found, layer.own(states[0]) + layer.others(pooled))


def test_attention_learns_to_pick_the_neighbour_that_helps():
    """Only the sampler has weights, so only its straight-through gradient can lower the loss."""
    torch.manual_seed(0)
    features, noise, attention = torch.randn(200, 4), seeded(), Attention(4, 1)
    pools = torch.randint(200, (200, 6))
    block, worth = Block(torch.arange(200), [200], pools, torch.ones_like(pools).bool()), features[:, 0]
    optimiser = torch.optim.Adam(attention.parameters(), 0.05)

    def share_of_best():
        places, gates = attention(features, block, None)
        assert gates.eq(1).all()
        return (worth[places[:, 0]] == worth[pools].amax(1)).float().mean()

    assert share_of_best() < 0.5
    for _ in range(60):
        places, gates = attention(features, block, noise)
        (-gates * worth[places]).mean().backward()
        optimiser.step()
        optimiser.zero_grad()
    assert share_of_best() > 0.75


@pytest.mark.parametrize("changes", [{}, {"aggregator": "mean"}, {"aggregator": "lstm", "text": "lstm"}])
def test_the_loss_reaches_every_weight_and_only_the_words_used(changes):
    tables = forum()
    tables["items"].append({"item_id": "far", "text": "unread", "timestamp": 1_700_000_000})
    trainer, network, words = trainer_for(graph_of(tables), weight_penalty=0, **changes)
    before = {name: weight.clone() for name, weight in [*network.named_parameters(), ("words", words)]}
    trainer.step(150, 180)
    assert any("attention" in name for name in before)
    assert [name for name, weight in network.named_parameters() if weight.equal(before[name])] == []
    assert (words != before["words"]).any(1).tolist() == [True] * 18 + [False]


def test_frozen_words_stay():
    trainer, _, words = trainer_for(graph_of(forum()), word_rate=0)
    before = words.clone()
    trainer.run()
    assert words.equal(before)


@pytest.mark.parametrize("penalty", ["weight_penalty", "vector_penalty"])
def test_each_regulariser_shrinks_its_part(penalty):
    def size(amount):
        trainer, network, _ = trainer_for(graph_of(forum()), rate=0.02, **{penalty: amount})
        for _ in range(15):
            trainer.step(100, 130)
        if penalty == "weight_penalty":
            return network.items.layers[0].own.weight.norm()
        return trainer._scores(trainer._course.batch(100, 130, 8, seeded()), seeded(), False)[2]

    assert size(5) < 0.6 * size(0)


def test_training_stops_early_with_the_best_weights(monkeypatch):
    trainer, network, _ = trainer_for(graph_of(forum()), epochs=50, patience=2)
    results, weights = iter([0.1, 0.3, 0.2, 0.4, 0.35, 0.3, 0.9]), []

    def validate():
        weights.append(network.bilinear.weight.clone())
        return next(results)

    monkeypatch.setattr(trainer, "validate", validate)
    trainer.run()
    assert [network.bilinear.weight.equal(weight) for weight in weights] == [False] * 3 + [True, False, False]
