"""The map: what it shows, what it must not, and when it is drawn again."""

from collections import Counter

import numpy as np
import pytest
from communities import act, communities, fitted, later
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist

from affinet import Recommender
from affinet.demo import generate
from affinet.demo.words import TOPICS
from affinet.server.dashboard import atlas, layout
from affinet.server.dashboard.atlas import Atlas


def places(drawn):
    return np.array([(point.x, point.y) for point in drawn.points])


def names(drawn):
    return {point.id for point in drawn.points} | set(drawn.busiest)


def test_the_map_finds_the_generated_topics():
    community = generate()
    drawn = Atlas(Recommender(threads=1).fit(*community)).current()
    topics = {post[name]: post["tags"][0] for post in community.items for name in ("item_id", "author_id")}
    assert drawn.groups == sorted(TOPICS)
    assert (
        np.mean([drawn.groups[one.group] == topics[one.id] for one in drawn.points if one.id in topics])
        > 0.95
    )
    apart = cdist(places(drawn), places(drawn)) + 9 * np.eye(len(drawn.points))
    groups = np.array([point.group for point in drawn.points])
    assert np.mean(groups[apart.argmin(axis=1)] == groups) > 0.95
    assert apart.min() > 0.015  # No point hides another.


def test_the_sample_is_bounded_and_takes_the_busiest(monkeypatch):
    monkeypatch.setattr(atlas, "MAX_POINTS", 20)
    recommender = fitted().update([{"user_id": "keen", "item_id": f"cook/{number}"} for number in range(24)])
    drawn = Atlas(recommender).current()
    assert Counter(point.side for point in drawn.points) == {"user": 10, "item": 10}
    assert drawn.busiest[0] == "keen"


def test_a_map_is_kept_a_while_and_then_redrawn_in_place(monkeypatch):
    keeper = Atlas(recommender := fitted())
    first = keeper.current()
    assert keeper.current() is first
    recommender.update(**later(1))
    assert (keeper.current().points, keeper.current().outdated) == (first.points, True)
    monkeypatch.setattr(atlas, "monotonic", lambda: 1e12)
    second = keeper.current()
    assert names(second) - names(first) == {"late-1", "late/1"}
    before = {point.id: (point.x, point.y) for point in first.points}
    moves = [
        np.hypot(*np.subtract(before[one.id], (one.x, one.y))) for one in second.points if one.id in before
    ]
    assert np.median(moves) < 0.2


@pytest.mark.parametrize(
    ("change", "gone"),
    [
        ({"actions": [act("delete_user", "cook-1")]}, {"cook-1", "cook/1", "cook/13"}),
        ({"actions": [act("hide_item", "cook/2")]}, {"cook/2"}),
        ({"items": [{"item_id": "sail/3", "audience": "staff"}]}, {"sail/3"}),
    ],
)
def test_what_is_deleted_or_private_leaves_at_once(change, gone):
    keeper = Atlas(recommender := fitted())
    before = names(keeper.current())
    recommender.update(**change)
    assert before - names(keeper.current()) == gone


def test_a_map_without_points_says_why():
    keeper = Atlas(recommender := Recommender("trending"))
    assert "nothing to draw yet" in keeper.current().message
    recommender.update(**communities())
    assert "no vectors" in keeper.current().message
    assert len(keeper.current().busiest) == 8


@settings(max_examples=40)
@given(st.integers(1, 40), st.integers(1, 5), st.integers(1, 40), st.integers(0, 9))
def test_any_vectors_land_inside_the_frame(count, dimensions, distinct, seed):
    random = np.random.default_rng(seed)
    vectors = random.normal(size=(distinct, dimensions)).astype(np.float32)[
        random.integers(distinct, size=count)
    ]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    flat = layout.flatten(vectors, np.full((count, 2), np.nan))
    spaced = layout.spaced(flat)
    assert ((spaced > -1e-9) & (spaced < 1 + 1e-9)).all()
    assert (pdist(spaced) > 0).all()
    assert set(cut := layout.groups(flat)) == set(range(cut.max() + 1))


def test_the_page_is_public_and_the_map_is_not(server):
    nobody = {"Authorization": ""}
    page = server.client.get("/", headers=nobody)
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert server.client.get("/static/dashboard/main.js", headers=nobody).status_code == 200
    assert server.client.get("/v1/map", headers=nobody).status_code == 401
    drawn = server.client.get("/v1/map", headers={"Authorization": f"Bearer {server.read_key}"}).json()
    assert len(drawn["points"]) == 72
    assert {"cook", "sail"} <= set(drawn["groups"])
