"""Sources from tables in memory: frames and lists of dicts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from affinet.base.errors import InputError
from affinet.events.headers import recognised
from affinet.events.problems import show
from affinet.events.reading import Reading
from affinet.events.source import Cells, Source, as_json, row_number


def open_frame(table: Any, reading: Reading) -> Source:
    """A list is always rows, never paths, so that it may come from someone who is not trusted."""
    name = reading.table
    if isinstance(table, list | tuple):
        return from_rows(name, table, reading)
    if hasattr(table, "iloc") and hasattr(table, "columns"):
        return _from_pandas(name, table, reading)
    if hasattr(table, "collect_schema"):
        return _from_polars(name, table.collect() if hasattr(table, "collect") else table)
    if isinstance(table, pa.Table | pa.RecordBatch | pa.RecordBatchReader):
        table = table.read_all() if isinstance(table, pa.RecordBatchReader) else table
        return Source(name, table.schema.names, table.num_rows, table.column)
    if isinstance(table, Iterable) and not isinstance(table, Mapping | bytes):
        return from_rows(name, list(table), reading)
    raise InputError(f"{name} must be a path, a frame or a list of dicts, not {type(table).__name__}")


def from_rows(
    name: str,
    rows: Sequence[Any],
    reading: Reading,
    locate: Callable[[int], str] = row_number,
    earlier_keys: Iterable[object] = (),
) -> Source:
    if set(map(type, rows)) != {dict}:
        rows, locate = _mappings(name, rows, reading, locate)
    keys = list(dict.fromkeys(chain(earlier_keys, chain.from_iterable(rows))))

    def cells(position: int) -> Cells:
        key = keys[position]
        return [row.get(key) for row in rows]

    return Source(name, keys, len(rows), cells, locate, lambda row: as_json(rows[row]))


def _mappings(
    name: str, rows: Sequence[Any], reading: Reading, locate: Callable[[int], str]
) -> tuple[list[Any], Callable[[int], str]]:
    """Return the rows that are mappings, and their places. Reject the others."""
    kept = []
    for number, row in enumerate(rows):
        if isinstance(row, Mapping):
            kept.append(number)
        else:
            cause = f"{show(row)} is not a mapping of columns to values"
            reading.reject_whole(
                name, locate(number), cause, as_json(row) if reading.options.skip_bad else ""
            )
    return [rows[number] for number in kept], lambda row: locate(kept[row])


def _from_pandas(name: str, frame: Any, reading: Reading) -> Source:
    columns = list(frame.items())
    for level in frame.index.names:
        # After `set_index("item_id")` or a `groupby`, a column lives in the index.
        if level is not None and level not in frame.columns and recognised([level], reading):
            columns.append((level, frame.index.get_level_values(level)))
    headers = [header for header, _ in columns]
    return Source(name, headers, len(frame), lambda position: _pandas_cells(columns[position][1]))


def _pandas_cells(series: Any) -> Cells:
    dtype = series.dtype
    if getattr(dtype, "tz", None) is not None:
        return pa.array(series.to_numpy(f"datetime64[{dtype.unit}]"))  # In UTC
    if isinstance(dtype, np.dtype):
        plain = dtype.kind in "iufM" and dtype.isnative and dtype.itemsize <= 8
        return pa.array(series.values) if plain else series.tolist()
    values = series.array
    if hasattr(values, "categories"):
        # By code, so that integers do not become floats beside a missing value.
        names, codes = _pandas_cells(values.categories), values.codes
        if isinstance(names, list):
            return [None if code < 0 else names[code] for code in codes.tolist()]
        return names.take(pa.array(codes, mask=codes < 0))
    # A period's Arrow form is a count of months or days, which would pass for an epoch.
    if hasattr(values, "__arrow_array__") and not hasattr(values, "freq"):
        return values.__arrow_array__()
    return list(values)


def _from_polars(name: str, frame: Any) -> Source:
    def cells(position: int) -> Cells:
        series = frame.to_series(position)
        # Arrow has no equivalent of these types.
        foreign = series.dtype.is_object() or "Int128" in str(series.dtype)
        return series.to_list() if foreign else series.to_arrow()

    return Source(name, frame.columns, frame.height, cells)
