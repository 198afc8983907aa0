"""Dates undated rows by the wall clock."""

import time
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from affinet.events import TABLES, Action, Batch

_DELETIONS = pa.array([Action.DELETE_ITEM.value, Action.DELETE_USER.value], pa.int8())


class Stamper:
    """Each batch's stamp is later than the last, even if the wall clock steps back."""

    def __init__(self) -> None:
        self._last = 0

    def stamp(self, batch: Batch) -> Batch:
        self._last = max(self._last + 1, time.time_ns() // 1000)
        now = pa.scalar(self._last, pa.int64())
        tables = {name: _stamped(rows, now) for name in TABLES if (rows := getattr(batch, name)) is not None}
        if batch.actions is not None:
            # A dated deletion spares later events, such as those from a client whose clock runs ahead.
            # So an undated one stays, to remove everything, and its stamped twin dates the tombstone.
            actions = _with_times(batch.actions)
            undated = pc.and_(pc.is_in(actions["action"], _DELETIONS), actions["timestamp"].is_null())
            tables["actions"] = pa.concat_batches([tables["actions"], actions.filter(undated)])
        return replace(batch, **tables)


def _with_times(rows: pa.RecordBatch) -> pa.RecordBatch:
    if "timestamp" in rows.schema.names:
        return rows
    return rows.append_column("timestamp", pa.nulls(len(rows), pa.int64()))


def _stamped(rows: pa.RecordBatch, now: pa.Scalar) -> pa.RecordBatch:
    rows = _with_times(rows)
    if not (times := rows["timestamp"]).null_count:
        return rows
    return rows.set_column(rows.schema.get_field_index("timestamp"), "timestamp", times.fill_null(now))
