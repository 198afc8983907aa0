"""The one writer. Batches that arrive while it commits share the next commit."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from affinet.events import Batch
from affinet.server.stamps import Stamper

_GROUP_ROWS = 5_000  # readers wait while a group changes the graph


class _Write(NamedTuple):
    batch: Batch
    learn: bool
    done: Future[None]


class Writer:
    """Batches are checked before they come here, so one cannot spoil its group. Callers bound the queue."""

    def __init__(self, commit: Callable[[list[Batch], bool], object]) -> None:
        self._commit, self._stamper = commit, Stamper()
        self._waiting: deque[_Write] = deque()
        self._thread = ThreadPoolExecutor(1, "affinet-writer")

    def submit(self, batch: Batch, learn: bool) -> Future[None]:
        """The future ends once the batch is on disk and in the graph."""
        write = _Write(batch, learn, Future())
        write.done.set_running_or_notify_cancel()  # from here on, it cannot be withdrawn
        self._waiting.append(write)
        self._thread.submit(self._commit_group)
        return write.done

    def alone(self, batches: list[Batch], commit: Callable[[list[Batch]], None]) -> None:
        """Take a turn for a commit of another kind, whose failure spoils no group, and wait for it."""
        self._thread.submit(lambda: commit([*map(self._stamper.stamp, batches)])).result()

    def close(self) -> None:
        """Commit what still waits."""
        self._thread.shutdown()

    def _commit_group(self) -> None:
        if not (group := self._next_group()):
            return
        try:
            self._commit([self._stamper.stamp(write.batch) for write in group], group[0].learn)
        except Exception as error:
            for write in group:
                write.done.set_exception(error)
        else:
            for write in group:
                write.done.set_result(None)

    def _next_group(self) -> list[_Write]:
        group: list[_Write] = []
        rows = 0
        while self._waiting:
            rows += self._waiting[0].batch.rows
            if group and (rows > _GROUP_ROWS or self._waiting[0].learn != group[0].learn):
                break
            group.append(self._waiting.popleft())
        return group
