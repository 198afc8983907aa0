"""Sources from tables in memory: frames and lists of dicts."""

from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from affinet.base.errors import InputError
from affinet.events.headers import is_known
from affinet.events.problems import show
from affinet.events.reading import Reading
from affinet.events.source import Cells, Source, as_json, row_number


def open_frame(table: Any, reading: Reading) -> Source:
    """A list is always rows, never paths, so that it may come from someone who is not trusted."""
    name = reading.table
    if isinstance(table, list | tuple):
        return from_rows(name, table)
    if hasattr(table, "iloc") and hasattr(table, "columns"):
        return _from_pandas(name, table, reading)
    if hasattr(table, "collect_schema"):
        return _from_polars(name, table.collect() if hasattr(table, "collect") else table)
    if isinstance(table, pa.Table | pa.RecordBatch):
        return from_arrow(name, table)
    if isinstance(table, pa.RecordBatchReader):
        return from_arrow(name, table.read_all())
    if isinstance(table, Iterable) and not isinstance(table, Mapping | bytes):
        return from_rows(name, list(table))
    raise InputError(f"{name} must be a path, a frame or a list of dicts, not {type(table).__name__}")


def from_arrow(name: str, table: pa.Table | pa.RecordBatch) -> Source:
    return Source(name, table.schema.names, table.num_rows, table.column)


def from_rows(
    name: str,
    rows: list[Any] | tuple[Any, ...],
    locate: Callable[[int], str] = row_number,
    earlier_keys: Iterable[object] = (),
) -> Source:
    if set(map(type, rows)) != {dict}:
        for number, row in enumerate(rows):
            if not isinstance(row, Mapping):
                raise InputError(
                    f"{name} {locate(number)}: {show(row)} is not a mapping of columns to values"
                )
    keys = list(dict.fromkeys(chain(earlier_keys, chain.from_iterable(rows))))

    def cells(position: int) -> Cells:
        key = keys[position]
        return [row.get(key) for row in rows]

    return Source(name, keys, len(rows), cells, locate, lambda row: as_json(rows[row]))


def _from_pandas(name: str, frame: Any, reading: Reading) -> Source:
    columns = list(frame.items())
    for level in frame.index.names:
        # After `set_index("item_id")` or a `groupby`, a column lives in the index.
        if level is not None and level not in frame.columns and is_known(level, reading):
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
        # Through objects, so that integers do not become floats beside a missing value.
        present = values.codes >= 0
        cells = np.full(len(values), None)
        cells[present] = values.categories.take(values.codes[present]).astype(object)
        return cells.tolist()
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
