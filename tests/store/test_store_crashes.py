from communities import communities
from crashes import FAULTS, Trial

from affinet import Recommender


def test_a_killed_server_loses_and_doubles_nothing(data):
    Recommender("trending").fit(**communities(), folder=data).close()
    tally = Trial(data, communities(1)["interactions"], seed=1).run(3)
    assert {name: tally[name] for name in FAULTS} == dict.fromkeys(FAULTS, 0)
    assert tally["acknowledged"]
    assert tally["retried"]
