"""A graph with a model on it, for tests that look below the ids."""

from affinet.events import read_batch
from affinet.graph.apply import apply
from affinet.graph.graph import Graph
from affinet.graph.rules import Rules
from affinet.models.protocol import Context


class Bench:
    def __init__(self, settings, **tables):
        self.graph = Graph(Rules())
        self.model = settings.build(Context(self.graph, 0, 1))
        self.update(**tables)

    def update(self, learn=True, **tables):
        self.model.absorb(apply(self.graph, read_batch(**tables), history=False), learn)

    def factors(self, side):
        return self.model._factors[side]


def chose(*pairs, **columns):
    """Interactions from words such as `ana:p`."""
    return [dict(zip(("user_id", "item_id"), pair.split(":"), strict=True), **columns) for pair in pairs]


def followed(*pairs):
    return [dict(zip(("user_id", "target_id"), pair.split(":"), strict=True)) for pair in pairs]
