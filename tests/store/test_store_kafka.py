"""Against librdkafka's mock cluster, which speaks Kafka's protocol on a loopback port."""

import json
import resource
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack

import confluent_kafka
import pytest
from postgres import PASSWORD
from server_support import complaint, ok, serving
from store_support import SECRETS, add_mallory, eventually, metric, traces
from test_server_process import process_for
from typer.testing import CliRunner

from affinet import Recommender
from affinet.cli import app
from affinet.events import read_batch
from affinet.server import Kafka, running
from affinet.store.backup import restore
from affinet.store.log import OvertakenError

# The mock makes a rebalance last about as long as a session, which must outlast its first three seconds.
QUICK = {"session.timeout.ms": "3500", "heartbeat.interval.ms": "100", "fetch.wait.max.ms": "20"}
TAKEN, SET_ASIDE = (f'kafka_messages_total{{outcome="{outcome}"}}' for outcome in ("taken", "set_aside"))


class Topic:
    """Of four partitions. The cluster lasts as long as its producer."""

    def __init__(self):
        self._producer = confluent_kafka.Producer({"test.mock.num.brokers": 1, "log_level": 0})
        (broker,) = self._producer.list_topics("events", timeout=60).brokers.values()
        self.brokers, self.sent = f"{broker.host}:{broker.port}", 0
        self.kafka = Kafka(self.brokers, ["events"], options=QUICK)

    def send(self, value, table=None, partition=0):
        body = value if value is None or isinstance(value, bytes) else json.dumps(value)
        self._producer.produce("events", body, partition=partition, headers={"table": table} if table else {})
        assert not self._producer.flush(60)

    def send_numbered(self, count):
        """With no event_id, so that only the offsets keep them from counting twice."""
        for number in range(self.sent, self.sent + count):
            row = json.dumps({"user_id": "ana", "item_id": number})
            self._producer.produce("events", row, partition=number % 4)
        self.sent += count
        assert not self._producer.flush(60)

    def each_once(self, rec):
        return Counter(row["item_id"] for row in rec.history("ana")) == Counter(map(str, range(self.sent)))

    def committed(self, group):
        watcher = confluent_kafka.Consumer({"bootstrap.servers": self.brokers, "group.id": group})
        found = watcher.committed([confluent_kafka.TopicPartition("events", n) for n in range(4)], timeout=60)
        watcher.close()
        return sum(max(one.offset, 0) for one in found)


@pytest.fixture
def topic(monkeypatch):
    monkeypatch.setattr(running, "warm_up", lambda _: None)
    return Topic()


def test_every_form_is_taken_and_a_bad_message_blocks_nothing(topic, data):
    topic.send({"user_id": "ana", "item_id": "one"})
    topic.send([{"user_id": "ana", "item_id": "two"}, {"user_id": "ana", "item_id": 3}])
    topic.send({"user_id": "ana", "target_id": "ben"}, "follows")
    bad = {
        b"\xff not JSON": "must be JSON",
        b'{"user_id": "ana", "target_id": "ben"}': 'interactions row 1: there is no field "target_id"',
        b'[{"user_id": "ana", "item_id": 8}, {"user_id": "ana", "item_id": 9, "timestamp": "soon"}]': "soon",
        b'{"items": ' + b"[" * 50_000: "",
        None: "must be JSON",
    }
    for body in bad:
        topic.send(body)
    topic.send({"user_id": "ana", "item_id": "typo"}, "interaction")
    topic.send(
        {"items": [{"item_id": "one", "text": "hi"}], "interactions": [{"user_id": "ana", "item_id": 4}]}
    )
    with serving(data, model="trending", kafka=topic.kafka) as served:
        eventually(lambda: metric(served.client, TAKEN) == 4)
        history = served.get("/v1/history", user_id="ana")
        assert sorted(row["item_id"] for row in history) == ["3", "4", "one", "two"]
        assert all(row["timestamp"] for row in history)
        assert served.get("/v1/info")["follows"] == 1
        assert served.get("/v1/items", item_id="one")[0]["text"] == "hi"
        assert metric(served.client, SET_ASIDE) == 6
        assert metric(served.client, 'events_total{table="interactions"}') == 4
    with serving(data) as served:
        *aside, typo = served.get("/v1/admin/set-aside")[::-1]
        assert [one["offset"] for one in aside] == [3, 4, 5, 6, 7]
        assert all(cause in one["cause"] for one, cause in zip(aside, bad.values(), strict=True))
        assert aside[0]["body"] == "\\xff not JSON"
        assert 'there is no table "interaction"' in typo["cause"]
        assert served.get("/v1/admin/set-aside", n=1) == [typo]


def test_a_bad_message_is_purged_with_the_user_that_it_names(topic, tmp_path):
    with Recommender.open(tmp_path, model="trending") as rec:
        add_mallory(rec)
        rec.delete_user(SECRETS["user"])
    topic.send({"user_id": "ana", "item_id": "bread", "weight": SECRETS["user"]})
    with serving(tmp_path, kafka=topic.kafka) as served:
        eventually(lambda: metric(served.client, SET_ASIDE) == 1)
        assert traces(tmp_path) == {"user"}
    assert traces(tmp_path) == set()
    with serving(tmp_path) as served:
        (aside,) = served.get("/v1/admin/set-aside")
        assert (aside["topic"], aside["offset"], aside["cause"], aside["body"]) == ("events", 0, None, None)


