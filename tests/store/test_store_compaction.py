import os
import shutil
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from communities import END, START, act, answers, communities, fitted, ids, later, small
from store_support import SECRETS, add_mallory, eventually, holdings, traces

from affinet import InputError, Recommender, Upkeep
from affinet.engine import Engine
from affinet.events import read_batch
from affinet.store.folder import Folder
from affinet.store.log import Log

MALLORY = SECRETS["user"]


def opened(path, model="trending", **options):
    return Recommender.open(path, threads=1, model=small(model), **options).fit(**communities())


def edition(path):
    with closing(Folder(path, writing=False)) as folder:
        return folder.log.edition


@pytest.mark.parametrize("model", ["auto", "dge"])
def test_a_deleted_user_is_in_no_file_and_stays_deleted(data, model):
    with opened(data, model) as rec:
        add_mallory(rec)
        rec.checkpoint()
        assert traces(data) == set(SECRETS)
        rec.delete_user(MALLORY)
        before = holdings(rec)
        rec.compact()
        assert traces(data) == set()
        assert holdings(rec) == before
    with Recommender.open(data) as rec:
        old = {"user_id": MALLORY, "item_id": "cook/2", "timestamp": START, "text": SECRETS["comment"]}
        retry = {"user_id": "cook-0", "item_id": "cook/2", "event_id": SECRETS["event"]}
        rec.update([old, retry, {"user_id": "cook-0", "item_id": SECRETS["item"]}])
        assert holdings(rec)[:2] == before[:2]
        assert "user" in traces(data)
    assert traces(data) == set()


def test_no_stray_copy_stays_among_many_small_entries(data, monkeypatch):
    monkeypatch.setattr(Log, "STEP_BYTES", 8192)
    with opened(data) as rec:
        for number in range(300):
            rec.update([{"user_id": MALLORY if number % 3 else "ana", "item_id": "x" * (1 + number)}])
        rec.delete_user(MALLORY)
        rec.compact()
        assert traces(data) == set()
        assert len(rec.history("ana")) == 100


def test_a_reader_only_delays_the_purge(data):
    with opened(data, upkeep=Upkeep(retry_after=0.02)) as rec:
        add_mallory(rec)
        with closing(Folder(data, writing=False)) as reader:
            rec.delete_user(MALLORY)
            rec.compact()
            assert len(list(reader.log.entries())) == 2
            assert traces(data)
        eventually(lambda: not traces(data))


def test_a_kill_at_any_step_loses_nothing_and_the_purge_is_finished(tmp_path, monkeypatch):
    """A copy of the files is what a kill would leave. One is made before each commit and each sync."""
    data, copies, sync = tmp_path / "data", [], os.fsync

    def copy():
        copies.append(shutil.copytree(data, tmp_path / str(len(copies))))

    with opened(data) as rec:
        add_mallory(rec)
        rec.checkpoint()
        rec.update(**later(1)).delete_user(MALLORY)
        before = holdings(rec)
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", lambda file: (copy(), sync(file)))
            database = rec._keeper.current.opened().log._db
            database.set_trace_callback(lambda query: query.startswith(("COMMIT", "PRAGMA")) and copy())
            rec.compact()
            database.set_trace_callback(None)
    assert len(copies) > 10
    for path in copies:
        with Recommender.open(path) as rec:
            assert holdings(rec) == before
        assert traces(path) == set()


@pytest.mark.parametrize("chore", ["compact", "retrain"])
@pytest.mark.parametrize("rows", [1, 1500])
def test_writers_and_readers_go_on_beside_training(data, monkeypatch, chore, rows):
    training, go_on, enter = threading.Event(), threading.Event(), Engine.apply_together

    def held(work):
        def wait(engine, *arguments):
            if threading.current_thread() is not threading.main_thread():
                training.set()
                assert go_on.wait(120)
            work(engine, *arguments)

        return wait

    with opened(data, "dge") as rec, ThreadPoolExecutor(1) as pool:
        add_mallory(rec)
        monkeypatch.setattr(Engine, "apply_together", held(enter))
        monkeypatch.setattr(Engine, "train", held(Engine.train))
        old, running = weakref.ref(rec._engine.graph), pool.submit(getattr(rec, chore))
        assert training.wait(120)
        for number in (1, 2, 3):
            rec.update(**later(number), learn=number != 2)
            rec.update([{"user_id": "bulk", "item_id": "cook/3"}] * rows)
        rec.delete_user(MALLORY)
        before = holdings(rec)
        go_on.set()
        running.result()
        assert old() is None
        assert holdings(rec) == holdings(Recommender.load(data)) == before
        (data / "snapshot.npz").unlink()
        assert holdings(Recommender.load(data)) == before
    assert traces(data) == set()


