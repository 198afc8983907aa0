"""How much a request may bring, and how much work may wait. docs/serving.md lists the same figures."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from starlette.exceptions import HTTPException

MAX_ROWS = 50_000  # in one table of one request
MAX_N = 1_000
MAX_FILTER = 100_000  # ids in one filter
MAX_LOOKUPS = 1_000  # users or items that one request asks about
MAX_RESULTS = 100_000  # users times `n`, and rows of a history
MAX_FILTERED = 5_000_000  # users times the ids in their filters
MAX_ANSWER_BYTES = 32 << 20  # of items that are looked up
MAX_PIPELINED = 128  # requests that one connection sends ahead of their answers
MAX_HEAD_BYTES = 65_535  # the address and headers


@dataclass(frozen=True)
class Limits:
    body_bytes: int = 16 << 20
    held_bytes: int = 64 << 20  # of unanswered requests' bodies: so much for writes, and as much for reads
    waiting_writes: int = 256
    waiting_reads: int = 512
    connections: int = 900  # leaves the data folder some of the usual 1,024 file descriptors
    head_seconds: float = 10
    body_seconds: float = 30  # to send a body, or to take an answer
    idle_seconds: int = 75  # longer than the usual proxy's 60, so that the proxy is the one to close
    drain_seconds: int = 20


class Allowance:
    """So much of something, which requests take and give back. For the event loop's thread only."""

    def __init__(self, limit: int, status: int, complaint: str) -> None:
        self.taken = 0
        self._limit, self._status, self._complaint = limit, status, complaint

    @contextmanager
    def share(self, at_first: int = 0) -> Iterator[Callable[[int], None]]:
        """Yield a function that takes more, or refuses the request."""
        mine = 0

        def take(amount: int) -> None:
            nonlocal mine
            if self.taken + amount > self._limit:
                raise busy(self._complaint, self._status)
            self.taken += amount
            mine += amount

        try:
            take(at_first)
            yield take
        finally:
            self.taken -= mine


def busy(complaint: str, status: int = 503) -> HTTPException:
    return HTTPException(status, f"{complaint}: try again shortly", {"Retry-After": "1"})
