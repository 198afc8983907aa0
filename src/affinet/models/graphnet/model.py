"""GraphNet behind the models' protocol."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np

from affinet.base.arrays import NO_NODES, NONE, Nodes, Vectors, distinct
from affinet.base.errors import InputError, StoreError
from affinet.events import DAY
from affinet.graph.edges import OUT, in_time_order
from affinet.graph.graph import Change
from affinet.graph.nodes import ITEM
from affinet.models.graphnet.embedder import Embedder
from affinet.models.graphnet.settings import GraphNet
from affinet.models.protocol import Context, Query
from affinet.models.vectors import VectorModel
from affinet.search.best import Ranking
from affinet.search.score import Probe
from affinet.store import snapshot
from affinet.store.folder import SNAPSHOT

_SETTLED = 4096  # rows. Until it has been trained on so many, it trains again when they have doubled.
_SHAPING = ("dimensions", "layers", "sampler", "aggregator", "text", "encoder", "counts", "chosen")


class GraphNetModel(VectorModel):
    STATE = (*VectorModel.STATE, "_embedder", "_trained_on")

    def __init__(self, context: Context, settings: GraphNet) -> None:
        super().__init__(context, settings.dimensions, settings.dimensions)
        self._settings, self._embedder, self._trained_on = settings, Embedder(context, settings), 0

    @property
    def _vectors(self) -> Vectors:
        return self._embedder.vectors

    @property
    def _decay(self) -> float:
        """Scores are log-odds among items of like age, and the odds halve as the trending counters do."""
        fixed = self._settings.freshness
        return np.log(2) / self._heat.half_life(ITEM) if fixed is None else fixed / DAY

    def prepare(self) -> None:
        if self._settings.weights and not self._trained_on:
            self._borrow(Path(self._settings.weights))
            self._trained_on = _SETTLED
        self._embedder.prepare(training=self._trained_on < _SETTLED)

    def rank(self, query: Query) -> Ranking:
        """The paper has no follows, so people are ranked by the cosine of their vectors."""
        if query.side == ITEM or not (norm := np.linalg.norm(taste := self._taste(query))):
            return super().rank(query)
        probe = Probe(taste / norm, 0.0, query.gate.at, True)
        return self._index.top(probe, self._vectors, query.side, query.gate, query.n, query.among)

    def features(self, nodes: Nodes) -> Vectors:
        found = np.zeros((len(nodes), self._settings.text_width), np.float32)
        if (known := nodes != NONE).any():  # else the network might be built before its weights are borrowed
            found[known] = self._embedder.features(nodes[known])
        return found

    def _taste(self, query: Query) -> Vectors:
        own = super()._taste(query._replace(recent=NO_NODES))
        if not len(query.recent):
            return own
        guest = self._embedder.of_guest(query.recent)
        return (own + guest) / np.float32(2) if own.any() else guest

    def _train(self, change: Change, learn: bool) -> Nodes:
        graph, embedder, active = self._context.graph, self._embedder, change.active
        # A catalogue alone holds no example, so it never settles the model.
        size = len(graph.interactions) + min(len(graph.nodes.members(ITEM)), _SETTLED // 2)
        self.prepare()
        if learn and self._trained_on < _SETTLED and size > 2 * self._trained_on:
            embedder.train(graph.view(), graph.nodes.present(ITEM), in_time_order(graph.interactions.view()))
            self._trained_on, active = size, np.arange(len(graph.nodes), dtype=np.int32)
        else:
            gone = change.deleted[graph.nodes.records["side"][change.deleted] == ITEM]
            theirs = graph.interactions.listed(change.weakened, OUT)
            blank = theirs[graph.interactions.texts.sizes(theirs) == 0]  # some have just lost their text
            embedder.read(distinct(change.described, gone), distinct(change.interactions, blank))
        embedder.embed(graph.view(), active)
        return active

    def _borrow(self, path: Path) -> None:
        """Take the weights, and nothing else, from another network's snapshot or data folder."""
        part = SimpleNamespace(STATE=("weights",), weights=self._embedder.weights)
        for field in ("embedder", "model"):
            part = SimpleNamespace(STATE=(field,), **{field: part})
        try:
            with snapshot.read(path / SNAPSHOT if path.is_dir() else path) as saved:
                theirs = saved.about["settings"]["model"]
                differing = [
                    name for name in ("name", *_SHAPING) if theirs.get(name) != getattr(self._settings, name)
                ]
                if not differing:
                    saved.restore(part)
        except StoreError as error:
            raise InputError(f"graphnet setting weights: {error}") from error
        if differing:
            raise InputError(
                f"{path} holds a model with {differing[0]}={theirs.get(differing[0])!r}: use the same"
            )
        if not len(self._embedder.weights.flat):
            raise InputError(f"{path} holds a model that has not been trained: fit it first")
