"""Memory as it was at one moment, at the cost of only the pages that change afterwards."""

import errno
import gc
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Self

import numpy as np

from affinet.base.arrays import Array

_STEP_BYTES = 1 << 20


class Frozen:
    """A forked process shares the pages, and sends the bytes back through a pipe as they are read.

    It takes no lock, keeps no other file open, and ends when the pipe closes, also if this process dies.
    """

    def __init__(self, arrays: Sequence[Array]) -> None:
        reading, writing = os.pipe()
        if sys.platform == "linux":
            import fcntl

            with suppress(OSError):  # the default size makes the two processes take turns 16 times as often
                fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, _STEP_BYTES)
        self._pipe = os.fdopen(reading, "rb")
        with os.fdopen(writing, "wb") as pipe, warnings.catch_warnings(action="ignore"):  # of threads
            self._child = os.fork()
            if not self._child:
                try:
                    gc.disable()
                    signal.set_wakeup_fd(-1)
                    for number in (signal.SIGINT, signal.SIGTERM):  # the parent may still want the bytes
                        signal.signal(number, signal.SIG_IGN)
                    os.closerange(0, writing)
                    os.closerange(writing + 1, os.sysconf("SC_OPEN_MAX"))
                    for array in arrays:
                        pipe.write(array.data)
                    pipe.flush()
                finally:
                    os._exit(0)

    def read(self, size: int) -> Iterator[Array]:
        """The next bytes, piece by piece."""
        while size:
            if not (piece := self._pipe.read(min(size, _STEP_BYTES))):
                raise OSError(errno.EPIPE, "the process that held the copy has ended")
            size -= len(piece)
            yield np.frombuffer(piece, np.uint8)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pipe.close()
        with suppress(ChildProcessError):  # a host program may reap children itself
            os.waitpid(self._child, 0)
