"""Each baseline finds the structure that was planted for it."""

import numpy as np
import pytest
from baseline_support import chose, followed
from communities import END, USERS, communities, ids, small

from affinet import Recommender

SETTINGS = {
    "pn": {"peers": 3},
    "wrmf": {"dimensions": 2},
    "rmfx": {"dimensions": 2, "steps": 100, "rate": 0.02},
    "line": {"samples": 400},
}
EVERYBODY = [f"{topic}-{number}" for topic in ("cook", "sail") for number in range(USERS)]


@pytest.fixture(params=SETTINGS)
def empty(request):
    return Recommender(small(request.param, **SETTINGS[request.param]), threads=1)


def at_home(ask, users=EVERYBODY):
    """The share of the top results that lie in the asker's own community. Chance gives under a half."""
    return np.mean([id_[:4] == user[:4] for user in users for id_ in ids(ask(user, 4))])


def test_communities_come_back(empty):
    rec = empty.fit(**communities())
    assert at_home(rec.recommend) > 0.9
    assert at_home(rec.recommend_users) > 0.85


def test_communities_come_back_from_a_stream(empty):
    tables = communities()
    for part in range(40):
        rows = {name: tables[name][part::40] for name in ("interactions", "follows")}
        empty.update(**rows)
    assert at_home(empty.recommend) > 0.7
    assert at_home(empty.recommend_users) > 0.7


@pytest.mark.parametrize("learn", [True, False])
@pytest.mark.parametrize("topic", ["cook", "sail"])
def test_a_new_user_is_understood_at_once(empty, topic, learn):
    rec, user = empty.fit(**communities()), f"{topic}-new"
    items = chose(*(f"{user}:{topic}/{number}" for number in range(4)), timestamp=END)
    rec.update(interactions=items, follows=followed(f"{user}:{topic}-1", f"{user}:{topic}-2"), learn=learn)
    assert at_home(rec.recommend, [user]) == at_home(rec.recommend_users, [user]) == 1


def test_a_visitor_is_understood(empty):
    rec = empty.fit(**communities())
    for topic in ("cook", "sail"):
        found = rec.recommend(None, 4, recent=[f"{topic}/{number}" for number in range(4)])
        assert {id_[:4] for id_ in ids(found)} == {topic}


def test_a_stranger_gets_what_is_trending(empty):
    rec, trending = empty.fit(**communities()), Recommender("trending").fit(**communities())
    assert ids(rec.recommend("stranger")) == ids(trending.recommend("stranger"))
    assert ids(rec.recommend_users("stranger")) == ids(trending.recommend_users("stranger"))


@pytest.mark.parametrize(("half_life", "first"), [(60, "new"), (10**6, "old")])
def test_the_half_life_weighs_numbers_against_age(half_life, first):
    rows = chose("a:old", "b:old", "c:old", timestamp=END) + chose("d:new", timestamp=END + 600)
    rec = Recommender({"name": "trending", "half_life": half_life}).fit(interactions=rows)
    assert rec.recommend(None)[0].id == first
