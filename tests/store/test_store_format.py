"""`format1/` is a data folder as release 0.1 writes it. It must open for good, so never write it again."""

import json
import mmap
import shutil
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from communities import ids

from affinet import Recommender, StoreError
from affinet.store import snapshot


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format1"), tmp_path / "data")


@pytest.mark.parametrize("with_snapshot", [True, False])
def test_format_1_opens_whole(folder, caplog, with_snapshot):
    """Its log has an image, then an entry of two batches that the snapshot lacks."""
    if not with_snapshot:
        (folder / "snapshot.npz").unlink()
    with Recommender.open(folder) as rec:
        assert not caplog.text or snapshot.FORMAT > 1, "the state has changed: raise snapshot.FORMAT"
        rec.update(
            [
                {"user_id": "ana", "item_id": "soup", "event_id": "e1"},
                {"user_id": "ana", "item_id": "soup", "event_id": "of-dee"},
                {"user_id": "dee", "item_id": "soup", "timestamp": 150},
            ]
        )
        info = rec.info()
        assert [info[name] for name in ("users", "items", "interactions", "follows")] == [4, 4, 3, 2]
        assert (info["model"]["name"], info["kind_weights"]) == ("trending", {"like": 2})
        ana = rec.export_user("ana")
        assert [(row["item_id"], row["kind"], row["text"]) for row in ana["interactions"]] == [
            ("bread", "like", "très bon")
        ]
        assert [row["user_id"] for row in ana["follows"] + ana["blocks"]] == ["ben", "cy"]
        (soup,) = rec.items(["soup"])
        assert (soup["author_id"], soup["tags"], soup["entities"]) == ("ben", ["hot"], ["leek"])
        assert ids(rec.recommend("ana")) == ["soup"]
        assert sorted(ids(rec.recommend("eve", audiences=["club"]))) == ["bread", "jazz", "secret"]


def test_a_newer_snapshot_is_refused_by_name_and_kept(folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(snapshot, "FORMAT", 99)
        Recommender().save(folder / "snapshot.npz")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    for door in (
        Recommender.open,
        Recommender.load,
        lambda path: Recommender().fit(folder=path, replace=True),
    ):
        with pytest.raises(StoreError, match="snapshot format 99"):
            door(folder)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_an_outdated_snapshot_is_rebuilt(folder, monkeypatch, caplog):
    monkeypatch.setattr(snapshot, "FORMAT", snapshot.FORMAT + 1)
    Recommender.open(folder).close()
    assert "Rebuilding" in caplog.text
    assert Recommender.load(folder / "snapshot.npz").knows("eve")


def test_a_changed_byte_in_the_log_is_refused(folder):
    (folder / "snapshot.npz").unlink()
    path = folder / "log.sqlite"
    path.write_bytes(path.read_bytes().replace(b"leek", b"leak"))
    with pytest.raises(StoreError, match="is damaged in entry"):
        Recommender.open(folder)


def test_a_snapshot_s_arrays_can_be_mapped(folder):
    Recommender.load(folder).save(path := folder / "saved.npz")
    with path.open("rb") as file, zipfile.ZipFile(path) as archive, np.load(path) as arrays:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        for member in archive.infolist():
            array = arrays[member.filename]
            start = (
                member.header_offset + 30 + sum(struct.unpack_from("<HH", data, member.header_offset + 26))
            )
            start += member.file_size - array.nbytes
            assert start % 64 == 0
            assert data[start : start + array.nbytes] == array.tobytes()
        assert json.loads(arrays["manifest"].tobytes())["format"] == snapshot.FORMAT
