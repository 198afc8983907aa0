"""Logs as JSON lines on stderr. They hold routes, never headers, query strings or bodies."""

import json
import logging
import queue
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from logging.handlers import QueueHandler, QueueListener
from typing import Any

logger = logging.getLogger("affinet.server")
_BACKLOG = 10_000


def log(message: str, level: int = logging.INFO, **fields: Any) -> None:
    logger.log(level, message, extra={"fields": fields})


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


class _Dropping(QueueHandler):
    """If stderr is slow, lines are lost, and no request waits."""

    def __init__(self) -> None:
        self._lines: queue.SimpleQueue[logging.LogRecord] = queue.SimpleQueue()
        super().__init__(self._lines)
        self.setFormatter(_Json())

    def enqueue(self, record: logging.LogRecord) -> None:
        if self._lines.qsize() < _BACKLOG:
            self._lines.put(record)


@contextmanager
def json_logs() -> Iterator[None]:
    """Take over the loggers of the library and of what it serves with."""
    handler = _Dropping()
    listener = QueueListener(handler.queue, logging.StreamHandler())
    with ExitStack() as undo:
        listener.start()
        undo.callback(listener.stop)
        for name in ("affinet", "uvicorn", "asyncio", "psycopg"):
            taken = logging.getLogger(name)
            undo.callback(setattr, taken, "handlers", taken.handlers)
            undo.callback(taken.setLevel, taken.level)
            taken.handlers = [handler]
            taken.setLevel(logging.INFO if name == "affinet" else logging.ERROR)
        yield
