"""GraphNet as users call it."""

import gzip
import subprocess
import sys

import numpy as np
import pytest
import torch
from gensim.models import KeyedVectors
from graphnet_support import START, WORDS, fitted, forum, on_topic, settings

from affinet import Auto, InputError, Recommender
from affinet.models.graphnet.wordfiles import read_word_vectors

LATER = START + 10_000
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def post(item_id, text, **fields):
    return {"item_id": item_id, "text": text, **fields}


def weights(rec):
    learned = rec._keeper.engine.model._embedder.weights
    return learned.flat.array.tobytes(), learned.lexicon.table.array.tobytes()


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"sampler": "uniform"},
        {"aggregator": "mean"},
        {"aggregator": "lstm"},
        {"layers": 0},
        {"layers": 1},
    ],
)
@pytest.mark.parametrize("dated", [True, False])
def test_planted_topics_come_back(changes, dated):
    rec = fitted(forum(dated=dated), **changes)
    assert [on_topic(rec, topic, f"{topic}-1") for topic in WORDS] == [1, 1, 1]


@pytest.mark.parametrize(("chosen", "topic"), [(True, "cook"), (False, "sail")])
def test_the_papers_user_is_only_what_they_wrote(chosen, topic):
    rec = fitted(layers=0, chosen=chosen, counts=False)
    rec.update([{"user_id": "zed", "item_id": f"cook/{n}", "text": "mast and tide"} for n in (0, 3, 6)])
    assert on_topic(rec, topic, "zed") > 0.8


def test_the_lstm_encoder_learns_and_reads_order():
    rec = fitted(text="lstm", epochs=6, rate=0.01)
    assert np.mean([on_topic(rec, topic, f"{topic}-1") for topic in WORDS]) > 0.9
    one, other = rec.update(items=[post("a", "soup tide"), post("b", "tide soup")]).text_features(["a", "b"])
    assert not np.allclose(one, other, atol=0.01)


def test_training_learns_what_the_cosine_cannot():
    """New posts have no text, so the only sign of their topic is their authors' other posts."""
    tables = forum(users=60, posts=300, each=30, dated=False)
    blank = [row | {"text": None} for row in tables["items"][::2]]
    tables["items"][::2] = blank
    fresh = [post(f"{topic}/new{n}", None, author_id=f"{topic}-{n}") for topic in WORDS for n in range(5, 13)]
    shares = []
    for layers in (2, 0):
        rec = fitted(tables, layers=layers, epochs=8, rate=0.01, patience=8, counts=False).update(items=fresh)
        among = [row["item_id"] for row in fresh]
        shares.append(np.mean([on_topic(rec, topic, f"{topic}-1", candidates=among) for topic in WORDS]))
    assert shares[0] > 0.8 > 0.5 > shares[1]


def test_newcomers_get_vectors_with_no_retraining():
    rec = fitted()
    before = weights(rec)
    rec.update(
        items=[post("new sail", "tide and anchor"), post("new cook", "Butter, flour!"), post("mute", None)]
    )
    rec.update(
        interactions=[{"user_id": "zed", "item_id": "sail/1"}, {"user_id": "zed", "item_id": "sail/4"}]
    )
    assert rec.recommend("zed", 1, candidates=["new cook", "new sail", "mute"])[0].id == "new sail"
    assert on_topic(rec, "cook", None, recent=["cook/0", "cook/3"]) > 0.8
    assert all(found.id.startswith("sail") for found in rec.recommend_users("zed", 4))
    assert rec.similar_items("new cook", 1)[0].id.startswith("cook")
    rec.update(items=[post("new cook", "mast harbour boat")])
    assert "sail" in rec.similar_items("new cook", 1)[0].id
    assert weights(rec) == before


def test_an_empty_recommender_learns_from_updates():
    rec, tables = Recommender(settings(), threads=1), forum()
    rec.update(items=tables["items"][:5]).update(items=tables["items"][5:])
    for start in range(0, len(tables["interactions"]), 60):
        rec.update(tables["interactions"][start : start + 60])
    assert on_topic(rec, "sail", "sail-1") == 1


