"""The engine that answers now, and how it stands to its data folder.

Two locks, taken in this order: `chores` is held through anything long, and `writing` by whoever changes
the engine or copies it. Readers take neither: an engine that has been replaced stays whole.
Replicas keep their chores apart by the log's `rewriting`, which is taken only with `chores`.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf

from affinet.base.errors import InputError, StoreError
from affinet.engine import STEP_ROWS, Engine
from affinet.store.entries import Entry
from affinet.store.folder import Folder
from affinet.store.log import Basis

_LEAST_SECONDS = 1e-6  # an entry counts as work, however coarse the clock


class Current:
    """What the keeper, the follower and the steward share. To change the engine, hold `writing`."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.folder: Folder | None = None
        self.closed = False
        self.basis = Basis("", None, None)  # of the engine
        self.outdated = False  # another replica has given the log another basis
        self.saved = 0  # the snapshot's sequence number
        self.unsaved = 0.0  # seconds of work that the snapshot lacks
        self.chores, self.writing = threading.RLock(), threading.RLock()
        self.on_torn: Callable[[], None] = lambda: None  # once an entry has been cut short
        self._tail: list[Entry] | None = None  # what an engine that is being built has yet to see

    def check_open(self) -> None:
        if self.closed:
            raise StoreError("this recommender's data folder is closed: open it again to change it")

    def check(self) -> None:
        self.check_open()
        self.engine.check()

    def opened(self) -> Folder:
        self.check_open()
        if not self.folder:
            raise InputError("this recommender has no data folder: `save` writes it to a file")
        return self.folder

    def take(self, entries: list[Entry]) -> None:
        """Apply entries that the log already has."""
        started = time.thread_time()  # not the time spent waiting for readers: a restart has none
        self.engine.apply(entries)
        self.unsaved += max(time.thread_time() - started, _LEAST_SECONDS)
        if self._tail is not None:
            self._tail += entries

    def take_over(self, engine: Engine, basis: Basis, saved: int, *, started: float) -> None:
        """Go on with an engine whose recovery `started` at that time of the monotonic clock."""
        self.engine, self.basis, self.saved = engine, basis, saved
        replayed = time.monotonic() - started if saved else inf
        self.unsaved, self.outdated = replayed if engine.sequence > saved else 0.0, False

    def swap(
        self,
        engine: Engine,
        folder: Folder | None = None,
        edition: str = "",
        over: Basis | None = None,
        keep_after: int | None = None,
    ) -> None:
        """Adopting the draft is the one step that decides which edition a restart finds."""
        with self.engine.or_torn(unless=StoreError):
            if folder:
                draft = Basis(edition, engine.graph.nodes.secret, engine.settings.to_json())
                self.basis, self.outdated = folder.log.adopt(draft, over, keep_after), False
                self.saved = 0
            self.engine, self.unsaved = engine, inf
        if folder:
            folder.drop_snapshot()

    @contextmanager
    def recording(self) -> Iterator[list[Entry]]:
        """Yield a list that gathers the entries taken from now on, for `caught_up`."""
        self._tail = []
        try:
            yield self._tail
        finally:
            with self.writing:
                self._tail = None

    @contextmanager
    def caught_up(self, engine: Engine, tail: list[Entry]) -> Iterator[None]:
        """Within it, writers wait, and the new engine has seen all that the current one has."""
        before = inf  # if it is not gaining on the writers, they wait however much is left
        while STEP_ROWS < (behind := sum(entry.rows for entry in tail[:])) < 0.9 * before:
            _drain(tail, engine)
            before = behind
        with self.writing:
            self.engine.check()  # or the log might hold an entry that the tail lacks
            _drain(tail, engine)
            self._tail = None
            yield


def _drain(tail: list[Entry], engine: Engine) -> None:
    """Apply and remove the entries that are there now. A writer may append more meanwhile."""
    if entries := tail[:]:
        del tail[: len(entries)]
        engine.apply(entries)
