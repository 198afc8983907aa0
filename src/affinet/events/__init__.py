"""Tables as callers have them, turned into validated columnar batches.

`batch.read_batch` is the way in. `sources` opens a frame or a file, `headers` says which of its columns is
which, and `loading` passes each column through its `rules`. All of them report to one `reading.Reading`.
"""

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
