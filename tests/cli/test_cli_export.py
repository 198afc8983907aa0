"""`affinet export`, and the functions behind it."""

import csv
import errno
import re
from functools import partial
from urllib.parse import unquote

import numpy as np
import pyarrow.parquet as pq
import pytest
from cli_support import refusal, run
from gensim.models import KeyedVectors
from hypothesis import given
from hypothesis import strategies as st

from affinet import InputError, Recommender, export

SIDES = pytest.mark.parametrize(("flags", "what"), [([], "items"), (["--users"], "users")])


@SIDES
def test_parquet_holds_recommend_many(awkward, tmp_path, flags, what):
    run("export", awkward, tmp_path / "out.parquet", "-n", 3, *flags)
    wanted = Recommender.load(awkward).recommend_many(n=3, what=what)
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == wanted.to_pylist() != []


@SIDES
def test_csv_has_no_formula_and_gives_the_ids_back(awkward, tmp_path, flags, what):
    run("export", awkward, tmp_path / "out.CSV", *flags)
    with (tmp_path / "out.CSV").open(newline="", encoding="utf-8-sig") as file:
        header, *rows = csv.reader(file)
    wanted = Recommender.load(awkward).recommend_many(what=what)
    assert header == wanted.column_names
    exact = partial(re.sub, r"(^|[;\t\r\n])'", r"\1")
    assert [(exact(a), exact(b), float(c), int(d)) for a, b, c, d in rows] == [
        tuple(row.values()) for row in wanted.to_pylist()
    ]
    guarded = {row[0][1:] for row in rows if row[0].startswith("'")}
    assert guarded == {"=1+1", "+x", "-x", "@x", " =x", "\uff1dx", "'x", "007", "100%"}


@SIDES
def test_gensim_and_parquet_get_the_exact_vectors(awkward, tmp_path, flags, what):
    ids, matrix = Recommender.load(awkward).embeddings(what)
    run("export", awkward, tmp_path / "out.vec", "--vectors", *flags)
    loaded = KeyedVectors.load_word2vec_format(tmp_path / "out.vec")
    assert [unquote(word) for word in loaded.index_to_key] == ids
    assert {"007", "100%", "猫", "=1+1"} <= set(loaded.index_to_key)
    assert np.array_equal(loaded.vectors, matrix)
    run("export", awkward, tmp_path / "out.parquet", "--vectors", *flags)
    table = pq.read_table(tmp_path / "out.parquet").to_pydict()
    assert table == {f"{what[:-1]}_id": ids, "vector": matrix.tolist()}


def test_numbers_of_every_size_survive_in_several_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "_PIECE_NUMBERS", 1000)
    matrix = np.random.default_rng(0).integers(0, 2**32, (700, 9), np.uint32).view(np.float32)
    matrix = np.nan_to_num(matrix)[:, :7]
    with (tmp_path / "out.txt").open("wb") as file:
        export.write_word2vec([str(row) for row in range(700)], matrix, file)
    assert np.array_equal(KeyedVectors.load_word2vec_format(tmp_path / "out.txt").vectors, matrix)


@given(st.text("%20aF \t\n\xa0\u2028é", min_size=1))
def test_a_word_is_one_word_and_gives_its_id_back(id_):
    word = export.as_word(id_)
    assert word.split() == [word]
    assert unquote(word) == id_


@pytest.mark.parametrize(
    ("target", "flags", "words"),
    [
        ("out.xlsx", [], ".csv, .parquet"),
        ("out.csv", ["--vectors"], ".w2v"),
        ("missing/out.csv", [], "no folder"),
        pytest.param("n" * 300 + ".csv", [], "cannot write", id="long name"),
        ("out.csv", ["-n", 0], "whole number"),
    ],
)
def test_a_refused_export_leaves_nothing(community, tmp_path, target, flags, words):
    assert words in refusal("export", community, tmp_path / target, *flags)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(errno.ENOSPC, "No space left"), InputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failure_midway_keeps_the_old_file(community, tmp_path, monkeypatch, failure, raised):
    def fail(table, file):
        file.write(b"half")
        raise failure

    monkeypatch.setattr(export, "write_csv", fail)
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(raised):
        export.recommendations(Recommender.load(community), tmp_path / "out.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
