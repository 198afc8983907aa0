"""`auto`: its settings, and the model that joins the advisor to what it learns from."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from affinet.base.arrays import NO_NODES, NONE, Nodes, Vectors, distinct
from affinet.base.ragged import Rows, span
from affinet.base.work import progress
from affinet.graph.graph import Change, View
from affinet.graph.nodes import ITEM, USER
from affinet.models.auto.advisor import Advisor
from affinet.models.auto.background import TRAINING, Background
from affinet.models.auto.layout import SourceName
from affinet.models.auto.scout import Scout
from affinet.models.auto.syllabus import Stage, Syllabus
from affinet.models.embedding.budget import EVENTS, Events
from affinet.models.embedding.semantics import cosine
from affinet.models.protocol import Context, Model, ModelSettings, Query
from affinet.models.vectors import EmbeddedModel
from affinet.search.best import Ranking, top
from affinet.search.score import Probe, scores

_SIMILAR = 50  # the fewest nodes that the vectors propose as similar
_HISTORY = 128  # the fewest events that are worth replaying


@dataclass(frozen=True)
class Auto(ModelSettings):
    """The default model. It needs no tuning."""

    name: ClassVar[str] = "auto"

    lessons: Annotated[int, Meta(ge=0, le=200_000)] = 16_000  # for each ranker; 0 keeps the prior
    without: tuple[SourceName, ...] = ()  # sources to leave out
    graphnet: bool = False  # GraphNet as one more source of items. It needs the extra.
    dimensions: Annotated[int, Meta(ge=1, le=4096)] = TRAINING.dimensions  # of the vectors
    budget: Events = EVENTS  # a larger graph is learned in part

    def build(self, context: Context) -> Model:
        return _AutoModel(context, self)


class _AutoModel(EmbeddedModel):
    STATE = (*EmbeddedModel.STATE, "_background", "_advisor", "_scout")
    ROAMS = True

    def __init__(self, context: Context, settings: Auto) -> None:
        self._context, self._settings = context, settings
        self._start()
        super().__init__(context, settings.dimensions, self._background.embedding.width)

    @property
    def _vectors(self) -> Vectors:
        return self._background.embedding.vectors

    def rank(self, query: Query) -> Ranking:
        return self._advisor.rank(query)

    def similar(self, node: int, query: Query) -> Ranking:
        """The vectors have had little training, so items' terms add a cosine of their own."""
        known, vectors = self._background.knowledge(query.side), self._vectors
        by_vector = super().similar(node, query._replace(n=max(query.n, _SIMILAR))).nodes
        nodes = distinct(by_vector, known.similar.pool["node"][slice(*span(known.similar, node))])
        probe = Probe(vectors[node] / max(1e-30, np.linalg.norm(vectors[node])), 0.0, query.gate.at, True)
        cosines = scores(probe, vectors, query.gate.nodes, nodes)
        return top(
            nodes,
            cosines + [cosine(known.text.terms, node, int(other)) for other in nodes],
            query.gate,
            query.n,
        )

    def terms(self) -> Rows:
        return self._background.knowledge(ITEM).text.terms

    def absorb(self, change: Change, learn: bool) -> None:
        """A batch that dwarfs all before it is a history, and everything is learned anew."""
        events = len(change.interactions) + len(change.follows)
        self._replayed = learn and events >= max(_HISTORY, 0.75 * self._context.graph.events)
        if self._replayed:
            self._start()
            self._fit()
        else:
            self._welcome(change.described)
            self._background.read(change.described, change.deleted)
            if self._scout:
                self._scout.absorb(change)

    def study(self, change: Change, learn: bool) -> None:
        """Lessons come before the background learns of their events, so features are as they stood."""
        if not self._replayed:
            if learn:
                self._advisor.keep_learning(change, self._settings.lessons)
            if len(changed := self._background.follow(change, learn)):
                self._index.refresh(self._vectors, changed)

    def _start(self) -> None:
        self._background = Background(self._context, self._settings.dimensions, self._settings.budget)
        self._scout = Scout(self._context) if self._settings.graphnet else None
        self._advisor = Advisor(self._context, self._background, self._settings.without, self._scout)

    def _welcome(self, described: Nodes, past: View | None = None) -> None:
        if len(new := self._background.make_room(past)):
            self._index.refresh(self._vectors, new)
            described = distinct(described, new[self._context.graph.nodes.records["side"][new] == ITEM])
        if len(described):
            self._advisor.welcome(self._background.budget.newest(described))

    def _fit(self) -> None:
        """Learn a history's beginning, and replay its end in stages: first the lessons, then the events."""
        graph = self._context.graph
        syllabus = Syllabus(graph, None, self._context.seed)
        for side in (USER, ITEM):
            self._advisor.rankers[side].undated_until = syllabus.undated_until(side)
        beginning, *stages = syllabus.stages(self._settings.lessons, self._settings.budget)
        self._welcome(NO_NODES, beginning.view)
        unread = self._replay(syllabus, beginning, graph.nodes.present(ITEM), first=True)
        with progress("Fitting", len(stages) + 1) as report:  # the beginning says nothing of their pace
            for done, stage in enumerate(stages, 1):
                unread = self._replay(syllabus, stage, unread, first=False)
                report(done)
            for ranker in self._advisor.rankers:
                ranker.consolidate()
        self._index.refresh(self._vectors, np.arange(len(graph.nodes), dtype=np.int32))

    def _replay(self, syllabus: Syllabus, stage: Stage, unread: Nodes, first: bool) -> Nodes:
        """Return the items that are still unread, since they come later."""
        graph, background, scout = self._context.graph, self._background, self._scout
        due = graph.nodes.records["created"][unread] <= stage.time
        background.read(new := unread[due], NO_NODES)
        if scout:
            (scout.train if first else scout.welcome)(stage.view, new)
        self._advisor.teach(syllabus, stage.lessons, growing=True)
        if stage.last:
            background.catch_up(graph.view(), graph.clock, [np.arange(len(graph.nodes), dtype=np.int32)] * 2)
        else:
            background.catch_up(stage.view, min(stage.time - 1, graph.clock), stage.active)
        if scout:
            authors = graph.nodes.records["author"][new]
            scout.catch_up(stage.view, distinct(stage.active[ITEM], new, authors[authors != NONE]))
        return unread[~due]
