"""Large, slow and numerous requests, and a recommender that is busy or failing."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from http.client import HTTPResponse
from urllib.parse import urlsplit

import pytest
from server_support import KEY, complaint, ok, serving, until

from affinet import Recommender, StoreError
from affinet.server import Limits

EVENTS, ROW = "/v1/interactions", {"user_id": "ana", "item_id": "bread"}
POST = f"POST {EVENTS} HTTP/1.1\r\nAuthorization: Bearer {KEY}\r\n".encode()
HEALTH = b"GET /health/live HTTP/1.1\r\n\r\n"


class Held(Recommender):
    """Its writes and recommendations wait until they are let go."""

    def __init__(self):
        super().__init__("trending")
        self.free, self.reached, self.groups = threading.Event(), threading.Event(), []
        self.free.set()

    def apply(self, batches, learn=True):
        self.groups.append((len(batches), learn))
        self.reached.set()
        assert self.free.wait(60)
        return super().apply(batches, learn)

    def recommend(self, *arguments, **filters):
        assert self.free.wait(60)
        return super().recommend(*arguments, **filters)


@pytest.fixture(scope="module")
def tight():
    limits = Limits(body_bytes=1000, held_bytes=1500, head_seconds=0.5, body_seconds=0.5)
    with serving(Recommender("trending"), limits=limits) as served:
        yield served


def connect(served):
    return socket.create_connection(("127.0.0.1", urlsplit(served.url).port), timeout=60)


def reply(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        return response.status, json.loads(response.read())


def exchange(served, message):
    with connect(served) as connection:
        connection.sendall(message)
        return reply(connection)


def waiting(served, queue):
    line = f'affinet_waiting_requests{{queue="{queue}"}} '
    return float(served.client.get("/metrics").text.partition(line)[2].split()[0])


def test_a_long_body_is_refused_before_it_is_sent(tight):
    status, body = exchange(tight, POST + b"Content-Length: 1001\r\n\r\n")
    assert (status, body) == (413, {"error": "body is longer than 1,000 bytes: send it in parts"})


def test_the_limit_holds_for_a_chunked_body(tight):
    def chunks(size):
        return iter([b"[", *[b" "] * (size - 2), b"]"])

    assert "body is longer" in complaint(tight.client.post(EVENTS, content=chunks(1001)), 413)
    for _ in range(3):  # and the bytes are given back
        assert ok(tight.client.post(EVENTS, content=chunks(1000))) == {"accepted": 0}


def test_the_stated_limits_are_met_exactly(start_server):
    served = start_server(Recommender("trending"))
    assert served.post(EVENTS, [ROW] * 50_000) == {"accepted": 50_000}
    too_many = served.client.post(EVENTS, json=[ROW] * 50_001)
    assert "interactions has more than 50,000 rows" in complaint(too_many, 413)
    assert served.post("/v1/items", [{"item_id": "i" * 4096, "text": "t" * 2**20}]) == {"accepted": 1}
    assert len(served.ids(n=1000, user_id="u" * 4096)) == 2
    assert complaint(served.client.post(EVENTS, content=b" " * (2**24 + 1)), 413)


@pytest.mark.parametrize(
    ("message", "status"),
    [
        (POST + b"Content-Length: 10\r\n\r\n[", 408),
        (POST, 408),
        (b"GET /v1/info?" + b"a" * 70_000 + b" HTTP/1.1\r\n\r\n", 431),
        (POST + b"Endless: " + b"a" * 65_536, 431),
        (b"GET /two words HTTP/1.1\r\n\r\n", 400),
    ],
    ids=["slow body", "slow head", "long address", "long header", "not HTTP"],
)
def test_a_faulty_request_is_answered_and_ended(tight, message, status):
    with connect(tight) as connection:
        connection.sendall(message)
        found, body = reply(connection)
        assert (found, list(body), connection.recv(1)) == (status, ["error"], b"")


def test_a_silent_connection_is_closed_and_a_used_one_kept(tight):
    with connect(tight) as used:
        used.sendall(HEALTH)
        assert reply(used)[0] == 200
        with connect(tight) as silent:
            assert silent.recv(1) == b""
        used.sendall(HEALTH)
        assert reply(used)[0] == 200


def test_an_answer_that_nobody_takes_is_dropped(start_server):
    recommender = Recommender("trending").update(items=[{"item_id": "long", "text": "t" * 2**20}])
    served = start_server(recommender, limits=Limits(body_seconds=0.2, connections=1))
    with connect(served) as deaf:
        deaf.sendall(f"GET /v1/items?{'item_id=long&' * 20} HTTP/1.1\r\n".encode() + POST.split(b"\n", 1)[1])
        deaf.sendall(b"\r\n")
        assert deaf.recv(12) == b"HTTP/1.1 200"
        until(lambda: exchange(served, HEALTH)[0] == 200)  # since its place is free again


@pytest.mark.parametrize(("sent", "answered"), [(100, 100), (200, 0)])
def test_pipelining_is_bounded(tight, sent, answered):
    with connect(tight) as connection, connection.makefile("rb") as answers:
        connection.sendall(HEALTH * (sent - 1) + HEALTH.replace(b"\n", b"\nConnection: close\r\n", 1))
        assert answers.read().count(b"HTTP/1.1") == answered


def test_connections_are_bounded(start_server):
    served = start_server(Recommender("trending"), limits=Limits(connections=3))
    with ExitStack() as opened:
        *_, last = (opened.enter_context(connect(served)) for _ in range(4))
        assert reply(last) == (503, {"error": "there are too many connections: try again shortly"})
    until(lambda: exchange(served, HEALTH)[0] == 200)


@pytest.mark.parametrize("limits", [Limits(waiting_writes=4), Limits(held_bytes=4 * 50)])
def test_a_flood_of_writes_is_refused_and_those_that_wait_share_a_commit(start_server, limits):
    served, body = start_server(held := Held(), limits=limits), json.dumps([ROW]).ljust(50)
    held.free.clear()
    with ThreadPoolExecutor(4) as threads:
        sent = [threads.submit(served.client.post, EVENTS, content=body)]
        assert held.reached.wait(60)
        sent += [threads.submit(served.client.post, EVENTS, content=body) for _ in range(3)]
        until(lambda: waiting(served, "writes") == 4)
        refused = served.client.post(EVENTS, content=body)
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
        assert served.get("/health/ready") == {"status": "ready"}
        assert served.get("/v1/info")["interactions"] == 0
        assert not any(one.done() for one in sent)
        held.free.set()
    assert [ok(one.result()) for one in sent] == [{"accepted": 1}] * 4
    assert held.groups == [(1, True), (3, True)]
    assert served.post(EVENTS, [ROW]) == {"accepted": 1}
    assert served.get("/v1/info")["interactions"] == 5


def test_a_flood_of_reads_is_refused(start_server):
    served = start_server(held := Held(), limits=Limits(waiting_reads=2))
    held.free.clear()
    with ThreadPoolExecutor(3) as threads:
        asked = as_completed([threads.submit(served.client.get, "/v1/recommend/items") for _ in range(3)])
        assert "too many" in complaint(next(asked).result(), 503)
        assert served.get("/health/live") == {"status": "live"}
        held.free.set()
        assert [ok(one.result()) for one in asked] == [[], []]


def test_an_update_that_fails_part_way_stops_the_server(monkeypatch):
    recommender = Recommender("trending")

    def write():
        with serving(recommender) as served:
            monkeypatch.setattr(recommender._engine.model, "absorb", lambda *_: 1 / 0)
            assert "internal error" in complaint(served.client.post(EVENTS, json=[ROW]), 500)

    with pytest.raises(StoreError, match="start it again"):
        write()


def test_small_requests_cannot_ask_for_endless_work(start_server):
    served = start_server(Recommender("trending").fit(items=[{"item_id": "long", "text": "x" * 10**6}]))
    assert len(served.get("/v1/items", item_id=["long"] * 2)) == 2
    assert "item_id" in complaint(served.client.get("/v1/items", params={"item_id": ["long"] * 40}))
    many = {"user_ids": ["ana"] * 1000, "exclude": ["x"] * 6000}
    assert "filters" in complaint(served.client.post("/v1/recommend/items/many", json=many))
