"""With low thresholds, small snapshots are mapped and frozen as large ones are."""

import os
import signal
import sys
import threading
from pathlib import Path

import pytest
from communities import answers, communities, fitted, later, small

from affinet import Recommender, StoreError
from affinet.base import arrays
from affinet.store import settling, snapshot

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


@pytest.fixture(autouse=True)
def _large(monkeypatch):
    monkeypatch.setattr(snapshot, "_MAPPED_BYTES", 200)
    monkeypatch.setattr(snapshot, "_COPIED_BYTES", 0)


def mapped(path):
    return [line for line in Path("/proc/self/maps").read_text().splitlines() if str(path) in line]


@pytest.mark.parametrize("model", ["auto", "dge"])
def test_a_mapped_state_grows_like_any_other_and_leaves_its_file_alone(tmp_path, model):
    rec = fitted(model)
    rec.save(path := tmp_path / "model")
    before, loaded = path.read_bytes(), Recommender.load(path, threads=1)
    assert mapped(path)
    for number in range(1, 60):
        for one in (rec, loaded):
            one.update(**later(number))
    assert answers(loaded) == answers(rec)
    assert path.read_bytes() == before


def test_the_file_may_be_replaced_or_removed(tmp_path):
    (rec := fitted()).save(path := tmp_path / "model")
    loaded = Recommender.load(path)
    loaded.save(path)
    Recommender().save(path)
    path.unlink()
    assert answers(loaded) == answers(rec)


def test_damage_in_a_mapped_array_is_found(tmp_path):
    fitted().save(path := tmp_path / "model")
    data = bytearray(path.read_bytes())
    data[1000] ^= 1
    path.write_bytes(data)
    with pytest.raises(StoreError, match="is damaged"):
        Recommender.load(path)


@pytest.mark.parametrize("model", ["auto", "dge"])
def test_a_compaction_lets_go_of_the_file_that_held_deleted_text(tmp_path, model):
    with Recommender(small(model), threads=1).fit(**communities(), folder=tmp_path) as rec:
        rec.update(items=[{"item_id": "secret", "text": "xyzzyplugh"}])
    with Recommender.open(tmp_path) as rec:
        assert mapped(tmp_path / "snapshot.npz")
        rec.delete_item("secret")
        rec.checkpoint()
        assert b"xyzzyplugh" not in (tmp_path / "snapshot.npz").read_bytes()
        rec.compact()
        assert not mapped(tmp_path / "snapshot.npz")


def test_a_frozen_copy_does_not_see_later_changes(tmp_path):
    rec = fitted()
    then, copy = answers(rec), rec._engine.snapshot(copy=True)
    assert copy.frozen
    rec.update(**later(1)).delete_user("cook-0")
    copy.write(tmp_path / "model")
    assert answers(Recommender.load(tmp_path / "model")) == then
    with pytest.raises(ChildProcessError):
        os.waitpid(copy.frozen._child, os.WNOHANG)


def test_a_frozen_copy_that_is_killed_replaces_nothing(tmp_path):
    rec = Recommender("trending").fit(items=[{"item_id": i, "text": "word " * 1000} for i in range(1000)])
    (path := tmp_path / "model").write_text("as it was")
    copy = rec._engine.snapshot(copy=True)
    os.kill(copy.frozen._child, signal.SIGKILL)
    with pytest.raises(StoreError, match="held the copy has ended"):
        copy.write(path)
    assert [one.read_text() for one in tmp_path.iterdir()] == ["as it was"]


@pytest.mark.parametrize(("model", "moves"), [("auto", True), ("dge", False)])
def test_a_graph_in_steady_use_leaves_the_file_while_writes_go_on(tmp_path, monkeypatch, model, moves):
    rec = fitted(model)
    Recommender(small(model), threads=1).fit(**communities(), folder=tmp_path).close()
    monkeypatch.setattr(arrays, "_PAGED_BYTES", 200)
    loaded = Recommender.load(tmp_path, threads=1)
    edges = loaded._engine.graph.interactions._records
    for number in range(1, 2 * settling.PATIENCE):
        assert edges.unsettled or number > settling.PATIENCE
        loaded.recommend(1)
        for one in (rec, loaded):
            one.update(**later(number))
    for thread in threading.enumerate():
        if thread.name == "affinet-settling":
            thread.join()
    assert edges.unsettled != moves
    assert answers(loaded) == answers(rec)
