"""Surveys candidates for a query, to answer it or to learn from it."""

import numpy as np

from affinet.base.arrays import Nodes, Times, Vectors
from affinet.base.work import spread
from affinet.graph.edges import IN, Edges, new_edges
from affinet.graph.eligibility import admitted, gate_for
from affinet.graph.graph import Change, View
from affinet.graph.nodes import ITEM, USER
from affinet.graph.times import FOREVER, LONG_AGO
from affinet.models.auto.background import Background
from affinet.models.auto.layout import plan
from affinet.models.auto.network import Examples
from affinet.models.auto.ranker import Ranker
from affinet.models.auto.scout import Scout
from affinet.models.auto.survey import ONLY_GIVEN, survey
from affinet.models.auto.syllabus import Lesson, Syllabus
from affinet.models.auto.tally import Scratches
from affinet.models.protocol import Context, Query
from affinet.search.best import Ranking, top

_PIECE = 16
_YOUNG = 2000  # examples
_EVERY_AT_FIRST, _EVERY = 6, 96  # events for each lesson, while a ranker is young and after
_PLENTY = 1000  # dated events


class Advisor:
    STATE = ("rankers", "_arrivals", "_taught")

    def __init__(
        self, context: Context, background: Background, without: tuple[str, ...], scout: Scout | None
    ) -> None:
        self._context, self._background, self._scout = context, background, scout
        self._plans = [plan(side, without) for side in (USER, ITEM)]
        self.rankers = [Ranker(own, context.seed) for own in self._plans]
        self._arrivals = Edges()  # from node 0 to each item, dated at its creation
        self._taught = 0  # lessons so far, which numbers the next
        self._scratches = Scratches()

    def welcome(self, items: Nodes) -> None:
        """List items among the newest. An edit does not list one again, unless it moves its creation."""
        births = self._context.graph.nodes.records["created"]
        if len(listed := self._arrivals.records[self._arrivals.listed(items, IN)]):
            items = items[~np.isin(items, listed["target"][listed["time"] == births[listed["target"]]])]
        created = births[items]
        order = np.argsort(created, kind="stable")[: np.count_nonzero(created < FOREVER)]
        self._arrivals.add(new_edges(np.zeros(len(order), np.int32), items[order], created[order]))

    def rank(self, query: Query) -> Ranking:
        nodes, features = self._survey(self._context.graph.view(), query)
        return top(nodes, self.rankers[query.side].score(features), query.gate, query.n)

    def keep_learning(self, change: Change, most: int) -> None:
        """Take a lesson for every so many events of an update."""
        graph, wanted = self._context.graph, {}
        for side, edges, numbers in (
            (USER, graph.follows, change.follows),
            (ITEM, graph.interactions, change.interactions),
        ):
            if len(numbers):
                ranker = self._fitting_ranker(side, edges.records["time"][numbers])
                ranker.credit += len(numbers) / (_EVERY_AT_FIRST if ranker.seen < _YOUNG else _EVERY)
                if ranker.credit >= 1:
                    wanted[side], ranker.credit = min(most, int(ranker.credit)), ranker.credit % 1
        if wanted:
            syllabus, since = Syllabus(graph, change, self._context.seed), self._background.learned
            lessons = [lesson for side in wanted for lesson in syllabus.lessons(side, wanted[side], since)]
            self.teach(syllabus, lessons, growing=False)

    def teach(self, syllabus: Syllabus, lessons: list[Lesson], growing: bool) -> None:
        found: list[Examples | None] = [None] * len(lessons)

        def work(piece: int) -> None:
            for i in range(piece * _PIECE, min(len(lessons), (piece + 1) * _PIECE)):
                found[i] = self._examples(syllabus.view(lessons[i]), lessons[i], self._taught + i)

        spread(work, -(-len(lessons) // _PIECE), self._context.threads, "Replaying")
        self._taught += len(lessons)
        for side, ranker in enumerate(self.rankers):
            own = (examples for lesson, examples in zip(lessons, found, strict=True) if lesson.side == side)
            ranker.learn([examples for examples in own if examples], growing)
            ranker.moments += len({lesson.time for lesson in lessons if lesson.side == side})

    def _fitting_ranker(self, side: int, times: Times) -> Ranker:
        """One that learned without dates knows nothing of ages. It starts again once they are plentiful."""
        ranker = self.rankers[side]
        if not ranker.seen and times[-1] == LONG_AGO:
            ranker.undated_until = LONG_AGO
        if ranker.timeless:
            ranker.dated += int(np.count_nonzero(times > ranker.undated_until))
            if ranker.dated >= min(_PLENTY, ranker.seen + 1):
                ranker = self.rankers[side] = Ranker(self._plans[side], self._context.seed)
        return ranker

    def _examples(self, view: View, lesson: Lesson, number: int) -> Examples | None:
        """None if no source finds what was chosen: the ranker could not have helped."""
        graph, records = self._context.graph, view.nodes
        at = lesson.time if LONG_AGO < view.authored.until < FOREVER else graph.clock
        audiences = (
            graph.labels.strings(records["audience"][lesson.chosen]).to_text() if len(graph.labels) else ()
        )
        gate = gate_for(
            graph, lesson.user, lesson.side, at, audiences=audiences, repeats=lesson.repeats, view=view
        )
        wanted = lesson.chosen[admitted(gate, lesson.chosen)]
        if not len(wanted):
            return None
        nodes, features = self._survey(view, Query(lesson.side, gate, 0))
        chosen = (nodes[:, None] == wanted).any(axis=1)
        return self.rankers[lesson.side].examples_from(features, chosen, number) if chosen.any() else None

    def _survey(self, view: View, query: Query) -> tuple[Nodes, Vectors]:
        side, known = query.side, self._background.knowledge(query.side)
        arrivals = self._arrivals.view(min(query.gate.at + 1, FOREVER)) if side == ITEM else view.follows
        given, n = self._context.graph.nodes.members(side), query.n
        if query.among is not None:
            given, n = query.among, ONLY_GIVEN
        scratch = self._scratches.fitting(len(view.nodes), len(known.text.labelled))
        how = self._plans[side].quotas, self._background.budget.thrift, side, self.rankers[side].timeless
        if scout := self._scout if side == ITEM else None:
            scout.propose(query.gate, arrivals, scratch.targets)
        nodes, features = survey(view, arrivals, known, *how, query.gate, query.recent, given, n, scratch)
        if scout:
            scout.describe(query.gate, nodes, features)
        return nodes, features
