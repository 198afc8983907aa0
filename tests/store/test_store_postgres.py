"""Replicas of one log, as recommenders in this process."""

import shutil
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psycopg
import pytest
from communities import START, answers, communities, later, small
from postgres import PASSWORD
from server_support import complaint, serving
from store_support import SECRETS, add_mallory, eventually, holdings, traces
from typer.testing import CliRunner

from affinet import InputError, Recommender, StoreError, Upkeep
from affinet.cli import app
from affinet.engine import Engine
from affinet.server import running
from affinet.store import postgres
from affinet.store.log import UnsettledError

MALLORY = SECRETS["user"]


@pytest.fixture
def replica(url, tmp_path):
    with ExitStack() as opened:

        def start(name, **options):
            return opened.enter_context(Recommender.open(tmp_path / name, 1, log=url, **options))

        yield start


@pytest.fixture
def pair(replica):
    return replica("a", model="trending").fit(**communities()), replica("b")


def row(item_id, **more):
    return [{"user_id": "ana", "item_id": item_id, **more}]


def seen(rec):
    return [event["item_id"] for event in rec.history("ana")]


def log_of(rec):
    return rec._keeper.current.opened().log


def forbid_training(monkeypatch, unless=lambda: False):
    """Return the list of times that it happened all the same."""
    trained, enter = [], Engine._enter

    def watched(engine, entry):
        if entry.history and not unless():
            trained.append(entry.sequence)
        return enter(engine, entry)

    monkeypatch.setattr(Engine, "_enter", watched)
    return trained


def test_writers_everywhere_agree_on_one_order(pair, replica):
    replicas = [*pair, replica("c")]

    def write(number):
        for step in range(30):
            replicas[number].update(row(f"{number}/{step}") + row(f"all/{step}", event_id=step))
            assert {f"{number}/{step}", f"all/{step}"} <= set(seen(replicas[number]))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, range(3)))
    eventually(lambda: all(rec.info()["batches"] == 91 for rec in replicas))
    first, *others = map(seen, replicas)
    assert len(first) == len(set(first)) == 120
    assert others == [first, first]


def test_an_entry_that_commits_late_is_not_skipped(pair, replica, url, monkeypatch):
    (slow, quick), watcher = pair, replica("c")
    inserted, commit, insert = threading.Event(), threading.Event(), log_of(slow)._insert
    monkeypatch.setattr(
        log_of(slow), "_insert", lambda *rows: (insert(*rows), inserted.set(), commit.wait(60))
    )
    with ThreadPoolExecutor(2) as pool, psycopg.connect(url, autocommit=True) as db:
        writes = [pool.submit(slow.update, row("slow"))]
        assert inserted.wait(60)
        writes.append(pool.submit(quick.update, row("quick")))
        eventually(lambda: db.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchall())
        watcher._keeper.follower._follow()
        assert seen(watcher) == seen(quick) == []
        assert not any(write.done() for write in writes)
        commit.set()
    assert seen(quick) == ["quick", "slow"]
    eventually(lambda: seen(watcher) == seen(slow) == ["quick", "slow"])


@pytest.mark.parametrize("committed", [True, False])
@pytest.mark.parametrize("returns", [True, False])
def test_a_commit_in_doubt_is_neither_lost_nor_doubled(pair, monkeypatch, committed, returns):
    """The connection is cut just before the COMMIT, or just after it, with its answer unread."""
    (rec, other), log = pair, log_of(pair[0])
    set_meta = log._set_meta

    def cut(*receipt):
        set_meta(*receipt)
        if committed:
            log._db.pgconn.exec_(b"COMMIT")
        log._db.pgconn.exec_(b"SELECT pg_terminate_backend(pg_backend_pid())")

    with monkeypatch.context() as patch:
        patch.setattr(log, "_set_meta", cut)
        if not returns:
            patch.setattr(postgres, "_SETTLING_SECONDS", 0)
        if committed and returns:
            assert seen(rec.update(row("doubt"))) == ["doubt"]
        else:
            with pytest.raises(StoreError) as raised:
                rec.update(row("doubt"))
            assert isinstance(raised.value, UnsettledError) != returns
    expected = ["next"] + ["doubt"] * committed
    assert seen(rec.update(row("next"))) == expected
    eventually(lambda: seen(other) == expected)


