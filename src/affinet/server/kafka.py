"""Consumes Kafka topics through the server's writer.

The log holds each partition's offset, and moves it in the transaction that stores the rows, only if it stands
where this consumer found it. The group just deals out partitions: its own offsets follow, for monitoring.
"""

import hashlib
import logging
import re
import socket
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from prometheus_client import Counter, Gauge

from affinet.base.errors import InputError
from affinet.base.extras import needing
from affinet.base.files import failing_as
from affinet.server.logs import log, logger
from affinet.server.messages import Haul
from affinet.server.service import Service
from affinet.store.folder import Folder
from affinet.store.log import OvertakenError

T = TypeVar("T")
_RETRY_SECONDS, _WAIT_SECONDS = 0.5, 0.1
_DEFAULTS = {
    "client.id": "affinet",
    "log_level": "4",  # warnings
    "session.timeout.ms": "10000",  # for so long, a killed server keeps its partitions
    "topic.metadata.refresh.interval.ms": "10000",  # new topics and partitions show by then
}
_FIXED = {
    "auto.offset.reset": "earliest",
    "enable.auto.commit": "false",
    "enable.partition.eof": "false",
    "group.protocol": "classic",
    "partition.assignment.strategy": "roundrobin",  # every rebalance then starts each partition anew
}


