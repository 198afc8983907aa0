"""Keeps node vectors up with the graph: walks from the active nodes, trained as they are made."""

from dataclasses import dataclass, field
from functools import partial
from typing import Annotated

import numpy as np
from msgspec import Meta

from affinet.base.arrays import NO_NODES, NONE, Array, Growing, Nodes, Vectors, distinct
from affinet.base.strings import Strings
from affinet.base.work import progress
from affinet.graph.graph import NETWORK, Change, View
from affinet.models.embedding.budget import EVENTS, Budget, Events
from affinet.models.embedding.job import Job, Tie, Walker
from affinet.models.embedding.semantics import Semantics
from affinet.models.embedding.space import Network, Space
from affinet.models.embedding.transitions import Source
from affinet.models.embedding.walks import Gait, count_visits
from affinet.models.protocol import TRAINERS, Context

Rate = Annotated[float, Meta(gt=0, le=0.25)]
Negatives = Annotated[int, Meta(ge=0, le=100)]  # 0 means hierarchical softmax
_PIECE_TOKENS = 1 << 14  # all that a thread holds of the walks
_WALKS = 30
_REHEARSED = 10  # walks from each node, which shape the tree
_STEPS = 64  # the fewest pieces over which a rate falls


@dataclass(frozen=True)
class Training:
    """The settings of every model that learns from walks. The defaults are the DGE paper's."""

    dimensions: Annotated[int, Meta(ge=1, le=4096)] = 128
    walks: Annotated[int, Meta(ge=1, le=100_000)] | None = None  # from each node: 30, within the budget
    length: Annotated[int, Meta(ge=2, le=10_000)] = 40  # nodes in a walk
    window: Annotated[int, Meta(ge=1, le=1000)] = 8
    negatives: Negatives = 0
    rate: Rate = 0.025  # at the start of a fit; it falls to 0
    update_rate: Rate = 0.005
    tokens_per_event: Annotated[int, Meta(ge=1)] | None = None  # caps the work of an update
    neighbours: Annotated[int, Meta(ge=0, le=100)] = 10  # similar items linked to each item
    budget: Events = EVENTS  # a larger graph is learned in part


@dataclass(frozen=True)
class Terrain:
    """What is walked, and how."""

    gait: Gait
    weighted: bool = True
    networks: dict[str, float] = field(default_factory=dict)
    tie: float = 0.0