def test_the_server_tells_a_full_database_from_a_commit_in_doubt(pair, url, monkeypatch):
    """Within the COMMIT, a trigger raises the error for a full disk, or ends the connection."""
    monkeypatch.setattr(running, "warm_up", lambda _: None)
    faults = {507: "RAISE disk_full", 504: "PERFORM pg_terminate_backend(pg_backend_pid())"}
    with serving(pair[0]) as served, psycopg.connect(url, autocommit=True) as db:
        for status, fault in faults.items():
            db.execute(
                f"CREATE FUNCTION fail() RETURNS trigger AS 'BEGIN {fault}; END' LANGUAGE plpgsql; "
                f"CREATE CONSTRAINT TRIGGER fail AFTER INSERT ON affinet_log_{log_of(pair[0]).edition} "
                "INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION fail()"
            )
            complaint(served.client.post("/v1/interactions", json=row("refused")), status)
            db.execute("DROP FUNCTION fail CASCADE")
            monkeypatch.setattr(postgres, "_SETTLING_SECONDS", 0)  # as if the database stayed away
        served.post("/v1/interactions", row("taken"))
    assert seen(pair[0]) == ["taken"]


def test_a_new_replica_takes_the_shared_snapshot_and_the_tail(replica, tmp_path, monkeypatch):
    first = replica("a", model=small()).fit(**communities()).update(**later(1))
    trained = forbid_training(monkeypatch)
    assert answers(replica("b")) == answers(first)
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    (tmp_path / "b" / "snapshot.npz").unlink()
    assert answers(Recommender.load(tmp_path / "b", 1)) == answers(first)
    assert not trained


@pytest.mark.parametrize("lagging", [False, True])
def test_one_replica_compacts_and_the_other_follows(replica, cluster, url, tmp_path, monkeypatch, lagging):
    one, other = replica("a", model="trending"), replica("b")  # with no image or snapshot to give them a key
    add_mallory(one.update(**communities()))
    eventually(lambda: other.knows(MALLORY))
    other.checkpoint()
    assert traces(tmp_path / "b") == set(SECRETS)
    if lagging:
        other._keeper.follower.stop()
    one.delete_user(MALLORY)
    before, compacting = holdings(one), [True]
    trained = forbid_training(
        monkeypatch, lambda: compacting and threading.current_thread().name == "MainThread"
    )
    one.compact()
    compacting.clear()
    other.update(row("after"))
    eventually(lambda: not traces(tmp_path / "a") and not traces(tmp_path / "b"))
    eventually(lambda: other._keeper.current.basis == one._keeper.current.basis and seen(one) == ["after"])
    assert not trained
    other.update([{"user_id": MALLORY, "item_id": "cook/2", "timestamp": START}])
    assert holdings(other)[0] == before[0]


def test_tombstones_agree_before_any_snapshot(replica):
    replicas = replica("a", model="trending"), replica("b")
    replicas[0].update(row("bread")).delete_user("ana")
    eventually(lambda: replicas[1].info()["batches"] == 2)
    one, other = (rec._engine.graph.nodes for rec in replicas)
    assert one.ids(one.members(0)).to_bytes() == other.ids(other.members(0)).to_bytes() != [b"ana"]


def test_a_purge_that_is_due_everywhere_happens_once_and_leaves_no_byte(replica, url, cluster, monkeypatch):
    replicas = [
        replica(name, model="trending", upkeep=Upkeep(purge_after=0, retry_after=0.05)) for name in "abc"
    ]
    adopted, adopt = [], postgres.PostgresLog.adopt
    monkeypatch.setattr(postgres.PostgresLog, "adopt", lambda *given: adopted.append(1) or adopt(*given))

    def in_the_database_s_files():
        with psycopg.connect(url, autocommit=True) as db:
            db.execute("CHECKPOINT")
        files = (path for path in (cluster.data / "base").glob("5/*") if path.name[0].isdigit())
        with suppress(FileNotFoundError):
            return any(b"only-here-4e1" in path.read_bytes() for path in files)
        return True

    replicas[0].update([{"user_id": "only-here-4e1", "item_id": "bread"}, *row("bread")])
    assert in_the_database_s_files()
    replicas[1].delete_user("only-here-4e1")
    eventually(lambda: not in_the_database_s_files())
    eventually(lambda: all(rec._keeper.current.basis == log_of(rec).head().basis for rec in replicas))
    assert [seen(rec) for rec in replicas] == [["bread"]] * 3
    assert len(adopted) == 1


