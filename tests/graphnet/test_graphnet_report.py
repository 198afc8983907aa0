"""GraphNet's experiments, through `evaluate`."""

import numpy as np
from graphnet_support import forum, settings

from affinet import evaluate


def test_only_graphnet_brings_weights_from_the_earlier_period():
    tables = forum(users=60, posts=300, each=30)
    models = {"graphnet": settings(), "trending": "trending"}
    report = evaluate(models, **tables, protocol="transfer", span=(0.5, 1), k=30, threads=1)
    assert report["graphnet"]["recall"] > 1.5 * report["trending"]["recall"]
    assert "graphnet learned its weights on the earlier network" in str(report)
    assert "trending learned" not in str(report)


def test_the_report_draws_one_users_items():
    models = {"graphnet": settings(), "trending": "trending"}
    report = evaluate(models, **forum(each=24), protocol="random", threads=1)
    picture = report.data["models"]["graphnet"]["picture"]
    assert report.data["models"]["trending"]["picture"] is None
    for points in map(np.array, (picture["raw"], picture["learned"])):
        chosen, others = points[: picture["chosen"]], points[picture["chosen"] :]
        assert chosen.std(0).sum() < others.std(0).sum()
    page = report.to_html()
    assert "graphnet: language features" in page
    assert "graphnet: learned vectors" in page
