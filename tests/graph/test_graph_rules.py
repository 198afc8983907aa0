"""The subtler rules, each as one small story."""

import pytest
from communities import END, act, communities, ids, small

from affinet import Recommender


@pytest.fixture
def rec():
    return Recommender(small(), threads=1)


def event(user_id, item_id, timestamp=None, **more):
    return {"user_id": user_id, "item_id": item_id, "timestamp": timestamp, **more}


def test_naming_a_deleted_author_does_not_delete_anothers_item(rec):
    rec.update(items=[{"item_id": "post", "author_id": "ana", "timestamp": 1}])
    rec.update(actions=[act("delete_user", "bo", timestamp=5)])
    rec.update(items=[{"item_id": "post", "author_id": "bo", "timestamp": 2}])
    assert rec.items("post")[0]["author_id"] == "ana"


def test_the_first_dated_row_fixes_creation(rec):
    rec.fit(items=[{"item_id": "post"}, *({"item_id": "post", "timestamp": time} for time in (7, 9))])
    assert rec.items("post")[0]["timestamp"].timestamp() == 7


def test_an_old_deletion_replayed_spares_an_item_that_returned(rec):
    rec.update(interactions=[event("ana", "post", 10)], actions=[act("delete_item", "post")])
    rec.update(items=[{"item_id": "post"}])
    rec.update(actions=[act("delete_item", "post", timestamp=3)])
    assert ids(rec.recommend("ana")) == ["post"]


def test_a_late_deletion_takes_an_item_that_has_no_row(rec):
    rec.update(interactions=[event("ana", "post", 10)])
    rec.update(actions=[act("delete_item", "post", timestamp=5)])
    assert rec.items("post") == [None]


def test_a_late_follow_counts_in_its_own_network(rec):
    for network, time in (("work", 10), ("home", 5)):
        rec.update(follows=[{"user_id": "ana", "target_id": "bo", "network": network, "timestamp": time}])
    assert rec.info()["follows"] == 2


def test_a_dislike_does_not_make_an_undated_item_look_new(rec):
    rec.fit(items=[{"item_id": "old"}], interactions=[event(user, "liked", 10) for user in "ab"])
    rec.update(interactions=[event("c", "old", 10**7, kind="dislike")])
    assert ids(rec.recommend(None)) == ["liked", "old"]


@pytest.mark.parametrize("timestamp", [None, END + 1])
def test_a_snapshot_keeps_nothing_that_a_deleted_user_wrote(rec, tmp_path, timestamp):
    secrets = "zelda-77", "A private remark.", "Her own post, in full.", "Taken back!"
    comment = event(secrets[0], "cook/1", END, text=secrets[1], event_id="1")
    rec.fit(**communities()).update(
        interactions=[comment, event(secrets[0], "cook/2", END + 5, text=secrets[3], event_id="2")],
        items=[{"item_id": "hers", "author_id": secrets[0], "text": secrets[2]}],
        follows=[{"user_id": "cook-1", "target_id": secrets[0], "timestamp": END}],
    )
    rec.update(items=[{"item_id": "hers", "timestamp": END}]).save(tmp_path / "before")
    rec.update(actions=[act("retract", "2")])
    rec.update(actions=[act("delete_user", secrets[0], timestamp=timestamp)])
    rec.update(
        interactions=[comment, comment | {"timestamp": END + 9}],
        follows=[{"user_id": secrets[0], "target_id": secrets[0], "timestamp": END + 9}],
        actions=[act("block", secrets[0], "cook-1")],
    ).save(tmp_path / "after")
    for secret in secrets:
        assert secret.encode() in (tmp_path / "before").read_bytes()
        assert secret.encode() not in (tmp_path / "after").read_bytes()
