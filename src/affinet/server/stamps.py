"""Dates rows by the wall clock: those with no date, and events that claim to be later."""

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
        given = {name: rows for name in TABLES if (rows := getattr(batch, name)) is not None}
        tables = {name: _stamped(rows, now, scheduling=name == "items") for name, rows in given.items()}
        if batch.actions is not None:
            # A dated deletion spares later events, such as those from a replica whose clock runs ahead.
            # So an undated one stays, to remove everything, and its stamped twin dates the tombstone.
            actions = _with_times(batch.actions)
            undated = pc.and_(pc.is_in(actions["action"], _DELETIONS), actions["timestamp"].is_null())
            tables["actions"] = pa.concat_batches([tables["actions"], actions.filter(undated)])
        return replace(batch, **tables)


def _with_times(rows: pa.RecordBatch) -> pa.RecordBatch:
    if "timestamp" in rows.schema.names:
        return rows
    return rows.append_column("timestamp", pa.nulls(len(rows), pa.int64()))


def _stamped(rows: pa.RecordBatch, now: pa.Scalar, scheduling: bool) -> pa.RecordBatch:
    """An event from the future would move the clock, and outrank all that really comes after it."""
    rows = _with_times(rows)
    times = rows["timestamp"].fill_null(now) if scheduling else pc.min_element_wise(rows["timestamp"], now)
    return rows.set_column(rows.schema.get_field_index("timestamp"), "timestamp", times)
