"""Starting, settings, chores and metrics."""

import json
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from communities import communities, fitted
from prometheus_client.parser import text_string_to_metric_families
from server_support import KEY, client_for, complaint, ok, serving, until
from typer.testing import CliRunner

from affinet import DGE, GraphNet, Recommender
from affinet.cli import app
from affinet.server import running
from affinet.server.jobs import Jobs


def refusal(*arguments):
    result = CliRunner().invoke(app, ["serve", *map(str, arguments)], catch_exceptions=False)
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 1
    return line


def test_a_taken_port_is_one_line_and_makes_no_folder(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert refusal(tmp_path / "new", "--port", port).startswith(
            f"error: cannot listen on 127.0.0.1 port {port}: Address already in use"
        )
    assert not (tmp_path / "new").exists()


def test_a_second_writer_is_one_line(tmp_path):
    with Recommender.open(tmp_path):
        assert "is open for writing elsewhere" in refusal(tmp_path, "--port", 0)
    assert not (tmp_path / "api.key").exists()


def test_bad_options_are_one_line(tmp_path):
    assert "no model 'best'" in refusal(tmp_path, "--port", 0, "--model", "best")
    assert "no setting 'speed'" in refusal(tmp_path, "--port", 0, "--set", "speed=9")
    assert "threads must be" in refusal(tmp_path, "--port", 0, "--threads", 0)


@pytest.mark.parametrize(
    ("options", "changed"),
    [
        ([], {}),
        (["--model", "dge"], {}),
        (["--set", "expire_after=none", "--seed", "0"], {"expire_after": None, "seed": 0}),
        (["--set", "public_kinds=like"], {"public_kinds": ("like",)}),
        (["--set", "length=9"], {"model": DGE(walks=2, length=9)}),
        (["--model", "trending"], {"model": "trending"}),
    ],
)
def test_settings_that_are_left_out_stay(tmp_path, monkeypatch, options, changed):
    kept = {"model": DGE(walks=2), "seed": 3, "expire_after": 60}
    Recommender.open(tmp_path, **kept).close()
    monkeypatch.setattr(running, "warm_up", lambda _: sys.exit(0))
    assert CliRunner().invoke(app, ["serve", str(tmp_path), "--port", "0", *options]).exit_code == 0
    assert Recommender.load(tmp_path).info() == Recommender(**kept | changed).info()


def test_it_is_live_before_it_is_ready(tmp_path, monkeypatch):
    listener, warming, warm = socket.create_server(("127.0.0.1", 0)), threading.Event(), threading.Event()
    monkeypatch.setattr(running, "listen", lambda *_: listener)
    monkeypatch.setattr(running, "warm_up", lambda _: warming.set() or warm.wait(60))

    def serve():
        with serving(tmp_path) as served:
            return served.get("/health/ready")

    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    with ThreadPoolExecutor(1) as thread, client_for(url, KEY) as client:
        later = thread.submit(serve)
        assert warming.wait(60)
        assert ok(client.get("/health/live")) == {"status": "live"}
        for path in ("/health/ready", "/v1/recommend/items"):
            assert "starting" in complaint(client.get(path), 503)
        warm.set()
        assert later.result() == {"status": "ready"}


def test_warming_up_changes_nothing(tmp_path):
    with Recommender("trending").fit(**communities(), folder=tmp_path) as recommender:
        before = recommender.info(), (tmp_path / "snapshot.npz").read_bytes()
    with serving(tmp_path):
        pass
    assert (Recommender.load(tmp_path).info(), (tmp_path / "snapshot.npz").read_bytes()) == before


def test_no_kernel_is_loaded_after_warming_up(tmp_path):
    Recommender("auto", threads=1).fit(**communities(), folder=tmp_path).close()
    script = Path(__file__).with_name("server_workload.py")
    done = subprocess.run([sys.executable, script, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    kernels = json.loads(done.stdout)
    assert kernels["warm"] > 20
    assert kernels["late"] == []


def finished(served, job):
    assert served.client.post(f"/v1/admin/{job}").status_code == 202
    until(lambda: served.get("/v1/info")["jobs"][job]["state"] != "running")
    return served.get("/v1/info")["jobs"][job]


def test_a_user_is_exported_deleted_and_purged(tmp_path, start_server):
    def on_disk():
        return any(b"a-private-person" in path.read_bytes() for path in tmp_path.iterdir())

    served = start_server(tmp_path, model="trending")
    served.post("/v1/interactions", [{"user_id": "a-private-person", "item_id": "bread", "text": "lovely"}])
    exported = served.get("/v1/export", user_id="a-private-person")
    assert exported["interactions"][0]["text"] == "lovely"
    ok(served.client.delete("/v1/users?user_id=a-private-person"))
    assert on_disk()
    assert finished(served, "compact")["state"] == "done"
    assert not on_disk()


def test_retraining_swaps_in_a_new_model(start_server):
    served = start_server(fitted())
    served.post("/v1/interactions", [{"user_id": "cook-0", "item_id": "sail/0"}], learn=False)
    before = served.get("/v1/vectors/users", user_id="cook-0")
    assert served.get("/v1/info")["jobs"]["retrain"]["state"] == "idle"
    job = finished(served, "retrain")
    assert (job["state"], job["error"]) == ("done", None)
    assert served.get("/v1/vectors/users", user_id="cook-0") != before
    assert "sail/0" not in served.ids(user_id="cook-0", n=100)


def test_a_job_that_is_asked_for_meanwhile_runs_once_more_and_a_failure_shows():
    begun, free, runs = threading.Event(), threading.Event(), []

    def chore():
        runs.append(begun.set())
        assert free.wait(60)
        if len(runs) > 1:
            Recommender("unheard of")

    jobs = Jobs(chore=chore)
    first = jobs.start("chore")
    assert begun.wait(60)
    assert jobs.start("chore") == jobs.start("chore") == first
    free.set()
    until(lambda: jobs.states["chore"].state != "running")
    jobs.close()
    assert (len(runs), jobs.states["chore"].state) == (2, "failed")
    assert "no model" in jobs.states["chore"].error


def test_metrics_count_by_route_and_never_by_a_requests_own_text(start_server):
    served = start_server(fitted("trending"))
    served.post("/v1/follows", [{"user_id": "a", "target_id": target} for target in "bc"])
    for number in range(3):
        served.ids(user_id=f"odd-{number}")
        served.client.request("PURGE", f"/odd-{number}")
    text = served.client.get("/metrics").text
    families = text_string_to_metric_families(text)
    found = {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}
    assert found["affinet_requests_total", "GET", "/v1/recommend/items", "200"] == 3
    assert found["affinet_requests_total", "other", "other", "404"] == 3
    assert found["affinet_request_seconds_count", "/v1/recommend/items"] == 3
    assert found["affinet_recommendations_total",] == 3
    assert (found["affinet_events_total", "follows"], found["affinet_graph_size", "users"]) == (2, 27)
    assert "odd-" not in text


def test_a_trained_graphnet_is_served_without_its_word_vectors(tmp_path, start_server):
    (words := tmp_path / "words.txt").write_text("bread 1 0\nmast 0 1\n")
    model = GraphNet(word_vectors=str(words), dimensions=16, epochs=1)
    Recommender(model, threads=1).fit(**communities(), folder=tmp_path / "data").close()
    words.unlink()
    assert len(start_server(tmp_path / "data").ids(user_id="cook-1")) == 10
