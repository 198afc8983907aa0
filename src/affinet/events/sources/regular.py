"""The quick reader of delimited text.

Arrow counts no lines and forgives broken quoting. So it gets only blocks that are plainly regular, and
what it reads is used only if the strict reader in `records` would have read the same.
"""

import codecs
from typing import Any

import numpy as np
import pyarrow as pa

from affinet.events.arrow import (
    STRING,
    Mask,
    among,
    compute,
    flags,
    from_mask,
    given,
    lengths,
    numbers,
    only,
    reader,
    whole,
)
from affinet.events.source import Lines
from affinet.events.sources.layout import DOUBLE_COLON, Layout
from affinet.events.sources.records import Records, Rows
from affinet.events.sources.streams import Block, count_lines

_OPENINGS = (b"#", b"% ", codecs.BOM_UTF8)  # Of a comment, or of a file that was joined to this one
_MOST_RAGGED = 1000  # In a block with more, the strict reader is quicker.


def read_regular(block: Block, layout: Layout, records: Records, quotes: bool) -> Rows | None:
    """Return None if the strict reader is needed. Else it is given only the lines of another width."""
    quoted = quotes and b'"' in block.data
    data = _whole_records(block.data) if quoted else block.data
    ragged: dict[int, str] = {}  # By record, from 0
    columns = _parse(data, layout, quoted, ragged) if _is_regular(data, layout, quoted) else None
    if columns is None or _may_repeat_header(columns[layout.named], layout):
        return None
    rows, ends = len(columns[0]), count_lines(data)
    lines: Lines | None = range(block.line, block.line + rows)
    if rows + len(ragged) != ends + (not data.endswith((b"\n", b"\r"))):
        lines = None if ragged else _lines_with_breaks(block, columns, layout)
    elif ragged:
        lines = block.line + np.delete(np.arange(rows + len(ragged)), list(ragged))
    if lines is None:
        return None
    for number, text in ragged.items():
        records.read(Block(block.line + number, text.encode()), last=True)
    if (blank := _blank_rows(columns)).any():
        columns = [cells.filter(from_mask(~blank)) for cells in columns]
        lines = (np.arange(lines.start, lines.stop) if isinstance(lines, range) else lines)[~blank]
    return Rows(columns, lines, Block(block.line + ends, block.data[len(data) :]))


def _lines_with_breaks(block: Block, columns: list[pa.Array], layout: Layout) -> Lines | None:
    """Return the line on which each row starts, unless a break may come from stray quotes."""
    if layout.delimiter == "\t" or block.data.count(b"\r") != block.data.count(b"\r\n"):
        return None
    counts = [numbers(compute().count_substring(cells, "\n"), np.int64) for cells in columns]
    if any(counts[position].any() for position in layout.one_line):
        return None
    breaks = np.sum(counts, axis=0)
    return block.line + np.arange(len(breaks)) + np.cumsum(breaks) - breaks


def _whole_records(data: bytes) -> bytes:
    """Drop the last lines if they seem to end within quotes."""
    end, odd = len(data), np.count_nonzero(np.frombuffer(data, np.uint8) == ord('"')) % 2
    while odd and end and len(data) - end < 1 << 16:
        start = data.rfind(b"\n", 0, end - 1) + 1
        end, odd = start, (odd + data.count(b'"', start, end)) % 2
    return data[:end]


def _is_regular(data: bytes, layout: Layout, quoted: bool) -> bool:
    if not data.isascii() and data.decode(errors="ignore").encode() != data:
        return False
    if any(_opens_a_line(mark, data) for mark in _OPENINGS):
        return False
    if layout.padded and (quoted or b"---" in data):  # A rule, as database shells print them
        return False
    if layout.delimiter == " " and (quoted or _finds(data, r"\t|  |(?m:^ | \r?$)")):
        return False
    if not quoted:
        return True
    # Each cell that opens a quote must close it at its end. Else Arrow would merge rows.
    ends = rf"{layout.delimiter}\r\n"
    cell = rf'(?:"(?:[^"]|"")*"|[^"{ends}][^{ends}]*)?'
    return layout.delimiter != DOUBLE_COLON and _finds(data, rf"\A{cell}(?:[{ends}]{cell})*\z")


def _opens_a_line(mark: bytes, data: bytes) -> bool:
    # One byte is found many times faster than several.
    return mark[:1] in data and (data.startswith(mark) or b"\n" + mark in data or b"\r" + mark in data)


def _finds(data: bytes, pattern: str) -> bool:
    return bool(compute().match_substring_regex(pa.scalar(data, pa.large_binary()), pattern).as_py())


def _parse(data: bytes, layout: Layout, quoted: bool, ragged: dict[int, str]) -> list[pa.Array] | None:
    """Return the columns, and put the records of another width in `ragged`."""
    import pyarrow.csv as arrow_csv

    def set_aside(record: Any) -> str:
        ragged[record.number - 1] = record.text.replace(DOUBLE_COLON, "::") if colons else record.text
        # With spaces, the strict reader trims a line first, and may then find a row in it.
        return "error" if layout.delimiter == " " or len(ragged) > _MOST_RAGGED else "skip"

    colons = layout.delimiter == DOUBLE_COLON
    names = [str(position) for position in range(len(layout.headers))]
    try:
        table = arrow_csv.read_csv(
            reader(data.replace(b"::", DOUBLE_COLON.encode()) if colons else data),
            arrow_csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
            arrow_csv.ParseOptions(
                delimiter=layout.delimiter,
                quote_char='"' if quoted else False,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, STRING),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if not table.num_rows:
        return None
    columns = [whole(column) for column in table.columns]
    return list(map(_trimmed, columns)) if layout.padded else columns


def _trimmed(column: pa.Array) -> pa.Array:
    column = compute().utf8_trim_whitespace(column)
    return only(column, lengths(column) > 0)


def _may_repeat_header(column: pa.Array, layout: Layout) -> bool:
    return bool(among(compute().utf8_trim_whitespace(column), filter(None, layout.headers)).any())


def _blank_rows(columns: list[pa.Array]) -> Mask:
    blank = np.ones(len(columns[0]), np.bool_)
    for column in columns:
        blank &= flags(compute().utf8_is_space(column)) | ~given(column)
        if not blank.any():
            break
    return blank
