"""A server's life: listen, replay, warm up, serve, drain and save."""

import gc
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from affinet.base.errors import StoreError
from affinet.recommender import Recommender
from affinet.server.app import application
from affinet.server.connections import answering, listen
from affinet.server.guard import Guard
from affinet.server.kafka import Consumer, Kafka
from affinet.server.keys import Keys
from affinet.server.limits import Limits
from affinet.server.logs import json_logs, log
from affinet.server.metrics import Metrics
from affinet.server.service import Service
from affinet.server.warmup import warm_up

_SWITCH_SECONDS = 0.001  # a reader regains the GIL after each kernel, and by default may wait 5 ms for it
_BROKEN = "an update failed part-way, so the server stopped: start it again, and it will replay the log"


@dataclass(frozen=True)
class Running:
    url: str
    keys: Keys
    recommender: Recommender
    stop: Callable[[], None]  # from any thread


class _Interrupted(BaseException):
    """A signal came before the server was ready."""


def serve(
    source: Recommender | str | PathLike[str],
    host: str = "127.0.0.1",
    port: int = 8000,
    *,
    on_ready: Callable[[Running], object] | None = None,
    keys: Keys | None = None,
    limits: Limits | None = None,
    access_log: bool = False,
    kafka: Kafka | None = None,
    **opening: Any,
) -> None:
    """Serve until SIGTERM, Ctrl-C or `Running.stop`. Port 0 takes a free one.

    A folder is opened with `Recommender.open(source, **opening)`, and closed at the end. A recommender is
    left open. Keys come from the environment by default; without one, a key is made.
    """
    keys, limits, metrics = keys or Keys.from_environment(), limits or Limits(), Metrics()
    guard, ready, ending = Guard(metrics, access_log), threading.Event(), SimpleQueue[str | None]()
    with suppress(_Interrupted), ExitStack() as outer, ExitStack() as inner:
        outer.enter_context(_signals(ready, lambda: ending.put(None)))
        listener = outer.enter_context(listen(host, port))
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        outer.enter_context(json_logs())
        # The inner stack unwinds first, so requests end before what they use is closed.
        inner.enter_context(answering(guard, listener, limits))
        folder = None
        if not isinstance(source, Recommender):
            folder = Path(source)
            source = outer.enter_context(Recommender.open(folder, **opening))
        keys = keys.completed(folder)
        log("warming up", url=url)
        warm_up(source)
        service = outer.enter_context(closing(Service(source, limits, metrics, lambda: ending.put(_BROKEN))))
        app = application(service)
        _tune_process()
        ready.set()
        if kafka:
            outer.enter_context(closing(Consumer(kafka, service)))
        guard.open(app, keys)
        log("ready", url=url, key_file=keys.file)
        if on_ready:
            on_ready(Running(url, keys, source, lambda: ending.put(None)))
        if failure := ending.get():
            raise StoreError(failure)
        log("stopping")


@contextmanager
def _signals(ready: threading.Event, stop: Callable[[], None]) -> Iterator[None]:
    """Before `ready`, the first signal cuts the start short. Later ones never disturb the ending."""

    def handle(*_: object) -> None:
        stop()
        if not ready.is_set():
            ready.set()
            raise _Interrupted

    with ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                undo.callback(signal.signal, number, signal.signal(number, handle))
        yield


def _tune_process() -> None:
    """Only where serving is what the process is for."""
    if threading.current_thread() is threading.main_thread():
        sys.setswitchinterval(_SWITCH_SECONDS)
        gc.collect()
        gc.freeze()  # a full collection would otherwise walk all of numba's objects, while requests wait
