"""Two planted communities, cooks and sailors, and small recommenders to try on them."""

import random
from dataclasses import fields

from affinet import Recommender
from affinet.settings import MODELS

START, HOUR = 1_600_000_000, 3600
END = START + 100 * HOUR  # no generated row is later
TOPICS = {"cook": ["bread", "soup", "spice", "oven"], "sail": ["mast", "tide", "knot", "harbour"]}
USERS, ITEMS = 12, 24  # in each community


def communities(seed=0):
    """Tables for `fit`. Users are `cook-0`, items `cook/0`; nearly every event stays in its community."""
    rng = random.Random(seed)
    tables = {"interactions": [], "follows": [], "items": []}
    for topic, other in zip(TOPICS, reversed(TOPICS), strict=True):
        tables["items"] += [_item(rng, topic, number) for number in range(ITEMS)]
        for user in range(USERS):
            chosen = [f"{topic}/{number}" for number in rng.sample(range(ITEMS), 8)]
            if user % 4 == 3:
                chosen.append(f"{other}/{rng.randrange(ITEMS)}")
            for item_id in chosen:
                kind = rng.choice(["view", "like"])
                tables["interactions"].append(_event(rng, topic, user, item_id=item_id, kind=kind))
            for friend in rng.sample([number for number in range(USERS) if number != user], 3):
                tables["follows"].append(_event(rng, topic, user, target_id=f"{topic}-{friend}"))
    return tables


def small(model="dge", **changes):
    """A model's settings, cut down to train in an instant."""
    names = {field.name for field in fields(MODELS[model])}
    sizes = {"walks": 6, "length": 20, "dimensions": 16}
    return MODELS[model](**{name: size for name, size in sizes.items() if name in names} | changes)


def fitted(model="dge", **settings):
    return Recommender(small(model), threads=1, **settings).fit(**communities())


def later(number):
    """A batch for `update` that follows the generated ones, with a new user and a new item."""
    time, user_id, item_id = END + number, f"late-{number}", f"late/{number}"
    pairs = (user_id, item_id), (user_id, "cook/1"), ("cook-2", item_id)
    return {
        "items": [{"item_id": item_id, "timestamp": time, "author_id": "cook-3", "text": "bread and soup"}],
        "interactions": [{"user_id": user, "item_id": item, "timestamp": time} for user, item in pairs],
        "follows": [{"user_id": user_id, "target_id": "cook-1", "timestamp": time}],
    }


def answers(recommender):
    """A sample of what a recommender says, to compare with another's."""
    users = ("cook-0", "sail-3", "late-1", "stranger")
    calls = recommender.recommend, recommender.recommend_users, recommender.history
    return [call(user) for user in users for call in calls], recommender.info()


def ids(results):
    return [result.id for result in results]


def act(action, target_id, user_id=None, timestamp=None):
    return {"action": action, "user_id": user_id, "target_id": target_id, "timestamp": timestamp}


def _item(rng, topic, number):
    return {
        "item_id": f"{topic}/{number}",
        "timestamp": START + rng.randrange(10 * HOUR),
        "author_id": f"{topic}-{number % USERS}",
        "text": " ".join(rng.sample(TOPICS[topic], 2)),
        "tags": [topic, "odd" if number % 2 else "even"],
    }


def _event(rng, topic, user, **columns):
    return {"user_id": f"{topic}-{user}", "timestamp": rng.randrange(START + 10 * HOUR, END), **columns}
