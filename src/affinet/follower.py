"""How a replica takes in what the others write to the shared log."""

import logging
import threading
import time
from contextlib import suppress
from math import inf

from affinet.base.errors import InputError
from affinet.current import Current
from affinet.recovery import Recovered, recover
from affinet.store.log import BehindError, Log
from affinet.upkeep import Steward

logger = logging.getLogger("affinet")

_POLL_SECONDS, _RETRY_SECONDS = 0.025, 0.25


class Follower:
    """Its thread catches up again and again, and says when that begins to fail and when it works again."""

    def __init__(self, current: Current, steward: Steward) -> None:
        self.failing = False
        self._current, self._steward, self._stop = current, steward, threading.Event()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        if not self._thread:
            self._thread = threading.Thread(target=self._run, name="affinet-follower", daemon=True)
            self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        if self._thread:
            self._thread.join()

    def catch_up(self) -> None:
        """With the current engine, as long as the log has all that it lacks."""
        try:
            self._follow()
        except BehindError:
            self.rejoin()

    def rejoin(self) -> None:
        """Catch up, with a new engine if the log has another basis. The old one serves meanwhile."""
        current = self._current
        with current.chores:
            while (folder := current.folder) and folder.log.shared:
                with suppress(BehindError):
                    self._follow()
                    if not current.outdated:
                        return
                folder.drop_snapshot()
                started, found = time.monotonic(), recover(folder, current.engine.threads)
                with suppress(BehindError):
                    _advance(found, folder.log)
                    with current.writing:  # so that no answer goes back in time
                        _advance(found, folder.log)
                        current.take_over(*found, started=started)
                self._steward.unswept = True  # in case the other was killed before it had swept
                self._steward.plan()

    def _follow(self) -> None:
        """Take in all that other replicas had written when it was called."""
        current, goal = self._current, inf
        while current.engine.sequence < goal:
            with current.writing:
                current.engine.check()
                head, entries = current.opened().log.since(current.basis, current.engine.sequence)
                goal = min(goal, head.last)
                if head.basis != current.basis and not current.outdated:
                    current.outdated = True
                    self._steward.hurry()
                if entries:
                    current.take(entries)
                    self._steward.plan()

    def _run(self) -> None:
        while not self._stop.wait(_RETRY_SECONDS if self.failing else _POLL_SECONDS):
            if self._current.engine.torn:
                self._current.on_torn()
                return
            try:
                self.catch_up()
                if self.failing:
                    self._steward.hurry()  # chores that failed with the database need not wait
                    logger.info("Following the log again")
                self.failing = False
            except Exception as error:
                if not self.failing:
                    trace = not isinstance(error, InputError)
                    logger.warning("Cannot follow the log, and will keep trying: %s", error, exc_info=trace)
                self.failing = True


def _advance(found: Recovered, log: Log) -> None:
    """Bring an engine that nobody reads yet up to the log's present end."""
    engine, goal = found.engine, log.last
    while engine.sequence < goal and (entries := log.since(found.basis, engine.sequence)[1]):
        engine.apply(entries)
