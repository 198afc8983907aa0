"""What a model is given, and what it must do. Models deal in positions, never in ids."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol

import numpy as np

from affinet.base.arrays import NO_NODES, Nodes, Vectors
from affinet.base.errors import InputError
from affinet.base.ragged import Rows
from affinet.graph.eligibility import Gate
from affinet.graph.graph import Change, Graph
from affinet.search.best import Ranking

if TYPE_CHECKING:
    from affinet.models.embedding.job import Job
    from affinet.models.graphnet.training import Trainer

NOTHING = Ranking(NO_NODES, np.empty(0))


class Context(NamedTuple):
    graph: Graph
    seed: int
    threads: int


class Trainers(Protocol):
    """Other processes, which take over the long part of a fit."""

    def admit(self, model: "ModelSettings") -> None:
        """Raise `InputError` if they would be of no use to this model."""

    def skipgram(self, job: "Job") -> Nodes:
        """Train all of the job's pieces into its tables. Return the nodes whose inputs changed."""

    def graphnet(self, trainer: "Trainer") -> None:
        """Leave it with the weights that `trainer.run` would find."""


TRAINERS = ContextVar[Trainers | None]("trainers", default=None)  # set only around a fit


@contextmanager
def trained_by(trainers: Trainers | None, model: "ModelSettings") -> Iterator[None]:
    if trainers is not None:
        trainers.admit(model)
    token = TRAINERS.set(trainers)
    try:
        yield
    finally:
        TRAINERS.reset(token)


class Query(NamedTuple):
    """The user, who may be NONE, and the time are the gate's."""

    side: int  # what is wanted: items or users
    gate: Gate
    n: int
    recent: Nodes = NO_NODES  # items seen just now that the graph does not know of, oldest first
    among: Nodes | None = None  # distinct candidates; None means everything


class Model(ABC):
    """Reading changes nothing, and may happen on several threads at once."""

    STATE: ClassVar[tuple[str, ...]]
    ROAMS: ClassVar[bool] = False  # each request reads edges from all over the graph

    def prepare(self) -> None:  # noqa: B027
        """Load what `absorb` will need from outside, or raise `InputError`, before a batch is logged."""

    @abstractmethod
    def absorb(self, change: Change, learn: bool) -> None:
        """Catch up with the graph. Without `learn`, no weight that was learned changes."""

    def study(self, change: Change, learn: bool) -> None:  # noqa: B027
        """Learn more from the batch just absorbed, while readers go on. No array that they read may move."""

    @abstractmethod
    def rank(self, query: Query) -> Ranking:
        """The best `n` that the gate admits: fewer only if it admits no more."""

    def similar(self, node: int, query: Query) -> Ranking:
        raise InputError(_NO_VECTORS)

    def vectors(self, nodes: Nodes) -> Vectors:
        raise InputError(_NO_VECTORS)

    def features(self, nodes: Nodes) -> Vectors | None:
        """What it knows of these items from their text alone, if their vectors are computed from that."""
        return None

    def closeness(self) -> Vectors | None:
        """Vectors by node whose cosine says which items are close, for use in reasons."""
        return None

    def terms(self) -> Rows | None:
        """Items' tf-idf vectors, if they say that better."""
        return None


@dataclass(frozen=True)
class ModelSettings(ABC):
    name: ClassVar[str]

    @abstractmethod
    def build(self, context: Context) -> Model: ...


_NO_VECTORS = "this model has no vectors: use one that does, such as dge"
