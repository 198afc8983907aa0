"""Counts for Prometheus, and the rates of the last few seconds."""

import threading
from collections import deque
from collections.abc import Mapping
from time import monotonic
from typing import Any

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from affinet.server.shapes import Rates

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)
_RECENT_SECONDS = 5
_HELD = ("users", "items", "interactions", "follows")


class _Recent:
    def __init__(self) -> None:
        self._values: deque[tuple[float, float]] = deque()
        self._lock = threading.Lock()  # Kafka's thread counts too

    def add(self, value: float) -> None:
        with self._lock:
            self._values.append((monotonic(), value))
            self._forget()

    def values(self) -> list[float]:
        with self._lock:
            self._forget()
            return [value for _, value in self._values]

    def _forget(self) -> None:
        oldest = monotonic() - _RECENT_SECONDS
        while self._values and self._values[0][0] < oldest:
            self._values.popleft()


class Metrics:
    """No label takes its value from a request's own text, so the number of series is bounded."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        ours: dict[str, Any] = {"namespace": "affinet", "registry": self.registry}
        self._requests = Counter("requests", "Requests answered.", ["method", "route", "status"], **ours)
        self._seconds = Histogram("request_seconds", "Time to answer.", ["route"], buckets=_BUCKETS, **ours)
        self._events = Counter("events", "Rows acknowledged.", ["table"], **ours)
        self._lists = Counter("recommendations", "Lists recommended.", **ours)
        self._held = Gauge("graph_size", "What the graph holds.", ["of"], **ours)
        self.waiting = Gauge("waiting_requests", "Requests queued or being worked on.", ["queue"], **ours)
        self.cut_off = Gauge("log_cut_off", "1 while this replica cannot follow the shared log.", **ours)
        self._recent_events, self._recent_lists, self._recent_seconds = _Recent(), _Recent(), _Recent()

    def answered(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests.labels(method, route, status).inc()
        self._seconds.labels(route).observe(seconds)
        if status == 200 and route.startswith("/v1/recommend/"):
            self._recent_seconds.add(seconds)

    def acknowledged(self, table: str, rows: int) -> None:
        self._events.labels(table).inc(rows)
        self._recent_events.add(rows)

    def recommended(self, lists: int) -> None:
        self._lists.inc(lists)
        self._recent_lists.add(lists)

    def counted(self, info: Mapping[str, Any]) -> None:
        for name in _HELD:
            self._held.labels(name).set(info[name])

    def rates(self) -> Rates:
        seconds = self._recent_seconds.values()
        p50, p99 = (np.percentile(seconds, [50, 99]) * 1e3).round(2).tolist() if seconds else (None, None)
        events, lists = (sum(recent.values()) for recent in (self._recent_events, self._recent_lists))
        return Rates(events / _RECENT_SECONDS, lists / _RECENT_SECONDS, p50, p99)
