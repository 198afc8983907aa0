"""The one way in: any tables to a validated `Batch`."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pyarrow as pa

from affinet.base.errors import InputError
from affinet.events.actions import read_actions
from affinet.events.arrow import given
from affinet.events.cells import to_arrow
from affinet.events.columns import read_strings, read_tags, read_weights
from affinet.events.files import open_file
from affinet.events.frames import open_frame
from affinet.events.problems import CellError, refuse, show, warn_once
from affinet.events.schema import MAX_ID_BYTES, MAX_TEXT_BYTES, ROLES, SCHEMAS, Role, Schema, column_name
from affinet.events.source import Cells, Source, TableLike
from affinet.events.times import read_times

_HEADERS_SHOWN = 30


@dataclass(frozen=True)
class Batch:
    """Validated tables, in input order. A table that was not given, or has no rows, is None.

    Each has its required columns and the optional ones that were given; null means "not given".
    `timestamp` is int64 microseconds in UTC, `weight` float32, `action` an int8 `Action`, `tags` and
    `entities` large lists of large strings, and every other column a large string.
    """

    interactions: pa.RecordBatch | None = None
    follows: pa.RecordBatch | None = None
    items: pa.RecordBatch | None = None
    actions: pa.RecordBatch | None = None

    @property
    def rows(self) -> int:
        tables = (self.interactions, self.follows, self.items, self.actions)
        return sum(table.num_rows for table in tables if table is not None)


def read_batch(
    interactions: TableLike | None = None,
    follows: TableLike | None = None,
    items: TableLike | None = None,
    actions: TableLike | None = None,
) -> Batch:
    """Read and validate tables. A fault raises `InputError` with its place, value and cause."""
    return Batch(
        _read_table("interactions", interactions),
        _read_table("follows", follows),
        _read_table("items", items),
        _read_table("actions", actions),
    )


def _read_table(table: str, data: TableLike | None) -> pa.RecordBatch | None:
    if data is None:
        return None
    source = open_file(Path(data)) if isinstance(data, str | PathLike) else open_frame(table, data)
    if not source.rows and not source.headers:
        return None
    positions = _match_headers(table, source)
    if not source.rows:
        return None
    columns = {}
    try:
        for name, position in positions.items():
            columns[name] = _read_column(SCHEMAS[table], name, source.cells(position))
        if table == "actions":
            name = "action"
            columns = read_actions(columns)
    except CellError as error:
        value = _quote(source.cells(positions[name]), error.row)
        raise InputError(f"{source.name} {source.locate(error.row)}: {name} {value}{error.cause}") from None
    return pa.RecordBatch.from_arrays(list(columns.values()), list(columns))


def _match_headers(table: str, source: Source) -> dict[str, int]:
    """Return where each of the table's columns is among the source's, in the schema's order."""
    schema = SCHEMAS[table]
    known = schema.columns
    found: dict[str, int] = {}
    unknown = []
    for position, header in enumerate(source.headers):
        name = column_name(header)
        if name in found:
            both = _listed([source.headers[found[name]], header])
            raise InputError(f"{source.name} has two {name} columns ({both}): keep one")
        if name in known:
            found[name] = position
        elif name:
            unknown.append(header)
    if missing := [name for name in schema.required if name not in found]:
        raise InputError(
            f"{source.name} has no {' or '.join(missing)} column: {table} need "
            f"{' and '.join(schema.required)}, and the columns found are {_listed(list(source.headers))}"
        )
    if unknown:
        unknown.sort(key=str)
        warn_once(f"Ignoring {_listed(unknown)} in {table}, whose columns are {', '.join(known)}.")
    return {name: found[name] for name in known if name in found}


def _listed(headers: list[object]) -> str:
    shown = ", ".join(map(show, headers[:_HEADERS_SHOWN])) or "none"
    return shown + ", ..." * (len(headers) > _HEADERS_SHOWN)


def _read_column(schema: Schema, name: str, cells: Cells) -> pa.Array:
    role = ROLES[name]
    column = to_arrow(cells, role)
    if role is Role.TIME:
        return read_times(column)
    if role is Role.WEIGHT:
        return read_weights(column)
    if role is Role.TAGS:
        return read_tags(column)
    limit = MAX_TEXT_BYTES if role is Role.TEXT else MAX_ID_BYTES
    column = read_strings(column, limit, keep_empty=name in schema.clearable)
    if column.null_count and name in schema.required:
        refuse(~given(column), "is missing")
    return column


def _quote(cells: Cells, row: int) -> str:
    """Return a cell as the caller gave it, followed by a space; nothing for an empty one."""
    try:
        value = cells[row] if isinstance(cells, list) else cells[row].as_py()
    except (OverflowError, ValueError):  # A time past the year 9999
        value = cells[row].value
    shown = show(value)
    return "" if shown in ("None", '""', "nan", "<NA>") else f"{shown} "
