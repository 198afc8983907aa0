"""The large index against the exact scan, under churn: recall@10, full lists and latency.

It reads a data folder that `scale.py` fitted, and changes it only in memory. With `--always` on
smaller folders, it shows from which size the index pays.
"""

import argparse
import statistics
import threading
import time
from functools import partial
from pathlib import Path
from timeit import timeit
from unittest.mock import patch

import numpy as np

from affinet import Recommender
from affinet.search import large

BATCH, ASKED, TIMED = 100, 100, 3000
DECAYS = 0, 0.001, 0.01, 0.1  # for each day of age, beside the learned one


def exact(ask, who):
    with patch.object(large, "LEAST", np.inf):
        return ask(who)


def compare(label, ask, askers, report):
    """All of the index's answers come first, so that the scan does not empty the cache for them."""
    found, seconds, cpu = [], [], []
    for answer in (ask, lambda who: exact(ask, who)):
        for who in askers:
            started, busy = time.perf_counter(), time.thread_time()
            found.append({one.id for one in answer(who)})
            seconds.append(time.perf_counter() - started)
            cpu.append(time.thread_time() - busy)
    count = len(askers)
    pairs = list(zip(found[:count], found[count:], strict=True))
    figures = {
        "recall@10": sum(len(ours & true) for ours, true in pairs) / max(1, sum(map(len, found[count:]))),
        "short lists": sum(len(ours) < len(true) for ours, true in pairs),
        "median ms": 1000 * statistics.median(seconds[:count]),
        "median cpu ms": 1000 * statistics.median(cpu[:count]),
        "p95 ms": 1000 * np.quantile(seconds[:count], 0.95),
        "exact median ms": 1000 * statistics.median(seconds[count:]),
        "exact median cpu ms": 1000 * statistics.median(cpu[count:]),
    }
    report(label, **figures)


def latency(label, ask, askers, report):
    seconds = [timeit(partial(ask, who), number=1) for who in askers]
    median, tail = 1000 * np.quantile(seconds, [0.5, 0.95])
    report(label, **{"median ms": median, "p95 ms": tail})


class Crowd:
    """Carries on a generated community: people post, read what is new or was offered, and delete."""

    def __init__(self, rec):
        self.rec, self.rng, info = rec, np.random.default_rng(0), rec.info()
        self._users, self._items, self._now = info["users"], info["items"], rec._engine.graph.clock

    def users(self, count):
        return [f"u{user}" for user in self.rng.integers(self._users, size=count)]

    def items(self, count):
        return [f"p{item}" for item in self.rng.integers(self._items, size=count)]

    def act(self):
        users, new = self.users(BATCH), [f"p{self._items + i}" for i in range(BATCH // 10)]
        self._items, self._now = self._items + len(new), self._now + 10_000_000
        lately = [
            f"p{self._items - back}" for back in (1e5 ** self.rng.random(BATCH)).astype(int) % self._items
        ]
        offered = [found.id for found in self.rec.recommend(users[0], 2)]
        when = {"timestamp": np.datetime64(self._now, "us").item()}
        self.rec.update(
            [
                {"user_id": user, "item_id": item, **when}
                for user, item in zip(users, offered + lately, strict=False)
            ],
            items=[
                {"item_id": item, "author_id": user, **when} for item, user in zip(new, users, strict=False)
            ],
            actions=[{"action": "hide_item", "target_id": offered[0]}],
        )


def exercise(rec, events, report, decays=DECAYS):
    """Targets: recall@10 of 0.95, no short list, and a median of 4 ms for `recommend` at 7.9M items."""
    crowd, index = Crowd(rec), rec._engine.model._index
    by_vector = rec.info()["model"]["name"] != "auto"  # `auto` searches vectors only for what is similar
    started = time.perf_counter()
    barred = {user: [found.id for found in rec.recommend(user, 20)] for user in crowd.users(ASKED)}
    report("the first requests", **{"mean ms": 1000 * (time.perf_counter() - started) / ASKED})

    def measure(moment):
        latency(f"recommend, {moment}", rec.recommend, crowd.users(TIMED), report)
        if by_vector:
            compare("  against the scan", rec.recommend, crowd.users(ASKED), report)
            compare(
                "  its 20 best excluded",
                lambda user: rec.recommend(user, exclude=barred[user]),
                barred,
                report,
            )
            for decay in decays:
                with patch.object(rec._engine.model, "_fixed", decay, create=True):
                    compare(f"  freshness {decay}", rec.recommend, crowd.users(ASKED), report)
        else:
            compare("  similar_items", rec.similar_items, crowd.items(ASKED), report)

    def settle():
        for who in (crowd.users if by_vector else crowd.items)(2 * large.PATIENCE):
            (rec.recommend if by_vector else rec.similar_items)(who)
        for thread in threading.enumerate():
            if thread.name in ("affinet-index", "affinet-settling"):
                thread.join()

    settle()
    report("index built", builds=index.builds)
    measure("before churn")
    started = time.perf_counter()
    for _ in range(events // BATCH):
        crowd.act()
    report("churned", **{"events/s": events / (time.perf_counter() - started), "builds": index.builds})
    measure("after churn")
    with patch.object(large, "STALE_BYTES", 0):  # however little has changed
        settle()
    report("index rebuilt", builds=index.builds)
    measure("after a rebuild")
    latency("recommend, for a visitor", rec.recommend, [None] * ASKED, report)


if __name__ == "__main__":
    from scale import report

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--events", type=int, default=20_000)
    parser.add_argument("--always", action="store_true", help="use the index however few items there are")
    parser.add_argument("--freshness", type=float, nargs="*", default=DECAYS)
    options = parser.parse_args()
    large.LEAST *= not options.always
    exercise(Recommender.load(options.folder, threads=2), options.events, report, options.freshness)
