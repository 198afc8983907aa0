"""What `Recommender` promises whatever the model: arguments, input forms and threads."""

import gc
import re
import weakref
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from communities import act, answers, communities, fitted, ids, later, small

from affinet import DGE, InputError, Recommender


@pytest.fixture(scope="module")
def rec():
    return fitted()


@pytest.mark.parametrize("in_folder", [False, True])
def test_a_dropped_recommender_frees_its_memory_at_once(tmp_path, request, in_folder):
    fitted().update(**later(1))  # compiling a kernel leaves cycles that hold its callers
    gc.disable()
    request.addfinalizer(gc.enable)
    rec = Recommender(small(), threads=1).fit(**communities(), folder=tmp_path if in_folder else None)
    rec.update(**later(1)).close()
    graph = weakref.ref(rec._engine.graph)
    del rec
    assert graph() is None


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
def test_frames_and_dicts_give_equal_answers(rec, frame):
    tables = {name: frame(rows) for name, rows in communities().items()}
    assert answers(Recommender(small(), threads=1).fit(**tables)) == answers(rec)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "best"}, "no model 'best'"),
        ({"model": DGE(walks=0)}, "walks"),
        ({"model": {"name": "dge", "wlaks": 3}}, "no dge setting 'wlaks'"),
        ({"seed": -1}, "seed"),
        ({"seed": 1.5}, "seed"),
        ({"threads": 0}, "threads"),
        ({"expire_after": 0}, "expire_after"),
        ({"expire_after": float("nan")}, "expire_after"),
        ({"kind_weights": {"like": float("nan")}}, "kind_weights"),
        ({"kind_weights": ["like"]}, "kind_weights"),
        ({"public_kinds": [None]}, "public_kinds"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        Recommender(**settings)


def test_settings_take_the_usual_types():
    given = {"kind_weights": {"like": np.float32(2)}, "public_kinds": "like", "seed": np.int64(3)}
    info = Recommender(expire_after=timedelta(hours=1), **given).info()
    assert [info[name] for name in (*given, "expire_after")] == [{"like": 2}, ("like",), 3, 3600]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda rec: rec.recommend("cook-0", 0), "n must be"),
        (lambda rec: rec.recommend("cook-0", 2.5), "n must be"),
        (lambda rec: rec.recommend(["cook-0"]), "user_id"),
        (lambda rec: rec.recommend("cook-0", at="soon"), "soon"),
        (lambda rec: rec.recommend("cook-0", exclude=[1.5]), "exclude"),
        (lambda rec: rec.similar_items("no such", -1), "n must be"),
        (lambda rec: rec.recommend_many(tag="cook"), "no filter 'tag'"),
        (lambda rec: rec.recommend_many(what="users", tags="cook"), "no filter 'tags'"),
        (lambda rec: rec.embeddings("posts"), "posts"),
        (lambda rec: rec.delete_user(""), "target_id"),
        (lambda rec: rec.fit(**communities(1)), "replace"),
        (lambda rec: rec.fit(follows=[{"user_id": "ana"}], replace=True), "target_id"),
        (lambda rec: rec.update(**later(1), actions=[act("ban", "cook-0")]), "ban"),
    ],
)
def test_a_bad_call_says_why_and_changes_nothing(rec, call, message):
    before = answers(rec)
    with pytest.raises(InputError, match=message):
        call(rec)
    assert answers(rec) == before


def test_replace_starts_afresh(rec):
    assert answers(fitted().update(**later(1)).fit(**communities(), replace=True)) == answers(rec)


def test_ids_are_opaque():
    names = ["7", "007", "NA", "a/b c", "字"]
    rec = Recommender(small()).fit([{"user_id": name, "item_id": name} for name in names])
    assert sorted(ids(rec.recommend(7))) == sorted(names[1:])
    assert sorted(ids(rec.recommend("007", exclude=7))) == sorted(names[2:])


def test_a_filter_may_be_an_iterator():
    rec = fitted().update(items=[{"item_id": "cook/1", "audience": "club"}])
    assert "cook/1" in ids(rec.similar_items("cook/2", 99, audiences=iter(["club"])))


def test_threads_share_one_recommender(tmp_path):
    def work(number):
        rec.update(**later(number))
        assert len(rec.recommend(f"late-{number}")) == 10
        assert rec.recommend_many(["cook-0"] * 70, 2).num_rows == 140
        return len(rec.history(f"late-{number}"))

    with Recommender.open(tmp_path, threads=2, model=small()) as rec, ThreadPoolExecutor(4) as pool:
        rec.fit(**communities())
        assert list(pool.map(work, range(24))) == [2] * 24
    (tmp_path / "snapshot.npz").unlink()
    assert Recommender.load(tmp_path).info() == rec.info()


def test_the_documented_examples_run(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert ids(names["results"]) == ["soup"]
    assert Recommender.load("community").knows("cy")
