"""What only a real `affinet serve` process shows."""

import json
import os
import resource
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from server_support import KEY, READ_KEY, bearer, client_for, complaint, ok, until

from affinet import Recommender

EVENTS, ROW = "/v1/interactions", {"user_id": "ana", "item_id": "bread"}


@contextmanager
def process_for(folder, *options):
    """Yield a server that is ready, a client, and the lines that it has logged."""
    command = [sys.executable, "-m", "affinet", "serve", folder, "--port", "0", *options]
    keys, lines = {"AFFINET_API_KEY": KEY, "AFFINET_READ_KEY": READ_KEY}, []
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | keys) as process:
        try:
            while not lines or lines[-1]["message"] != "ready":
                lines.append(json.loads(process.stderr.readline()))
            with client_for(lines[-1]["url"], KEY) as client:
                yield process, client, lines
        finally:
            process.kill()


def test_sigterm_finishes_requests_saves_and_exits_cleanly(tmp_path):
    body = json.dumps([ROW]).encode()
    with process_for(tmp_path / "new", "--model", "trending", "--access-log") as (process, client, lines):
        url = urlsplit(lines[-1]["url"])
        assert url.hostname == "127.0.0.1"
        ok(client.get("/v1/history?user_id=private", headers=bearer(READ_KEY)))
        complaint(client.get(f"/{KEY}?key={KEY}", headers=bearer(f"{KEY}!")), 401)
        with socket.create_connection((url.hostname, url.port), timeout=60) as slow:
            head = f"POST {EVENTS} HTTP/1.1\r\nAuthorization: Bearer {KEY}\r\nContent-Length: {len(body)}\r\n"
            slow.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
            assert slow.recv(100).startswith(b"HTTP/1.1 100")
            process.terminate()
            while lines[-1]["message"] != "stopping":
                lines.append(json.loads(process.stderr.readline()))
            process.terminate()  # a second one does no harm
            slow.sendall(body)
            assert slow.recv(100).startswith(b"HTTP/1.1 200")
        lines += map(json.loads, process.stderr)
        assert process.wait() == 0
    assert Recommender.load(tmp_path / "new" / "snapshot.npz").history("ana")[0]["item_id"] == "bread"
    requests = [(line["route"], line["status"]) for line in lines if line["message"] == "request"]
    assert requests == [("/v1/history", 200), ("other", 401), (EVENTS, 200)]
    assert not any(secret in json.dumps(lines) for secret in (KEY, READ_KEY, "private"))
    assert not (tmp_path / "new" / "api.key").exists()


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's limits on another process")
def test_a_full_disk_refuses_writes_and_serves_reads(tmp_path):
    rows, unlimited = [ROW | {"user_id": "ben", "text": "long " * 100_000}], resource.RLIM_INFINITY
    with process_for(tmp_path, "--model", "trending", "--snapshot-after", "0") as (process, client, _):
        ok(client.post(EVENTS, json=[ROW]))
        until((tmp_path / "snapshot.npz").exists)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (100_000, unlimited))
        assert "full" in complaint(client.post(EVENTS, json=rows), 507)
        assert ok(client.get("/health/ready"))
        assert [one["id"] for one in ok(client.get("/v1/recommend/items?user_id=ben"))] == ["bread"]
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        ok(client.post(EVENTS, json=rows))
        process.send_signal(signal.SIGKILL)
    assert Recommender.load(tmp_path).info()["interactions"] == 2


def test_no_kernel_is_loaded_after_readiness(tmp_path):
    """In a new process, since in this one other tests have loaded them."""
    script = """if True:
        import sys
        from numba.core.dispatcher import Dispatcher
        from server_support import serving
        from communities import act, communities, later
        from affinet import Recommender

        with serving(sys.argv[1], expire_after=200_000) as served:
            compile, late = Dispatcher.compile, set()
            Dispatcher.compile = lambda self, types: late.add(self.py_func) or compile(self, types)
            for tables in [later(0), communities(), *map(later, range(1, 30))]:
                served.post("/v1/events", tables)
            served.post("/v1/actions", [act("block", "cook-1", "cook-0"), act("delete_user", "cook-4")])
            served.ids(user_id="cook-0", recent="sail/1")
            served.ids(user_id="cook-0", tags="odd")
            served.ids("/v1/recommend/users", user_id="cook-0")
            served.ids("/v1/similar/items", item_id="cook/1")
            served.get("/v1/export", user_id="cook-0")
            served.recommender.compact()
            served.post("/v1/events", later(40))
            served.ids(user_id="cook-0")
        print(*late, end="")
    """
    paths = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], env=paths, text=True) == ""
