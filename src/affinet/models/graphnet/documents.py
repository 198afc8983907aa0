"""Items' and interactions' texts, each as a list of rows in a table of vectors."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from affinet.base.arrays import NONE, Array, Growing, Nodes
from affinet.base.ragged import Ragged
from affinet.graph.graph import Graph
from affinet.graph.nodes import USER
from affinet.models.embedding.words import labels_of, text_of

_CHUNK = 8192  # documents
Texts = list[tuple[str, list[str]]]  # each with its tags and entities


class Lexicon(ABC):
    """Turns texts into rows of its `table`."""

    STATE: tuple[str, ...] = ("table",)

    def __init__(self, width: int) -> None:
        self.table = Growing(np.float32, (width,))

    @abstractmethod
    def prepare(self, learning: bool) -> None:
        """Load what it needs from outside."""

    @abstractmethod
    def learn(self, corpus: Iterator[Texts], seed: int, threads: int) -> None:
        """Start anew."""

    @abstractmethod
    def rows(self, texts: Texts) -> tuple[Array, Nodes]:
        """How many rows each text has, and all of them end to end."""

    def forget(self, rows: Nodes) -> None:  # noqa: B027
        """A text that had these rows is gone."""


class Documents:
    """Item `i` is document `2 * i`, and interaction `e` is document `2 * e + 1`."""

    STATE = ("_rows",)

    def __init__(self, graph: Graph, comments: bool) -> None:
        self._graph, self._comments = graph, comments  # whether interactions' texts count
        self._rows = Ragged(np.int32)

    @property
    def rows(self) -> Ragged:
        return self._rows

    def numbers(self, items: Nodes, interactions: Nodes) -> Array:
        """Those of the items, and of the interactions that have or had a text."""
        own = 2 * interactions.astype(np.int64) + 1
        said = (self._graph.interactions.texts.sizes(interactions) > 0) | (self._rows.sizes(own) > 0)
        return np.concatenate([2 * items.astype(np.int64), own[said & self._comments]])

    def written_on(self, links: Array) -> Array:
        """For each link, the document that its owner wrote there, or NONE."""
        numbers = np.where(links["edge"] == NONE, 2 * links["node"], 2 * links["edge"] + 1)
        by_user = self._graph.nodes.records["side"][links["owner"]] == USER
        return np.where(by_user & (self._rows.sizes(numbers) > 0), numbers, NONE)

    def texts(self, numbers: Array) -> Iterator[Texts]:
        for start in range(0, len(numbers), _CHUNK):
            yield self._texts(numbers[start : start + _CHUNK])

    def read(self, numbers: Array, lexicon: Lexicon) -> None:
        """Take in these documents as they now stand."""
        self._rows.heads.grow(2 * len(self._graph.nodes))
        lexicon.forget(self._rows.gather(numbers))
        for start, texts in zip(range(0, len(numbers), _CHUNK), self.texts(numbers), strict=True):
            self._rows.replace(numbers[start : start + _CHUNK], *lexicon.rows(texts))

    def _texts(self, numbers: Array) -> Texts:
        graph, labels = self._graph, iter(labels_of(self._graph, numbers[numbers % 2 == 0] // 2))
        return [
            (text_of(graph.interactions.texts, number // 2), [])
            if number % 2
            else (text_of(graph.texts, number // 2), next(labels))
            for number in numbers.tolist()
        ]
