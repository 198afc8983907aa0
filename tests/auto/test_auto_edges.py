import threading

import numpy as np
import pytest
from communities import END, START, act, communities, ids

from affinet import Auto, Recommender
from affinet.base.errors import StoreError
from affinet.graph.nodes import ITEM, USER
from affinet.models.auto.layout import CHOOSERS, TEXT
from affinet.requests import Request, Resolved


def events(count, start=None, step=60, name="item"):
    rng = np.random.default_rng(0)
    return [
        {
            "user_id": int(rng.integers(40)),
            "item_id": f"{name}{rng.integers(90)}",
            "timestamp": start and start + step * i,
            "event_id": f"{name}-{i}",
        }
        for i in range(count)
    ]


def follows(count, start):
    return [{"user_id": i % 40, "target_id": 40 + i // 40, "timestamp": start + i} for i in range(count)]


def factors(recommender):
    return [half.array.copy() for half in recommender._engine.model._background._censuses[1].factors._vectors]


@pytest.mark.parametrize("count", [2, 3])
def test_a_history_may_hold_very_few_follows(count):
    recommender = Recommender(Auto(lessons=0), threads=1).fit(events(200, START), follows(count, START))
    assert len(recommender.recommend_users(0)) == 10


@pytest.mark.parametrize("start", [None, START])
def test_a_history_whose_interactions_have_all_expired(start):
    recommender = Recommender(threads=1, expire_after=3600).fit(events(200, start), follows(200, END))
    assert len(recommender.recommend(0)) == len(recommender.recommend_users(0)) == 10


def test_without_learning_only_a_deleted_user_s_factors_change():
    recommender = Recommender(threads=1).fit(events(300, START))
    (user,) = recommender._engine.graph.nodes.find(["7"], USER)
    row = recommender._engine.model._background._censuses[1].factors._rows[0].array[user]
    users, items = factors(recommender)
    assert users[row].any()
    recommender.update(events(700, END)[300:], learn=False)
    recommender.update(actions=[act("retract", "item-5"), act("delete_user", "7")], learn=False)
    users[row] = 0
    for before, after in zip((users, items), factors(recommender), strict=True):
        np.testing.assert_equal(after[: len(before)], before)


def test_edits_do_not_make_an_item_arrive_again():
    recommender = Recommender(threads=1).fit(**communities())
    arrivals = recommender._engine.model._advisor._arrivals
    before = len(arrivals)
    for number in range(5):
        recommender.update(items=[{"item_id": "cook/1", "text": f"draft {number}"}])
    assert len(arrivals) == before


def test_the_prior_sees_dates_that_follow_an_undated_history():
    recommender = Recommender(Auto(lessons=0), threads=1).fit(events(600, name="old"))
    recommender.update(events(60, START, name="new"))
    assert not recommender._engine.model._advisor.rankers[1].timeless
    assert ids(recommender.recommend(None, 1))[0].startswith("new")


@pytest.mark.parametrize("failure", [MemoryError, StoreError])
def test_no_reader_gets_in_between_a_failure_and_its_record(monkeypatch, failure):
    recommender = Recommender(threads=1).fit(**communities())
    engine, torn_at_release = recommender._engine, []

    class Watched:
        lock = threading.RLock()

        def __enter__(self):
            self.lock.acquire()

        def __exit__(self, *_):
            torn_at_release.append(engine.torn)
            self.lock.release()

    def fail(*_):
        raise failure("no room")

    monkeypatch.setattr(engine, "_turn", Watched())
    monkeypatch.setattr(engine.model, "absorb", fail)
    with pytest.raises(failure):
        recommender.update(events(1))
    assert torn_at_release == [True]
    with pytest.raises(StoreError, match="cut short"):
        recommender.recommend("cook-0")


def test_dislikes_leave_an_item_s_own_features_alone():
    recommender = Recommender(threads=1).fit(events(600, START))
    engine = recommender._engine
    user = int(engine.graph.nodes.find(["0"], USER)[0])

    def features():
        query = Resolved(engine.graph, Request(ITEM, 1, candidates=["item3"], repeats=True)).query(user)
        return engine.model._advisor._survey(engine.graph.view(), query)[1][0, CHOOSERS:TEXT]

    before = features()
    recommender.update(
        [{"user_id": f"h{i}", "item_id": "item3", "weight": -1} for i in range(9)], learn=False
    )
    np.testing.assert_equal(features(), before)


def test_vectors_that_all_lean_one_way_are_not_all_close():
    recommender = Recommender(threads=1).fit(events(600, START))
    vectors = recommender._engine.model.closeness()
    vectors[:] = np.random.default_rng(0).normal(1.2, 1, vectors.shape)  # cosines of about 0.6
    own = recommender.history(0)[0]["item_id"]
    twin = recommender.recommend(0, 1)[0].id
    one, other = recommender._engine.graph.nodes.find([own, twin], ITEM)
    vectors[other] = vectors[one]
    close = [
        (found.id, reason.text)
        for found in recommender.recommend(0, 90)
        for reason in found.reasons
        if reason.text.startswith("close")
    ]
    assert close == [(twin, f"close to {own}")]
