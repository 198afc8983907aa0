"""Opening and closing a data folder, writing to it, and building the engine anew."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import asdict, replace
from math import inf
from pathlib import Path

from affinet.base.errors import InputError, StoreError
from affinet.current import Current
from affinet.engine import Engine
from affinet.events import Batch
from affinet.follower import Follower
from affinet.graph.image import image_of
from affinet.recovery import recover, reopen
from affinet.settings import checked
from affinet.store.entries import Entry, Reject
from affinet.store.folder import Folder
from affinet.store.log import BehindError, Moves
from affinet.upkeep import Steward, Upkeep

_REJECTS = 10_000  # a compaction keeps the places of so many messages that were set aside


class Keeper:
    def __init__(self, engine: Engine) -> None:
        self.current = Current(engine)
        self.steward = Steward(self.current)
        self.follower = Follower(self.current, self.steward)
        self.path: Path | None = None  # the data folder that it came from, open or not
        self.url: str | None = None  # of its log, if one was named. It may hold a password.

    @property
    def engine(self) -> Engine:
        return self.current.engine

    def apply(
        self,
        batches: Sequence[Batch],
        learn: bool,
        moves: Moves | None = None,
        rejects: Sequence[Reject] = (),
    ) -> None:
        """The log's cursors move in the same transaction. What other replicas wrote earlier comes first."""
        current, kept = self.current, tuple(one for one in batches if one.rows)
        try:
            while True:
                try:
                    with current.writing:
                        current.check()
                        if kept or moves:
                            entry = Entry(self.engine.sequence + 1, kept, learn=learn, rejects=tuple(rejects))
                            self._write(entry, moves or {})
                        return
                except BehindError:
                    self.follower.catch_up()
        finally:
            if self.engine.torn:
                current.on_torn()

    def _write(self, entry: Entry, moves: Moves) -> None:
        current = self.current
        self.engine.model.prepare()  # the log must get no entry that the model cannot take
        with self.engine.or_torn(unless=StoreError):
            current.take(
                current.folder.log.append(entry, current.basis, moves) if current.folder else [entry]
            )
            self.steward.plan()

    def load(self, path: Path) -> None:
        if path.is_file():
            self.current.engine = Engine.load(path, self.engine.threads)
            return
        with closing(Folder(path, writing=False)) as folder:
            self.current.engine = recover(folder, self.engine.threads).engine
        self.path = folder.path

    def save(self, path: Path) -> None:
        with self.current.writing:
            self.engine.snapshot().write(path)

    def open(
        self, path: Path, named: Iterable[str], upkeep: Upkeep, url: str | None, reconfigure: bool
    ) -> None:
        """The settings that are `named` replace the folder's."""
        self.steward.upkeep = checked(Upkeep, asdict(upkeep), "upkeep option")
        with self.current.chores, ExitStack() as alone, ExitStack() as on_failure:
            on_failure.callback((folder := Folder(path, True, url)).abandon)
            if for_all := reconfigure and folder.log.shared:
                alone.enter_context(folder.log.rewriting())  # others wait for a snapshot, and do not train
            started, self.url = time.monotonic(), url
            found = reopen(folder, self.engine.threads, self.engine.settings, list(named), reconfigure)
            self.current.take_over(*found, started=started)
            on_failure.pop_all()
            self._keep_in(folder)
            if for_all:
                self.steward.tidy()
            self.steward.offer()
            self.steward.sweep()
            self.steward.plan()

    def close(self) -> None:
        """Nobody may ever open the folder again, so a deletion is purged now."""
        current = self.current
        self.follower.stop()
        with current.chores, current.writing:
            if not (folder := current.folder):
                return
            try:
                with self.steward.forgiving("catch up with the log"):
                    self.follower.rejoin()
                with self.steward.forgiving("compact"):
                    self._compact_if_due(inf)
                self.steward.tidy()
            finally:
                self.steward.stop()
                current.folder, current.closed = None, True
                folder.close()

    def fit(self, batch: Batch, replace: bool, path: Path | None) -> None:
        current = self.current
        with current.chores, current.writing, ExitStack() as on_failure:
            current.check_open()
            folder = current.folder
            if path:
                if folder:
                    raise InputError(f"this recommender already keeps its data in {folder.path}")
                on_failure.callback((folder := Folder(path, writing=True)).abandon)
            if not replace and (self.engine.sequence or (folder and folder.log.last)):
                holder = folder.path if folder and folder.log.last else "this recommender"
                raise InputError(
                    f"{holder} already holds events: `update` adds to them, and `replace` discards them"
                )
            engine = Engine(self.engine.settings, self.engine.threads)
            if entries := [Entry(1, (batch,), history=True)] if batch.rows else []:
                engine.model.prepare()  # so that a missing file is reported before the long work
            del batch  # its tables take a third as much memory as the engine, so they go before training
            with _alone(folder):
                over = folder.log.head().basis if folder and not replace else None
                with self._drafting(folder, entries[0] if entries else None) as edition:
                    if entries:
                        engine.apply_together([entries.pop()])
                    current.swap(engine, folder, edition, over, None)
                self._keep_in(folder)
                on_failure.pop_all()
                self.steward.tidy()

    def retrain(self) -> None:
        current = self.current
        with current.chores, ExitStack() as recording:
            with current.writing:
                current.check()
                engine = self.engine.untrained()
                tail = recording.enter_context(current.recording())
            if engine.sequence:
                engine.train()
                with current.caught_up(engine, tail):
                    current.swap(engine)
                self.steward.tidy(retrained=True)

    def compact(self) -> None:
        current = self.current
        with current.chores, _alone(folder := current.folder), ExitStack() as recording:
            self.follower.rejoin()
            with current.writing:
                current.check()
                first = Entry(self.engine.sequence, history=True, image=image_of(self.engine.graph))
                tail = recording.enter_context(current.recording())
            if first.sequence:
                aside = folder.log.rejects(first.sequence, _REJECTS) if folder else []
                first = replace(first, rejects=tuple(one.redacted() for one in aside))
                with self._drafting(folder, first) as edition:
                    engine = Engine(self.engine.settings, self.engine.threads)
                    engine.apply([first])
                    with current.caught_up(engine, tail):
                        current.swap(engine, folder, edition, current.basis, first.sequence)
                del first
                self.steward.tidy()

    def _rebuild_if_due(self) -> None:
        if self.current.outdated:
            with self.steward.forgiving("take up the rewritten log", Exception):
                self.follower.rejoin()
        with self.steward.forgiving("compact", Exception):
            self._compact_if_due(time.time())

    def _compact_if_due(self, by: float) -> None:
        """Another replica may get there first."""

        def due() -> bool:
            with self.current.writing:
                return bool(self.current.folder) and self.steward.upkeep.compaction_due(self.engine) < by

        if due():
            with _alone(self.current.folder):
                self.follower.rejoin()
                if due():
                    self.compact()

    def _keep_in(self, folder: Folder | None) -> None:
        self.current.folder, self.path = folder, folder.path if folder else None
        if folder:
            self.steward.start(self._rebuild_if_due)
            if folder.log.shared:
                self.follower.start()

    @contextmanager
    def _drafting(self, folder: Folder | None, first: Entry | None) -> Iterator[str]:
        """Yield a draft of the log. If it fails, its room is given back at once."""
        self.steward.unswept = True
        try:
            edition = folder.log.draft(first) if folder else ""
            del first
            yield edition
        except Exception:
            self.steward.sweep()
            raise


def _alone(folder: Folder | None) -> AbstractContextManager[object]:
    return folder.log.rewriting() if folder else nullcontext()
