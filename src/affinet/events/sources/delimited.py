"""CSV and its relatives, a block at a time. Every cell is read as text, and an empty one is null.

Arrow reads regular blocks quickly, but it counts no lines and forgives broken quoting. So the standard
library's strict reader, in `records`, takes any block that is not plainly regular.
"""

import csv
import re
from collections import deque
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from affinet.events.arrow import STRING, among, compute, flags, from_mask, given, numbers, reader
from affinet.events.csv_writer import unguarded
from affinet.events.reading import Reading
from affinet.events.schema import MAX_LINE_BYTES
from affinet.events.source import Source, numbered
from affinet.events.sources.layout import (
    DELIMITERS,
    DOUBLE_COLON,
    SAMPLE_LINES,
    Layout,
    find_layout,
    split_sample,
)
from affinet.events.sources.records import Records, header_words
from affinet.events.sources.streams import Block, count_lines

_FIRST_LINES = 20 * SAMPLE_LINES  # Blank lines and quoted breaks are not sampled.
_ESCAPE = re.compile(rb"\\[\\nrt]")
_USE_CSV = "If it is a database's escape, export the table as CSV, as with COPY ... (FORMAT csv, HEADER)."


def from_delimited(name: str, blocks: Iterator[Block], reading: Reading, guarded: bool) -> Iterator[Source]:
    """A `guarded` file is one that `write_csv` wrote."""
    # The limit is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE_BYTES))
    layout, first = _start(name, blocks, reading)
    reading.semicolons |= layout.delimiter == ";"
    if len(layout.headers) > 1:
        reading.note(f"cells are separated by {DELIMITERS[layout.delimiter]}")
    if guarded:
        reading.note("apostrophes that guard cells from spreadsheets are dropped")
    for block, columns, lines in _read_blocks(name, chain([first], blocks), layout, reading):
        if layout.delimiter == "\t" and b"\\" in block.data and (escape := _ESCAPE.search(block.data)):
            line = block.line + count_lines(block.data[: escape.start()])
            reading.warn("escape", f"{name} line {line}: {escape[0].decode()} is kept as typed. {_USE_CSV}")
        yield _source(name, block, layout, list(map(unguarded, columns)) if guarded else columns, lines)


def _read_blocks(
    name: str, blocks: Iterator[Block], layout: Layout, reading: Reading
) -> Iterator[tuple[Block, list[pa.Array], Any]]:
    """Yield text, its columns, and each row's line."""
    records = Records(name, layout, reading)
    waiting: deque[Block] = deque()
    while block := waiting.popleft() if waiting else next(blocks, None):
        columns, lines, rest = _read_regular(block, layout, reading) or records.read(block, last=False)
        records.started |= len(lines) > 0
        yield block, columns, lines
        if not rest.data:
            continue
        if _quote_follows(rest, waiting, blocks):
            waiting = deque([Block(rest.line, b"".join(part.data for part in (rest, *waiting)))])
        else:
            yield rest, *records.read(rest, last=True)[:2]


def _quote_follows(opened: Block, waiting: deque[Block], blocks: Iterator[Block]) -> bool:
    """Read ahead into `waiting`, until a quote that might close the open cell or the limit on its size."""
    size = len(opened.data)
    while size <= MAX_LINE_BYTES and (block := next(blocks, None)):
        waiting.append(block)
        if b'"' in block.data:
            return True
        size += len(block.data)
    return False


def _start(name: str, blocks: Iterator[Block], reading: Reading) -> tuple[Layout, Block]:
    """Return the layout, and the first block of rows."""
    skip, data = reading.options.skip_lines or 0, b""
    wanted = skip + _FIRST_LINES
    for block in blocks:
        data += block.data
        if count_lines(data) >= wanted or len(data) > MAX_LINE_BYTES:
            break
    lines = data.splitlines(keepends=True)[:wanted]
    texts = [line.decode(errors="replace") for line in lines]
    layout = find_layout(name, split_sample(texts, skip, reading.options.quotes), reading)
    return layout, Block(layout.start + 1, data[sum(map(len, lines[: layout.start])) :])


@lru_cache(maxsize=1)
def _lines(data: bytes) -> list[bytes]:
    return data.splitlines(keepends=True)


