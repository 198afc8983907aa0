"""What every model must do. A model listed in `MODELS` is tested here by itself."""

import math

import numpy as np
import pytest
from communities import END, ITEMS, USERS, act, answers, communities, fitted, ids, later, small

from affinet import InputError, Recommender
from affinet.settings import MODELS

ME = "cook-0"
BARRED_USERS = {"cook-1", "cook-2", "cook-3", "cook-4", "cook-5"}


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return request.param


@pytest.fixture(scope="module")
def rec(model):
    """Shared, so tests only read it."""
    return fitted(model)


@pytest.fixture(scope="module")
def moderated(model):
    """One user or item is barred from ME in each way, after the model has learned to like it."""
    rec = fitted(model, public_kinds=["like"])
    club, future = {"item_id": "cook/9", "audience": "club"}, {"item_id": "soon", "timestamp": END + 99}
    actions = [act("block", "cook-1", ME), act("block", ME, "cook-2"), act("dismiss_user", "cook-5", ME)]
    actions += [act("hide_user", "cook-3"), act("delete_user", "cook-4"), act("dismiss_item", "cook/6", ME)]
    actions += [act("hide_item", "cook/7"), act("delete_item", "cook/8")]
    return rec.update(items=[club, future | {"text": "bread soup"}], actions=actions)


def cook_items(*numbers):
    return {f"cook/{number}" for number in numbers}


ALL_ITEMS = {row["item_id"] for row in communities()["items"]}
ALL_USERS = {row["user_id"] for row in communities()["interactions"]}
SEEN = {row["item_id"] for row in communities()["interactions"] if row["user_id"] == ME}
FOLLOWED = {row["target_id"] for row in communities()["follows"] if row["user_id"] == ME}
PUBLIC = ALL_ITEMS - cook_items(3, 15, 4, 16, 7, 8, 9)
ALLOWED = PUBLIC - cook_items(1, 13, 2, 14, 6, 0, 12)


def has_vectors(rec):
    try:
        rec.embeddings("items")
    except InputError:
        return False
    return True


def check_list(results, size):
    scores = [result.score for result in results]
    assert len(results) == len(set(ids(results))) == size
    assert all(map(math.isfinite, scores))
    assert scores == sorted(scores, reverse=True)


@pytest.mark.parametrize("user_id", [ME, "sail-3", "stranger", None])
def test_lists_are_full_and_best_first(rec, user_id):
    for n in (1, 15):
        check_list(rec.recommend(user_id, n), n)
        check_list(rec.recommend(user_id, n, recent=["sail/1", "no such"]), n)
        check_list(rec.recommend_users(user_id, n), n)


def test_a_long_list_is_exactly_what_is_eligible(moderated):
    def found(user_id=ME, **filters):
        results = moderated.recommend(user_id, 10**12, **filters)
        check_list(results, len(results))
        assert len(moderated.recommend(user_id, max(1, len(results)), **filters)) == len(results)
        many = moderated.recommend_many([user_id or "stranger"], 99, **filters)
        assert many["item_id"].to_pylist() == ids(results)
        return set(ids(results))

    fresh, some = ALLOWED - SEEN, cook_items(*range(ITEMS))
    assert found() == found(candidates=[*ALL_ITEMS, *ALL_ITEMS, "soon", "no such"]) == fresh
    assert found(repeats=True) == ALLOWED
    assert found(exclude=some) == found(tags=["sail", "no such"]) == fresh - some
    assert found(candidates=some) == fresh & some
    assert found(candidates=[]) == found(tags="no such") == found(at=1) == set()
    assert found(audiences=["club"], repeats=True) == ALLOWED | {"cook/9"}
    assert found(at=END + 99) == fresh | {"soon"}
    assert found(None) == PUBLIC
    assert found(None, recent=["cook/1", "cook/7"]) == PUBLIC - {"cook/1"}


def test_people_are_filtered(moderated):
    wanted = ALL_USERS - BARRED_USERS - FOLLOWED - {ME}
    assert set(ids(moderated.recommend_users(ME, 99))) == wanted
    assert set(ids(moderated.recommend_users(ME, 99, candidates=ALL_USERS))) == wanted
    assert set(ids(moderated.recommend_users(ME, 99, exclude="sail-1"))) == wanted - {"sail-1"}
    assert set(moderated.recommend_many([ME], 99, what="users")["target_id"].to_pylist()) == wanted
    assert set(ids(moderated.recommend_users(None, 99))) == ALL_USERS - {"cook-3", "cook-4"}


def test_similar_is_filtered_or_refused(moderated):
    if not has_vectors(moderated):
        for call in (moderated.similar_items, moderated.similar_users):
            with pytest.raises(InputError, match="vectors"):
                call("cook/0" if call == moderated.similar_items else ME)
        return
    check_list(moderated.similar_items("cook/0"), 10)
    assert set(ids(moderated.similar_items("cook/0", 99))) == PUBLIC - {"cook/0"}
    assert "cook/9" in ids(moderated.similar_items("cook/0", 99, audiences=["club"]))
    assert set(ids(moderated.similar_users(ME, 99))) == ALL_USERS - BARRED_USERS - {ME}
    assert not any(map(moderated.similar_items, [*cook_items(7, 8, 9), "no such"]))
    assert not any(map(moderated.similar_users, ["cook-3", "cook-4", "no such"]))
    names, matrix = moderated.embeddings("users")
    assert (set(names), len(matrix), matrix.dtype) == (ALL_USERS - {"cook-4"}, len(names), np.float32)
    assert np.isfinite(matrix).all()
    some, rows = moderated.embeddings("users", ids=[names[2], "no such", "cook-4", names[0]])
    assert some == [names[2], names[0]]
    assert np.array_equal(rows, matrix[[2, 0]])
    assert moderated.embeddings("items", ids=[])[1].shape == (0, matrix.shape[1])