def test_other_settings_are_refused_unless_meant_for_all(pair, replica, tmp_path):
    with pytest.raises(InputError, match=r"other settings \(.*model is trending, not dge.*--reconfigure"):
        replica("c", model="dge")
    assert not (tmp_path / "c").exists()
    replica("c", kind_weights={"view": 0}, reconfigure=True)
    eventually(lambda: all(rec.info()["kind_weights"] == {"view": 0} for rec in pair))


def test_a_new_fit_reaches_every_replica_but_never_discards_unasked(replica, monkeypatch):
    one, other = replica("a", model="trending"), replica("b")
    draft = log_of(one).draft
    with monkeypatch.context() as patch:
        patch.setattr(log_of(one), "draft", lambda first: (other.update(row("meanwhile")), draft(first))[1])
        with pytest.raises(StoreError, match="meanwhile"):
            one.fit(**communities())
    eventually(lambda: seen(one) == ["meanwhile"])
    one.fit(**communities(), replace=True)
    assert seen(other.update(row("after"))) == ["after"]
    assert other.knows("cook-0")


def test_a_folder_moves_only_when_told_and_comes_back_from_a_backup(url, cluster, tmp_path, monkeypatch):
    def command(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)))

    data = tmp_path / "data"
    with Recommender.open(data, 1, model=small()) as rec:
        before = answers(rec.fit(**communities()).update(**later(1)))
    other = shutil.copytree(data, tmp_path / "other")
    with pytest.raises(StoreError, match="affinet move"):
        Recommender.open(data, log=url)
    trained = forbid_training(monkeypatch)
    assert command("move", data, "--log", url).exit_code == 0
    assert not list(data.glob("log.sqlite*"))
    assert not any(PASSWORD.encode() in path.read_bytes() for path in data.iterdir())
    assert "PGPASSWORD" in command("info", data).output
    shutil.copy(other / "log.sqlite", data)  # as if the move had been killed at its last step
    assert "affinet move" in command("info", data).output
    assert command("move", data, "--log", url).exit_code == 0
    with Recommender.open(tmp_path / "new", 1, log=url) as rec:
        assert answers(rec) == before
        before = answers(rec.update(**later(2)))
        assert rec.export_user("late-2")["log"]["follows"]
        rec.backup(tmp_path / "backup.zip")
    assert "already holds events" in command("move", other, "--log", url).output
    with pytest.raises(StoreError, match="holds no log"):
        Recommender.open(data, log=cluster.new_url())
    monkeypatch.setenv("AFFINET_LOG", url)
    assert command("recommend", data, "late-2").exit_code == 0
    assert command("restore", tmp_path / "backup.zip", tmp_path / "alone").exit_code == 0
    assert answers(Recommender.load(tmp_path / "alone", 1)) == before
    assert not trained


def test_a_folder_keeps_to_its_own_log(url, cluster, tmp_path):
    for name, its_url in (("a", url), ("b", cluster.new_url())):
        Recommender.open(tmp_path / name, log=its_url).close()
    with pytest.raises(StoreError, match="not the log that this folder follows"):
        Recommender.open(tmp_path / "b", log=url)


@pytest.mark.parametrize("password", ["wrong-pw", "wrong-pw%zz", "x@wrong-pw", "wrong-pw/x", "1/wrong-pw"])
def test_no_error_shows_the_password(url, tmp_path, password):
    with pytest.raises(InputError) as raised:
        Recommender.open(tmp_path / "data", log=url.replace(PASSWORD, password))
    assert "wrong-pw" not in "".join(traceback.format_exception(raised.value))
    assert not (tmp_path / "data").exists()
