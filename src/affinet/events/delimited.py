"""CSV and its relatives. Every cell is read as text, and an empty one is null.

Arrow reads regular files quickly, but it counts no lines and forgives broken quoting. So the standard
library's strict reader takes any file that is not plainly regular, and finds the line for an error.
"""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from affinet.base.errors import InputError
from affinet.events.arrow import STRING, compute, flags, given, reader
from affinet.events.problems import show, warn_once
from affinet.events.schema import MAX_LINE_BYTES, ROLES, Role, column_name
from affinet.events.source import Cells, Source

_DELIMITERS = ",;\t|"
_FIRST_LINE = re.compile(rb"[^\s,;|][^\r\n]*")
_WITH_POINT = re.compile(r"\d+\.0")
_SAMPLE = 1000


class Dialect(NamedTuple):
    """`padded` files put spaces around their delimiters, as in `user_id, item_id`."""

    delimiter: str
    padded: bool


def from_delimited(name: str, data: bytearray) -> Source:
    dialect = _dialect(data)
    header_line, headers = next(_records(name, data, dialect), (0, []))
    if not headers:
        raise InputError(f"{name} is empty: it needs a header line that names the columns")
    columns = _read_regular(data, dialect, headers) if header_line == 1 else None
    if columns is None:
        columns = _read_strictly(name, data, dialect)
    for header, cells in zip(map(column_name, headers), columns, strict=True):
        if ROLES.get(header) is Role.ID:
            _warn_of_odd_ids(f"{name}: {header}", cells[:_SAMPLE])

    def locate(row: int) -> str:
        line, _ = next(islice(_records(name, data, dialect), row + 1, None))
        return f"line {line}"

    return Source(name, headers, len(columns[0]), columns.__getitem__, locate)


def _warn_of_odd_ids(where: str, sample: Cells) -> None:
    """Ids stay as typed, but these two forms are usually accidents that stop tables from matching."""
    ids = [cell for cell in (sample if isinstance(sample, list) else sample.to_pylist()) if cell]
    if ids and all(map(_WITH_POINT.fullmatch, ids)):
        warn_once(f"{where} {show(ids[0])} is kept as typed, and differs from {show(ids[0][:-2])}.")
    elif padded := next((cell for cell in ids if cell != cell.strip()), None):
        warn_once(f"{where} {show(padded)} keeps its spaces, and differs from {show(padded.strip())}.")


def _dialect(data: bytearray) -> Dialect:
    match = _FIRST_LINE.search(data)
    header = re.sub(r'"[^"]*"', "name", match[0].decode() if match else "")
    delimiter = max(_DELIMITERS, key=header.count)
    # One stray space in the header says nothing about the rows, whose ids may hold spaces.
    gaps = re.findall(f"( ?){re.escape(delimiter)}( ?)", header)
    return Dialect(delimiter, bool(gaps) and all(before or after for before, after in gaps))


def _records(name: str, data: bytearray, dialect: Dialect) -> Iterator[tuple[int, list[str]]]:
    """Yield each record that is not blank, the header first, with the line on which it starts."""
    # The limit is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    text = io.TextIOWrapper(pa.BufferReader(data), encoding="utf-8", newline="")
    parser = csv.reader(text, delimiter=dialect.delimiter, skipinitialspace=dialect.padded, strict=True)
    line = 1
    try:
        for cells in parser:
            if any(map(str.strip, cells)):
                yield line, [cell.strip() for cell in cells] if dialect.padded else cells
            line = parser.line_num + 1
    except csv.Error:
        raise InputError(
            f"{name} line {line}: a quote opens a cell and does not close at its end: "
            "put the whole cell in quotes, and double any quote inside it"
        ) from None


def _read_strictly(name: str, data: bytearray, dialect: Dialect) -> list[Cells]:
    records = _records(name, data, dialect)
    _, headers = next(records)
    columns: list[list[str | None]] = [[] for _ in headers]
    for line, cells in records:
        if len(cells) != len(headers):
            raise InputError(_ragged(name, line, cells, headers, dialect))
        if _repeats(cells, headers):
            raise InputError(f"{name} line {line}: the header appears again: remove that line")
        for column, cell in zip(columns, cells, strict=True):
            column.append(cell or None)
    return columns


def _repeats(cells: list[str], headers: list[str]) -> bool:
    # Joined files keep the byte order mark of each part.
    return cells[0].removeprefix("\ufeff") == headers[0] and cells[1:] == headers[1:]


def _ragged(name: str, line: int, cells: list[str], headers: list[str], dialect: Dialect) -> str:
    found = f"{len(cells)} cell{'s' * (len(cells) != 1)}"
    message = (
        f"{name} line {line}: {show(dialect.delimiter.join(cells))} has {found}, "
        f"but the header {show(dialect.delimiter.join(headers))} has {len(headers)}"
    )
    if len(cells) > len(headers):
        message += (
            f": the header must come first, and a cell that holds {show(dialect.delimiter)} needs quotes"
        )
    return message


def _read_regular(data: bytearray, dialect: Dialect, headers: list[str]) -> list[Cells] | None:
    """Return the columns, or None if the file needs the strict reader."""
    import pyarrow.csv as arrow_csv

    quoted = b'"' in data
    if dialect.padded or (quoted and not _quotes_are_sound(data, dialect.delimiter)):
        return None
    names = [str(position) for position in range(len(headers))]
    try:
        table = arrow_csv.read_csv(
            reader(data),
            arrow_csv.ReadOptions(column_names=names, block_size=4 << 20),
            arrow_csv.ParseOptions(delimiter=dialect.delimiter, newlines_in_values=quoted),
            arrow_csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, STRING),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = [column.slice(1).combine_chunks() for column in table.columns]
    if len(columns[0]) and (_has_blank_row(columns) or _has_header_row(columns, headers)):
        return None
    return columns


def _quotes_are_sound(data: bytearray, delimiter: str) -> bool:
    """Say whether each cell that opens a quote closes it at its end. Else Arrow would merge rows."""
    ends = rf"{delimiter}\r\n"
    cell = rf'(?:"(?:[^"]|"")*"|[^"{ends}][^{ends}]*)?'
    buffers = [None, pa.py_buffer(np.array([0, len(data)], np.int64)), pa.py_buffer(data)]
    whole = pa.Array.from_buffers(pa.large_binary(), 1, buffers)
    return bool(compute().match_substring_regex(whole, rf"\A{cell}(?:[{ends}]{cell})*\z")[0].as_py())


def _has_blank_row(columns: list[pa.Array]) -> bool:
    blank = np.ones(len(columns[0]), np.bool_)
    for column in columns:
        blank &= flags(compute().utf8_is_space(column)) | ~given(column)
        if not blank.any():
            return False
    return True


def _has_header_row(columns: list[pa.Array], headers: list[str]) -> bool:
    same = np.ones(len(columns[0]), np.bool_)
    for column, header in zip(columns, headers, strict=True):
        if header:
            same &= flags(compute().ends_with(column, header))
        if not same.any():
            return False
    return True