def test_weights_serve_another_network(tmp_path):
    (first := fitted()).save(tmp_path / "first")
    rec = fitted(forum("*"), weights=str(tmp_path / "first"))
    assert weights(rec) == weights(first)
    assert on_topic(rec, "code", "code-2*") == 1
    assert not rec.knows("code-2")
    with pytest.raises(InputError, match="holds a model with layers=2"):
        fitted(weights=str(tmp_path / "first"), layers=1)


def test_fresh_items_come_first_by_default():
    rec = Recommender(settings(freshness=None), threads=1).fit(**forum())
    rec.update(
        items=[post("old", "bread soup") | {"timestamp": START}, post("new", "bread soup", timestamp=LATER)]
    )
    new, old = rec.recommend("cook-1", candidates=["old", "new"], at=LATER)
    assert (new.id, new.score - old.score > 1) == ("new", True)


def test_any_script_works():
    words = {
        "cook": ["面包很好吃", "汤和香料", "烤箱温度", "黄油面粉"],
        "sail": ["мачта", "прилив", "узел", "гавань"],
        "code": ["مترجم", "خادم", "ไวยากรณ์", "संगणक"],
    }
    rec = fitted(forum(words=words)).update(items=[post("zh", "我的面包和黄油"), post("ru", "ГАВАНЬ, узел")])
    assert [rec.recommend(user, 1, candidates=["zh", "ru"])[0].id for user in ("cook-1", "sail-1")] == [
        "zh",
        "ru",
    ]


def test_deleted_words_leave_the_folder(tmp_path):
    tables = forum()
    tables["interactions"] += [{"user_id": "zed", "item_id": "cook/0", "text": "xyzzyplugh"}] * 3
    with Recommender(settings(), threads=1).fit(**tables, folder=tmp_path) as rec:
        assert b"xyzzyplugh" in (tmp_path / "snapshot.npz").read_bytes()
        rec.delete_user("zed")
    assert not any(b"xyzzyplugh" in path.read_bytes() for path in tmp_path.iterdir())
    assert on_topic(Recommender.load(tmp_path), "sail", "sail-1") == 1


@pytest.fixture(scope="module")
def vectors():
    """By topic, with a word each that no text of the forum has."""
    rng, found = np.random.default_rng(0), KeyedVectors(40)
    for extra, words in zip(["Pastry", "yacht", "python"], WORDS.values(), strict=True):
        found.add_vectors(
            [*words, extra], (rng.normal(size=40) + 0.3 * rng.normal(size=(7, 40))).astype("f4")
        )
    found.add_vectors([",", "BREAD", "e.g."], rng.normal(size=(3, 40)).astype("f4"))
    return found


@pytest.mark.parametrize(
    "name", ["glove.txt", "glove.txt.gz", "word2vec.vec", "word2vec.bin", "word2vec.bin.gz"]
)
def test_word_vectors_from_files(vectors, tmp_path, name):
    vectors.save_word2vec_format(
        str(tmp_path / name), binary=".bin" in name, write_header="glove" not in name
    )
    known, found = read_word_vectors(tmp_path / name)
    assert (len(known), "pastry" in known) == (21, True)
    np.testing.assert_allclose(found[known.index("bread")], vectors["bread"], rtol=1e-6)
    rec = fitted(word_vectors=str(tmp_path / name)).update(items=[post("a", "pastry"), post("b", "yacht")])
    assert [rec.recommend(user, 1, candidates=["a", "b"])[0].id for user in ("cook-1", "sail-1")] == [
        "a",
        "b",
    ]


@pytest.mark.parametrize(
    "content", [None, b"", b"one two three\n", gzip.compress(b"\0" * 99), b"bread nan 1\n"]
)
def test_a_bad_vector_file_changes_nothing(tmp_path, content):
    if content is not None:
        (tmp_path / "vectors.txt").write_bytes(content)
    with Recommender.open(
        tmp_path / "data", model=settings(word_vectors=str(tmp_path / "vectors.txt"))
    ) as rec:
        with pytest.raises(InputError, match=r"vectors\.txt"):
            rec.update(**forum())
        assert rec.info()["interactions"] == 0
    assert Recommender.load(tmp_path / "data").recommend("ana") == []


