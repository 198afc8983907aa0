from collections import Counter

import pytest
from baseline_support import chose, followed
from communities import END, act, communities, ids

from affinet import Recommender
from affinet.models.baselines.neighbourhood import PN


def slow_counts(tables, user, table, target, with_peers):
    links = [(row["user_id"], row["target_id"]) for row in tables["follows"]]
    circle = {b for a, b in links if a == user} | {a for a, b in links if b == user}
    if with_peers:
        own = {row["item_id"] for row in tables["interactions"] if row["user_id"] == user}
        circle |= {row["user_id"] for row in tables["interactions"] if row["item_id"] in own} - {user}
    return Counter(row[target] for row in tables[table] if row["user_id"] in circle)


@pytest.mark.parametrize("peers", [0, 1000])
@pytest.mark.parametrize("seed", range(3))
def test_scores_are_the_neighbours_counts_and_the_rest_is_trending(seed, peers):
    tables = communities(seed)
    rec, trending = Recommender(PN(peers)).fit(**tables), Recommender("trending").fit(**tables)
    for user in ("cook-0", "sail-3"):
        for ask, *place in (
            ("recommend", "interactions", "item_id"),
            ("recommend_users", "follows", "target_id"),
        ):
            counts, found = slow_counts(tables, user, *place, peers), getattr(rec, ask)(user, 99)
            assert ids(found) == sorted(ids(getattr(trending, ask)(user, 99)), key=lambda id_: -counts[id_])
            assert [r.score for r in found if counts[r.id]] == [counts[r.id] for r in found if counts[r.id]]


def test_the_closest_peers_count():
    rows = chose("me:a", "me:b", "twin:a", "twin:b", "twin:near", "other:a", "other:far", "other:far")
    assert Recommender(PN(peers=1)).fit(interactions=rows).recommend("me")[0].id == "near"
    assert Recommender(PN(peers=2)).fit(interactions=rows).recommend("me")[0].id == "far"


def test_an_unfollowed_friend_stops_counting():
    rows = chose("friend:niche", "x:hit", "y:hit", timestamp=END)
    rec = Recommender("pn").fit(interactions=rows, follows=followed("me:friend"))
    assert ids(rec.recommend("me")) == ["niche", "hit"]
    assert ids(rec.update(actions=[act("unfollow", "friend", "me")]).recommend("me")) == ["hit", "niche"]
