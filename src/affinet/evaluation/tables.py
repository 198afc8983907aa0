"""What the protocols do to tables."""

import numpy as np
import pyarrow as pa

from affinet.base.arrays import Array, Mask, Times
from affinet.events import Action
from affinet.graph.times import UNDATED

Tables = dict[str, pa.RecordBatch]


def times_of(table: pa.RecordBatch) -> Times:
    if "timestamp" not in table.schema.names:
        return np.full(table.num_rows, UNDATED)
    return table["timestamp"].cast(pa.int64()).fill_null(UNDATED).to_numpy()


def undated(tables: Tables) -> Tables:
    """Actions keep their times, which order them."""
    return {
        name: table
        if name == "actions"
        else table.select([key for key in table.schema.names if key != "timestamp"])
        for name, table in tables.items()
    }


def codes(ids: pa.Array) -> Array:
    """A number for each distinct id."""
    return ids.dictionary_encode().indices.to_numpy()


def pair_keys(table: pa.RecordBatch, target: str, mutual: bool) -> Array:
    ends = codes(pa.concat_arrays([table["user_id"], table[target]])).astype(np.int64).reshape(2, -1)
    one, other = np.sort(ends, axis=0) if mutual else ends
    return one << 32 | other


def firsts(keys: Array) -> Mask:
    """Which rows are the first with their key. No key is negative."""
    first, order = np.zeros(len(keys), np.bool_), np.argsort(keys)  # a stable sort is several times slower
    first[np.minimum.reduceat(order, np.flatnonzero(np.diff(keys[order], prepend=-1)))] = True
    return first


def in_order(table: pa.RecordBatch, keys: Array) -> pa.RecordBatch:
    return table if (keys[1:] >= keys[:-1]).all() else table.take(np.argsort(keys, kind="stable"))


def for_callers(tables: Tables) -> Tables:
    """With times as times and actions by name, so that any model can read them."""
    names = pa.array([action.name.lower() for action in Action])
    changes = {"timestamp": lambda column: column.cast(pa.timestamp("us", "UTC")), "action": names.take}
    return {
        name: pa.record_batch(
            {key: changes[key](table[key]) if key in changes else table[key] for key in table.schema.names}
        )
        for name, table in tables.items()
    }
