"""Rows that come over HTTP: stamped, checked, durable and in the next answer."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest
from communities import END, act, fitted
from server_support import complaint, ok, serving

from affinet import Recommender

EVENTS = "/v1/interactions"


def seen(user_id, item_id, **columns):
    return {"user_id": user_id, "item_id": item_id, **columns}


def times(served, user_id):
    rows = served.get("/v1/history", user_id=user_id)
    return {row["item_id"]: datetime.fromisoformat(row["timestamp"]).timestamp() for row in rows}


def test_an_acknowledged_event_is_in_the_next_answer(server):
    for _ in range(5):
        best = server.ids(user_id="sail-1")[0]
        assert server.post(EVENTS, [seen("sail-1", best)]) == {"accepted": 1}
        assert best not in server.ids(user_id="sail-1", n=100)
    friend = server.ids("/v1/recommend/users", user_id="sail-1")[0]
    server.post("/v1/follows", [{"user_id": "sail-1", "target_id": friend}])
    assert friend not in server.ids("/v1/recommend/users", user_id="sail-1", n=100)
    server.post("/v1/actions", [act("unfollow", friend, "sail-1")])
    assert friend in server.ids("/v1/recommend/users", user_id="sail-1", n=100)
    assert server.get("/v1/info")["rates"]["events_per_second"] > 0


def test_a_new_item_shows_at_once_and_a_scheduled_one_waits(server):
    server.post(EVENTS, [seen("cook-5", "cook/5")])
    server.post("/v1/items", [{"item_id": "fresh", "text": "bread and soup", "author_id": "cook-1"}])
    assert "fresh" in server.ids(user_id="cook-0", n=100)
    assert server.ids("/v1/similar/items", item_id="fresh")
    server.post("/v1/items", [{"item_id": "scheduled", "timestamp": time.time() + 3600}])
    assert {"fresh", "scheduled"} & set(server.ids(user_id="cook-0", n=100)) == {"fresh"}


def test_old_data_keeps_its_own_clock(start_server):
    served = start_server(fitted("trending").update(items=[{"item_id": "later", "timestamp": END + 60}]))
    assert "later" not in served.ids(n=100)
    assert "later" in served.ids(n=100, at=END + 60)


def test_only_undated_rows_take_the_wall_clock(server):
    before = time.time()
    rows = [seen("dated", "a", timestamp=END), seen("dated", "b"), seen("dated", "c", timestamp="")]
    server.post(EVENTS, rows)
    found = times(server, "dated")
    assert found["a"] == END
    assert before - 1 < found["b"] == found["c"] < time.time() + 1


def test_ids_stay_as_typed(server):
    ids = [7, "007", 1234567890123456789, 2**70, "null", "a/b c,d&e+%2F", "é\n😀"]
    server.post(EVENTS, [seen("typist", id_) for id_ in ids] + [seen(id_, "typed") for id_ in ids])
    assert set(times(server, "typist")) == set(map(str, ids))
    assert all(list(times(server, id_)) == ["typed"] for id_ in ids)
    assert server.ids(user_id="null", candidates=["typed", "007"]) == ["007"]
    found = server.post("/v1/recommend/items", {"user_id": 7, "candidates": ["typed", ids[2]]})
    assert [one["id"] for one in found] == [str(ids[2])]


def test_an_edit_changes_only_its_fields(server):
    server.post("/v1/items", [{"item_id": "edited", "text": "first", "tags": "a|b", "audience": "staff"}])
    (first,) = server.get("/v1/items", item_id="edited")
    assert server.ids(candidates="edited") == []
    assert server.ids(candidates="edited", audiences="staff") == ["edited"]
    server.post("/v1/items", [{"item_id": "edited", "tags": [], "text": None}])
    assert server.get("/v1/items", item_id="edited") == [first | {"tags": []}]


def test_a_retry_counts_once(server):
    for _ in range(2):
        server.post(EVENTS, [seen("retrier", "a", event_id="once")])
    assert len(server.get("/v1/history", user_id="retrier")) == 1


def test_several_tables_are_taken_whole_or_not_at_all(server):
    tables = {"items": [{"item_id": "whole"}], "interactions": [seen("wholly", "whole", timestamp="soon")]}
    assert "interactions row 1: timestamp" in complaint(server.client.post("/v1/events", json=tables))
    assert server.get("/v1/items", item_id="whole") == [None]
    assert server.post("/v1/events", tables | {"interactions": [seen("wholly", "whole")]}) == {"accepted": 2}
    assert server.post("/v1/events", {}) == server.post(EVENTS, []) == {"accepted": 0}


def test_learning_can_be_left_out(start_server):
    served, rows = start_server(fitted()), [seen("cook-0", f"sail/{number}") for number in range(9)]
    before = served.get("/v1/vectors/users", user_id="cook-0")
    served.post(EVENTS, rows[:4], learn=False)
    assert served.get("/v1/vectors/users", user_id="cook-0") == before
    assert "sail/0" in times(served, "cook-0")
    served.post(EVENTS, rows[4:])
    assert served.get("/v1/vectors/users", user_id="cook-0") != before


def test_a_client_whose_clock_runs_ahead_outranks_nothing(start_server):
    served, now = start_server(Recommender("trending", expire_after=3600)), time.time()
    ahead = now + 9 * 3600
    served.post("/v1/items", [{"item_id": "scheduled", "timestamp": now + 7200}])
    served.post(EVENTS, [seen("ana", "bread"), seen("ben", "soup", timestamp=ahead)])
    served.post("/v1/actions", [act("unblock", "ben", "ana", ahead)])
    served.post("/v1/actions", [act("block", "ben", "ana")])
    assert list(times(served, "ana")) == ["bread"]
    assert times(served, "ben")["soup"] <= time.time()
    assert served.ids(user_id="ana") == ["soup"]
    assert served.ids("/v1/recommend/users", user_id="ana") == []


def test_a_deletion_takes_even_what_is_dated_ahead(start_server):
    served, now = start_server(fitted()), time.time()
    ok(served.client.delete("/v1/users?user_id=cook-1"))
    served.post(EVENTS, [seen("cook-1", "late", timestamp=now - 60)])
    served.post(EVENTS, [seen("cook-2", "skewed", timestamp=now + 600)])
    served.post("/v1/actions", [act("delete_user", "cook-2")])
    assert ok(served.client.delete("/v1/items?item_id=sail/1")) == {"accepted": 1}
    assert times(served, "cook-1") == times(served, "cook-2") == {}
    assert served.get("/v1/items", item_id=["cook/1", "cook/2", "sail/1"]) == [None] * 3
    assert served.get("/v1/vectors/users", user_id="cook-1") == [None]
    served.post(EVENTS, [seen("cook-1", "back")])
    assert list(times(served, "cook-1")) == ["back"]


@pytest.mark.parametrize(
    ("address", "body", "named"),
    [
        (
            EVENTS,
            [seen("a", "b"), seen("a", "b", wieght=2)],
            'interactions row 2: there is no field "wieght"',
        ),
        (EVENTS, [{"user_id": "a"}], "interactions row 1: object missing required field `item_id`"),
        (EVENTS, [seen("a", "")], "interactions row 1: item_id is missing"),
        (EVENTS, [seen("a", 1.5)], "item_id 1.5 is not an id"),
        (EVENTS, [seen(True, "b")], "interactions row 1: user_id: expected"),
        (EVENTS, [seen("é" * 2049, "b")], "is longer than 4,096 bytes"),
        (EVENTS, [seen("a", "b", text="x" * (2**20 + 1))], "interactions row 1: text"),
        (EVENTS, [seen("a", "b", timestamp=2**36)], "more than a day ahead"),
        (EVENTS, seen("a", "b"), "interactions: expected `array`"),
        (EVENTS, "/a/file.csv", "interactions: expected `array`"),
        (f"{EVENTS}?lern=false", [seen("a", "b")], 'no parameter "lern"'),
        ("/v1/actions", [act("explode", "b")], 'action "explode" is not one of'),
        ("/v1/events", {"items": "/a/file.csv"}, "items: expected"),
        ("/v1/events", {"likes": []}, 'no field "likes"'),
    ],
)
def test_a_bad_row_is_named_and_nothing_changes(server, address, body, named):
    before = server.recommender.info()
    assert named in complaint(server.client.post(address, json=body))
    assert server.recommender.info() == before


@pytest.mark.parametrize(
    "body", [b"", b"[{", b'[{"user_id": "\xff"}]', b'[{"user_id": "\\ud800"}]', b"[" * 100_000, b"[NaN]"]
)
def test_a_body_that_is_not_json_is_refused(server, body):
    assert complaint(server.client.post(EVENTS, content=body))


def test_concurrent_writes_all_last_and_a_bad_one_fails_alone(tmp_path):
    def send(number):
        row = seen("crowd", number, timestamp="never" if number % 5 == 0 else None)
        return served.client.post(EVENTS, json=[row]).status_code

    with serving(tmp_path / "new", model="trending") as served, ThreadPoolExecutor(8) as threads:
        assert (served.get("/v1/info")["batches"], served.ids(user_id="anyone")) == (0, [])
        assert list(threads.map(send, range(60))) == [200 if number % 5 else 400 for number in range(60)]
        beside = Recommender.load(tmp_path / "new").history("crowd")
    assert sorted(int(row["item_id"]) for row in beside) == [number for number in range(60) if number % 5]
    assert Recommender.load(tmp_path / "new").history("crowd") == beside
