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
    file, first = _File(name, data), 1
    if not file.groups:
        yield Source(name, file.headers, 0, partial(file.cells, 0))
    for index, group in enumerate(file.groups):
        rows = range(first, first + group.num_rows)
        yield Source(name, file.headers, len(rows), partial(file.cells, index), numbered("row", rows))
        first = rows.stop


class _File:
    """Reads within the limit on expansion. A file's own sizes miss one long string in every row."""

    def __init__(self, name: str, data: pa.NativeFile) -> None:
        self._plain = pyarrow.parquet.ParquetFile(data)
        metadata = self._plain.metadata
        leaves = map(metadata.schema.column, range(metadata.num_columns))
        self._strings = {
            at: leaf.path for at, leaf in enumerate(leaves) if leaf.physical_type == "BYTE_ARRAY"
        }
        self._coded = pyarrow.parquet.ParquetFile(
            data, metadata=metadata, read_dictionary=list(self._strings)
        )
        self.headers = self._plain.schema_arrow.names
        self.groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        self._check = partial(check_expansion, name, data.size(), free=_FREE_BYTES)
        self._total = 8 * metadata.num_rows
        self._check(self._total + sum(group.total_byte_size for group in self.groups))

    def cells(self, index: int, position: int) -> pa.ChunkedArray:
        header, group = self.headers[position], self.groups[index]
        strings = [
            group.column(at) for at, path in self._strings.items() if f"{path}.".startswith(f"{header}.")
        ]

        def read(file: Any, rows: int) -> Iterator[pa.Array]:
            return (batch[0] for batch in file.iter_batches(rows, [index], [header], use_threads=False))

        file, rows = self._plain, group.num_rows
        for chunk in strings:
            if any(encoding.startswith("DELTA") for encoding in chunk.encodings):
                # No value is longer than all that is stored.
                rows = min(rows, _FREE_BYTES // (chunk.total_uncompressed_size + 1) + 1)
            elif any(encoding.endswith("DICTIONARY") for encoding in chunk.encodings):
                # Staying coded is several times slower, so it is kept for those that might not fit.
                longest = _longest_coded(next(read(self._coded, 1)))
                file = file if 0 < longest * chunk.num_values < _FREE_BYTES else self._coded
        pieces = []
        for piece in read(file, rows):
            piece.validate(full=True)  # Parquet's reader does not check that strings are UTF-8.
            self._total += _decoded_bytes(piece) if strings else 0
            self._check(self._total)
            pieces.append(piece)
        return pa.chunked_array(pieces)


def _members(column: Any) -> Any:
    while pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        column = column.values
    return column


def _longest_coded(column: pa.Array) -> int:
    """Return the size of the longest value in a column's dictionary, or 0 if it shows none."""
    members = _members(column)
    if not pa.types.is_dictionary(members.type):
        return 0
    return compute().max(compute().binary_length(members.dictionary)).as_py() or 0


def _decoded_bytes(column: pa.Array) -> int:
    members = _members(column)
    if not pa.types.is_dictionary(members.type):
        return int(members.nbytes)
    return compute().sum(compute().binary_length(members.dictionary).take(members.indices)).as_py() or 0
