"""Over HTTP, a question gets the library's answer."""

import json
from dataclasses import asdict

import pytest
from communities import END, fitted
from server_support import complaint

from affinet.server import operations

ITEMS, USERS = "/v1/recommend/items", "/v1/recommend/users"


def plain(results):
    return json.loads(json.dumps([asdict(one) for one in results]))


@pytest.mark.parametrize(
    "filters",
    [
        {},
        {"n": 3, "at": END},
        {"at": "2020-09-13T14:00:00Z"},
        {"exclude": ["cook/1", "cook/2", "cook/3"], "repeats": True},
        {"candidates": ["sail/1", "sail/2", "nowhere"]},
        {"tags": ["odd"], "audiences": ["staff"]},
        {"recent": ["sail/1", "sail/2"]},
    ],
)
@pytest.mark.parametrize("user", [{"user_id": "cook-0"}, {"user_id": "stranger"}, {}])
def test_items_are_the_librarys(server, user, filters):
    expected = plain(server.recommender.recommend(user.get("user_id"), **filters))
    assert expected
    assert server.get(ITEMS, **user, **filters) == server.post(ITEMS, user | filters) == expected


@pytest.mark.parametrize("filters", [{}, {"n": 2, "exclude": ["cook-1"]}, {"candidates": ["sail-1"]}])
def test_people_are_the_librarys(server, filters):
    expected, asked = plain(server.recommender.recommend_users("cook-0", **filters)), {"user_id": "cook-0"}
    assert expected
    assert server.get(USERS, **asked, **filters) == server.post(USERS, asked | filters) == expected


def test_no_candidates_means_nothing(server):
    assert server.post(ITEMS, {"user_id": "cook-0", "candidates": []}) == []


@pytest.mark.parametrize("path", [ITEMS, USERS])
@pytest.mark.parametrize("turn", [-1, 60], ids=["a turn each", "one turn"])
def test_many_users_each_get_their_own_list(server, path, turn, monkeypatch):
    monkeypatch.setattr(operations, "_TURN_SECONDS", turn)
    users = [f"sail-{number}" for number in range(9)] + ["stranger", "sail-0"]
    assert server.post(f"{path}/many", {"user_ids": users, "n": 3}) == [
        {"user_id": user, "results": server.get(path, user_id=user, n=3)} for user in users
    ]


def test_similar_items_and_users(server):
    library = server.recommender
    assert server.get("/v1/similar/items", item_id="cook/1", n=4) == plain(library.similar_items("cook/1", 4))
    assert server.get("/v1/similar/users", user_id="cook-1") == plain(library.similar_users("cook-1")) != []
    assert server.get("/v1/similar/items", item_id="nowhere") == []


def test_history_and_items(server):
    history = server.get("/v1/history", user_id="cook-0", n=3)
    assert [row["item_id"] for row in history] == [
        row["item_id"] for row in server.recommender.history("cook-0")[:3]
    ]
    assert history[0]["timestamp"].startswith("2020-09-")
    item, unknown = server.get("/v1/items", item_id=["cook/1", "nowhere"])
    assert (item["author_id"], item["tags"], unknown) == ("cook-1", ["cook", "odd"], None)


@pytest.mark.parametrize(("side", "id_"), [("users", "sail-2"), ("items", "sail/2")])
def test_vectors_by_id(server, side, id_):
    ids, vectors = server.recommender.embeddings(side)
    asked, path = {f"{side[:-1]}_id": ["nowhere", id_]}, f"/v1/vectors/{side}"
    expected = [None, {"id": id_, "vector": vectors[ids.index(id_)].tolist()}]
    assert server.get(path, **asked) == server.post(path, asked) == expected


def test_a_model_without_vectors_says_so(start_server):
    served = start_server(fitted("trending"))
    assert served.ids(user_id="cook-0")
    assert "no vectors" in complaint(served.client.get("/v1/similar/items?item_id=cook/1"))
    assert "no vectors" in complaint(served.client.get("/v1/vectors/items?item_id=cook/1"))


def test_info_has_counts_settings_and_rates(server):
    server.ids(user_id="cook-0")
    info = server.get("/v1/info")
    assert (info["users"], info["items"], info["model"]["name"], info["batches"]) == (24, 48, "auto", 1)
    assert info["rates"]["events_per_second"] == 0 < info["rates"]["recommendations_per_second"]
    assert 0 < info["rates"]["p50_ms"] <= info["rates"]["p99_ms"]


@pytest.mark.parametrize(
    ("address", "named"),
    [
        (f"{ITEMS}?user=ana", 'no parameter "user": choose from user_id, n,'),
        (f"{ITEMS}?n=0", "n: expected `int` >= 1"),
        (f"{ITEMS}?n=1001", "n: expected `int` <= 1000"),
        (f"{ITEMS}?n=ten", "n: expected `int`"),
        (f"{ITEMS}?user_id=a&user_id=b", "user_id is given twice"),
        (f"{ITEMS}?user_id={'x' * 4097}", "user_id: expected `str` of length <= 4096"),
        (f"{ITEMS}?user_id=%ff", "UTF-8"),
        (f"{ITEMS}?at=yesterday", 'at "yesterday" is not a date'),
        (f"{ITEMS}?repeats=perhaps", "repeats"),
        (f"{USERS}?tags=odd", 'no parameter "tags"'),
        ("/v1/history", "user_id"),
        ("/v1/info?verbose=1", 'no parameter "verbose"'),
    ],
)
def test_a_bad_parameter_is_named(server, address, named):
    assert named in complaint(server.client.get(address))


@pytest.mark.parametrize(
    ("address", "body", "named"),
    [
        (ITEMS, {"userid": "ana"}, 'no field "userid"'),
        (ITEMS, {"exclude": ["a", None]}, "exclude[1]"),
        (f"{ITEMS}?n=3", {}, 'no parameter "n"'),
        (f"{ITEMS}/many", {"user_ids": ["a"] * 1001}, "user_ids"),
        (f"{ITEMS}/many", {"user_ids": ["a"] * 101, "n": 1000}, "user_ids times n"),
    ],
)
def test_a_bad_question_is_named(server, address, body, named):
    assert named in complaint(server.client.post(address, json=body))


def test_other_routes_and_methods_get_json_errors(server):
    assert complaint(server.client.get("/v1/nothing"), 404)
    wrong = server.client.put("/v1/items")
    assert complaint(wrong, 405)
    assert set(wrong.headers["Allow"].split(", ")) == {"GET", "HEAD", "POST", "DELETE"}