@pytest.mark.parametrize("chore", ["compact", "retrain"])
@pytest.mark.parametrize("model", ["auto", "dge"])
def test_the_new_model_has_learned_everything(chore, model):
    rec = Recommender(small(model, **({"walks": 20} if model == "dge" else {})), threads=1)
    rec.update(**communities(), learn=False)
    before = rec.embeddings("items")[1]
    getattr(rec, chore)()
    assert (rec.embeddings("items")[1] != before).any(axis=1).all()
    found = [(topic, id_) for topic in ("cook", "sail") for id_ in ids(rec.similar_items(f"{topic}/1", 10))]
    assert sum(id_.startswith(topic) for topic, id_ in found) >= 18


@pytest.mark.parametrize("settings", [{"kind_weights": {"view": 0, "like": 3}}, {"expire_after": 90_000}])
def test_settings_can_change_after_a_compaction(data, settings):
    with opened(data, kind_weights={"like": 0}) as rec:
        rec.compact()
    with Recommender.open(data, reconfigure=True, **{"kind_weights": None} | settings) as rec:
        expected = fitted("trending", **settings)
        assert holdings(rec) == holdings(expected)
        assert rec.recommend("cook-0", 99, repeats=True) == expected.recommend("cook-0", 99, repeats=True)


def test_a_long_log_without_a_snapshot_is_learned_as_one_history(tmp_path):
    tables = communities()
    with Recommender.open(tmp_path, threads=1, model=small()) as rec:
        for row in tables["interactions"]:
            rec.update([row], learn=False)
    (tmp_path / "snapshot.npz").unlink()
    before = answers(rec)
    rec = Recommender.load(tmp_path, threads=1)
    rebuilt = answers(rec)
    rec.retrain()
    assert rebuilt == answers(rec) != before


def test_a_group_is_one_entry_of_the_log(data):
    with opened(data) as rec:
        rec.apply([read_batch(**later(1)), read_batch(), read_batch(**later(2))]).apply([])
        assert rec.info()["batches"] == 2
        assert answers(Recommender.load(data)) == answers(rec)


def test_a_snapshot_comes_by_itself_and_then_no_thread_is_left(data):
    with opened(data, upkeep=Upkeep(snapshot_after=0)) as rec:
        rec.update(**later(1))
        eventually(lambda: Recommender.load(data / "snapshot.npz").knows("late-1"))
        eventually(lambda: all(thread.name != "affinet-upkeep" for thread in threading.enumerate()))


def test_a_larger_snapshot_waits_longer(data, monkeypatch):
    with opened(data, upkeep=Upkeep(snapshot_after=10)) as rec:
        keeper = rec._keeper
        monkeypatch.setattr("affinet.upkeep._GB", keeper.engine.size / 3)
        for seconds, due in ((29, False), (31, True)):
            keeper.current.unsaved = seconds
            assert keeper.steward._snapshot_due() == due


@pytest.mark.parametrize("snapshot", [True, False])
def test_the_time_to_a_purge_runs_on_across_a_crash(tmp_path, monkeypatch, snapshot):
    with opened(tmp_path / "data") as rec:
        add_mallory(rec)
        rec.delete_user(MALLORY)
        if snapshot:
            rec.checkpoint()
        crashed = shutil.copytree(tmp_path / "data", tmp_path / "crashed")
        deleted_at, first = rec._engine.erased_at, edition(crashed)
    monkeypatch.setattr("time.time", lambda: deleted_at + 24 * 3600)
    with Recommender.open(crashed) as rec:
        eventually(lambda: edition(crashed) != first and not rec._keeper.steward.unswept)
        assert traces(crashed) == set()


def test_without_a_deletion_closing_keeps_the_log(data):
    with opened(data) as rec:
        first = edition(data)
        rec.update(**later(1), actions=[act("block", "cook-1", "cook-2")])
    assert edition(data) == first


def test_a_sliding_window_keeps_memory_and_disk_flat(tmp_path):
    upkeep, sizes = Upkeep(least_expired=1000), []
    with Recommender.open(tmp_path, model="trending", expire_after=500, upkeep=upkeep) as rec:
        for start in range(END, END + 24_000, 2000):
            rec.update(
                [
                    {"user_id": t // 2, "item_id": t // 3, "event_id": t, "text": "word " * 9, "timestamp": t}
                    for t in range(start, start + 2000)
                ]
            )
            eventually(lambda: not rec._engine.graph.expired and not rec._keeper.steward.unswept)
            sizes.append(
                sum(path.stat().st_size for path in tmp_path.iterdir())
            )  # the snapshot is the memory
        assert rec.info()["interactions"] == 501
    assert max(sizes) < 1.1 * sizes[0]


def test_time_spent_waiting_brings_no_snapshot_nearer(data, monkeypatch):
    with opened(data) as rec:
        monkeypatch.setattr(rec._engine.model, "study", lambda *_: time.sleep(0.05))
        started = time.thread_time()
        rec.update(**later(1))
        assert 0 < rec._keeper.current.unsaved <= time.thread_time() - started


def test_bad_upkeep_is_named(tmp_path):
    with pytest.raises(InputError, match="purge_after"):
        Recommender.open(tmp_path / "data", upkeep=Upkeep(purge_after=-1))
    assert not (tmp_path / "data").exists()
