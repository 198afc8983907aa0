"""Runs one model through a schedule: tell it what is known, ask, and go on."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

import numpy as np

from affinet.base.work import progress
from affinet.evaluation.cases import Cases
from affinet.evaluation.contestants import Contestant, bringing_weights
from affinet.evaluation.design import Design
from affinet.evaluation.picture import picture
from affinet.evaluation.players import Ours, Question, Seconds, player
from affinet.evaluation.protocols import Schedule
from affinet.evaluation.tables import Tables
from affinet.evaluation.wording import printable

_FITS = 20


@dataclass
class Run:
    ranks: list[int] = field(default_factory=list)  # by case, from 1; 0 is a miss
    shown: set[str] = field(default_factory=set)  # all that ever stood in a top k
    seconds: Seconds = field(default_factory=lambda: defaultdict(list))
    updated_rows: int = 0
    refit_every: int | None = None
    picture: dict[str, Any] | None = None
    transferred: bool = False  # its weights came from the earlier period


def run(
    label: str, contestant: Contestant, schedule: Schedule, cases: Cases, design: Design, drawing: bool
) -> Run:
    """`drawing` adds the t-SNE picture, where the model has one."""
    with bringing_weights(contestant, schedule.earlier) as entered:
        runner = _Runner(label, entered, schedule, design)
    runner.run.transferred = entered is not contestant
    prefixes = np.column_stack(list(schedule.known.values())).tolist()
    candidates: Iterable[list[str] | None] = cases.candidates or repeat(None)
    questions = map(Question, cases.users, cases.at, candidates, cases.catalogue)
    with progress(printable(label).replace("[", "("), len(prefixes)) as report:  # a bracket opens markup
        for case, (known, question, target) in enumerate(
            zip(prefixes, questions, cases.targets, strict=True)
        ):
            runner.catch_up(known)
            runner.ask(question, target)
            if not case % 16:
                report(case + 1)
    if drawing and isinstance(runner.player, Ours) and design.task == "items":
        runner.run.picture = picture(runner.player.model, cases, design.seed)
    return runner.run


class _Runner:
    _given: list[int]  # by table: how many rows the model has
    _answers: dict[Question, list[str]]  # since it was last told anything

    def __init__(self, label: str, contestant: Contestant, schedule: Schedule, design: Design) -> None:
        self._label, self._contestant, self._tables, self._design = label, contestant, schedule.tables, design
        self._stream, self.run = list(schedule.tables).index(design.stream[0]), Run()
        self._empty = {name: table.slice(0, 0) for name, table in schedule.tables.items()}
        self._fit(list(schedule.fitted.values()))
        if not self.player.updates and design.protocol == "replay":
            events = int(schedule.known[design.stream[0]][-1]) - self._given[self._stream]
            self.run.refit_every = design.refit_every or events // _FITS + 1

    def catch_up(self, known: list[int]) -> None:
        if known == self._given:
            return
        if self.player.updates:
            self.player.tell("update", self._between(self._given, known))
            self.run.updated_rows += sum(known) - sum(self._given)
            self._given, self._answers = known, {}
        elif known[self._stream] - self._given[self._stream] >= (self.run.refit_every or 0):
            self._fit(known)

    def ask(self, question: Question, target: str) -> None:
        """The same question, with nothing new told, is put only once."""
        if question.candidates is not None or (ids := self._answers.get(question)) is None:
            ids = self.player.ask(question)
            self.run.shown.update(ids[: self._design.k])
            if question.candidates is None:
                self._answers[question] = ids
        self.run.ranks.append(ids.index(target) + 1 if target in ids else 0)

    def _fit(self, known: list[int]) -> None:
        self.player = player(self._label, self._contestant, self._design, self.run.seconds)
        self.player.tell("fit", self._between([0] * len(known), known))
        self._given, self._answers = known, {}

    def _between(self, starts: list[int], stops: list[int]) -> Tables:
        return {
            name: table.slice(start, stop - start) if stop > start else self._empty[name]
            for (name, table), start, stop in zip(self._tables.items(), starts, stops, strict=True)
        }
