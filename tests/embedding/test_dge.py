import numpy as np
import pytest

from affinet import DGE, Recommender

START, HOUR = 1_700_000_000, 3600


def cliques(groups, seed=0, share=0.5, **columns):
    """Follows within each group of names."""
    rng = np.random.default_rng(seed)
    pairs = [(a, b) for group in groups for a in group for b in group if a < b and rng.random() < share]
    return [{"user_id": a, "target_id": b, **columns} for a, b in pairs]


def names(prefix, count=20):
    return [f"{prefix}{i}" for i in range(count)]


def two_tastes(seed=0):
    rng = np.random.default_rng(seed)
    return [
        {"user_id": user, "item_id": f"{user[0].upper()}{item}"}
        for user in names("a") + names("b")
        for item in rng.choice(30, 10, replace=False)
    ]


def firsts(results):
    return {result.id[0] for result in results}


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("negatives", [0, 5])
def test_planted_communities_come_back(negatives, threads):
    model = DGE(dimensions=24, negatives=negatives)
    recommender = Recommender(model, threads=threads).fit(two_tastes(), cliques([names("a"), names("b")]))
    for user in ("a0", "a7", "b3"):
        assert firsts(recommender.recommend(user, 5)) == {user[0].upper()}
        assert firsts(recommender.recommend_users(user, 3)) == {user[0]}
    assert recommender.embeddings("users")[1].shape == (40, 24)


@pytest.mark.parametrize("learn", [True, False])
@pytest.mark.parametrize("negatives", [0, 5])
def test_newcomers_join_their_community_at_once(negatives, learn):
    recommender = Recommender(DGE(dimensions=32, negatives=negatives), threads=1).fit(two_tastes())
    rows = [{"user_id": "new", "item_id": "B1"}, {"user_id": "b1", "item_id": "Bnew"}]
    recommender.update(rows, learn=learn)
    assert firsts(recommender.recommend("new", 5)) == firsts(recommender.similar_items("Bnew", 5)) == {"B"}


def test_an_update_moves_only_what_its_walks_can_reach():
    recommender = Recommender(DGE(dimensions=32), threads=1).fit(two_tastes())
    ids, before = recommender.embeddings("users")
    recommender.update([{"user_id": "a0", "item_id": "Anew"}])
    moved = (recommender.embeddings("users")[1] != before).any(axis=1)
    assert {id_[0] for id_ in np.array(ids)[moved]} == {"a"}


def test_a_token_budget_limits_an_update():
    recommender = Recommender(DGE(dimensions=32, length=6, tokens_per_event=6), threads=1).fit(two_tastes())
    before = recommender.embeddings("users")[1]
    recommender.update([{"user_id": "a0", "item_id": "A1"}])
    assert 1 <= (recommender.embeddings("users")[1] != before).any(axis=1).sum() <= 3


def test_a_community_that_arrives_by_updates_alone_is_learned():
    recommender, rows = Recommender(DGE(dimensions=32), threads=1), two_tastes()
    for row in np.random.default_rng(0).permutation(rows):
        recommender.update([row])
    assert [firsts(recommender.recommend(user, 5)) for user in ("a1", "b1")] == [{"A"}, {"B"}]


def test_an_untouched_item_is_reached_through_its_tags():
    items = [{"item_id": item, "tags": item[0]} for item in names("A", 30) + names("B", 30)]
    recommender = Recommender(DGE(dimensions=32), threads=1).fit(two_tastes(), items=items)
    recommender.update(items=[{"item_id": "fresh", "tags": "B"}])
    assert firsts(recommender.similar_items("fresh", 5)) == {"B"}


def test_freshness_takes_k_times_age_from_the_dot_product():
    items = [{"item_id": item, "timestamp": START - 24 * HOUR * i} for i, item in enumerate(names("A", 30))]
    recommender = Recommender(DGE(dimensions=32, freshness=0.25), threads=1).fit(
        two_tastes()[:200], items=items
    )
    vectors = {
        id_: v for what in ("users", "items") for id_, v in zip(*recommender.embeddings(what), strict=True)
    }
    for found in recommender.recommend("a0", at=START + 24 * HOUR):
        expected = vectors["a0"] @ vectors[found.id] - 0.25 * (int(found.id[1:]) + 1)
        assert found.score == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("news", [True, False])
def test_the_rate_of_decay_is_learned(news):
    """Readers of news choose among the last few items. Others keep to their taste, whatever its age."""
    rng, items = np.random.default_rng(0), [{"item_id": i, "timestamp": START + i * HOUR} for i in range(300)]
    rows = []
    for hour in range(20, 300):
        for user in rng.integers(200, size=12).tolist():
            item = hour - rng.integers(4) if news else rng.integers(hour // 10) * 10 + user % 10
            rows.append({"user_id": user, "item_id": int(item), "timestamp": START + hour * HOUR})
    recommender = Recommender(DGE(dimensions=32, walks=10), threads=1).fit(rows, items=items)
    found = np.array([[int(r.id) for r in recommender.recommend(user, 5)] for user in range(20)])
    assert (found >= 285).mean() > 0.9 if news else (found % 10 == np.arange(20)[:, None] % 10).mean() > 0.8


@pytest.mark.parametrize(("heavy", "expected"), [("work", "w"), ("home", "h")])
def test_networks_count_by_their_weights(heavy, expected):
    circles = {"work": [[*names("w"), "me"], names("x")], "home": [[*names("h"), "me"], names("y")]}
    rows = [row for network, groups in circles.items() for row in cliques(groups, network=network)]
    model = DGE(dimensions=32, networks={"work": 0.1, "home": 0.1} | {heavy: 0.9})
    assert firsts(Recommender(model, threads=1).fit(follows=rows).similar_users("me", 5)) == {expected}


def test_the_regulariser_ties_a_nodes_vectors_together():
    everyone = names("a") + names("b")
    rows = cliques([everyone[:20], everyone[20:]], network="x") + cliques([everyone[::2]], network="y")

    def gap(tie):
        model = DGE(dimensions=32, networks={"x": 1, "y": 1}, tie=tie)
        networks = Recommender(model, threads=1).fit(follows=rows)._engine.model._embedding._space.networks
        both = networks[0].placed.array & networks[1].placed.array
        return np.linalg.norm(networks[0].inputs.array[both] - networks[1].inputs.array[both])

    assert gap(100) < gap(1) < gap(0)
    assert gap(100) < gap(0) / 2


def test_both_search_methods_give_one_answer():
    scan, threshold = (
        Recommender(DGE(dimensions=8, search=method), threads=1).fit(two_tastes())
        for method in ("scan", "threshold")
    )
    assert scan.recommend("a1") == threshold.recommend("a1")
    assert scan.recommend_users("b1") == threshold.recommend_users("b1")
