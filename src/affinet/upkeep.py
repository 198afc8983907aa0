"""When an open data folder takes snapshots and compacts itself."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Annotated

from msgspec import Meta

from affinet.engine import Engine

_LONGEST_SLEEP = 600  # seconds: a timer stands still while its machine is suspended


@dataclass(frozen=True)
class Upkeep:
    """Times are in seconds."""

    snapshot_after: Annotated[float, Meta(ge=0)] = 10.0  # of work that a restart would have to do again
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


class Alarm:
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
