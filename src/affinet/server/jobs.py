"""Long chores that a request starts and does not wait for."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from affinet.base.errors import InputError
from affinet.server.logs import log, logger
from affinet.server.shapes import Job


class Jobs:
    """They run one at a time. One that is asked for while it runs goes once more, to cover the newer rows."""

    def __init__(self, **chores: Callable[[], None]) -> None:
        self.states = {name: Job() for name in chores}
        self._chores, self._queued, self._lock = chores, set[str](), threading.Lock()
        self._thread = ThreadPoolExecutor(1, "affinet-jobs")

    def start(self, name: str) -> Job:
        with self._lock:
            if self.states[name].state != "running":
                self.states[name] = Job("running", datetime.now(UTC))
            if name not in self._queued:
                self._queued.add(name)
                self._thread.submit(self._do, name)
            return self.states[name]

    def close(self) -> None:
        """Wait for the one under way, and drop the rest."""
        self._thread.shutdown(cancel_futures=True)

    def _do(self, name: str) -> None:
        with self._lock:
            self._queued.remove(name)
        error = None
        try:
            self._chores[name]()
        except InputError as failure:
            error = str(failure)
        except Exception:
            logger.exception("%s failed", name)
            error = "an internal error: see the server's log"
        ended = Job("failed" if error else "done", self.states[name].started, datetime.now(UTC), error)
        log("job", logging.ERROR if error else logging.INFO, job=name, state=ended.state, error=error)
        with self._lock:
            if name not in self._queued:
                self.states[name] = ended
