import os
import subprocess
import sys
from contextlib import closing

import pytest
from communities import answers, communities, fitted, later, small

from affinet import InputError, Recommender, StoreError
from affinet.engine import Engine
from affinet.store.folder import Folder

WRITER = """
import sys
from affinet import Recommender
from communities import later

rec = Recommender.open(sys.argv[1], threads=1).update(**later(2))
print("written", flush=True)
sys.stdin.read()
"""


@pytest.fixture
def folder(data):
    with Recommender.open(data, threads=1, model=small()) as rec:
        rec.fit(**communities()).update(**later(1))
    return data


in_sqlite = pytest.mark.parametrize("data", ["sqlite"], indirect=True)


def expected(*numbers, **settings):
    rec = fitted(**settings)
    for number in numbers:
        rec.update(**later(number))
    return answers(rec)


def reopened(folder, **settings):
    with Recommender.open(folder, threads=1, reconfigure=True, **settings) as rec:
        return answers(rec)


def test_reopening_carries_on(folder):
    with Recommender.open(folder, threads=1) as rec:
        assert answers(rec) == expected(1)
        rec.update(**later(2))
    assert reopened(folder) == answers(rec) == expected(1, 2)
    with pytest.raises(StoreError, match="closed"):
        rec.update(**later(3))


def test_a_killed_writer_loses_nothing(folder):
    command, env = (
        [sys.executable, "-c", WRITER, folder],
        os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env) as writer:
        try:
            assert writer.stdout.readline().strip() == b"written"
            with pytest.raises(StoreError, match="open for writing elsewhere"):
                Recommender.open(folder)
        finally:
            writer.kill()
    assert reopened(folder) == expected(1, 2)


@pytest.mark.parametrize("harm", ["missing", "empty", "cut", "flipped", "foreign"])
def test_a_bad_snapshot_is_rebuilt_from_the_log(folder, tmp_path, harm):
    path = folder / "snapshot.npz"
    data = path.read_bytes()
    path.unlink()
    if harm == "foreign":
        Recommender(small(), threads=1).fit(**communities(5), folder=tmp_path / "other").close()
        (tmp_path / "other" / "snapshot.npz").rename(path)
    elif harm != "missing":
        path.write_bytes(
            {"empty": b"", "cut": data[:-99], "flipped": data.replace(b"cook-0", b"cook-x")}[harm]
        )
    assert answers(Recommender.load(folder, threads=1)) == reopened(folder) == expected(1)
    assert answers(Recommender.load(path)) == expected(1)


@in_sqlite
def test_a_snapshot_ahead_of_a_restored_log_is_never_used(folder):
    old = (folder / "log.sqlite").read_bytes()
    with Recommender.open(folder, threads=1) as rec:
        rec.update(**later(2))
    (folder / "log.sqlite").write_bytes(old)
    with Recommender.open(folder, threads=1) as rec:
        rec.update(**later(3))
        assert answers(rec) == answers(Recommender.load(folder, threads=1)) == expected(1, 3)


@in_sqlite
def test_a_lost_or_damaged_log_is_refused(folder):
    (folder / "log.sqlite").write_bytes(b"not a database" * 99)
    with pytest.raises(StoreError, match="cannot use"):
        Recommender.open(folder)
    (folder / "log.sqlite").unlink()
    with pytest.raises(StoreError, match="has lost its log"):
        Recommender.open(folder)
    assert answers(Recommender.load(folder / "snapshot.npz")) == expected(1)


@pytest.mark.parametrize("door", [Recommender.open, Recommender.load])
def test_a_newer_log_is_refused_by_name(folder, door):
    with closing(Folder(folder, writing=True)) as opened:
        log = opened.log
        log._set_meta("format", 99) if log.shared else log._run("PRAGMA user_version = 99")
    with pytest.raises(StoreError, match="log format 99"):
        door(folder)


