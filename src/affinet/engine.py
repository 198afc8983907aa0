"""A graph and its model, advanced one batch at a time, and restored from a snapshot and a log."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from affinet.base.errors import StoreError
from affinet.base.work import progress
from affinet.graph.apply import apply
from affinet.graph.graph import Change, Graph
from affinet.models.protocol import Context, Model
from affinet.settings import Settings
from affinet.store import snapshot
from affinet.store.folder import Folder
from affinet.store.log import Entry, Log

logger = logging.getLogger("affinet")


class Engine:
    STATE = ("graph", "model", "sequence")

    def __init__(self, settings: Settings, threads: int) -> None:
        self.settings, self.threads = settings, threads
        self.graph = Graph(settings)
        self.model: Model = settings.model.build(Context(self.graph, settings.seed, threads))
        self.sequence = 0  # of the last batch applied
        self.saved = 0  # of the last batch in a data folder's snapshot
        self._torn = False  # a batch was cut short, say by Ctrl-C
        self._turn = threading.RLock()

    def apply(self, entry: Entry, log: Log | None = None) -> None:
        """The one way in, for one writer at a time. Readers wait only while the graph changes."""
        try:
            if log:
                log.append(entry)
            with self._turn:
                change = self._advance(entry)
            self.model.study(change, entry.learn)
        except StoreError:  # the log refused it, so nothing changed
            raise
        except BaseException:
            self._torn = True
            raise

    def _advance(self, entry: Entry) -> Change:
        """A failure is recorded before the lock is let go, so no reader sees half a batch."""
        try:
            change = apply(self.graph, entry.batch, entry.history)
            self.model.absorb(change, entry.learn)
            self.sequence += 1
        except BaseException:
            self._torn = True
            raise
        return change

    @contextmanager
    def reading(self) -> Iterator[Self]:
        with self._turn:
            self.check()
            yield self

    def check(self) -> None:
        if self._torn:
            raise StoreError("an update was cut short: open, load or fit this recommender again")

    def save(self, path: Path, log_identity: str | None = None) -> None:
        try:
            snapshot.write(path, self, {"settings": self.settings.to_json(), "log": log_identity})
        except OSError as error:
            raise StoreError(f"cannot write {path}: {error.strerror}") from error

    def checkpoint(self, folder: Folder) -> None:
        """Bring a folder's snapshot up to date. Failing loses nothing, since the log has every batch."""
        if self.sequence > self.saved and not self._torn:
            try:
                self.save(folder.snapshot, folder.log.meta("identity"))
                self.saved = self.sequence
            except StoreError as error:
                logger.warning("%s. The next start will replay the log.", error)

    @classmethod
    def load(cls, path: Path, threads: int) -> Self:
        with snapshot.read(path) as saved:
            engine = cls(Settings.of(saved.about["settings"]), threads)
            saved.restore(engine)
        return engine

    @classmethod
    def recover(cls, folder: Folder, settings: Settings, threads: int) -> Self:
        """Take the folder's snapshot if it fits the log and the settings, and replay the rest."""
        engine, log = cls(settings, threads), folder.log
        if folder.snapshot.exists():
            try:
                with snapshot.read(folder.snapshot) as saved:
                    if (
                        saved.about["log"] == log.meta("identity")
                        and Settings.of(saved.about["settings"]) == settings
                    ):
                        saved.restore(engine)
                # Beside a writer, it may just be newer than this reader's view of the log.
                if folder.writing and engine.sequence > log.last:
                    log.renew_identity()
                    raise StoreError(f"{folder.snapshot} holds batches that the log lacks")
            except StoreError as error:
                logger.warning("%s. Rebuilding from the log.", error)
                engine = cls(settings, threads)
        engine.saved = engine.sequence
        with progress("Replaying", log.last - engine.saved) as report:
            for entry in log.entries(after=engine.saved):
                engine.apply(entry)
                report(engine.sequence - engine.saved)
        return engine
