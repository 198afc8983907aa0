"""A small history with ties, repeats and edits, and models in plain Python."""

from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from random import Random

START = datetime(2020, 1, 1, tzinfo=UTC)
TICKS = 200


def moment(tick):
    return START + timedelta(hours=tick)


def history(seed=0, events=600):
    """About three events share each timestamp. No table is in time order."""
    random, users = Random(seed), [f"u{i}" for i in range(50)]
    born = {f"i{i}": random.randrange(TICKS) * (i > 9) for i in range(60)}
    items = [
        {"item_id": item, "timestamp": moment(tick), "author_id": random.choice(users), "tags": ["first"]}
        for item, tick in born.items()
    ]
    items += [
        {"item_id": item, "timestamp": moment(random.randint(tick, TICKS)), "tags": ["edited"]}
        for item, tick in born.items()
    ]
    interactions, follows = [], []
    for number in range(events):
        tick, user = random.randrange(TICKS), random.choice(users)
        old = [item for item in born if born[item] <= tick]
        row = {"user_id": user, "timestamp": moment(tick)}
        kind = random.choices(["like", "dislike"], [9, 1])[0]
        item = old[int(len(old) * random.random() ** 2)]
        interactions.append(row | {"item_id": item, "kind": kind, "event_id": f"e{number}"})
        follows.append(
            row | {"target_id": random.choice(users), "timestamp": moment(random.randrange(TICKS))}
        )
    actions = [
        {"action": "dismiss_item", "user_id": row["user_id"], "target_id": row["item_id"]}
        | {"timestamp": row["timestamp"] + timedelta(hours=1)}
        for row in interactions[:40]
    ]
    return {"interactions": interactions, "follows": follows, "items": items, "actions": actions}


class Popular:
    """The most chosen so far that the user has not had. It has no `update`."""

    def __init__(self, table="interactions", target="item_id"):
        self.table, self.target, self.counts, self.had = table, target, Counter(), defaultdict(set)

    def fit(self, **tables):
        self.learn(tables[self.table].to_pylist())

    def learn(self, rows):
        for row in rows:
            self.counts[row[self.target]] += 1
            self.had[row["user_id"]].add(row[self.target])

    def recommend(self, user_id, n):
        fresh = set(self.counts) - self.had[user_id]
        return sorted(fresh, key=lambda id_: (-self.counts[id_], id_))[:n]


class LivePopular(Popular):
    update = Popular.fit


class Silent:
    def fit(self, interactions):
        pass

    def recommend(self, user_id, n):
        return []


def answering(recommend):
    """A factory for a model that learns nothing."""
    return type("Answering", (Silent,), {"recommend": staticmethod(recommend)})