def test_one_writer_and_any_readers(folder):
    with Recommender.open(folder, threads=1) as writer:
        writer.update(**later(2))
        with pytest.raises(StoreError, match="open for writing elsewhere"):
            Recommender.open(folder)
        reader = Recommender.load(folder, threads=1)
        assert answers(reader) == answers(writer)
        reader.update(**later(3))
    assert reopened(folder) == expected(1, 2)


def test_fit_over_a_folder_needs_replace(folder):
    rec = Recommender(small(), seed=4, threads=1)
    with pytest.raises(InputError, match="already holds events"):
        rec.fit(**communities(), folder=folder)
    assert reopened(folder) == expected(1)
    rec.fit(**communities(), folder=folder, replace=True).close()
    (folder / "snapshot.npz").unlink()
    assert reopened(folder) == expected(seed=4)


def test_changed_settings_retrain_and_stay(folder):
    changed = expected(1, kind_weights={"view": 0})
    assert reopened(folder, kind_weights={"view": 0}) == reopened(folder) == changed != expected(1)
    assert reopened(folder, kind_weights=None) == expected(1)


def test_bad_input_leaves_the_folder_alone(folder, tmp_path):
    for settings in ({"seed": -1}, {"sead": 1}, {"model": small(alpha=0, beta=0, gamma=0)}):
        for path in (folder, tmp_path / "new"):
            with pytest.raises(InputError):
                Recommender.open(path, **settings)
    with Recommender.open(folder) as rec, pytest.raises(InputError, match="not a date"):
        rec.update(**later(2), actions=[{"action": "hide_item", "target_id": "x", "timestamp": "soon"}])
    assert reopened(folder) == expected(1)
    assert not (tmp_path / "new").exists()


def test_a_snapshot_that_cannot_be_written_loses_nothing(data, caplog):
    with Recommender.open(data, threads=1, model=small()) as rec:
        (data / "snapshot.npz").mkdir()
        rec.fit(**communities())
    assert "cannot write" in caplog.text
    assert reopened(data) == expected()


def test_an_interrupted_update_is_finished_on_reopening(folder, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with Recommender.open(folder, threads=1) as rec:
        monkeypatch.setattr(rec._engine.model, "absorb", interrupt)
        with pytest.raises(KeyboardInterrupt):
            rec.update(**later(2))
        with pytest.raises(StoreError, match="cut short"):
            rec.recommend("cook-0")
    assert reopened(folder) == expected(1, 2)


@pytest.mark.parametrize("existed", [False, True])
def test_an_interrupted_first_fit_leaves_no_data_folder(tmp_path, monkeypatch, existed):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Engine, "apply_together", interrupt)
    with pytest.raises(KeyboardInterrupt):
        Recommender().fit(**communities(), folder=tmp_path if existed else tmp_path / "data")
    assert {path.name for path in tmp_path.iterdir()} <= {"writer.lock"}


def test_an_empty_fit_leaves_room_for_the_next(data):
    assert answers(Recommender(small(), threads=1).fit().fit(**communities())) == expected()
    Recommender(small()).fit(folder=data).close()
    with Recommender.open(data, threads=1) as rec:
        rec.compact()
        rec.retrain()
        assert answers(rec.fit(**communities())) == expected()


def test_only_the_owner_reads_the_events(data):
    with Recommender.open(data, model="trending").fit(**communities()):
        modes = {path.stat().st_mode & 0o777 for path in data.iterdir() if path.name != "writer.lock"}
    assert modes == {0o600}


def test_a_writer_whose_lock_was_removed_is_refused_and_loses_nothing(tmp_path):
    with Recommender.open(tmp_path, model="trending") as first:
        (tmp_path / "writer.lock").unlink()
        with Recommender.open(tmp_path) as second:
            second.update([{"user_id": "ben", "item_id": "soup"}])
        with pytest.raises(StoreError, match="another process has written"):
            first.update([{"user_id": "ana", "item_id": "bread"}])
    assert len(Recommender.load(tmp_path).history("ben")) == 1
