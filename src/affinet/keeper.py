"""Everything that changes an engine or replaces it, and the life cycle of its data folder.

Two locks, taken in this order: `_chores` is held through anything long, and `_writing` by whoever changes
the engine or copies it. Readers take neither: an engine that has been replaced stays whole.
"""

import logging
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict
from itertools import groupby
from math import inf
from pathlib import Path

from affinet.base.errors import InputError, StoreError
from affinet.engine import Engine
from affinet.events import Batch
from affinet.graph.image import image_of
from affinet.recovery import recover
from affinet.settings import Settings, checked
from affinet.store.entries import Entry
from affinet.store.folder import Folder
from affinet.upkeep import Alarm, Upkeep

logger = logging.getLogger("affinet")

_STEP_ROWS = 2000  # a new engine catches up by so many at a time, and makes writers wait for the last of them


class Keeper:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.path: Path | None = None  # the data folder that it came from, open or not
        self._folder: Folder | None = None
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
            self.engine, _ = recover(folder, Settings.of(folder.log.settings or {}), self.engine.threads)
        self.path = folder.path

    def open(self, path: Path, named: Iterable[str], upkeep: Upkeep) -> None:
        """The settings that are `named` replace the folder's."""
        self._upkeep = checked(Upkeep, asdict(upkeep), "upkeep option")
        with ExitStack() as on_failure:
            on_failure.callback((folder := Folder(path, writing=True)).abandon)
            stored, given, started = folder.log.settings, self.engine.settings.to_json(), time.monotonic()
            wanted = Settings.of(stored | {name: given[name] for name in named} if stored else given)
            self.engine, saved = recover(folder, wanted, self.engine.threads)
            if not stored or wanted != Settings.of(stored):
                folder.log.settings = wanted.to_json()
            on_failure.pop_all()
        self._folder, self.path = folder, folder.path
        if self.engine.sequence > saved:
            self._unsaved = time.monotonic() - started if saved else inf
        with self._chores:
            self._sweep()
            self._plan()

    def opened(self) -> Folder:
        self._check_open()
        if not self._folder:
            raise InputError("this recommender has no data folder: `save` writes it to a file")
        return self._folder

    def close(self) -> None:
        """Nobody may ever open the folder again, so a deletion is purged now."""
        with self._chores, self._writing:
            if not self._folder:
                return
            try:
                if self._upkeep.compaction_due(self.engine) < inf:
                    with self._forgiving("compact"):
                        self.compact()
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
            if entry := Entry(1, (batch,), history=True) if batch.rows else None:
                engine.apply(entry)
            with self._rewriting(folder, entry) as edition:
                self._swap(engine, folder, edition, None)
            self._folder, self.path = folder, folder.path if folder else None
            on_failure.pop_all()
            self._tidy()

    def apply(self, batches: Sequence[Batch], learn: bool) -> None:
        with self._writing:
            self._check()
            entry = Entry(self.engine.sequence + 1, tuple(one for one in batches if one.rows), learn=learn)
            if entry.batches:
                started = time.perf_counter()
                self.engine.apply(entry, self._folder.log if self._folder else None)
                self._unsaved += time.perf_counter() - started
                if self._tail is not None:
                    self._tail.append(entry)
                self._plan()

    def save(self, path: Path) -> None:
        with self._writing:
            self.engine.snapshot().write(path)

    def checkpoint(self) -> None:
        with self._chores:
            with self._writing:
                folder, covered = self.opened(), self._unsaved
                if not covered and (folder.snapshot.exists() or not self.engine.sequence):
                    return
                copy, self._unsaved = self.engine.snapshot(folder.log.edition, copy=True), 0.0
            try:
                copy.write(folder.snapshot)
            except BaseException:
                with self._writing:
                    self._unsaved += covered
                raise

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
                self._tidy()

    def compact(self) -> None:
        with self._chores, ExitStack() as following:
            with self._writing:
                self._check()
                first = Entry(self.engine.sequence, history=True, image=image_of(self.engine.graph))
                tail = following.enter_context(self._following())
            if first.sequence:
                with self._rewriting(self._folder, first) as edition:
                    engine = Engine(self.engine.settings, self.engine.threads)
                    engine.apply(first)
                    with self._caught_up(engine, tail):
                        self._swap(engine, self._folder, edition, first.sequence)
                del first
                self._tidy()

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
        while _STEP_ROWS < (behind := sum(entry.rows for entry in tail[:])) < 0.9 * before:
            _drain(tail, engine)
            before = behind
        with self._writing:
            self.engine.check()  # or the log might hold an entry that the tail lacks
            _drain(tail, engine)
            self._tail = None
            yield

    @contextmanager
    def _rewriting(self, folder: Folder | None, first: Entry | None) -> Iterator[str]:
        """Yield a draft of the log. If it fails, its room is given back at once."""
        self._unswept = True
        try:
            yield folder.log.draft(first) if folder else ""
        except StoreError:
            self._sweep()
            raise

    def _swap(
        self, engine: Engine, folder: Folder | None = None, edition: str = "", keep_after: int | None = None
    ) -> None:
        """Adopting the draft is the one step that decides which edition a restart finds."""
        with self.engine.logging():
            if folder:
                folder.log.adopt(edition, engine.settings.to_json(), keep_after)
            self.engine, self._unsaved = engine, inf
        if folder:
            folder.drop_snapshot()

    def _tidy(self) -> None:
        """Failing loses nothing, since the log has every change."""
        if self._folder:
            with self._forgiving("save a snapshot"):
                self.checkpoint()
            self._sweep()
            self._plan()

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
                untidy = self._unswept or self._unsaved > self._upkeep.snapshot_after
                due = 0 if untidy else self._upkeep.compaction_due(self.engine)
                self._alarm.set(max(due, self._not_before), self._tend)

    def _tend(self) -> None:
        """Do whatever is due, on the alarm's thread."""
        with self._chores:
            with self._writing:
                due = self._folder and self._upkeep.compaction_due(self.engine) <= time.time()
            if due:
                with self._forgiving("compact", Exception):
                    self.compact()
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


def _drain(tail: list[Entry], engine: Engine) -> None:
    """Apply and remove the entries that are there now. A writer may append more meanwhile."""
    entries, rows, steps = tail[:], 0, []
    del tail[: len(entries)]
    for entry in entries:
        steps.append((rows // _STEP_ROWS, entry.learn))
        rows += entry.rows
    for _, group in groupby(zip(steps, entries, strict=True), lambda pair: pair[0]):
        engine.apply_together([entry for _, entry in group])
