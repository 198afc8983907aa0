"""Everything that changes an engine or replaces it, and the life cycle of its data folder.

Two locks, taken in this order: `_chores` is held through anything long, and `_writing` by whoever changes
the engine or copies it. Readers take neither: an engine that has been replaced stays whole.
Replicas keep their chores apart by the log's `rewriting`, which is taken only with `_chores`.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import asdict, replace
from math import inf
from pathlib import Path

from affinet.base.errors import InputError, StoreError
from affinet.engine import Engine
from affinet.events import Batch
from affinet.follower import STEP_ROWS, Follower, advance, drain
from affinet.graph.image import image_of
from affinet.recovery import Recovered, recover, reopen
from affinet.settings import checked
from affinet.store.entries import Entry, Reject
from affinet.store.folder import Folder
from affinet.store.log import Basis, BehindError, Moves
from affinet.upkeep import Alarm, Upkeep

logger = logging.getLogger("affinet")

_REJECTS = 10_000  # a compaction keeps the places of so many messages that were set aside


class Keeper:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.path: Path | None = None  # the data folder that it came from, open or not
        self.url: str | None = None  # of its log, if one was named. It may hold a password.
        self.follower = Follower(self._keep_up)
        self.on_torn: Callable[[], None] = lambda: None  # another replica's entry was cut short
        self._folder: Folder | None = None
        self._basis = Basis("", None, None)  # of the engine
        self._outdated = False  # another replica has given the log another basis
        self._saved = 0  # the snapshot's sequence number
        self._closed = False
        self._chores, self._writing = threading.RLock(), threading.RLock()
        self._tail: list[Entry] | None = None  # what an engine that is being built has yet to see
        self._upkeep, self._alarm = Upkeep(), Alarm()
        self._unsaved = 0.0  # seconds of work that the snapshot lacks
        self._unswept = False  # the log's files may hold an old edition
        self._not_before = 0.0  # by the wall clock, after a chore has failed

    def load(self, path: Path) -> None:
        if path.is_file():
            self.engine = Engine.load(path, self.engine.threads)
            return
        with closing(Folder(path, writing=False)) as folder:
            self.engine = recover(folder, self.engine.threads).engine
        self.path = folder.path

    def open(
        self, path: Path, named: Iterable[str], upkeep: Upkeep, url: str | None, reconfigure: bool
    ) -> None:
        """The settings that are `named` replace the folder's."""
        self._upkeep = checked(Upkeep, asdict(upkeep), "upkeep option")
        with self._chores, ExitStack() as alone, ExitStack() as on_failure:
            on_failure.callback((folder := Folder(path, True, url)).abandon)
            if (
                for_all := reconfigure and folder.log.shared
            ):  # the others wait for a snapshot, and do not train
                alone.enter_context(folder.log.rewriting())
            started, self.url = time.monotonic(), url
            found = reopen(folder, self.engine.threads, self.engine.settings, list(named), reconfigure)
            self._take_over(found, started)
            on_failure.pop_all()
            self._keep_in(folder)
            if for_all:
                self._tidy()
            self._offer()
            self._sweep()
            self._plan()

    def opened(self) -> Folder:
        self._check_open()
        if not self._folder:
            raise InputError("this recommender has no data folder: `save` writes it to a file")
        return self._folder

    def close(self) -> None:
        """Nobody may ever open the folder again, so a deletion is purged now."""
        self.follower.stop()
        with self._chores, self._writing:
            if not self._folder:
                return
            try:
                with self._forgiving("catch up with the log"):
                    self._rejoin()
                with self._forgiving("compact"):
                    self._compact_if_due(inf)
                self._tidy()
            finally:
                self._alarm.clear()
                folder, self._folder, self._closed = self._folder, None, True
                folder.close()

    def fit(self, batch: Batch, replace: bool, path: Path | None) -> None:
        with self._chores, self._writing, ExitStack() as on_failure:
            self._check_open()
            folder = self._folder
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
                engine.model.prepare()
            del batch  # its tables take a third as much memory as the engine, so they go before training
            with _alone(folder):
                over = folder.log.head().basis if folder and not replace else None
                with self._drafting(folder, entries[0] if entries else None) as edition:
                    if entries:
                        engine.apply_together([entries.pop()])
                    self._swap(engine, folder, edition, over, None)
                self._keep_in(folder)
                on_failure.pop_all()
                self._tidy()

    def apply(
        self,
        batches: Sequence[Batch],
        learn: bool,
        moves: Moves | None = None,
        rejects: Sequence[Reject] = (),
    ) -> None:
        """The log's cursors move in the same transaction. What other replicas wrote earlier comes first."""
        kept = tuple(one for one in batches if one.rows)
        while True:
            try:
                with self._writing:
                    self._check()
                    if kept or moves:
                        entry = Entry(self.engine.sequence + 1, kept, learn=learn, rejects=tuple(rejects))
                        self._write(entry, moves or {})
                    return
            except BehindError:
                self._catch_up()

    def rejects(self, most: int) -> list[Reject]:
        log = self.opened().log
        return log.rejects(log.last, most)

    def save(self, path: Path) -> None:
        with self._writing:
            self.engine.snapshot().write(path)

    def checkpoint(self, retrained: bool = False) -> None:
        with self._chores:
            with self._writing:
                folder, covered = self.opened(), self._unsaved
                if not covered and (folder.snapshot.exists() or not self.engine.sequence):
                    return
                copy, sequence = self.engine.snapshot(self._basis.edition, copy=True), self.engine.sequence
                self._unsaved = 0.0
            try:
                copy.write(folder.snapshot)
            except BaseException:
                with self._writing:
                    self._unsaved += covered
                raise
            self._saved = sequence
            self._offer(retrained)

    def retrain(self) -> None:
        with self._chores, ExitStack() as following:
            with self._writing:
                self._check()
                engine = self.engine.untrained()
                tail = following.enter_context(self._following())
            if engine.sequence:
                engine.train()
                with self._caught_up(engine, tail):
                    self._swap(engine)
                self._tidy(retrained=True)

    def compact(self) -> None:
        with self._chores, _alone(self._folder), ExitStack() as following:
            self._rejoin()
            with self._writing:
                self._check()
                first = Entry(self.engine.sequence, history=True, image=image_of(self.engine.graph))
                tail = following.enter_context(self._following())
            if first.sequence:
                aside = self._folder.log.rejects(first.sequence, _REJECTS) if self._folder else []
                first = replace(first, rejects=tuple(one.redacted() for one in aside))
                with self._drafting(self._folder, first) as edition:
                    engine = Engine(self.engine.settings, self.engine.threads)
                    engine.apply(first)
                    with self._caught_up(engine, tail):
                        self._swap(engine, self._folder, edition, self._basis, first.sequence)
                del first
                self._tidy()

    def _compact_if_due(self, by: float) -> None:
        """Another replica may get there first."""

        def due() -> bool:
            with self._writing:
                return bool(self._folder) and self._upkeep.compaction_due(self.engine) < by

        if due():
            with _alone(self._folder):
                self._rejoin()
                if due():
                    self.compact()

    def _keep_in(self, folder: Folder | None) -> None:
        self._folder, self.path = folder, folder.path if folder else None
        if folder and folder.log.shared:
            self.follower.start()

    def _take_over(self, found: Recovered, started: float) -> None:
        self.engine, self._basis, self._saved = found
        replayed = time.monotonic() - started if self._saved else inf
        self._unsaved, self._outdated = replayed if self.engine.sequence > self._saved else 0.0, False

    def _write(self, entry: Entry, moves: Moves) -> None:
        self.engine.model.prepare()
        with self.engine.logging():
            self._take(self._folder.log.append(entry, self._basis, moves) if self._folder else [entry])

    def _take(self, entries: list[Entry]) -> None:
        started = time.perf_counter()
        drain(entries[:], self.engine)
        self._unsaved += time.perf_counter() - started
        if self._tail is not None:
            self._tail += entries
        self._plan()

    def _follow(self) -> None:
        """Take in all that other replicas had written when it was called."""
        goal = inf
        while self.engine.sequence < goal:
            with self._writing:
                self.engine.check()
                head, entries = self.opened().log.since(self._basis, self.engine.sequence)
                goal = min(goal, head.last)
                if head.basis != self._basis and not self._outdated:
                    self._outdated, self._not_before = True, 0.0
                    self._plan()
                if entries:
                    self.engine.model.prepare()
                    self._take(entries)

    def _catch_up(self) -> None:
        try:
            self._follow()
        except BehindError:
            self._rejoin()

    def _keep_up(self) -> bool:
        """On the follower's thread."""
        if self.engine.torn:
            self.on_torn()
            return False
        self._catch_up()
        if self.follower.failing:  # chores that failed with the database need not wait
            self._not_before = 0.0
            self._plan()
        return True

    def _rejoin(self) -> None:
        """Catch up, with a new engine if the log has another basis. The old one serves meanwhile."""
        with self._chores:
            while (folder := self._folder) and folder.log.shared:
                with suppress(BehindError):
                    self._follow()
                    if not self._outdated:
                        return
                folder.drop_snapshot()
                started, found = time.monotonic(), recover(folder, self.engine.threads)
                with suppress(BehindError):
                    advance(found.engine, found.basis, folder.log)
                    with self._writing:  # so that no answer goes back in time
                        advance(found.engine, found.basis, folder.log)
                        self._take_over(found, started)
                self._unswept = True  # in case the other was killed before it had swept
                self._plan()

    @contextmanager
    def _following(self) -> Iterator[list[Entry]]:
        self._tail = []
        try:
            yield self._tail
        finally:
            with self._writing:
                self._tail = None

    @contextmanager
    def _caught_up(self, engine: Engine, tail: list[Entry]) -> Iterator[None]:
        """Within it, writers wait, and the new engine has seen all that the current one has."""
        before = inf  # if it is not gaining on the writers, they wait however much is left
        while STEP_ROWS < (behind := sum(entry.rows for entry in tail[:])) < 0.9 * before:
            drain(tail, engine)
            before = behind
        with self._writing:
            self.engine.check()  # or the log might hold an entry that the tail lacks
            drain(tail, engine)
            self._tail = None
            yield

    @contextmanager
    def _drafting(self, folder: Folder | None, first: Entry | None) -> Iterator[str]:
        """Yield a draft of the log. If it fails, its room is given back at once."""
        self._unswept = True
        try:
            edition = folder.log.draft(first) if folder else ""
            del first
            yield edition
        except Exception:
            self._sweep()
            raise

    def _swap(
        self,
        engine: Engine,
        folder: Folder | None = None,
        edition: str = "",
        over: Basis | None = None,
        keep_after: int | None = None,
    ) -> None:
        """Adopting the draft is the one step that decides which edition a restart finds."""
        with self.engine.logging():
            if folder:
                draft = Basis(edition, engine.graph.nodes.secret, engine.settings.to_json())
                self._basis, self._outdated = folder.log.adopt(draft, over, keep_after), False
                self._saved = 0
            self.engine, self._unsaved = engine, inf
        if folder:
            folder.drop_snapshot()

    def _tidy(self, retrained: bool = False) -> None:
        """Failing loses nothing, since the log has every change."""
        if self._folder:
            with self._forgiving("save a snapshot"):
                self.checkpoint(retrained)
            self._sweep()
            self._plan()

    def _offer(self, retrained: bool = False) -> None:
        if self._folder and self._saved:
            with self._forgiving("share the snapshot"):
                self._folder.log.offer(self._folder.snapshot, self._basis, self._saved, retrained)

    def _sweep(self) -> None:
        if self._folder:
            self._unswept = True
            with self._forgiving("erase the old log"):
                self._unswept = not self._folder.log.sweep()
            if self._unswept:
                self._not_before = time.time() + self._upkeep.retry_after

    def _plan(self) -> None:
        with self._writing:
            if self._folder:
                untidy = self._outdated or self._unswept or self._unsaved > self._upkeep.snapshot_after
                due = 0 if untidy else self._upkeep.compaction_due(self.engine)
                self._alarm.set(max(due, self._not_before), self._tend)

    def _tend(self) -> None:
        """Do whatever is due, on the alarm's thread."""
        with self._chores:
            if self._outdated:
                with self._forgiving("take up the rewritten log", Exception):
                    self._rejoin()
            with self._forgiving("compact", Exception):
                self._compact_if_due(time.time())
            if self._folder and self._unsaved > self._upkeep.snapshot_after:
                with self._forgiving("save a snapshot", Exception):
                    self.checkpoint()
            if self._unswept:
                self._sweep()
            with self._writing:
                self._alarm.clear()
                self._plan()

    @contextmanager
    def _forgiving(self, chore: str, failure: type[Exception] = StoreError) -> Iterator[None]:
        try:
            yield
        except failure as error:
            trace = not isinstance(error, StoreError)
            logger.warning("Could not %s, and will try again: %s", chore, error, exc_info=trace)
            self._not_before = time.time() + self._upkeep.retry_after

    def _check_open(self) -> None:
        if self._closed:
            raise StoreError("this recommender's data folder is closed: open it again to change it")

    def _check(self) -> None:
        self._check_open()
        self.engine.check()


def _alone(folder: Folder | None) -> AbstractContextManager[object]:
    return folder.log.rewriting() if folder else nullcontext()
