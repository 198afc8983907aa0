import json

import numpy as np
import pytest
from communities import END, act, answers, fitted, later

from affinet import Recommender, StoreError
from affinet.store import snapshot


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path, rec = tmp_path_factory.mktemp("snapshot") / "model", fitted()
    rec.save(path)
    return path, answers(rec)


def test_tombstones_and_event_ids_survive(tmp_path):
    event = {"user_id": "ana", "item_id": "cook/1", "event_id": "once"}
    rec = fitted().update(interactions=[event], actions=[act("delete_user", "late-1", timestamp=END + 1)])
    rec.save(tmp_path / "model")
    loaded = Recommender.load(tmp_path / "model").update(interactions=[event]).update(**later(1))
    assert len(loaded.history("ana")) == 1
    assert not loaded.knows("late-1")


def test_the_file_is_plain_arrays_and_json(saved):
    with np.load(saved[0], allow_pickle=False) as arrays:
        assert not any(arrays[name].dtype.hasobject for name in arrays)
        assert json.loads(arrays["manifest"].tobytes())["format"] == snapshot.FORMAT


def test_a_changed_byte_is_refused_or_harmless(saved, tmp_path):
    data, refused = saved[0].read_bytes(), 0
    directory = data.index(b"PK\x01\x02")
    for place in [
        *range(0, 260, 5),
        *range(directory, directory + 46),
        *range(300, len(data), len(data) // 20),
    ]:
        (tmp_path / "bad").write_bytes(data[:place] + bytes([data[place] ^ 9]) + data[place + 1 :])
        try:
            assert answers(Recommender.load(tmp_path / "bad")) == saved[1]
        except StoreError:
            refused += 1
    assert refused > 50


@pytest.mark.parametrize("content", [b"", b"user_id,item_id\n", b"PK\x05\x06" + bytes(18)])
def test_another_kind_of_file_is_refused(tmp_path, content):
    (tmp_path / "other").write_bytes(content)
    with pytest.raises(StoreError, match="other is not an affinet snapshot"):
        Recommender.load(tmp_path / "other")


def test_a_newer_format_is_refused_by_name(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(snapshot, "FORMAT", 99)
        Recommender().save(tmp_path / "model")
    with pytest.raises(StoreError, match="snapshot format 99"):
        Recommender.load(tmp_path / "model")


def test_paths_that_cannot_be_used(tmp_path):
    (tmp_path / "folder").mkdir()
    for path in (tmp_path / "folder", tmp_path / "no" / "model"):
        with pytest.raises(StoreError, match="cannot write"):
            Recommender().save(path)
        with pytest.raises(StoreError, match="is not a data folder"):
            Recommender.load(path)
    assert list(tmp_path.rglob("*")) == [tmp_path / "folder"]
