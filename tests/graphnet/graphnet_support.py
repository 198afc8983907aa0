"""Small forums with planted topics, and the parts of a GraphNet over them."""

import random

import torch

from affinet import Recommender
from affinet.graph.edges import in_time_order
from affinet.graph.nodes import ITEM
from affinet.models.graphnet import GraphNet
from affinet.models.graphnet.embedder import Embedder
from affinet.models.protocol import Context

START = 1_600_000_000
WORDS = {
    "cook": ["bread", "soup", "spice", "oven", "flour", "butter"],
    "sail": ["mast", "tide", "knot", "harbour", "anchor", "boat"],
    "code": ["compiler", "software", "computer", "database", "server", "keyboard"],
}


def forum(name="", users=30, posts=90, each=8, words=WORDS, dated=True):
    """Users `cook-3` comment on posts `cook/12` of their own topic. Every id ends in `name`."""
    rng, topics, tables = random.Random(name), list(words), {"interactions": [], "items": []}

    def row(topic, tick, **fields):
        text = " ".join(rng.sample(words[topic], 3))
        return fields | {"text": text, "timestamp": START + 60 * tick if dated else None}

    for post in range(posts):
        topic = topics[post % len(topics)]
        author = f"{topic}-{rng.randrange(users // len(topics))}{name}"
        tables["items"].append(row(topic, post, item_id=f"{topic}/{post}{name}", author_id=author))
    for user in range(users):
        topic = topics[user % len(topics)]
        for post in rng.sample(range(user % len(topics), posts, len(topics)), each):
            ends = {"user_id": f"{topic}-{user // len(topics)}{name}", "item_id": f"{topic}/{post}{name}"}
            tables["interactions"].append(row(topic, post + rng.randint(1, 20), **ends))
    return tables


def settings(**changes):
    return GraphNet(**{"dimensions": 24, "epochs": 2, "negatives": 16, "freshness": 0} | changes)


def fitted(tables=None, **changes):
    return Recommender(settings(**changes), threads=1).fit(**tables or forum())


def on_topic(rec, topic, user_id, n=8, **filters):
    found = rec.recommend(user_id, n, **filters)
    return sum(result.id.startswith(topic) for result in found) / n


def graph_of(tables):
    return Recommender("trending").fit(**tables)._keeper.engine.graph


def trainer_for(graph, **changes):
    """The trainer, its network and its word vectors."""
    embedder = Embedder(Context(graph, 0, 1), settings(**changes))
    return embedder.trainer(graph.view(), graph.nodes.present(ITEM), in_time_order(graph.interactions.view()))


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)
