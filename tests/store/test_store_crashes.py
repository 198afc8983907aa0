from pathlib import Path

from communities import communities

from affinet import Recommender


def test_a_killed_server_loses_and_doubles_nothing(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    from crashes import FAULTS, Trial

    Recommender("trending").fit(**communities(), folder=tmp_path).close()
    tally = Trial(tmp_path, communities(1)["interactions"], seed=1).run(3)
    assert {name: tally[name] for name in FAULTS} == dict.fromkeys(FAULTS, 0)
    assert tally["acknowledged"]
    assert tally["retried"]
