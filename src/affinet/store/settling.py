"""Moves arrays from a mapped snapshot into the process's own memory, once it is in steady use.

There they get huge pages, which speed up a request that reads all over a large graph.
"""

import threading
from contextlib import suppress

from affinet.base.arrays import Growing

PATIENCE = 16  # reads before it starts, so that a one-off command copies nothing


class Settling:
    def __init__(self) -> None:
        self.writing = threading.RLock()  # held by whoever changes an array. Readers never wait.
        self._arrays: list[Growing] = []
        self._reads = 0

    def expect(self, arrays: list[Growing]) -> None:
        self._arrays = sorted((one for one in arrays if one.unsettled), key=lambda one: one.array.nbytes)

    def note_read(self) -> None:
        self._reads += 1
        if self._arrays and self._reads == PATIENCE:
            threading.Thread(target=self._run, name="affinet-settling", daemon=True).start()

    def _run(self) -> None:
        """Largest first, since each is in memory twice while it moves."""
        while self._arrays:
            with suppress(MemoryError):
                self._arrays.pop().settle(self.writing)