def test_a_sentence_encoder_by_name_or_folder(tmp_path):
    from sentence_transformers import SentenceTransformer

    SentenceTransformer(ENCODER).save(str(tmp_path / "encoder"))
    new, answers = [post("a", "How do I bake a cake?"), post("b", "Sailing a yacht at sea")], []
    for encoder in (ENCODER, str(tmp_path / "encoder")):
        fitted(encoder=encoder).save(tmp_path / "saved")
        rec = Recommender.load(tmp_path / "saved").update(items=new)
        answers.append([rec.recommend(user, 1, candidates=["a", "b"])[0] for user in ("cook-1", "sail-1")])
    assert [found.id for found in answers[0]] == ["a", "b"]
    assert answers[0] == answers[1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"device": "abacus"}, "cannot use the device 'abacus'"),
        ({"encoder": ENCODER, "text": "lstm"}, "whole texts"),
        ({"weights": "nowhere"}, "weights: cannot read"),
    ],
)
def test_bad_settings(changes, message):
    with pytest.raises(InputError, match=message):
        fitted(**changes)


def test_cuda_works_or_is_refused_clearly():
    if torch.cuda.is_available():
        assert on_topic(fitted(device="cuda"), "sail", "sail-1") == 1
    else:
        with pytest.raises(InputError, match="cannot use the device 'cuda'"):
            fitted(device="cuda")


def test_without_the_extra_the_install_command_is_named():
    script = """
import sys, affinet
affinet.Recommender("auto")
assert "torch" not in sys.modules
sys.modules["torch"] = None
for model in ("graphnet", affinet.Auto(graphnet=True)):
    try:
        affinet.Recommender(model)
    except affinet.InputError as error:
        print(error)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.count('pip install "affinet[graphnet]"') == 2


def test_a_saved_model_is_read_without_pytorch_and_takes_no_rows_without_it(tmp_path):
    rec = Recommender(settings(), threads=1).fit(**forum(), folder=tmp_path)
    rec.close()
    script = """
import sys, affinet
rec = affinet.Recommender.open(sys.argv[1])
print(rec.recommend("cook-0"), rec.similar_items("cook/0"))
rec.recommend_users("cook-0"), rec.recommend(None), rec.recommend_many(), rec.embeddings("items"), rec.info()
assert "torch" not in sys.modules
sys.modules["torch"] = None  # as if it were installed, but broken
try:
    rec.update([{"user_id": "new", "item_id": "cook/0"}])
except affinet.InputError as error:
    print(error)
rec.close()
"""
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    answers, refusal = done.stdout.splitlines()
    assert answers == f"{rec.recommend('cook-0')} {rec.similar_items('cook/0')}"
    assert 'pip install "affinet[graphnet]"' in refusal
    assert Recommender.load(tmp_path).info() == rec.info()


def test_auto_takes_it_as_a_source(tmp_path):
    """With every other source of taste left out, only GraphNet can tell the topics apart."""
    others = ("paths", "next", "social", "authors", "text", "history", "factors", "vectors")
    tables, shares = forum(users=90, posts=240, each=16), []
    fresh = [post(f"{topic}/new{n}", " ".join(WORDS[topic][n : n + 2])) for topic in WORDS for n in range(4)]
    for graphnet in (False, True):
        rec = (
            Recommender(Auto(graphnet=graphnet, without=others), threads=1).fit(**tables).update(items=fresh)
        )
        among = {"candidates": [row["item_id"] for row in fresh]}
        shares.append(np.mean([on_topic(rec, topic, f"{topic}-1", 4, **among) for topic in WORDS]))
    assert shares[0] < 0.6 < 0.9 < shares[1]
    rec.save(tmp_path / "saved")
    twins = rec, Recommender.load(tmp_path / "saved", threads=1)
    for twin in twins:
        twin.update(forum()["interactions"], actions=[{"action": "delete_user", "target_id": "cook-2"}])
    assert twins[0].recommend("cook-1") == twins[1].recommend("cook-1")
