"""An open data folder's chores: snapshots, erasing old logs, and when these and compactions are due."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf
from typing import Annotated

from msgspec import Meta

from affinet.base.errors import StoreError
from affinet.current import Current
from affinet.engine import Engine

logger = logging.getLogger("affinet")

_GB = 1e9
_LONGEST_SLEEP = 600  # seconds: a timer stands still while its machine is suspended


@dataclass(frozen=True)
class Upkeep:
    """Times are in seconds."""

    snapshot_after: Annotated[float, Meta(ge=0)] = 10.0  # of work that a restart would redo, for each GB
    purge_after: Annotated[float, Meta(ge=0)] = 12 * 3600.0  # from a deletion to the compaction
    expired_share: Annotated[float, Meta(ge=0)] = 0.5  # of the graph's size, that may expire before one
    least_expired: Annotated[int, Meta(ge=1)] = 10_000  # interactions: fewer are not worth one
    retry_after: Annotated[float, Meta(gt=0)] = 60.0  # from a failure, such as a full disk

    def compaction_due(self, engine: Engine) -> float:
        """By the wall clock. Infinite if nothing calls for one."""
        graph = engine.graph
        if graph.rules.expire_after and (expired := graph.expired) >= self.least_expired:  # noqa: SIM102
            if expired >= self.expired_share * (graph.events - expired + len(graph.nodes)):
                return 0
        return inf if engine.erased_at is None else engine.erased_at + self.purge_after


class Steward:
    """Does each chore when it is due, or when told. One that fails loses nothing: the log has it all."""

    def __init__(self, current: Current) -> None:
        self.upkeep = Upkeep()
        self.unswept = False  # the log's files may hold an old edition
        self._current, self._alarm = current, _Alarm()
        self._rebuild: Callable[[], None] | None = None
        self._not_before = 0.0  # by the wall clock, after a chore has failed

    def start(self, rebuild: Callable[[], None]) -> None:
        """`rebuild` does the chores that take a new engine, if they are due."""
        self._rebuild = rebuild

    def stop(self) -> None:
        """Letting go of the keeper leaves no cycle, which would keep a dropped engine in memory."""
        self._alarm.clear()
        self._rebuild = None

    def plan(self) -> None:
        """After any change: set the alarm for the next chore."""
        current = self._current
        with current.writing:
            if current.folder:
                untidy = current.outdated or self.unswept or self._snapshot_due()
                due = 0 if untidy else self.upkeep.compaction_due(current.engine)
                self._alarm.set(max(due, self._not_before), self._tend)

    def hurry(self) -> None:
        """Do not wait out an earlier failure."""
        self._not_before = 0.0
        self.plan()

    def tidy(self, retrained: bool = False) -> None:
        """After an engine has been replaced, and before closing."""
        if self._current.folder:
            with self.forgiving("save a snapshot"):
                self.checkpoint(retrained)
            self.sweep()
            self.plan()

    def checkpoint(self, retrained: bool = False) -> None:
        current = self._current
        with current.chores:
            with current.writing:
                folder, covered, sequence = current.opened(), current.unsaved, current.engine.sequence
                if not covered and (folder.snapshot.exists() or not sequence):
                    return
                copy = current.engine.snapshot(current.basis.edition, copy=True)
                current.unsaved = 0.0
            try:
                copy.write(folder.snapshot)
            except BaseException:
                with current.writing:
                    current.unsaved += covered
                raise
            current.saved = sequence
            self.offer(retrained)

    def offer(self, retrained: bool = False) -> None:
        current = self._current
        if current.folder and current.saved:
            with self.forgiving("share the snapshot"):
                current.folder.log.offer(current.folder.snapshot, current.basis, current.saved, retrained)

    def sweep(self) -> None:
        if folder := self._current.folder:
            self.unswept = True
            with self.forgiving("erase the old log"):
                self.unswept = not folder.log.sweep()
            if self.unswept:
                self._not_before = time.time() + self.upkeep.retry_after

    @contextmanager
    def forgiving(self, chore: str, failure: type[Exception] = StoreError) -> Iterator[None]:
        try:
            yield
        except failure as error:
            trace = not isinstance(error, StoreError)
            logger.warning("Could not %s, and will try again: %s", chore, error, exc_info=trace)
            self._not_before = time.time() + self.upkeep.retry_after

    def _snapshot_due(self) -> bool:
        """Writing one takes time too, so a large one waits in proportion."""
        current, patience = self._current, self.upkeep.snapshot_after
        with current.writing:
            return current.unsaved > patience and current.unsaved > patience * current.engine.size / _GB

    def _tend(self) -> None:
        """Do whatever is due, on the alarm's thread."""
        current = self._current
        with current.chores:
            if not self._rebuild:  # it rang while the folder was being closed
                return
            self._rebuild()
            if self._snapshot_due():
                with self.forgiving("save a snapshot", Exception):
                    self.checkpoint()
            if self.unswept:
                self.sweep()
            with current.writing:
                self._alarm.clear()
                self.plan()


class _Alarm:
    """Calls a function on a thread that exists only while a call is due. The caller keeps threads apart."""

    def __init__(self) -> None:
        self._timer: threading.Timer | None = None
        self._due = inf

    def set(self, due: float, ring: Callable[[], None]) -> None:
        """Ring by this time of the wall clock, perhaps sooner. After ringing, it waits to be cleared."""
        if due < self._due:
            self.clear()
            delay = min(max(0, due - time.time()), _LONGEST_SLEEP)
            self._timer, self._due = threading.Timer(delay, ring), due
            self._timer.name, self._timer.daemon = "affinet-upkeep", True
            self._timer.start()

    def clear(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer, self._due = None, inf