class Embedding:
    STATE = ("_space", "_blend", "_walked", "_placed")

    def __init__(
        self,
        context: Context,
        training: Training,
        terrain: Terrain,
        semantics: Semantics,
        walks: int = _WALKS,
    ) -> None:
        """`walks` stands in if the training gives none, and is thinned out past the budget."""
        self._context, self._training, self._terrain = context, training, terrain
        self._semantics, self._usual, self._budget = semantics, walks, Budget(context.graph, training.budget)
        self._space = Space(training.dimensions, training.negatives, len(terrain.networks) or 1, context.seed)
        self.width = self._space.width
        self._blend = Growing(np.float32, (self.width,))  # Eq. 18, with several networks
        self._walked = 0  # walks so far, which numbers the next
        self._placed = 0
        self._visited = Growing(np.bool_)  # scratch by node, all false between calls

    @property
    def vectors(self) -> Vectors:
        """A padded row for every node."""
        networks = self._space.networks
        return (networks[0].inputs if len(networks) == 1 else self._blend).array

    @property
    def outputs(self) -> Vectors:
        """With negative sampling, each node's vector as a context."""
        return self._space.outputs.array

    def reserve(self, total: int) -> None:
        """Make room for so many nodes. After that, `absorb` moves neither `vectors` nor `outputs`."""
        self._space.reserve(total)
        self._visited.grow(total)
        if len(self._space.networks) > 1:
            self._blend.grow(total)

    def unplaced(self, nodes: Nodes) -> Nodes:
        """Those of `nodes` that have no vector in the first network."""
        return nodes[~self._space.networks[0].placed.array[nodes]]

    def absorb(self, view: View, change: Change, learn: bool, events: int | None = None) -> Nodes:
        """Return the nodes whose vectors may have changed. Items with new neighbours must be active.

        The budget of tokens goes by `events`: by default, those of the change.
        """
        networks, total, active, plans = self._space.networks, len(view.nodes), change.active, {}
        self.reserve(total)
        if len(change.deleted):
            self._space.forget(change.deleted)
        before = self._placed
        for number, network in enumerate(networks):
            manner = self._foreign(number), self._terrain.weighted, self._budget.links
            source = Source(view, self._semantics.similar, *manner)
            network.transitions.refresh(source, active, change.weakened, self._context.threads)
            starts, new = self._space.admit(network, active, total, partial(self._rehearse, view, network))
            self._placed += new
            if len(starts):
                plans[number] = starts
        events = events or len(change.interactions) + len(change.follows) + len(change.described)
        # A batch that brings most of the nodes is trained like a fit.
        visited = self._learn(view, plans, self._placed > 2 * before, events) if learn and plans else []
        changed = distinct(active, *visited)
        self._visited.array[changed] = False
        if tie := self._tie():
            self._blend.array[changed] = tie.blend([network.inputs.array for network in networks], changed, 0)
        return changed

    def _walks(self, thinned: bool) -> int:
        """From each start. Only work on most of the graph is thinned, and never a number that was set."""
        return self._training.walks or (self._budget.walks(self._usual) if thinned else self._usual)

    def _foreign(self, number: int) -> Nodes:
        """A network leaves out the other named networks' edges. All share the rest."""
        if not self._terrain.networks:
            return NO_NODES
        labels = self._context.graph.labels.find(Strings.of_text(list(self._terrain.networks)), NETWORK)
        labels[number] = NONE
        return labels[labels != NONE]

    def _learn(self, view: View, plans: dict[int, Nodes], afresh: bool, events: int) -> list[Nodes]:
        """`plans` holds each network's starts."""
        training, networks = self._training, self._space.networks
        most = max(map(len, plans.values()))
        walks = most * self._walks(thinned=afresh or 2 * most > len(view.nodes))
        if training.tokens_per_event and not afresh:
            walks = min(walks, -(-training.tokens_per_event * max(events, 1) // training.length))
        size = max(1, min(_PIECE_TOKENS // training.length, walks // (_STEPS if afresh else 1)))
        walkers = {
            number: self._walker(view, networks[number], self._shuffled(starts) if walks > size else starts)
            for number, starts in plans.items()
        }
        job = Job(
            inputs=[network.inputs.array for network in networks],
            objective=self._space.objective,
            walkers=walkers,
            tie=self._tie(),
            window=training.window,
            first=self._walked,
            walks=walks,
            size=size,
            rate=training.rate if afresh else training.update_rate,
            falling=afresh,
        )
        if afresh and (trainers := TRAINERS.get()):
            visited = [trainers.skipgram(job)]
        else:
            visited = job.train(range(job.pieces), self._context.threads, self._visited.array)
        self._walked += walks
        return visited

    def _rehearse(self, view: View, network: Network, nodes: Nodes) -> Array:
        """How often the first walks from these nodes meet each. A tree built on degrees learns less."""
        visits, walker = np.zeros(len(view.nodes)), self._walker(view, network, self._shuffled(nodes))
        size, walks = (
            _PIECE_TOKENS // self._training.length,
            (1 if self._budget.exceeded else min(self._walks(thinned=False), _REHEARSED)) * len(nodes),
        )
        with progress("Rehearsing", walks) as report:
            for first in range(0, walks, size):
                block = walker.block(self._walked + first, min(size, walks - first))
                count_visits(block, first, walks, visits)
                report(first + len(block))
        return visits[nodes]

    def _shuffled(self, starts: Nodes) -> Nodes:
        return np.random.default_rng((self._context.seed, self._walked)).permutation(starts)

    def _walker(self, view: View, network: Network, starts: Nodes) -> Walker:
        manner = self._terrain.gait, starts, self._context.seed, self._training.length
        return Walker(network.transitions.rows, view.nodes, *manner)

    def _tie(self) -> Tie | None:
        if len(networks := self._space.networks) == 1:
            return None
        placed = [network.placed.array for network in networks]
        return Tie([*self._terrain.networks.values()], placed, self._terrain.tie)
