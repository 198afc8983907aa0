"""GraphNet as its graph changes in awkward orders, and with the files that people have."""

import zipfile

import numpy as np
import pytest
from graphnet_support import START, fitted, forum, settings

from affinet import Auto, InputError, Recommender
from affinet.graph.nodes import USER
from affinet.models.graphnet import model
from affinet.models.graphnet.wordfiles import read_word_vectors

LATER = START + 100_000


def embedder_of(rec):
    return rec._keeper.engine.model._embedder


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbfbread 1 2\r\ntide 3 4\r\n\r\n",
        b"\xef\xbb\xbf2 2\nbread 1 2\ntide 3 4",
        b"bread 1 2\n. . . 5 6\nat name@domain.com 7 8\n\xc2\xa0 9 9\n  9 9\n\xff 9 9\ntide 3 4\n",
        b"2000000 2\nbread 1 2 \n</s> 0 0 \ntide 3e0 4.0 \n",
        b"bread\t1\t2\ntide\t3\t4\n",
    ],
    ids=["windows", "marked header", "odd keys", "head of fastText's", "tabs"],
)
def test_word_vectors_as_people_have_them(tmp_path, content):
    (tmp_path / "vectors.txt").write_bytes(content)
    known, found = read_word_vectors(tmp_path / "vectors.txt")
    assert (known, found.tolist()) == (["bread", "tide"], [[1, 2], [3, 4]])


def test_the_largest_file_of_a_zip_is_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "glove.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("README", "Vectors")
        archive.writestr("glove.2d.txt", "bread 1 2\ntide 3 4\n")
    known, found = read_word_vectors(tmp_path / "glove.zip")
    assert (known, found.tolist()) == (["bread", "tide"], [[1, 2], [3, 4]])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("cut.txt", b"bread 1 2\ntide 3", "line 2 has fewer than 2 numbers"),
        ("page.zip", b"<html>", "not a zip file"),
        ("cut.txt.xz", b"\xfd7zXZ", "cut.txt.xz"),
        ("fasttext.bin", b"\xba\x16\x4f\x2f\x0c\0\0\0" + bytes(range(256)), "fastText text"),
    ],
)
def test_damaged_word_vectors_are_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_word_vectors(tmp_path / name)


def test_a_catalogue_alone_does_not_end_training(monkeypatch):
    monkeypatch.setattr(model, "_SETTLED", 64)
    tables = forum()
    rec = Recommender(settings(), threads=1).update(items=tables["items"]).update(tables["interactions"])
    np.testing.assert_array_equal(rec.embeddings("items")[1], fitted(tables).embeddings("items")[1])


@pytest.mark.parametrize(
    "action",
    [
        {"action": "retract", "target_id": "said"},
        {"action": "delete_user", "target_id": "zed", "timestamp": LATER + 1},
    ],
)
def test_a_comment_that_is_taken_back_leaves_no_words(action):
    said = {"user_id": "zed", "item_id": "cook/0", "text": "mast tide", "event_id": "said"}
    rec = fitted().update([{"user_id": "zed", "item_id": "cook/3", "timestamp": LATER + 2}])
    before = int(embedder_of(rec)._documents.rows.heads.array["size"].sum())
    assert (
        embedder_of(rec.update([said | {"timestamp": LATER}]))._documents.rows.heads.array["size"].sum()
        == before + 2
    )
    assert embedder_of(rec.update(actions=[action]))._documents.rows.heads.array["size"].sum() == before


def test_only_trained_weights_for_the_same_features_are_borrowed(tmp_path):
    fitted().save(tmp_path / "trained")
    for name in ("counts", "chosen"):
        with pytest.raises(InputError, match=f"holds a model with {name}=True"):
            fitted(weights=str(tmp_path / "trained"), **{name: False})
    Recommender(settings()).update(**forum(), learn=False).save(tmp_path / "untrained")
    with pytest.raises(InputError, match="has not been trained"):
        fitted(weights=str(tmp_path / "untrained"))


def test_a_data_folder_lends_its_weights(tmp_path):
    (first := Recommender(settings(), threads=1).fit(**forum(), folder=tmp_path)).close()
    lent = fitted(forum("*"), weights=str(tmp_path))
    np.testing.assert_array_equal(embedder_of(lent).weights.flat.array, embedder_of(first).weights.flat.array)


def test_a_late_event_costs_nobody_else_their_vector():
    rec = Recommender(Auto(graphnet=True), threads=1).fit(**forum(users=90, posts=240, each=16))
    rec.update([{"user_id": f"new{n}", "item_id": "cook/0", "timestamp": LATER} for n in range(70)])
    rec.update([{"user_id": "late", "item_id": "sail/1", "timestamp": START + 120}])
    engine = rec._keeper.engine
    new, late = engine.model._scout._embedder.vectors[engine.graph.nodes.find(["new0", "late"], USER)]
    assert (new.any(), late.any()) == (True, False)


def test_an_early_question_does_not_keep_borrowed_weights_out(tmp_path):
    (first := fitted()).save(tmp_path / "first")
    rec = Recommender(settings(weights=str(tmp_path / "first")), threads=1)
    assert not rec.text_features(["cook/0"]).any()
    np.testing.assert_array_equal(rec.update(**forum()).embeddings("users")[1], first.embeddings("users")[1])