def _source(name: str, block: Block, layout: Layout, columns: list[pa.Array], lines: Any) -> Source:
    def text(row: int) -> str:
        first = lines[row] - block.line
        breaks = sum(count_lines((column[row].as_py() or "").encode()) for column in columns)
        return b"".join(_lines(block.data)[first : first + breaks + 1]).decode().rstrip("\r\n")

    return Source(name, layout.headers, len(lines), columns.__getitem__, numbered("line", lines), text, True)


def _read_regular(block: Block, layout: Layout, reading: Reading) -> tuple[list[pa.Array], Any, Block] | None:
    """Return the columns, each row's line and the unread end; None if the strict reader is needed."""
    quoted = reading.options.quotes and b'"' in block.data
    data = _whole_records(block.data) if quoted else block.data
    if not _is_regular(data, layout, quoted):
        return None
    colons = layout.delimiter == DOUBLE_COLON
    columns = _parse(data.replace(b"::", DOUBLE_COLON.encode()) if colons else data, layout, quoted)
    if columns is None or _may_repeat_header(columns, layout):
        return None
    rows, ends = len(columns[0]), count_lines(data)
    lines: Sequence[int] | np.ndarray = range(block.line, block.line + rows)
    if rows != ends + (not data.endswith((b"\n", b"\r"))):
        if layout.delimiter == "\t" or data.count(b"\r") != data.count(b"\r\n"):
            return None
        breaks = np.sum(
            [numbers(compute().count_substring(cells, "\n"), np.int64) for cells in columns], axis=0
        )
        lines = block.line + np.arange(rows) + np.cumsum(breaks) - breaks
    if (blank := _blank_rows(columns)).any():
        columns, lines = [cells.filter(from_mask(~blank)) for cells in columns], np.asarray(lines)[~blank]
    return columns, lines, Block(block.line + ends, block.data[len(data) :])


def _whole_records(data: bytes) -> bytes:
    """Drop the last lines if they seem to end within quotes."""
    end, odd = len(data), data.count(b'"') % 2
    while odd and end and len(data) - end < 1 << 16:
        start = data.rfind(b"\n", 0, end - 1) + 1
        end, odd = start, (odd + data.count(b'"', start, end)) % 2
    return data[:end]


def _is_regular(data: bytes, layout: Layout, quoted: bool) -> bool:
    if layout.padded or (b"#" in data and (data.startswith(b"#") or b"\n#" in data or b"\r#" in data)):
        return False
    if layout.delimiter == " " and (quoted or _finds(data, r"\t|  |(?m:^ | \r?$)")):
        return False
    if not quoted:
        return True
    # Each cell that opens a quote must close it at its end. Else Arrow would merge rows.
    ends = rf"{layout.delimiter}\r\n"
    cell = rf'(?:"(?:[^"]|"")*"|[^"{ends}][^{ends}]*)?'
    return layout.delimiter != DOUBLE_COLON and _finds(data, rf"\A{cell}(?:[{ends}]{cell})*\z")


def _finds(data: bytes, pattern: str) -> bool:
    return bool(compute().match_substring_regex(pa.scalar(data, pa.large_binary()), pattern).as_py())


def _parse(data: bytes, layout: Layout, quoted: bool) -> list[pa.Array] | None:
    import pyarrow.csv as arrow_csv

    names = [str(position) for position in range(len(layout.headers))]
    try:
        table = arrow_csv.read_csv(
            reader(data),
            arrow_csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
            arrow_csv.ParseOptions(
                delimiter=layout.delimiter,
                quote_char='"' if quoted else False,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, STRING), null_values=[""], strings_can_be_null=True
            ),
        )
    except pa.ArrowInvalid:
        return None
    return [column.combine_chunks() for column in table.columns] if table.num_rows else None


def _blank_rows(columns: list[pa.Array]) -> Any:
    blank = np.ones(len(columns[0]), np.bool_)
    for column in columns:
        blank &= flags(compute().utf8_is_space(column)) | ~given(column)
        if not blank.any():
            break
    return blank


def _may_repeat_header(columns: list[pa.Array], layout: Layout) -> bool:
    position = next(position for position, header in enumerate(layout.headers) if header)
    return bool(among(columns[position], header_words(layout)).any())
