"""A graph and its model, advanced by the entries of a log."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Self

from affinet.base.errors import StoreError
from affinet.base.work import Readers
from affinet.graph.apply import apply
from affinet.graph.columns import release_tables
from affinet.graph.graph import Change, Graph
from affinet.graph.image import fill
from affinet.models.protocol import Context, Model
from affinet.settings import Settings
from affinet.store import snapshot
from affinet.store.entries import Entry
from affinet.store.settling import Settling
from affinet.store.snapshot import Snapshot

STEP_ROWS = 2000  # an engine catches up by so many at a time


class Engine:
    STATE = ("graph", "model", "sequence", "erased_at")

    def __init__(self, settings: Settings, threads: int) -> None:
        self.settings, self.threads = settings, threads
        self.graph = Graph(settings)
        self.model: Model = settings.model.build(Context(self.graph, settings.seed, threads))
        self.sequence = 0  # of the last entry applied
        self.erased_at: float | None = None  # when the first entry that calls for a compaction was written
        self._turn, self._readers, self._settling = threading.RLock(), Readers(), Settling()
        self.torn = False  # an entry was cut short, say by Ctrl-C

    def apply(self, entries: Sequence[Entry]) -> None:
        """The one way in, for one writer at a time. If the model cannot be prepared, nothing changes."""
        self.model.prepare()
        rows, steps = 0, []
        for entry in entries:
            steps.append((rows // STEP_ROWS, entry.learn))
            rows += entry.rows
        for _, group in groupby(zip(steps, entries, strict=True), lambda pair: pair[0]):
            self.apply_together([entry for _, entry in group])

    def apply_together(self, entries: Sequence[Entry]) -> None:
        """The graph takes each batch in turn, and the model takes them as one. They agree on `learn`.

        Readers wait until the model has absorbed them, and go on while it studies.
        """
        # A failure is recorded before the lock is let go, so no reader sees half a batch.
        with self._settling.writing, self._turn, self.or_torn():
            self._readers.wait()
            if not (changes := [change for entry in entries for change in self._enter(entry)]):
                return
            change = Change.joined(self.graph, changes)
            learn, entries = entries[0].learn, ()  # a history's tables can go before training starts
            release_tables(len(change.interactions))
            self.model.absorb(change, learn)
        with self.or_torn():
            self.model.study(change, learn)

    def train(self, entries: Iterable[Entry] = ()) -> None:
        """Before there are readers: put entries in the graph, then fit the untouched model to all of it."""
        for entry in entries:
            self._enter(entry)
        change = Change.whole(self.graph)
        self.model.absorb(change, True)
        self.model.study(change, True)

    @contextmanager
    def or_torn(self, unless: type[Exception] | tuple[()] = ()) -> Iterator[None]:
        """Around a change to this engine or its log. `unless` is the error that says nothing changed."""
        try:
            yield
        except BaseException as error:
            if not isinstance(error, unless):
                self.torn = True
            raise

    @contextmanager
    def reading(self) -> Iterator[Self]:
        with self._readers.through(self._turn):
            self.check()
            self._settling.note_read()
            yield self

    @property
    def size(self) -> int:
        """Of a snapshot, in bytes. The caller keeps writers away."""
        return sum(one.array.nbytes for one in snapshot.arrays_of(self))

    def check(self) -> None:
        if self.torn:
            raise StoreError("an update was cut short: open, load or fit this recommender again")

    def snapshot(self, edition: str | None = None, copy: bool = False) -> Snapshot:
        """The caller keeps writers away: until this returns if it is a `copy`, and else until it is used."""
        self.check()
        return Snapshot.of(self, {"settings": self.settings.to_json(), "log": edition}, copy)

    def untrained(self) -> Self:
        """A copy of the graph, with a model that awaits `train`."""
        twin = type(self)(self.settings, self.threads)
        Snapshot.of(self.graph, {}, copy=False).restore(twin.graph)
        twin.sequence, twin.erased_at = self.sequence, self.erased_at
        return twin

    @classmethod
    def load(cls, path: Path, threads: int) -> Self:
        with snapshot.read(path) as saved:
            return cls.restored(saved, threads)

    @classmethod
    def restored(cls, saved: Snapshot, threads: int) -> Self:
        saved.restore(engine := cls(Settings.of(saved.about["settings"]), threads))
        if engine.model.ROAMS:
            graph = engine.graph
            roamed = [graph.nodes, graph.interactions, graph.follows, graph.authored]
            engine._settling.expect(snapshot.arrays_of(roamed))
        return engine

    def _enter(self, entry: Entry) -> list[Change]:
        changes = [apply(self.graph, batch, entry.history) for batch in entry.batches]
        if entry.image:
            fill(self.graph, entry.image)
            changes.append(Change.whole(self.graph))
        # A message that could not be read may name someone who is deleted.
        suspect = self.graph.nodes.has_tombstones and any(one.cause for one in entry.rejects)
        if self.erased_at is None and (suspect or any(change.erasing for change in changes)):
            self.erased_at = entry.written
        self.sequence = entry.sequence
        return changes
