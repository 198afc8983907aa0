"""What is learned slowly, between requests: vectors, factors and what is popular."""

from dataclasses import replace

import numpy as np

from affinet.base.arrays import NO_NODES, Growing, Nodes, distinct
from affinet.graph.edges import Relation, in_time_order
from affinet.graph.graph import Change, View
from affinet.graph.nodes import ITEM, USER
from affinet.graph.times import NEVER
from affinet.models.auto.factors import Factors
from affinet.models.auto.taste import Knowledge
from affinet.models.embedding.budget import Budget
from affinet.models.embedding.embedding import Embedding, Terrain, Training
from affinet.models.embedding.semantics import Semantics
from affinet.models.embedding.walks import Gait
from affinet.models.protocol import Context

TRAINING = Training(
    dimensions=64,
    length=10,
    window=3,
    negatives=5,
    rate=0.05,
    update_rate=0.025,
    tokens_per_event=40,
)
_WALKS = 6  # from each node, within the budget
_BACKLOG = 64  # events that may wait for the vectors and factors
_CENSUS = 40  # it is taken whenever the events have grown by one part in so many
_POPULAR = 3072
_COUNTED = 100_000  # of the latest events
_SWEEPS = 6
# Weighing its steps by Eq. 1 would cost more than all else.
_TERRAIN = Terrain(Gait(0.6, 0.2, 0.2, back=0.0, away=1.0), weighted=False)


class _Census:
    """One side's popular targets, and its low-rank model."""

    STATE = ("factors", "popular", "rarity", "typical", "swept_at")

    def __init__(self, context: Context, side: int) -> None:
        self.factors = Factors(context.graph.nodes, side, context.seed)
        self.popular, self.rarity = Growing(np.int32), Growing(np.float64)
        self.typical = 1.0
        self.swept_at = 0  # the number of edges when all factors were last refitted

    def count(self, relation: Relation) -> None:
        edges = relation.edges.take(in_time_order(relation)[-_COUNTED:])
        edges = edges.compress((edges["strength"] > 0) & (edges["ended"] >= relation.until))
        if not len(edges):
            return
        gains = np.log2(1 + edges["strength"], dtype=np.float64)
        # Weights fall with the number of later events, so those that share a timestamp count alike.
        later = len(edges) - np.searchsorted(edges["time"], edges["time"], side="right")
        targets, places = np.unique(edges["target"], return_inverse=True)
        counts = np.bincount(places, gains / (1 + 16 * later / len(edges)) ** 2)
        kinds = np.bincount(edges["kind"] + 1)[1:]
        popular, rarity = Growing(np.int32), Growing(np.float64)  # swapped in whole, since readers go on
        popular.append(targets[np.argsort(-counts, kind="stable")[:_POPULAR]])
        rarity.append(np.log2(len(edges) / np.maximum(kinds, 1)))
        self.popular, self.rarity, self.typical = popular, rarity, max(1e-6, float(gains.mean()))


