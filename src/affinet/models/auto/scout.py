"""GraphNet as one of `auto`'s sources of items."""

import numpy as np

from affinet.base.arrays import NO_NODES, NONE, Growing, Nodes, Vectors, distinct
from affinet.base.jit import kernel, wide
from affinet.graph.edges import Relation, in_time_order
from affinet.graph.eligibility import Gate
from affinet.graph.graph import Change, View
from affinet.graph.nodes import ITEM
from affinet.graph.times import NEVER
from affinet.models.auto.layout import ABSOLUTE, RELATIVE, SCOUTED, SCOUTED_QUOTA
from affinet.models.auto.tally import Tally, add
from affinet.models.graphnet import GraphNet
from affinet.models.protocol import Context
from affinet.search.best import top
from affinet.search.score import Probe, scores

_SETTINGS = GraphNet(counts=False, sampler="uniform")  # `auto` has better counters of its own
_NEWEST = 2048  # items that it looks through
_BACKLOG = 64  # nodes whose vectors may lag


class Scout:
    """Its vectors lag the graph, so that a lesson never meets a vector that knows its answer."""

    STATE = ("_embedder", "_waiting")

    def __init__(self, context: Context) -> None:
        _SETTINGS.check()
        from affinet.models.graphnet.embedder import Embedder

        # A replay may number interactions anew, which would part them from their texts.
        self._graph, self._embedder = context.graph, Embedder(context, _SETTINGS, comments=False)
        self._waiting = Growing(np.int32)

    def train(self, view: View, items: Nodes) -> None:
        self._embedder.train(view, items, NO_NODES)

    def welcome(self, view: View, items: Nodes) -> None:
        """Embed items from their text and author alone."""
        self._embedder.read(items, NO_NODES)
        self._embedder.embed(view._replace(interactions=self._graph.interactions.view(NEVER)), items)

    def catch_up(self, view: View, nodes: Nodes) -> None:
        self._embedder.embed(view, nodes)

    def absorb(self, change: Change) -> None:
        """Readers must wait. Earlier batches' edges are taken in, but not this one's."""
        graph, waiting = self._graph, self._waiting.array
        gone = change.deleted[graph.nodes.records["side"][change.deleted] == ITEM]
        self.welcome(graph.view(), distinct(change.described, gone))
        if len(waiting) >= _BACKLOG or len(change.weakened) or len(change.deleted):
            before, late = self._before(change.interactions)
            nodes = distinct(np.setdiff1d(waiting, late), change.weakened, change.deleted)
            self.catch_up(graph.view()._replace(interactions=before), nodes)
            self._waiting.assign(NO_NODES)
        self._waiting.append(change.active)

    def propose(self, gate: Gate, arrivals: Relation, targets: Tally) -> None:
        if probe := self._probe(gate):
            nodes = distinct(arrivals.edges["target"][in_time_order(arrivals)[-_NEWEST:]])
            found = top(nodes, scores(probe, self._embedder.vectors, gate.nodes, nodes), gate, SCOUTED_QUOTA)
            _mark(targets, found.nodes)

    def describe(self, gate: Gate, nodes: Nodes, features: Vectors) -> None:
        """The score, its lead over the other candidates', and the cosine."""
        if len(nodes) and (probe := self._probe(gate)):
            found = scores(probe, self._embedder.vectors, gate.nodes, nodes)
            features[:, ABSOLUTE + SCOUTED], features[:, RELATIVE + SCOUTED] = found, found - found.mean()
            probe = probe._replace(vector=probe.vector / np.linalg.norm(probe.vector), cosine=True)
            features[:, RELATIVE + SCOUTED + 1] = 4 * scores(probe, self._embedder.vectors, gate.nodes, nodes)

    def _before(self, new: Nodes) -> tuple[Relation, Nodes]:
        """A view with all earlier batches' edges, and the ends of the late new ones that it shows too."""
        edges = self._graph.interactions
        times, known = edges.records["time"], len(edges) - len(new)
        last = in_time_order(edges.view())[-len(new) - 1 :]
        until = int(times[last[last < known]].max(initial=times[new].min(initial=self._graph.clock + 1)))
        return edges.view(until, known), edges.ends(new[times[new] < until])

    def _probe(self, gate: Gate) -> Probe | None:
        if gate.user == NONE or not (taste := self._embedder.vectors[gate.user]).any():
            return None
        return Probe(taste, 0.0, gate.at, False)


@kernel
def _mark(targets: Tally, nodes: Nodes) -> None:
    for node in nodes:
        add(targets, wide(node), SCOUTED, 1.0, 0.0)
