"""An entry of the log, and the named byte strings that stand for it in any database."""

import json
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Self

import msgspec
import pyarrow as pa

from affinet.events import TABLES, Batch
from affinet.graph.image import Image

_HEADER, _IMAGE, REJECTS = "header", "image", "rejects"


class Reject(msgspec.Struct, frozen=True):
    """A message that was set aside. Its cause and body may name anybody, so a compaction drops them."""

    topic: str
    partition: int
    offset: int
    time: datetime
    cause: str | None = None
    body: bytes | None = None

    def redacted(self) -> "Reject":
        return Reject(self.topic, self.partition, self.offset, self.time)


def read_rejects(data: bytes | bytearray) -> tuple[Reject, ...]:
    return msgspec.msgpack.decode(data, type=tuple[Reject, ...])


@dataclass(frozen=True)
class Entry:
    """Batches that were written together, or an image that stands for every entry up to `sequence`."""

    sequence: int
    batches: tuple[Batch, ...] = ()
    history: bool = False  # it came through `fit`
    learn: bool = True
    image: Image | None = None
    written: float = field(default_factory=time.time)  # by the wall clock, in seconds
    rejects: tuple[Reject, ...] = ()

    @property
    def rows(self) -> int:
        return sum(batch.rows for batch in self.batches)

    def parts(self) -> Iterator[tuple[str, memoryview]]:
        """A JSON header, and an Arrow stream for each table."""
        header = {"history": self.history, "learn": self.learn, "written": self.written}
        yield _HEADER, memoryview(json.dumps(header).encode())
        if self.rejects:
            yield REJECTS, memoryview(msgspec.msgpack.encode(self.rejects))
        for name, table in (self.image or {}).items():
            yield f"{_IMAGE}/{name}", _stream(table)
        for number, batch in enumerate(self.batches):
            for name in TABLES:
                if (table := getattr(batch, name)) is not None:
                    yield f"{number}/{name}", _stream(table)

    @classmethod
    def of_parts(cls, sequence: int, parts: Mapping[str, bytearray]) -> Self:
        groups: dict[str, dict[str, pa.RecordBatch]] = {}
        for path, data in parts.items():
            if path not in (_HEADER, REJECTS):
                group, name = path.split("/")
                table = groups.setdefault(group, {})[name] = pa.ipc.open_stream(data).read_next_batch()
                table.validate(full=True)  # kernels check no bounds
        image = groups.pop(_IMAGE, None)
        batches = tuple(Batch(**tables) for tables in groups.values())
        rejects = read_rejects(parts[REJECTS]) if REJECTS in parts else ()
        return cls(sequence, batches, image=image, rejects=rejects, **json.loads(parts[_HEADER]))


def _stream(table: pa.RecordBatch) -> memoryview:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write_batch(table)
    return memoryview(sink.getvalue())
