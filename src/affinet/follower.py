"""Taking in entries that an engine has yet to see, and the thread on which a replica does so."""

import logging
import threading
from collections.abc import Callable
from itertools import groupby

from affinet.base.errors import InputError
from affinet.engine import Engine
from affinet.store.entries import Entry
from affinet.store.log import Basis, Log

logger = logging.getLogger("affinet")

STEP_ROWS = 2000  # an engine catches up by so many at a time
_POLL_SECONDS, _RETRY_SECONDS = 0.025, 0.25


class Follower:
    """Calls `follow` again and again, and says when that begins to fail and when it works again.

    `follow` returns False once there is no point in going on.
    """

    def __init__(self, follow: Callable[[], bool]) -> None:
        self.failing = False
        self._follow, self._stop = follow, threading.Event()
        self._thread = threading.Thread(target=self._run, name="affinet-follower", daemon=True)

    def start(self) -> None:
        if not self._thread.ident:
            self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        if self._thread.ident:
            self._thread.join()

    def _run(self) -> None:
        while not self._stop.wait(_RETRY_SECONDS if self.failing else _POLL_SECONDS):
            try:
                if not self._follow():
                    return
            except Exception as error:
                if not self.failing:
                    trace = not isinstance(error, InputError)
                    logger.warning("Cannot follow the log, and will keep trying: %s", error, exc_info=trace)
                self.failing = True
            else:
                if self.failing:
                    logger.info("Following the log again")
                self.failing = False


def advance(engine: Engine, basis: Basis, log: Log) -> None:
    """Bring an engine that nobody reads yet up to the log's present end."""
    goal = log.last
    while engine.sequence < goal and (entries := log.since(basis, engine.sequence)[1]):
        engine.model.prepare()
        drain(entries, engine)


def drain(tail: list[Entry], engine: Engine) -> None:
    """Apply and remove the entries that are there now. A writer may append more meanwhile."""
    entries, rows, steps = tail[:], 0, []
    del tail[: len(entries)]
    for entry in entries:
        steps.append((rows // STEP_ROWS, entry.learn))
        rows += entry.rows
    for _, group in groupby(zip(steps, entries, strict=True), lambda pair: pair[0]):
        engine.apply_together([entry for _, entry in group])
