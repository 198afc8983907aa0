"""Running a server on a thread of this process, and asking it things."""

import time
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import NamedTuple

import httpx

from affinet import Recommender
from affinet.server import Keys, serve

KEY, READ_KEY = "the-full-key", "the-read-key"


class Served(NamedTuple):
    url: str
    client: httpx.Client  # sends the full key
    recommender: Recommender
    key: str
    read_key: str

    def get(self, path, **parameters):
        return ok(self.client.get(path, params=parameters))

    def post(self, path, body, **parameters):
        return ok(self.client.post(path, json=body, params=parameters))

    def ids(self, path="/v1/recommend/items", **parameters):
        return [one["id"] for one in self.get(path, **parameters)]


@contextmanager
def serving(source, **options):
    """Serve a folder or a recommender. The options are those of `serve`."""
    options.setdefault("keys", Keys(KEY, READ_KEY))
    ready = Future()
    with ThreadPoolExecutor(1) as thread:
        ended = thread.submit(serve, source, port=0, on_ready=ready.set_result, **options)
        wait([ready, ended], return_when=FIRST_COMPLETED)
        running = ready.result() if ready.done() else ended.result()
        try:
            with client_for(running.url, running.keys.full) as client:
                yield Served(running.url, client, running.recommender, running.keys.full, running.keys.read)
        finally:
            running.stop()
        ended.result()


def client_for(url, key):
    return httpx.Client(base_url=url, headers=bearer(key), timeout=120, trust_env=False, verify=False)


def until(condition):
    """Wait for something that is bound to happen, and return it."""
    for _ in range(3000):
        if found := condition():
            return found
        time.sleep(0.02)
    raise AssertionError("it never happened")


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def ok(response):
    assert response.is_success, response.text
    return response.json()


def complaint(response, status=400):
    assert response.status_code == status, response.text
    return response.json()["error"]
