"""Fits, sweeps and exports on one real cluster of two nodes, which the last test breaks."""

import os
import random
import signal
from functools import partial

import numpy as np
import pytest
import ray
from cluster_support import actors, kill_one, once, two_nodes
from communities import act, communities, fitted, small
from graphnet.graphnet_support import forum, settings
from sklearn.metrics import roc_auc_score

from affinet import DGE, InputError, Recommender, evaluate, export
from affinet.cluster import connect

WALKS = DGE(dimensions=32, walks=20)


@pytest.fixture(scope="module")
def nodes():
    with two_nodes() as nodes, connect(nodes.address):
        yield nodes


@pytest.fixture
def cluster(nodes):
    with connect("auto") as cluster:
        yield cluster


@pytest.fixture(scope="module")
def ring():
    """People who follow those near them, with a tenth of the links held out."""
    rng, size = random.Random(0), 1500
    links = sorted(
        {(one, (one + 1 + int(rng.expovariate(1 / 40))) % size) for one in range(size) for _ in "12345"}
    )
    rng.shuffle(links)
    held, known = links[:700], links[700:]
    others = [(one, (one + rng.randrange(1, 300)) % size) for one, _ in held * 5]
    return [{"user_id": one, "target_id": other} for one, other in known], held, others


def auc(ring, cluster):
    follows, held, others = ring
    ids, vectors = Recommender(WALKS, threads=1).fit(follows=follows, cluster=cluster).embeddings("users")
    unit = dict(zip(map(int, ids), vectors / np.linalg.norm(vectors, axis=1, keepdims=True), strict=True))
    return roc_auc_score([1] * len(held) + [0] * len(others), [unit[a] @ unit[b] for a, b in held + others])


def test_dge_matches_a_local_fit_and_a_killed_worker_changes_nothing(cluster, ring):
    local, seen = auc(ring, None), []
    with once(lambda: cluster.received, lambda: seen.extend(actors("Replica"))):
        whole = auc(ring, cluster)
    assert len({node for node, _ in seen}) == 2
    assert local > 0.75
    assert whole >= 0.97 * local
    one_fit = cluster.received
    with once(lambda: cluster.received > 1.3 * one_fit, partial(kill_one, "Replica")):
        assert auc(ring, cluster) == whole
    assert cluster.losses == 1


def test_graphnet_matches_a_local_fit_though_a_worker_is_killed(cluster):
    def mrr(cluster):
        def make():
            made = Recommender(settings(epochs=epochs, patience=99), threads=1)
            made.fit = partial(made.fit, cluster=cluster)
            return made

        return evaluate({"it": make}, **tables, protocol="random", k=100)["it"]["mrr"]

    # Everybody reads their whole topic, so luck has no part in a perfect model's score. The text is noise.
    tables = forum(users=150, posts=60, each=20, dated=False)
    for row in tables["interactions"] + tables["items"]:
        row["text"] = " ".join(random.Random(str(row)).sample([f"w{i}" for i in range(50)], 3))
    epochs = 0
    untrained, epochs = mrr(None), 6
    local = mrr(None)
    with once(lambda: cluster.among, partial(kill_one, "RayTrainWorker")):
        found = mrr(cluster)
    assert untrained < 0.9 * local
    assert found >= 0.97 * local
    assert cluster.losses


def test_a_sweep_finds_what_it_finds_locally(cluster):
    models, sweep = {"dge": small("dge"), "trending": "trending"}, {"walks": [1, 8], "window": [1, 4]}
    local, remote = (
        evaluate(models, **communities(), sweep=sweep, threads=1, cluster=on).data["models"]
        for on in (None, cluster)
    )
    assert len({trial["mrr"] for trial in local["dge"]["sweep"]}) > 1
    assert remote["dge"]["sweep"] == local["dge"]["sweep"]
    assert remote["dge"]["metrics"] == local["dge"]["metrics"]
    assert cluster.received


def test_a_trial_outlives_its_worker_and_a_bad_one_is_explained(cluster, tmp_path):
    def work(number, threads):
        if number == 1 and not (mark := tmp_path / "died").exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return number

    assert cluster.trials("", work, 3) == [0, 1, 2]
    assert (tmp_path / "died").exists()
    stuck = small("dge", alpha=0, beta=0)
    with pytest.raises(InputError, match=r"^alpha, beta and gamma are all 0"):
        evaluate(stuck, **communities(), sweep={"gamma": [0, 1]}, cluster=cluster)


def test_an_export_has_the_local_rows(cluster, tmp_path):
    rec = fitted("auto").update(actions=[act("delete_user", "cook-1"), act("block", "sail-1", "sail-2")])
    for name, on in (("local.csv", None), ("ray.csv", cluster)):
        assert export.recommendations(rec, tmp_path / name, 4, cluster=on, tags=iter(["odd"])) == 23 * 4
    assert (tmp_path / "ray.csv").read_bytes() == (tmp_path / "local.csv").read_bytes()
    for users in (["stranger", "sail-2", "sail-2"], ["cook-0"], []):
        assert rec.recommend_many(users, what="users", cluster=cluster) == rec.recommend_many(
            users, what="users"
        )
    with pytest.raises(InputError, match="no filter 'colour'"):
        rec.recommend_many(cluster=cluster, colour="red")


def test_what_cannot_use_the_cluster_says_so(cluster, tmp_path):
    with pytest.raises(InputError, match="auto cannot be trained on Ray"):
        Recommender().fit(**communities(), folder=tmp_path / "data", cluster=cluster)
    assert not (tmp_path / "data").exists()
    with pytest.raises(InputError, match="borrowed weights"):
        Recommender(settings(weights="other")).fit(**communities(), cluster=cluster)
    with pytest.raises(InputError, match="give a sweep"):
        evaluate("trending", **communities(), cluster=cluster)
    with pytest.raises(InputError, match="in a Ray cluster already"), connect("local"):
        pass


def test_the_node_that_is_left_finishes_a_fit(nodes, cluster, ring):
    here = ray.get_runtime_context().get_node_id()
    [other] = [node for node in nodes.worker_nodes if node.node_id != here]
    with once(lambda: cluster.received > 2e6, partial(nodes.remove_node, other, allow_graceful=False)):
        assert auc(ring, cluster) >= 0.97 * auc(ring, None)
    assert cluster.losses
    assert cluster.team().size == 1
