"""CSV and its relatives, a block at a time. Every cell is read as text, and an empty one is null.

`layout` finds the header. Then `regular` reads each block that it can, and `records` the others.
"""

import csv
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain

from affinet.events.csv_writer import unguarded
from affinet.events.headers import match
from affinet.events.reading import Reading
from affinet.events.schema import MAX_LINE_BYTES, Role
from affinet.events.source import Source, numbered
from affinet.events.sources.escapes import Backslashes
from affinet.events.sources.layout import DELIMITERS, SAMPLE_LINES, Layout, find_layout, split_sample
from affinet.events.sources.records import Records, Rows
from affinet.events.sources.regular import read_regular
from affinet.events.sources.streams import Block, count_lines

_FIRST_LINES = 20 * SAMPLE_LINES  # Blank lines and quoted breaks are not sampled.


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
    else:
        roles = match(name, layout.headers, reading).roles
        layout = layout._replace(
            one_line=tuple(at for at in roles if roles[at] not in (Role.TEXT, Role.TAGS))
        )
    backslashes = Backslashes(layout.delimiter == "\t", reading)
    for block, rows in _read_blocks(name, chain([first], blocks), layout, reading):
        yield backslashes.read(_source(name, block, layout, rows, guarded))


def _read_blocks(
    name: str, blocks: Iterator[Block], layout: Layout, reading: Reading
) -> Iterator[tuple[Block, Rows]]:
    records = Records(name, layout, reading)
    waiting: deque[Block] = deque()
    while block := waiting.popleft() if waiting else next(blocks, None):
        rows = read_regular(block, layout, records, reading.quotes) or records.read(block, last=False)
        records.started |= len(rows.lines) > 0
        yield block, rows
        if not (rest := rows.rest).data:
            continue
        if _quote_follows(rest, waiting, blocks):
            waiting = deque([Block(rest.line, b"".join(part.data for part in (rest, *waiting)))])
        else:
            yield rest, records.read(rest, last=True)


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
    layout = find_layout(name, split_sample(texts, skip, reading.quotes), reading)
    return layout, Block(layout.start + 1, data[sum(map(len, lines[: layout.start])) :])


@lru_cache(maxsize=1)
def _lines(data: bytes) -> list[bytes]:
    return data.splitlines(keepends=True)


def _source(name: str, block: Block, layout: Layout, rows: Rows, guarded: bool) -> Source:
    columns, lines = list(map(unguarded, rows.columns)) if guarded else rows.columns, rows.lines

    def text(row: int) -> str:
        first = lines[row] - block.line
        breaks = sum(count_lines((column[row].as_py() or "").encode()) for column in columns)
        return b"".join(_lines(block.data)[first : first + breaks + 1]).decode().rstrip("\r\n")

    return Source(name, layout.headers, len(lines), columns.__getitem__, numbered("line", lines), text, True)