def test_reasons_name_nothing_that_is_barred(moderated):
    results = moderated.recommend(ME, 99, recent=cook_items(1, 6, 7, 9)) + moderated.recommend_users(ME, 99)
    named = {reason.subject for result in results for reason in result.reasons} - {None}
    assert named
    assert named <= ALLOWED | cook_items(0, 12) | ALL_USERS - BARRED_USERS


def test_recommend_many_covers_everybody(rec):
    table = rec.recommend_many(n=3)
    assert table.column_names == ["user_id", "item_id", "score", "rank"]
    assert table["rank"].to_pylist() == [1, 2, 3] * 2 * USERS
    for row in table.to_pylist():
        result = rec.recommend(row["user_id"], 3)[row["rank"] - 1]
        assert (result.id, result.score) == (row["item_id"], row["score"])
    assert rec.recommend_many([]).num_rows == 0


@pytest.mark.parametrize("learn", [True, False])
def test_newcomers_are_usable_at_once(model, learn):
    rec = fitted(model).update(**later(1), learn=learn)
    check_list(rec.recommend("late-1"), 10)
    assert not {"late/1", "cook/1"} & set(ids(rec.recommend("late-1", 99)))
    assert "late/1" in ids(rec.recommend(ME, 99))
    assert "late-1" in ids(rec.recommend_users(ME, 99))


def test_without_learning_bystanders_keep_their_vectors(model):
    def sailors():
        names, matrix = rec.embeddings("users") if has_vectors(rec) else ([], [])
        return {name: row.tolist() for name, row in zip(names, matrix, strict=True) if name == "sail-0"}

    rec = fitted(model)
    before = sailors()
    assert len(rec.update(**later(1), learn=False).history("late-1")) == 2
    assert sailors() == before


@pytest.mark.parametrize("verdict", [{"weight": 0}, {"weight": -3}, {"kind": "dislike"}, {"kind": "meh"}])
def test_disapproval_never_promotes(model, verdict):
    """Items differ only in that everybody else turned one down, and one person chose another."""
    tables, others = communities(), sorted(ALL_USERS - {ME})
    # GraphNet has learned only from items with text. For walks, text would add links, and so noise.
    alike = {"timestamp": END - 999, "text": "bread soup" if model == "graphnet" else None}
    tables["items"] += [{"item_id": item_id} | alike for item_id in ("good", "bad", "quiet")]
    tables["interactions"] += [{"user_id": "cook-1", "item_id": "good", "timestamp": END}]
    tables["interactions"] += [
        {"user_id": user, "item_id": "bad", "timestamp": END} | verdict for user in others
    ]
    rec = Recommender(small(model), threads=1, kind_weights={"meh": -1}).fit(**tables)
    assert "bad" not in ids(rec.recommend("cook-1", 99, repeats=True))
    for user_id in (None, ME):
        scores = {
            result.id: result.score for result in rec.recommend(user_id, candidates=["good", "bad", "quiet"])
        }
        assert min(scores["good"], scores["quiet"]) >= scores["bad"] - 1e-5


def test_one_thread_repeats_exactly_and_so_does_a_snapshot(model, tmp_path):
    first, second = fitted(model), fitted(model)
    first.save(tmp_path / "model")
    loaded = Recommender.load(tmp_path / "model", threads=1)
    for number in range(4):
        assert answers(first) == answers(second) == answers(loaded)
        for rec in (first, second, loaded):
            rec.update(**later(number), actions=[act("delete_user", f"sail-{number + 4}")])


def test_reads_change_nothing(model, tmp_path):
    def state():
        rec.save(tmp_path / "model")
        with np.load(tmp_path / "model") as arrays:
            return {name: arrays[name].tobytes() for name in arrays}

    rec = fitted(model)
    before = state()
    answers(rec)
    rec.recommend("x", recent=["y", "cook/1"], tags="z", audiences="w", exclude="v", at=END + 10**6)
    rec.recommend_many(["x", ME])
    rec.items(["y"])
    assert state() == before


@pytest.mark.parametrize(
    ("tables", "items", "users"),
    [
        ({}, [], []),
        ({"interactions": [{"user_id": "ana", "item_id": "p"}]}, ["p"], ["ana"]),
        ({"interactions": [{"user_id": "ana", "item_id": item} for item in "pq"]}, ["p", "q"], ["ana"]),
        ({"follows": [{"user_id": "ana", "target_id": "bo", "timestamp": 5}]}, [], ["ana", "bo"]),
        ({"items": [{"item_id": "p", "author_id": "ana", "timestamp": 5}]}, ["p"], ["ana"]),
        ({"actions": [act("delete_user", "ana"), act("block", "bo", "cy")]}, [], []),
    ],
)
@pytest.mark.parametrize("door", ["fit", "update"])
def test_tiny_graphs(model, tmp_path, door, tables, items, users):
    getattr(Recommender(small(model)), door)(**tables).save(tmp_path / "model")
    rec = Recommender.load(tmp_path / "model")
    assert rec.recommend("ana") == rec.recommend_users("ana") == []
    assert sorted(ids(rec.recommend("stranger"))) == items
    assert sorted(ids(rec.recommend_users("stranger"))) == users
    assert rec.recommend_many().num_rows == 0
    if has_vectors(rec):
        assert sorted(rec.embeddings("items")[0]) == items
        assert set(ids(rec.similar_items("p"))) <= set(items) - {"p"}
