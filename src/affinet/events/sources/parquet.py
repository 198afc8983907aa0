"""Parquet, a row group and a column at a time."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from affinet.events.arrow import compute
from affinet.events.source import Source, numbered
from affinet.events.sources.streams import check_expansion

# Sorted or constant columns honestly take almost no room.
_FREE_BYTES = 1 << 30


def from_parquet(name: str, data: pa.NativeFile) -> Iterator[Source]:
    metadata, size = pyarrow.parquet.read_metadata(data), data.size()
    # Strings stay coded until their true size is known: one long value may stand in every row.
    leaves = [metadata.schema.column(index) for index in range(metadata.num_columns)]
    strings = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"]
    file = pyarrow.parquet.ParquetFile(data, metadata=metadata, read_dictionary=strings)
    headers, first, total = file.schema_arrow.names, 1, 8 * metadata.num_rows
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    check_expansion(name, size, total + sum(group.total_byte_size for group in groups), _FREE_BYTES)

    def cells(index: int, position: int) -> pa.ChunkedArray:
        nonlocal total
        column = file.read_row_group(index, [headers[position]], use_threads=False).column(0)
        column.validate(full=True)  # Parquet's reader does not check that strings are UTF-8.
        total += sum(map(_decoded_bytes, column.chunks))
        check_expansion(name, size, total, _FREE_BYTES)
        return column

    if not groups:
        yield Source(name, headers, 0, partial(cells, 0))
    for index, group in enumerate(groups):
        rows = range(first, first + group.num_rows)
        yield Source(name, headers, len(rows), partial(cells, index), numbered("row", rows))
        first = rows.stop


def _decoded_bytes(column: Any) -> int:
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        return _decoded_bytes(column.values)
    if not pa.types.is_dictionary(column.type):
        return 0
    sizes = compute().binary_length(column.dictionary).take(column.indices)
    return compute().sum(sizes).as_py() or 0
