"""Long work: spreading it over threads, and showing its progress."""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from time import monotonic

QUIET_SECONDS = 0.5  # work that ends sooner shows no bar
LOG_SECONDS = 30.0  # between lines, where no bar can be drawn

logger = logging.getLogger("affinet.progress")
logger.setLevel(logging.INFO)


class Readers:
    """Any number at once. They come in by a door, which a writer holds while it waits for them to leave."""

    def __init__(self) -> None:
        self._inside: set[object] = set()
        self._leaving = threading.Condition()

    @contextmanager
    def through(self, door: AbstractContextManager[object]) -> Iterator[None]:
        """It must not nest: a writer at the door would wait for the outer visit."""
        visit = object()
        try:
            with door:
                self._inside.add(visit)
            yield
        finally:
            with self._leaving:
                self._inside.discard(visit)
                self._leaving.notify_all()

    def wait(self) -> None:
        with self._leaving:
            self._leaving.wait_for(lambda: not self._inside)


def available_threads() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spread(work: Callable[[int], None], pieces: int, threads: int, label: str) -> None:
    """Call `work(piece)` for each piece, starting them in order. One thread means the caller's own."""
    waiting, stop = iter(range(pieces)), threading.Event()

    def drain(report: Callable[[int], None]) -> None:
        try:
            while not stop.is_set() and (piece := next(waiting, None)) is not None:
                work(piece)
                report(piece + 1)
        finally:
            stop.set()

    helpers = min(threads, pieces) - 1
    with progress(label, pieces) as report:
        if helpers <= 0:
            drain(report)
            return
        with ThreadPoolExecutor(helpers) as pool:
            running = [pool.submit(drain, lambda done: None) for _ in range(helpers)]
            drain(report)
            for helper in running:
                helper.result()


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the amount done, and shows the time remaining.

    That is a bar on a terminal or in a notebook, and elsewhere a line in the log now and then.
    """
    started = logged = monotonic()
    bar, first = None, (started, 0)  # the pace counts from a report, since kernels may compile before it

    def report(done: int) -> None:
        nonlocal bar, logged, first
        if bar is None:
            if done >= total or monotonic() - started < QUIET_SECONDS:
                return
            from rich.console import Console
            from rich.progress import Progress

            console = Console(stderr=True)
            hidden = not (console.is_terminal or console.is_jupyter)
            bar = Progress(console=console, transient=True, disable=hidden, redirect_stdout=False)
            bar.add_task(label, total=total)
            bar.start()
            first = (logged := monotonic()), done
        bar.update(bar.task_ids[0], completed=done)
        if bar.disable and first[1] < done < total and (now := monotonic()) - logged >= LOG_SECONDS:
            pace, logged = (now - first[0]) / (done - first[1]), now
            left = timedelta(seconds=round(pace * (total - done)))
            logger.info("%s: %d%% done, about %s left.", label, 100 * done // total, left)

    try:
        yield report
    finally:
        if bar is not None and not bar.disable:
            bar.stop()
