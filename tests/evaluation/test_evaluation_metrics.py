import numpy as np
import pytest
import pytrec_eval
from evaluation_support import LivePopular, answering, history, moment

from affinet import evaluate
from affinet.evaluation import metrics
from affinet.evaluation.metrics import Averager


@pytest.mark.parametrize("k", [1, 10, 40])
def test_metrics_equal_trec_evals(k):
    lists = []

    class Recording(LivePopular):
        def recommend(self, user_id, n, at):
            lists.append((user_id, at, super().recommend(user_id, n)))
            return lists[-1][-1]

    report = evaluate({"m": Recording}, **history(), k=k)
    given, cases = {(user, at): ids[:k] for user, at, ids in lists}, report.ranks().to_pylist()
    truth = {str(case["case"]): {case["item_id"]: 1} for case in cases}
    run = {
        str(case["case"]): {id_: -float(i) for i, id_ in enumerate(given[case["user_id"], case["timestamp"]])}
        for case in cases
    }
    names = {"recall": f"recall_{k}", "mrr": "recip_rank", "ndcg": f"ndcg_cut_{k}"}
    scores = pytrec_eval.RelevanceEvaluator(truth, set(names.values())).evaluate(run).values()
    for ours, theirs in names.items():
        expected = sum(score[theirs] for score in scores) / len(cases)
        assert expected > 0
        assert report["m"][ours] == pytest.approx(expected)
        assert report.data["models"]["m"]["by_k"][ours][k - 1] == pytest.approx(expected)


def test_arhr_and_coverage_in_a_worked_case():
    """Everybody is shown a to d. Ana finds ranks 1, 2 and 4 and misses five times; Ben finds 1 and 3."""
    earlier = [("old", f"i{i}") for i in range(10)]
    later = [("ana", item) for item in "abdvwxyz"] + [("ben", item) for item in "ac"]
    rows = [{"user_id": u, "item_id": i, "timestamp": moment(t)} for t, (u, i) in enumerate(earlier + later)]
    figures = evaluate({"m": answering(lambda user, n: list("abcd"))}, rows, span=(0.53, 1))["m"]
    ana, ben = 1 + 1 / 2 + 1 / 4, 1 + 1 / 3
    assert figures["arhr"] == pytest.approx((ana / 8 + ben / 2) / 2)
    assert figures["mrr"] == pytest.approx((ana + ben) / 10)
    assert figures["recall"] == pytest.approx(5 / 10)
    assert figures["coverage"] == pytest.approx(4 / 18)


@pytest.mark.parametrize("groups", [2000, 60])
def test_intervals_cover_the_truth_at_their_rate(monkeypatch, groups):
    """A user's cases are alike here, so resampling cases instead would cover about three times in four."""
    monkeypatch.setattr(metrics, "_GROUPS", groups)
    rng, covered = np.random.default_rng(0), []
    for seed in range(10):
        users = np.repeat(np.arange(150), rng.integers(1, 12, 150))
        averager = Averager(users.astype(str).tolist(), seed)
        for _ in range(100):
            chances = rng.beta(0.6, 1.4, 150)[users]  # their mean is 0.3
            one, other = (rng.random(len(users)) < share * chances for share in (1, 0.5))
            trials = ("recall", 1.0 * one, 0.3), ("arhr", 1.0 * one, 0.3), ("recall", 1.0 * one - other, 0.15)
            found = [(averager.estimate(metric, values), truth) for metric, values, truth in trials]
            covered.append([own["low"] <= truth <= own["high"] for own, truth in found])
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.03)


def test_a_difference_is_paired():
    report = evaluate({"one": LivePopular, "twin": LivePopular}, **history())
    low, high = report.interval("one")
    assert low < report["one"]["recall"] < high
    assert report.difference("one", "twin") == {"value": 0, "low": 0, "high": 0}
