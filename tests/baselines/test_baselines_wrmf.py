import os
import subprocess
import sys

import numpy as np
import pytest
from baseline_support import Bench, chose, followed
from communities import act, communities

from affinet import InputError, Recommender
from affinet.graph.edges import IN, OUT
from affinet.graph.nodes import ITEM, USER
from affinet.models.baselines.wrmf import WRMF

SMALL = WRMF(dimensions=4, regularisation=0.5, confidence=3)


def slow_row(vectors, strengths):
    """Hu et al.'s Eq. 4, with a dense row of confidences."""
    weighted = vectors.T * (1 + SMALL.confidence * np.log2(1 + strengths))
    return np.linalg.inv(weighted @ vectors + SMALL.regularisation * np.eye(4)) @ weighted @ (strengths > 0)


@pytest.mark.parametrize("side", [ITEM, USER])
def test_a_folded_row_is_the_exact_solution_also_after_other_changes(side):
    bench = Bench(SMALL, **communities())
    bench.update(interactions=chose("cook-0:sail/1", "sail-0:fresh"), follows=followed("cook-0:sail-1"))
    bench.update(actions=[act("delete_item", "cook/5"), act("delete_user", "cook-7")])
    rows = chose("new:cook/1", "new:cook/1") + chose("new:cook/2", weight=7) + chose("new:sail/1", weight=-1)
    bench.update(interactions=rows, follows=followed("new:cook-1", "new:cook-2"), learn=False)
    nodes, factors = bench.graph.nodes, bench.factors(side)
    wanted = {"cook/1": 2, "cook/2": 7} if side == ITEM else {"cook-1": 1, "cook-2": 1}
    strengths = np.zeros(len(nodes))
    strengths[nodes.find(list(wanted), side)] = list(wanted.values())
    targets, vectors = nodes.members(side), factors.vectors.array
    expected = slow_row(vectors[factors.rows(targets, IN)], strengths[targets])
    assert np.abs(expected).max() > 0.01
    np.testing.assert_allclose(vectors[factors.rows(nodes.find(["new"], USER), OUT)][0], expected, atol=1e-5)


def test_folding_and_fitting_solve_the_same_problem():
    bench = Bench(WRMF(dimensions=4, regularisation=0.5, confidence=3, epochs=200), **communities())
    factors, users = bench.factors(ITEM), bench.graph.nodes.members(USER)
    fitted = factors.vectors.array.copy()
    factors._fold_in(users, OUT)
    np.testing.assert_allclose(factors.vectors.array, fitted, atol=0.01)


def test_it_refits_once_the_data_has_grown():
    rows = communities()["interactions"]
    rec = Recommender(SMALL, threads=1).fit(interactions=rows[:100])

    def as_fitted(count):
        fresh = Recommender(SMALL, threads=1).fit(interactions=rows[:count])
        return np.allclose(rec.embeddings("users")[1], fresh.embeddings("users")[1], atol=1e-3)

    rec.update(interactions=rows[100:120])
    assert not as_fitted(120)
    rec.update(interactions=rows[120:130], learn=False)
    assert not as_fitted(130)
    rec.update(interactions=rows[130:131])
    assert as_fitted(131)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "implicit.cpu.als", None)
    with pytest.raises(InputError, match=r"affinet\[baselines\]"):
        Recommender("wrmf")


def test_it_loads_late_warns_of_nothing_and_leaves_blas_as_it_was():
    script = """
import logging, sys, affinet, affinet.settings
logging.disable(logging.WARNING)
assert "implicit" not in sys.modules
rec = affinet.Recommender("wrmf")
from threadpoolctl import threadpool_info
before = threadpool_info()
rec.fit(interactions=[{"user_id": "a", "item_id": "b"}])
assert threadpool_info() == before
"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
