import json

import pytest
from communities import act, small

from affinet import Recommender

TIME = "1970-01-01T00:01:40Z"


@pytest.fixture
def rec(tmp_path):
    with Recommender.open(tmp_path, model=small()) as rec:
        yield rec.fit(
            interactions=[
                {"user_id": "ana", "item_id": "soup", "text": "oops", "event_id": "e1", "timestamp": 100},
                {"user_id": "ben", "item_id": "ana", "text": "not hers", "timestamp": 100},
            ],
            follows=[{"user_id": "ana", "target_id": "ben"}, {"user_id": "cy", "target_id": "ana"}],
            items=[{"item_id": "post", "author_id": "ana", "text": "first draft"}],
            actions=[
                act("block", "ana", "foe"),
                act("dismiss_item", "ana", "dee"),
                act("block", "eve", "ana"),
            ],
        ).update(items=[{"item_id": "post", "text": "final"}], actions=[act("retract", "e1")])


def test_everything_of_theirs_and_nothing_of_others(rec):
    found = rec.export_user("ana")
    assert json.loads(text := json.dumps(found)) == found
    assert [(row["item_id"], row["text"], row["ended"]) for row in found["interactions"]] == [
        ("soup", None, TIME)
    ]
    people = [[row["user_id"] for row in found[name]] for name in ("follows", "followers", "blocks")]
    assert people == [["ben"], ["cy"], ["eve"]]
    assert (found["times_blocked"], found["items"][0]["text"], len(found["vector"])) == (1, "final", 16)
    assert [row["text"] for row in found["log"]["items"]] == ["first draft", "final"]
    assert [row["text"] for row in found["log"]["interactions"]] == ["oops"]
    assert not any(word in text for word in ("foe", "dee", "not hers"))


def test_a_deleted_user_has_rows_only_until_the_compaction(rec):
    rec.delete_user("ana")
    assert rec.export_user("ana")["log"]["actions"][-1] == {"action": "delete_user", "target_id": "ana"}
    assert rec.export_user("foe")["blocks"][0]["user_id"] is None
    rec.compact()
    assert rec.export_user("ana") == rec.export_user("nobody") | {"user_id": "ana"}


def test_a_model_without_vectors_and_a_recommender_without_a_folder():
    found = Recommender("trending").fit([{"user_id": 7, "item_id": "soup"}]).export_user(7)
    assert (found["vector"], len(found["interactions"]), found["log"]["interactions"]) == (None, 1, [])


def test_the_first_of_two_retractions_ends_an_event():
    rec = Recommender("trending").fit([{"user_id": "ana", "item_id": "soup", "event_id": "e1"}])
    rec.update(actions=[act("retract", "e1", timestamp=time) for time in (100, 200)])
    assert rec.export_user("ana")["interactions"][0]["ended"] == TIME
