"""Run as a script, in a process that has loaded no kernel: names those that the warm-up leaves out."""

import gc
import json
import sys

import numpy as np
from numba.core.dispatcher import Dispatcher

from affinet import Recommender
from affinet.events import Action, read_batch
from affinet.server.dashboard.atlas import Atlas
from affinet.server.stamps import Stamper
from affinet.server.warmup import warm_up

rng = np.random.default_rng(0)


def signatures():
    kernels = [one for one in gc.get_objects() if issubclass(type(one), Dispatcher)]
    return {(f"{one.__module__}.{one.__name__}", types) for one in kernels for types in one.signatures}


def events(count):
    pairs = rng.integers(0, (300, 500), (count, 2))
    return [{"user_id": f"u{user}", "item_id": f"i{item}"} for user, item in pairs]


def read(rec):
    for user_id in ("u1", "u2", "stranger", None):
        for filters in ({}, {"n": 500}, {"at": "2020-01-01"}, {"exclude": ["i1", "u3"]}, {"candidates": []}):
            rec.recommend(user_id, **filters)
            rec.recommend_users(user_id, **filters)
        rec.recommend(user_id, recent=["i1", "i2"], repeats=True)
        rec.recommend(user_id, tags=["t1"], audiences=["club"], candidates=["i1", "i2"])
    for id_ in ("1", "unknown"):
        rec.similar_items(f"i{id_}", audiences=["club"])
        rec.similar_users(f"u{id_}")
        rec.embeddings("users", [f"u{id_}"])
        rec.history(f"u{id_}", 5)
        rec.items([f"i{id_}"])
        rec.export_user(f"u{id_}")
    rec.info()


def work(rec):
    stamper = Stamper()

    def write(*groups, learn=True):
        rec.apply([stamper.stamp(read_batch(**tables)) for tables in groups], learn)

    read(rec)
    posts = [
        {"item_id": f"i{i}", "author_id": f"u{i % 40}", "text": f"word{i % 9} bread", "tags": [f"t{i % 5}"]}
        for i in range(500)
    ]
    write({"items": [*posts, {"item_id": "private", "audience": "club"}]})
    write({"follows": [{"user_id": f"u{a}", "target_id": f"u{a + b}"} for a in range(200) for b in (1, 7)]})
    for size in (1, 1, 10, 100, 3000):
        write({"interactions": events(size)})
    write(*({"interactions": events(2)} for _ in range(3)))
    write({"interactions": events(50)}, learn=False)
    for _ in range(2):
        detailed = {
            "event_id": "e",
            "kind": "reply",
            "weight": 2,
            "text": "so good",
            "timestamp": "2021-01-01",
        }
        write({"interactions": [event | detailed for event in events(2)]})
    write({"items": [{"item_id": "i1", "text": "edited", "tags": ["t1", "t9"]}]})
    read(rec)
    for action in Action:
        for target_id in ("u10", "i10"):
            write({"actions": [{"action": action.name, "user_id": "u9", "target_id": target_id}]})
    read(rec)
    for job in (rec.checkpoint, rec.retrain, rec.compact):
        job()
        write({"interactions": events(100)})
        read(rec)
    assert Atlas(rec).current().points


if __name__ == "__main__":
    with Recommender.open(sys.argv[1]) as recommender:
        warm_up(recommender)
        warm = signatures()
        work(recommender)
        print(json.dumps({"warm": len(warm), "late": sorted(name for name, _ in signatures() - warm)}))