class Background:
    """Readers must wait for `make_room` and `read`. The rest moves no array that they use."""

    STATE = (
        *("_semantics", "embedding", "_censuses", "_waiting", "_unwalked"),
        *("frontier", "learned", "_caught_up_at", "_counted_at"),
    )

    def __init__(self, context: Context, dimensions: int, budget: int) -> None:
        self._context, self.budget = context, Budget(context.graph, budget)
        self._semantics = Semantics(context.graph, TRAINING.neighbours, budget)
        training = replace(TRAINING, dimensions=dimensions, budget=budget)
        self.embedding = Embedding(context, training, _TERRAIN, self._semantics, _WALKS)
        self._censuses = [_Census(context, USER), _Census(context, ITEM)]
        self._waiting = [Growing(np.int32), Growing(np.int32)]  # by side: nodes whose factors lag
        self._unwalked = Growing(np.int32)  # nodes whose vectors lag
        self.frontier = NEVER  # the time of the last census
        self.learned = NEVER  # the time up to which vectors and factors may know events
        self._caught_up_at = self._counted_at = 0  # in events

    def knowledge(self, side: int) -> Knowledge:
        census, vectors, text = self._censuses[side], self.embedding, self._semantics
        learned = census.factors.chosen, vectors.vectors, vectors.outputs, text.index, text.similar
        counted = census.popular.array, census.rarity.array, census.typical
        return Knowledge(*learned, *counted, self.frontier)

    def make_room(self, past: View | None = None) -> Nodes:
        """Return the nodes that are new. `past` is the part of a history that no lesson comes from."""
        known, total = len(self.embedding.vectors), len(self._context.graph.nodes)
        if known == total:
            return NO_NODES
        self.embedding.reserve(total)
        new = np.arange(known, total, dtype=np.int32)
        factored = self._factored(new, past) if self.budget.exceeded else new
        for census in self._censuses:
            census.factors.grow(factored)
        return new

    def _factored(self, new: Nodes, past: View | None) -> Nodes:
        """Users, the newest items, and those that were chosen last in the past."""
        graph = self._context.graph
        is_item = graph.nodes.records["side"][new] == ITEM
        if len(newest := self.budget.newest(items := new[is_item])) == len(items):
            return new
        relation = (past or graph.view()).interactions
        chosen = relation.edges["target"][in_time_order(relation)[-self.budget.events :]]
        return distinct(new[~is_item], newest, chosen[chosen >= new[0]])

    def read(self, described: Nodes, deleted: Nodes) -> None:
        self._unwalked.append(self._semantics.absorb(described, deleted))

    def catch_up(self, view: View, time: int, active: list[Nodes]) -> None:
        """Learn of a stage of a history. `active` holds the ends of each side's new edges."""
        self._take_census(view, time)
        self._embed(view, replace(Change.nothing(), active=distinct(*active)), True, sum(map(len, active)))
        for side in (USER, ITEM):
            self._factor(view, side, active[side])
        self.learned, self._caught_up_at = time, self._context.graph.events

    def follow(self, change: Change, learn: bool) -> Nodes:
        """Learn of a batch, or let it wait for a few more. Return the nodes whose vectors changed."""
        graph, changed = self._context.graph, NO_NODES
        view, backlog = graph.view(), graph.events - self._caught_up_at
        if graph.events - self._counted_at > min(_COUNTED // 4, self._counted_at // _CENSUS):
            self._take_census(view, graph.clock)
        for side, edges, numbers in (
            (USER, graph.follows, change.follows),
            (ITEM, graph.interactions, change.interactions),
        ):
            if learn and len(numbers):
                self._waiting[side].append(edges.ends(numbers))
        if not learn:
            changed = self._embed(view, change, learn, 0)
            self._forget(view, change)
        elif backlog >= min(_BACKLOG, graph.events // 16) or len(change.weakened) or len(change.deleted):
            changed = self._embed(view, change, learn, backlog)
            for side, waiting in enumerate(self._waiting):
                self._factor(view, side, distinct(waiting.array, change.weakened, change.deleted))
                waiting.assign(NO_NODES)
            self.learned, self._caught_up_at = graph.clock, graph.events
        else:
            self._unwalked.append(change.active)
            # A newcomer gets its neighbours' mean at once, so that it can be looked up.
            if len(changed := self.embedding.unplaced(change.active)):
                changed = self.embedding.absorb(view, replace(Change.nothing(), active=changed), False)
        return changed

    def _forget(self, view: View, change: Change) -> None:
        """The deleted lose their factors at once. Those of their neighbours wait for learning to resume."""
        for side, census in enumerate(self._censuses):
            if len(change.weakened):
                self._waiting[side].append(change.weakened)
            if len(change.deleted):
                census.factors.solve(view.choices(side), change.deleted, census.typical, 1, 1)

    def _embed(self, view: View, change: Change, learn: bool, events: int) -> Nodes:
        active = distinct(change.active, self._unwalked.array)
        self._unwalked.assign(NO_NODES)
        return self.embedding.absorb(view, replace(change, active=active), learn, events)

    def _take_census(self, view: View, time: int) -> None:
        for side, census in enumerate(self._censuses):
            census.count(view.choices(side))
        self.frontier, self._counted_at = time, self._context.graph.events

    def _factor(self, view: View, side: int, nodes: Nodes) -> None:
        """Refit the factors of some nodes, or of all if the edges have doubled."""
        census, relation = self._censuses[side], view.choices(side)
        size, sweeps = len(in_time_order(relation)), 1
        if size > 2 * census.swept_at:
            census.swept_at, nodes, sweeps = size, np.arange(len(view.nodes), dtype=np.int32), _SWEEPS
        if census.swept_at and len(nodes):
            census.factors.solve(relation, nodes, census.typical, sweeps, self._context.threads)
