import threading

import numpy as np
import pytest
from communities import END, START, communities, ids

from affinet import Auto, InputError, Recommender
from affinet.models.auto.advisor import Advisor
from affinet.models.auto.layout import FACTORS, TEXT, VECTORS

MINUTE = 60


def fit(model="auto", **tables):
    return Recommender(model, threads=1).fit(**tables)


def forum(choose, hours=400, users=60, seed=0):
    """An item an hour, by one of ten authors. `choose(rng, user, newest)` picks what somebody reads."""
    rng, rows = np.random.default_rng(seed), []
    items = [
        {"item_id": i, "timestamp": START + 60 * MINUTE * i, "author_id": f"w{i % 10}"} for i in range(hours)
    ]
    for minute in range(30 * 60, hours * 60, 10):
        user = int(rng.integers(users))
        rows.append(
            {
                "user_id": user,
                "item_id": int(choose(rng, user, minute // 60)),
                "timestamp": START + MINUTE * minute + 1,
            }
        )
    return {"interactions": rows, "items": items}


def newest(rng, user, last):
    return last - rng.integers(3)


def own_author(rng, user, last):
    return rng.integers(last // 10) * 10 + user % 10


def share(recommender, test, **filters):
    return np.mean(
        [test(user, int(id_)) for user in range(30) for id_ in ids(recommender.recommend(user, 2, **filters))]
    )


def test_it_is_the_default():
    assert Recommender().info()["model"]["name"] == "auto"


@pytest.mark.parametrize("model", [Auto(), Auto(lessons=0)])
def test_planted_communities_come_back_even_under_the_prior(model):
    recommender = fit(model, **communities())
    assert {
        id_[:4] for id_ in ids(recommender.recommend("cook-0", 5) + recommender.recommend_users("cook-0", 3))
    } == {"cook"}
    assert {id_[:4] for id_ in ids(recommender.recommend(None, 5, recent=["sail/1", "sail/2"]))} == {"sail"}


def test_one_set_of_defaults_learns_opposite_habits():
    assert share(fit(**forum(newest)), lambda user, item: item >= 394) > 0.9
    assert share(fit(**forum(own_author)), lambda user, item: item % 10 == user % 10) > 0.9


def test_the_ranker_learns_from_updates_alone():
    """Readers here wait a day before they read, which the prior does not expect."""

    def by_updates(model):
        tables, recommender = (
            forum(lambda rng, user, last: last - 24 - rng.integers(3)),
            Recommender(model, threads=1),
        )
        recommender.update(items=tables["items"])
        for first in range(0, len(tables["interactions"]), 20):
            recommender.update(tables["interactions"][first : first + 20])
        return recommender._engine.model._advisor.rankers[1].seen, share(
            recommender, lambda user, item: 373 <= item <= 376
        )

    (taught, learned), (untaught, prior) = by_updates(Auto()), by_updates(Auto(lessons=0))
    assert taught > 200 > untaught
    assert learned > prior + 0.1


def test_undated_data_teaches_it_too():
    rows = [
        {"user_id": row["user_id"], "item_id": row["item_id"]} for row in forum(own_author)["interactions"]
    ]
    recommender = fit(interactions=sorted(rows, key=lambda row: row["user_id"]))
    assert recommender._engine.model._advisor.rankers[1].seen > 100
    assert share(recommender, lambda user, item: item % 10 == user % 10) > 0.9


def test_a_ranker_from_undated_data_makes_way_when_dates_come():
    tables = forum(newest)
    recommender = fit(interactions=[{"user_id": i % 50, "item_id": f"old{i % 37}"} for i in range(900)])
    recommender.update(items=tables["items"])
    for first in range(0, len(tables["interactions"]), 20):
        recommender.update(tables["interactions"][first : first + 20])
    assert np.mean([id_.isdigit() and int(id_) >= 392 for id_ in ids(recommender.recommend(None, 3))]) == 1


def test_follow_backs_are_learned():
    rng, rows = np.random.default_rng(0), []
    for step in range(800):
        one, other = rng.choice(300, 2, replace=False).tolist()
        rows += [
            {"user_id": a, "target_id": b, "timestamp": START + MINUTE * (3 * step + delay)}
            for a, b, delay in ((one, other, 0), (other, one, 7))
        ]
    recommender = fit(follows=rows).update(follows=[{"user_id": "fan", "target_id": 5}])
    (best,) = recommender.recommend_users(5, 1)
    assert (best.id, best.reasons[0].text) == ("fan", "follows you")


def test_repeats_are_learned_and_shown_only_on_request():
    recommender = fit(
        **forum(lambda rng, user, last: user % 25 if rng.random() < 0.8 else rng.integers(last))
    )
    assert [ids(recommender.recommend(user, 1, repeats=True)) for user in range(25)] == [
        [str(i)] for i in range(25)
    ]
    assert "3" not in ids(recommender.recommend(3, 400))


@pytest.mark.parametrize("clue", [{"text": "bread soup spice oven"}, {"author_id": "friend"}])
def test_an_untouched_item_is_found_among_many_newer_ones(clue):
    tables = communities()
    tables["follows"].append({"user_id": "cook-0", "target_id": "friend", "timestamp": END})
    crowd = [{"item_id": f"noise{i}", "text": f"w{i}"} for i in range(3000)]
    recommender = fit(**tables).update(items=[{"item_id": "fresh"} | clue, *crowd])
    scored = ids(recommender.recommend("cook-0", 100))
    assert "fresh" in scored
    assert not any(id_.startswith("noise") for id_ in scored[: scored.index("fresh")])


def test_a_feed_scrolls_for_fifty_pages():
    recommender, shown = fit(**forum(newest, hours=1200)), []
    for _ in range(50):
        page = recommender.recommend(7, 20, exclude=shown)
        assert len(page) == 20
        assert all(found.reasons for found in page)
        shown += ids(page)
    assert len(set(shown)) == 1000


def test_a_short_list_is_the_start_of_a_longer_one():
    recommender = fit(**forum(own_author))
    assert recommender.recommend(3, 10) == recommender.recommend(3, 30)[:10]


def test_with_no_follows_a_stranger_is_offered_those_who_are_read():
    readers = {"star": 30, "known": 10, "obscure": 1}
    recommender = Recommender(threads=1).fit(
        [
            {"user_id": f"reader {i}", "item_id": f"by {author}", "timestamp": 1_700_000_000 + i}
            for author, count in readers.items()
            for i in range(count)
        ],
        items=[{"item_id": f"by {author}", "author_id": author} for author in readers],
    )
    assert [found.id for found in recommender.recommend_users(None, 3)] == list(readers)


def lessons_of(monkeypatch, tables):
    """The features of each lesson of a fit, by user and time, then by candidate."""
    found, survey = {}, Advisor._survey

    def spy(advisor, view, query):
        nodes, features = survey(advisor, view, query)
        assert advisor._background.learned < query.gate.at
        names = advisor._context.graph.nodes.ids(np.append(nodes, query.gate.user)).to_text()
        if query.gate.marks.any():  # with repeats off
            found[names[-1], query.gate.at] = dict(zip(names[:-1], features, strict=True))
        return nodes, features

    with monkeypatch.context() as patch:
        patch.setattr(Advisor, "_survey", spy)
        fit(**tables)
    return found


def test_lessons_are_blind_to_their_future(monkeypatch):
    """Two histories that part at some moment give the same features before it, vectors included."""
    tables = forum(own_author, hours=150)
    rows, split = tables["interactions"], 500
    other = rows[:split] + [row | {"item_id": (row["item_id"] + 1) % 20} for row in rows[split:]]
    one, two = (lessons_of(monkeypatch, tables | {"interactions": events}) for events in (rows, other))
    moment = rows[split]["timestamp"] * 10**6
    earlier, later = (
        [key for key in one.keys() & two.keys() if (key[1] <= moment) == side] for side in (True, False)
    )
    assert len(earlier) > 100
    for key in earlier:
        np.testing.assert_equal(one[key], two[key])
    assert any(row[FACTORS] and row[VECTORS] for key in earlier for row in one[key].values())
    assert any(
        one[key].keys() != two[key].keys() or (one[key][id_] != two[key][id_]).any()
        for key in later
        for id_ in one[key]
    )


def test_a_lesson_has_the_features_that_serving_would_have_had(monkeypatch):
    tables = forum(own_author, hours=150)
    (user, at), taught = max(lessons_of(monkeypatch, tables).items(), key=lambda lesson: lesson[0][1])
    earlier = [row for row in tables["interactions"] if row["timestamp"] * 10**6 < at]
    recommender, served, survey = fit(interactions=earlier, items=tables["items"]), [], Advisor._survey
    monkeypatch.setattr(
        Advisor, "_survey", lambda *arguments: served.append(survey(*arguments)) or served[-1]
    )
    recommender.recommend(user, at=at // 10**6, candidates=taught)
    names = recommender._engine.graph.nodes.ids(served[0][0]).to_text()
    assert len(names) > 50
    for name, row in zip(names, served[0][1], strict=True):
        np.testing.assert_equal(row[:TEXT], taught[name][:TEXT])


def test_readers_go_on_while_it_learns(monkeypatch):
    recommender, learning, read = fit(**communities()), threading.Event(), threading.Event()
    waited = []
    monkeypatch.setattr(Advisor, "keep_learning", lambda *_: learning.set() or waited.append(read.wait(30)))
    writer = threading.Thread(target=recommender.update, args=([{"user_id": "new", "item_id": "cook/1"}],))
    writer.start()
    assert learning.wait(30)
    assert "cook/1" not in ids(recommender.recommend("new", 99))
    read.set()
    writer.join()
    assert waited == [True]


def test_sources_can_be_left_out():
    tables = forum(own_author)
    blind = Auto(without=("paths", "next", "authors", "factors", "vectors"))
    assert share(fit(blind, **tables), lambda user, item: item % 10 == user % 10) < 0.4
    with pytest.raises(InputError, match="without"):
        Recommender(Auto(without=("luck",)))
