"""A recommender behind queues, so that the event loop never waits for it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, ParamSpec, TypeVar

from affinet.base.work import available_threads
from affinet.events import TABLES, Batch, read_batch
from affinet.recommender import Recommender, keeper_of
from affinet.requests import LIVE
from affinet.server.dashboard.atlas import Atlas
from affinet.server.jobs import Jobs
from affinet.server.limits import Allowance, Limits
from affinet.server.metrics import Metrics
from affinet.server.shapes import Accepted
from affinet.server.writer import Writer
from affinet.store.entries import Reject
from affinet.store.log import Moves

P = ParamSpec("P")
T = TypeVar("T")
_READERS = 4  # more would only queue for the GIL


class Lane:
    """Threads with a bounded queue."""

    def __init__(self, name: str, places: int, threads: int = 1) -> None:
        self.places = Allowance(places, 503, "too many requests are waiting")
        self._threads = ThreadPoolExecutor(threads, f"affinet-{name}", partial(LIVE.set, True))

    async def run(self, work: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
        with self.places.share(1):
            job = partial(work, *arguments, **options)
            return await asyncio.get_running_loop().run_in_executor(self._threads, job)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)


class Service:
    """`on_broken` is called if a failed update leaves the recommender unusable."""

    def __init__(
        self, recommender: Recommender, limits: Limits, metrics: Metrics, on_broken: Callable[[], None]
    ) -> None:
        self.recommender, self.limits, self.metrics = recommender, limits, metrics
        self.keeper, self.atlas = keeper_of(recommender), Atlas(recommender)
        self.reads = Lane("reader", limits.waiting_reads, min(_READERS, available_threads()))
        self.slow_reads = Lane("slow-reader", limits.waiting_reads)
        self.log_reads = Lane("log-reader", limits.waiting_reads)  # they can take minutes
        self.drawings = Lane("drawer", limits.waiting_reads)  # who waits gets the map that is being drawn
        self.read_bytes = Allowance(limits.held_bytes, 503, "too many requests are waiting")
        self.write_bytes = Allowance(limits.held_bytes, 429, "too many writes are waiting")
        self.jobs = Jobs(retrain=recommender.retrain, compact=recommender.compact)
        self._writes = Allowance(limits.waiting_writes, 429, "too many writes are waiting")
        self._checks = Lane("checker", limits.waiting_writes)
        self._writer = Writer(recommender.apply)
        metrics.waiting.labels("reads").set_function(lambda: self.reads.places.taken)
        metrics.waiting.labels("writes").set_function(lambda: self._writes.taken)
        metrics.cut_off.set_function(lambda: self.keeper.follower.failing)
        self.keeper.current.on_torn = on_broken

    async def write(self, tables: Callable[[], dict[str, Any]], learn: bool = True) -> Accepted:
        """`tables` decodes the rows. That and their check happen off the event loop."""
        with self._writes.share(1):
            batch = await self._checks.run(lambda: read_batch(**tables()))
            if batch.rows:
                await asyncio.wrap_future(self._writer.submit(batch, learn))
        self._count(batch)
        return Accepted(batch.rows)

    def consume(self, batches: list[Batch], moves: Moves, rejects: list[Reject]) -> None:
        """Write what another thread has read from outside, together with how far it has read."""
        self._writer.alone(batches, partial(self.keeper.apply, learn=True, moves=moves, rejects=rejects))
        for batch in batches:
            self._count(batch)

    def close(self) -> None:
        lanes = self.reads, self.slow_reads, self.log_reads, self.drawings, self._checks
        for part in (*lanes, self._writer, self.jobs):
            part.close()

    def _count(self, batch: Batch) -> None:
        for name in TABLES:
            if (rows := getattr(batch, name)) is not None:
                self.metrics.acknowledged(name, len(rows))
