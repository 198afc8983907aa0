"""Tables as callers have them, turned into validated columnar batches."""

from affinet.events.batch import Batch, read_batch
from affinet.events.ids import as_id, as_ids
from affinet.events.instants import DAY, SECOND, as_time
from affinet.events.schema import TABLES, Action
from affinet.events.table import Table, TableLike

__all__ = [
    "DAY",
    "SECOND",
    "TABLES",
    "Action",
    "Batch",
    "Table",
    "TableLike",
    "as_id",
    "as_ids",
    "as_time",
    "read_batch",
]