def test_a_stale_consumer_cannot_write(data):
    batches = [read_batch([{"user_id": "ana", "item_id": "bread"}])]
    with Recommender.open(data, model="trending") as rec:
        rec._keeper.apply(batches, True, {"p": (None, 1), "q": (None, 1)})
        with pytest.raises(OvertakenError):
            rec._keeper.apply(batches, True, {"q": (1, 2), "p": (None, 1)})
        rec.compact()
        rec.backup(data.parent / "backup.zip")
    restore(data.parent / "backup.zip", data.parent / "restored")
    for path in (data, data.parent / "restored"):
        with Recommender.open(path) as rec:
            cursors = rec._keeper.current.opened().log.cursors()
            assert (len(rec.history("ana")), cursors) == (1, {"p": 1, "q": 1})


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's limits on another process")
def test_a_full_disk_a_compaction_and_a_kill_neither_lose_nor_double(topic, tmp_path):
    data, config, unlimited = tmp_path / "data", tmp_path / "kafka.conf", resource.RLIM_INFINITY
    config.write_text("# quick\n" + "".join(f"{name} = {value}\n" for name, value in QUICK.items()))
    options = "--kafka", topic.brokers, "--topic", "events", "--group", "first", "--kafka-config", config
    topic.send_numbered(100)
    with process_for(data, "--model", "trending", *options) as (process, client, _):
        eventually(lambda: topic.committed("first") == 100)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (100, unlimited))
        topic.send_numbered(100)
        eventually(lambda: metric(client, "kafka_paused"))
        assert topic.committed("first") == ok(client.get("/v1/info"))["interactions"] == 100
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        eventually(lambda: metric(client, TAKEN) == 200 and not metric(client, "kafka_paused"))
        ok(client.post("/v1/admin/compact"))
        eventually(lambda: ok(client.get("/v1/info"))["jobs"]["compact"]["state"] == "done")
        topic.send_numbered(8000)
        eventually(lambda: metric(client, TAKEN) > 200)
        process.kill()
    topic.send_numbered(4)
    with serving(data, kafka=topic.kafka) as served:  # in a group that has no offsets of its own
        eventually(lambda: all(served.recommender.knows(topic.sent - 1 - n, "items") for n in range(4)))
        assert topic.each_once(served.recommender)


def test_postgres_replicas_share_the_partitions_through_a_kill_and_a_restart(topic, cluster, url, tmp_path):
    config = tmp_path / "kafka.conf"
    config.write_text("".join(f"{name}={value}\n" for name, value in QUICK.items()))
    options = "--log", url, "--kafka", topic.brokers, "--topic", "events", "--kafka-config", config
    with ExitStack() as started:
        served = started.enter_context(serving(tmp_path / "a", model="trending", log=url, kafka=topic.kafka))
        process, client, lines = started.enter_context(process_for(tmp_path / "b", *options))
        clients = served.client, client
        eventually(lambda: all(metric(one, "kafka_partitions") == 2 for one in clients))
        topic.send_numbered(100)
        eventually(lambda: all(ok(one.get("/v1/info"))["interactions"] == 100 for one in clients))
        eventually(lambda: [metric(one, TAKEN) for one in clients] == [50, 50])
        row = [{"user_id": "ben", "item_id": "bread", "event_id": "retried"}]
        with cluster.down():
            topic.send_numbered(100)
            for one in clients:
                assert PASSWORD not in complaint(one.post("/v1/interactions", json=row), 503)
                assert ok(one.get("/v1/recommend/items"))
                assert PASSWORD not in one.get("/v1/info").text
                eventually(lambda one=one: metric(one, "kafka_paused") and metric(one, "log_cut_off"))
        eventually(lambda: all(ok(one.get("/v1/info"))["interactions"] == 200 for one in clients))
        for one in clients:
            ok(one.post("/v1/interactions", json=row))
            assert len(ok(one.get("/v1/history?user_id=ben"))) == 1
        taken = metric(client, TAKEN)
        topic.send_numbered(8000)
        eventually(lambda: metric(client, TAKEN) > taken)
        process.kill()
        assert PASSWORD not in json.dumps(lines) + process.stderr.read()
        topic.send_numbered(4)
        eventually(lambda: all(served.recommender.knows(topic.sent - 1 - n, "items") for n in range(4)))
        assert topic.each_once(served.recommender)
        with Recommender.open(tmp_path / "b", log=url) as restarted:
            assert topic.each_once(restarted)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("sasl.password hunter2", "line 1 must be NAME=VALUE"),
        ("sasl.pasword=hunter2", "sasl.pasword"),
        ("enable.auto.commit=true", "affinet's own"),
    ],
)
def test_bad_settings_are_named_before_anything_is_made(topic, tmp_path, line, expected):
    (config := tmp_path / "kafka.conf").write_text(line)
    options = "--kafka", topic.brokers, "--topic", "events", "--kafka-config", str(config)
    result = CliRunner().invoke(app, ["serve", str(tmp_path / "data"), *options])
    assert (result.exit_code, expected in result.output, "hunter2" in result.output) == (1, True, False)
    assert not (tmp_path / "data").exists()


def test_neither_driver_loads_unless_asked_for_and_a_missing_one_is_named(tmp_path):
    script = """if True:
        import sys, affinet.cli, affinet.server
        affinet.Recommender.open(sys.argv[1], model="trending").close()
        assert not {"psycopg", "confluent_kafka"} & set(sys.modules)
        sys.modules["psycopg"] = sys.modules["confluent_kafka"] = None
        for options in (["--log", "postgresql:///none"], ["--kafka", "none", "--topic", "none"]):
            affinet.cli.app(["serve", sys.argv[1] + "/new", "--port", "0", *options], standalone_mode=False)
    """
    said = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True).stderr
    assert 'pip install "affinet[postgres]"' in said
    assert 'pip install "affinet[kafka]"' in said