class _Repeats(logging.Filter):
    """Lets a complaint through once a minute. An unreachable broker would cause twenty a second."""

    def __init__(self) -> None:
        self._minute, self._said = 0.0, set[str]()

    def filter(self, record: logging.LogRecord) -> bool:
        if (minute := time.monotonic() // 60) != self._minute:
            self._minute, self._said = minute, set()
        gist = re.sub(r"\d+ ?ms|, \d+ identical error\(s\) suppressed", "", record.getMessage())
        new = gist not in self._said
        self._said.add(gist)
        return new


_driver_log = logging.getLogger("affinet.kafka")
_driver_log.addFilter(_Repeats())


@dataclass(frozen=True)
class Kafka:
    """What to consume. `options` are librdkafka's, such as those for TLS and SASL."""

    brokers: str
    topics: Sequence[str]
    group: str | None = None
    options: Mapping[str, str] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if not self.brokers or isinstance(self.topics, str) or not self.topics or not all(self.topics):
            raise InputError("Kafka needs brokers, and a list of one topic or more")
        if fixed := self.options.keys() & {*_FIXED, "bootstrap.servers", "group.id"}:
            raise InputError(f"the Kafka setting {min(fixed)} is affinet's own: leave it out")
        try:  # with no brokers, it checks the settings and calls nobody
            self.consumer("check", {"bootstrap.servers": "", "log_level": "0"}).close()
        except _driver().KafkaException as error:
            raise InputError(f"Kafka settings: {error.args[0].str()}") from None

    def consumer(self, default_group: str, changes: Mapping[str, str]) -> Any:
        ours = {"bootstrap.servers": self.brokers, "group.id": self.group or default_group}
        settings = {**_DEFAULTS, **self.options, **_FIXED, **ours, **changes}
        return _driver().Consumer(settings, logger=_driver_log)


def read_options(path: Path) -> dict[str, str]:
    """A file of NAME=VALUE lines. No error quotes one, since it may hold a password."""
    with failing_as(InputError, f"cannot read {path}"):
        lines = path.read_text("utf-8-sig", "replace").splitlines()
    options = {}
    for number, line in enumerate(map(str.strip, lines), 1):
        if line and not line.startswith("#"):
            name, sign, value = map(str.strip, line.partition("="))
            if not sign or len(name.split()) != 1 or ":" in name:
                raise InputError(f"{path} line {number} must be NAME=VALUE")
            options[name] = value
    return options


class _Stopped(Exception):
    pass


class Consumer:
    """It runs on a thread of its own until it is closed."""

    def __init__(self, kafka: Kafka, service: Service) -> None:
        self._kafka, self._service = kafka, service
        folder = service.keeper.current.opened()
        self._log, self._group = folder.log, _default_group(folder)
        self._haul = Haul(service.limits.body_bytes)
        self._cluster, self._cursors = "", dict[str, int]()  # as this consumer last saw them in the log
        ours: dict[str, Any] = {"namespace": "affinet_kafka", "registry": service.metrics.registry}
        messages = Counter("messages", "Messages consumed.", ["outcome"], **ours)
        self._taken, self._set_aside = messages.labels("taken"), messages.labels("set_aside")
        self._paused = Gauge("paused", "1 while the log refuses writes.", **ours)
        self._partitions = Gauge("partitions", "Partitions that this server consumes.", **ours)
        self._stop, self._thread = threading.Event(), threading.Thread(target=self._run, name="affinet-kafka")
        self._thread.start()

    def close(self) -> None:
        """What has not been written is read again at the next start."""
        self._stop.set()
        self._thread.join()

    def _run(self) -> None:
        """After any trouble, it joins the group anew, and so starts from the log's offsets."""
        while not self._stop.is_set():
            try:
                with closing(self._kafka.consumer(self._group, {})) as consumer:
                    topics = list(self._kafka.topics)
                    consumer.subscribe(topics, on_assign=self._assigned, on_revoke=self._revoked)
                    while not self._stop.is_set():
                        self._gather(consumer)
                        self._write(consumer)
            except _Stopped:
                return
            except (OvertakenError, _driver().KafkaException) as error:
                log("kafka restarts", logging.WARNING, error=str(error))
            except Exception:
                logger.exception("kafka restarts")
            self._revoked()
            self._stop.wait(_RETRY_SECONDS)

    def _assigned(self, consumer: Any, partitions: list[Any]) -> None:
        self._revoked()
        if partitions:  # another cluster's offsets would mean nothing
            self._cluster = consumer.list_topics(partitions[0].topic, timeout=10).cluster_id or ""
            self._cursors = self._persist(self._log.cursors)
        for one in partitions:
            one.offset = self._cursors.get(self._cursor(one.topic, one.partition), _driver().OFFSET_BEGINNING)
        consumer.assign(partitions)
        self._partitions.set(len(partitions))
        log("kafka assigned", group=self._kafka.group or self._group, partitions=len(partitions))

    def _revoked(self, *_: object) -> None:
        self._haul = Haul(self._service.limits.body_bytes)
        self._partitions.set(0)

    def _gather(self, consumer: Any) -> None:
        """Wait a little for a message, and take those that are ready behind it."""
        seconds = _WAIT_SECONDS
        while not self._haul.full and (message := consumer.poll(seconds)) is not None:
            if not (error := message.error()):
                self._haul.add(message)
            elif error.fatal():
                raise _driver().KafkaException(error)
            else:
                _driver_log.warning("%s", error.str())
                return
            seconds = 0

    def _write(self, consumer: Any) -> None:
        if not (haul := self._haul).ends:
            return
        ends = {self._cursor(*partition): end for partition, end in haul.ends.items()}
        moves = {name: (self._cursors.get(name), end) for name, end in ends.items()}
        self._persist(partial(self._service.consume, haul.joined(), moves, haul.rejects))
        self._haul, self._cursors = Haul(haul.body_bytes), self._cursors | ends
        self._taken.inc(len(haul.batches))
        self._set_aside.inc(len(haul.rejects))
        for one in haul.rejects:
            log("set aside", logging.WARNING, topic=one.topic, partition=one.partition, offset=one.offset)
        consumer.commit(offsets=[_driver().TopicPartition(*place, end) for place, end in haul.ends.items()])

    def _persist(self, work: Callable[[], T]) -> T:
        """Wait out a full disk, or a database that is down. The cursors keep a retry from counting twice."""
        paused = False
        try:
            while True:
                try:
                    return work()
                except OvertakenError:
                    raise
                except InputError as error:
                    if not paused:
                        log("kafka paused", logging.ERROR, error=str(error))
                    self._paused.set(paused := True)
                if self._stop.wait(_RETRY_SECONDS):
                    raise _Stopped
        finally:
            self._paused.set(0)

    def _cursor(self, topic: str, partition: int) -> str:
        return f"kafka/{self._cluster}/{topic}/{partition}"


def _default_group(folder: Folder) -> str:
    """Replicas share one. Copies of a folder must not, or each would get only some partitions."""
    place = "" if folder.log.shared else f"{socket.gethostname()}:{folder.path}"
    return f"affinet-{hashlib.sha256(ascii((folder.log.identity, place)).encode()).hexdigest()[:16]}"


def _driver() -> Any:
    return needing("kafka", "consuming from Kafka", "confluent_kafka")
