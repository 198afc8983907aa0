"""What needs no cluster: merging rows, sizing a team, giving up, and the flag's refusals."""

import pickle
import socket
import subprocess
import sys

import numpy as np
import pytest
from cli.cli_support import QUICK, refusal, run, table_options
from communities import communities, ids, small
from hypothesis import given
from hypothesis import strategies as st

from affinet import InputError, Recommender
from affinet.cluster import Cluster
from affinet.cluster.skipgram import Patch, Replica, merged
from affinet.cluster.team import ATTEMPTS, Staff, Team, team_for


def patch(**rows):
    return Patch(np.array([int(name[1:]) for name in rows], np.int32), np.array([*rows.values()], np.float32))


def test_moves_add_up_where_they_differ_and_average_where_they_agree():
    table = np.ones((4, 2), np.float32)
    news = merged(table, [patch(r0=[2, 1], r1=[3, 1]), patch(r0=[1, 2], r1=[5, 1], r3=[0, 7])])
    assert table.tolist() == [[2, 2], [4, 1], [1, 1], [0, 7]]
    assert news.places.tolist() == [0, 1, 3]
    assert (news.rows == table[news.places]).all()


class OneReplica:
    """Trains a copy of the job, and takes back only the rows that it reports."""

    def admit(self, model):
        pass

    def skipgram(self, job):
        replica, tables = Replica(pickle.loads(pickle.dumps(job)), 1), [*job.inputs, job.objective.outputs]
        self.sizes = []
        for piece in range(job.pieces):
            for table, found in zip(tables, replica.train([], range(piece, piece + 1)), strict=True):
                assert (table[found.places] != found.rows).any(axis=1).all()
                table[found.places] = found.rows
                self.sizes.append(len(found.places) / len(table))
        return np.arange(len(job.inputs[0]), dtype=np.int32)


@pytest.mark.parametrize(
    "model", [small("dge"), small("line", samples=40), small("dge", networks={"a": 1, "b": 2})]
)
def test_a_replica_reports_exactly_the_rows_that_changed(model):
    tables, replica = communities(), OneReplica()
    for number, row in enumerate(tables["interactions"]):
        row["network"] = "ab"[number % 2]
    local, remote = (Recommender(model, threads=1).fit(**tables, cluster=on) for on in (None, replica))
    assert (remote.embeddings("items")[1] == local.embeddings("items")[1]).all()
    assert ids(remote.recommend("cook-0")) == ids(local.recommend("cook-0"))
    assert min(replica.sizes) < 1


@given(st.lists(st.integers(0, 20), min_size=1, max_size=5).filter(any), st.integers(1, 30))
def test_a_team_fits_and_its_workers_could_be_no_larger(nodes, wanted):
    size, cpus = team_for(nodes, wanted)
    assert size == min(wanted, sum(nodes))
    assert sum(node // cpus for node in nodes) >= size > sum(node // (cpus + 1) for node in nodes)


def test_a_fit_gives_up_only_after_losses_with_no_progress(monkeypatch):
    monkeypatch.setattr(Staff, "team", lambda self: Team(2, 1))
    staff, tries = Staff(), []

    def attempt(team):
        tries.append(team)
        raise TimeoutError("a traceback\nthe cause")

    with pytest.raises(InputError, match=r"times in a row.*: the cause$"):
        staff.persist(attempt, lambda: min(len(tries), 10), (TimeoutError,))
    assert len(tries) == 10 + ATTEMPTS - 1


def test_a_cluster_that_was_left_is_not_started_again():
    with pytest.raises(InputError, match="has been left"):
        Recommender("dge").fit(**communities(), cluster=Cluster())


def test_the_flag_is_refused_where_it_would_do_nothing(tmp_path):
    tables = table_options(tmp_path, **communities())
    assert "needs --sweep" in run("evaluate", *tables, "--ray", "local", code=2).stderr
    assert "needs --ray" in run("fit", tmp_path / "data", *tables, "--ray-workers", 2, code=2).stderr
    for other in (["--vectors"], ["--user", "ana"]):
        assert (
            "--ray does not go" in run("export", tmp_path, "x.txt", *other, "--ray", "local", code=2).stderr
        )


def test_a_wrong_address_and_a_missing_extra_are_explained(tmp_path, monkeypatch):
    fit = "fit", tmp_path / "data", *table_options(tmp_path, **communities()), *QUICK, "--ray"
    for address in ("", "head", "ray://head:10001", "head:99999"):
        assert "HOST:PORT, auto or local" in refusal(*fit, address)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "no Ray cluster answers" in refusal(*fit, f"127.0.0.1:{deaf.getsockname()[1]}")
    monkeypatch.setitem(sys.modules, "ray", None)
    assert 'pip install "affinet[ray]"' in refusal(*fit, "local")
    assert not (tmp_path / "data").exists()


def test_ray_does_not_load_unless_it_is_asked_for(tmp_path):
    tables = table_options(tmp_path, **communities())
    command = sys.executable, "-X", "importtime", "-m", "affinet", "fit", tmp_path / "data", *tables, *QUICK
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    loaded = {line.rpartition("|")[2].strip() for line in lines}
    assert "affinet.recommender" in loaded
    assert not loaded & {"ray", "affinet.cluster"}
