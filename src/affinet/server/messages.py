"""From Kafka's messages to checked batches, by the rules of a request's body."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

import msgspec
import pyarrow as pa
from starlette.exceptions import HTTPException

from affinet.base.errors import InputError
from affinet.events import TABLES, Batch, read_batch
from affinet.events.problems import show
from affinet.server.wire import from_body, tables_in
from affinet.store.entries import Reject

_KEPT_BYTES = 1 << 16  # of a bad message
_MOST = 1000  # messages or rows in one write, which readers wait for


@dataclass
class Haul:
    """Messages that will be written as one entry."""

    body_bytes: int  # the most in a message, and about the most in all
    batches: list[Batch] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    ends: dict[tuple[str, int], int] = field(default_factory=dict)  # the next offset of each partition
    size: int = 0
    rows: int = 0

    @property
    def full(self) -> bool:
        return (
            self.rows + len(self.rejects) >= _MOST
            or len(self.batches) >= _MOST
            or self.size >= self.body_bytes
        )

    def add(self, message: Any) -> None:
        """Each is checked by itself, so that none can change how another is read."""
        topic, partition, offset = message.topic(), message.partition(), message.offset()
        body = message.value() or b""
        try:
            self.batches.append(self._read(body, message.headers() or ()))
            self.rows += self.batches[-1].rows
        except MemoryError:
            raise
        except Exception as error:  # whatever it is, it would come again, and block the partition
            said = error.detail if isinstance(error, HTTPException) else str(error) or repr(error)
            cause = said.encode(errors="backslashreplace")[:_KEPT_BYTES].decode(errors="ignore")
            self.rejects.append(
                Reject(topic, partition, offset, datetime.now(UTC), cause, body[:_KEPT_BYTES])
            )
        self.ends[topic, partition] = offset + 1
        self.size += len(body)

    def joined(self) -> list[Batch]:
        """Runs of like interactions become one batch, which the graph takes far faster."""

        def kind(batch: Batch) -> object:
            rows = batch.interactions
            return rows.schema if rows is not None and len(rows) == batch.rows else object()

        runs = (list(run) for _, run in groupby(self.batches, kind))
        return [
            run[0] if len(run) == 1 else Batch(pa.concat_batches([one.interactions for one in run]))
            for run in runs
        ]

    def _read(self, body: bytes, headers: Any) -> Batch:
        if len(body) > self.body_bytes:
            raise InputError(f"the message is longer than {self.body_bytes:,} bytes: send it in parts")
        table = (dict(headers).get("table") or b"").decode(errors="replace")
        if table and table not in TABLES:
            raise InputError(f"there is no table {show(table)}: choose from {', '.join(TABLES)}")
        if body.lstrip().startswith(b"{"):
            if not table and from_body(body, dict[str, msgspec.Raw]).keys() & TABLES:
                return read_batch(**tables_in(body, ""))
            body = b"[%b]" % body
        return read_batch(**tables_in(body, table or "interactions"))
