"""The strict reader of delimited text, which says what each irregular line is."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from affinet.base.errors import InputError
from affinet.events.arrow import STRING
from affinet.events.headers import match
from affinet.events.problems import counted, show
from affinet.events.reading import Reading
from affinet.events.schema import Role
from affinet.events.source import Lines
from affinet.events.sources.layout import DOUBLE_COLON, Layout, cell_reader
from affinet.events.sources.streams import NAME_THE_ENCODING, Block
from affinet.events.table import option

_NO_QUOTES = "--no-quotes (in Python, quotes=False of affinet.Table)"
_BROKEN_QUOTE = (
    "a quote opens a cell and does not close at its end: put the whole cell in quotes and double any quote "
    f"inside it, or, if the file never quotes cells, pass {_NO_QUOTES}"
)
_REMARK = re.compile(r"#(?:[ #]|\s*$)")
# The rules and the count that database shells print, the end marks of DOS and COPY, and Markdown's fence
_DECORATION = re.compile(r"(?=.*---)(?:[-:= ]*[+|])+[-:= ]*|\(\d+ rows?( affected)?\)|\x1a|\\\.|```")
_UNDECODED = re.compile("[\udc80-\udcff]")


class Rows(NamedTuple):
    """A block's columns, each row's line, and the end of the block if a quoted cell is open there."""

    columns: list[pa.Array]
    lines: Lines
    rest: Block


def is_lone_remark(cells: list[str], reading: Reading) -> bool:
    """Say whether a row that starts with # is a comment in one cell. An item needs no more than its id."""
    could_be_item = reading.table == "items" and len(cells) > 1 and not _REMARK.match(cells[0])
    return not could_be_item and not any(map(str.strip, cells[1:]))


class Records:
    """Reads the blocks of one file."""

    def __init__(self, name: str, layout: Layout, reading: Reading) -> None:
        self.started = False  # Whether the file has had a row yet
        self._name, self._layout, self._reading = name, layout, reading
        self._width, self._named = len(layout.headers), layout.named
        self._words = set(filter(None, layout.headers))
        self._text_first = match(name, layout.headers, reading).roles.get(0) is Role.TEXT
        self._lines: list[str] = []
        self._next = self._first_line = 0
        self._ran_out = False

    def read(self, block: Block, last: bool) -> Rows:
        raw = block.data.splitlines(keepends=True)
        self._lines = [line.decode(errors="surrogateescape") for line in raw]
        self._next, self._first_line = 0, block.line
        columns: list[list[str | None]] = [[] for _ in range(self._width)]
        lines = []
        for start, cells in self._records(last):
            if self._is_row(start, cells):
                self.started = True
                lines.append(block.line + start)
                for column, cell in zip(columns, cells, strict=False):
                    column.append(cell or None)
        rest = Block(block.line + self._next, b"".join(raw[self._next :]))
        return Rows([pa.array(column, STRING) for column in columns], np.array(lines, np.int64), rest)

    def _feed(self) -> Iterator[str]:
        while self._next < len(self._lines):
            self._next += 1
            yield self._prepared(self._lines[self._next - 1])
        self._ran_out = True

    def _prepared(self, line: str) -> str:
        if self._layout.delimiter == DOUBLE_COLON:
            return line.replace("::", DOUBLE_COLON)
        return line.replace("\t", " ").strip() + "\n" if self._layout.delimiter == " " else line

    def _split(self, line: str) -> list[str]:
        """Split a line with no regard for quotes."""
        delimiter = self._layout.delimiter
        return line.split() if delimiter == " " else self._prepared(line).rstrip("\r\n").split(delimiter)

    def _records(self, last: bool) -> Iterator[tuple[int, list[str]]]:
        """Yield where each record starts, and its cells. `_next` is then where it ends."""
        layout, parser = self._layout, None
        while (start := self._next) < len(self._lines):
            # Where files were joined, each may start with a byte order mark. Within a cell, it is text.
            line = self._lines[start] = self._lines[start].removeprefix("\ufeff")
            if line.startswith(("#", "%")) and self._is_comment(start, line):
                self._reading.passed["comment line"] += 1
                self._next += 1
                continue
            if parser is None:
                spaced, self._ran_out = layout.padded or layout.delimiter == " ", False
                parser = cell_reader(self._feed(), layout.delimiter, spaced, self._reading.quotes)
            try:
                cells = next(parser)
            except csv.Error:
                parser, self._next = None, start
                if self._ran_out and not last:
                    return
                self._next += 1
                # Files with these delimiters seldom quote, and may well have a title such as "Heat" (1995).
                cells = self._split(line)
                if layout.delimiter not in ("\t", DOUBLE_COLON) or len(cells) != self._width:
                    self._reject(start, _BROKEN_QUOTE)
                    continue
            if layout.delimiter == DOUBLE_COLON and '"' in line:
                cells = [cell.replace(DOUBLE_COLON, "::") for cell in cells]
            yield start, [cell.strip() for cell in cells] if layout.padded else cells

    def _is_comment(self, start: int, line: str) -> bool:
        """Ids may start with # too, so a line is a comment only if it cannot well be a row."""
        if line.startswith("%"):
            return not self.started and line.startswith("% ")
        if self._reading.options.comments:
            return self._reading.options.comments == "skip"
        try:
            cells = next(cell_reader([self._prepared(line)], self._layout.delimiter, True, True))
        except csv.Error:
            cells = self._split(line)
            if not _REMARK.match(line) or self._text_first:
                return len(cells) == 1 < self._width
        if self._width > 1 and is_lone_remark(cells, self._reading):
            return True
        if self._text_first and len(cells) == self._width:
            return False
        where, choice = f"{self._name} line {self._first_line + start}", option("comments", "skip", "keep")
        if not _REMARK.match(line):
            self._reading.warn("#", f"{where} starts with # and is read as a row. To choose, pass {choice}.")
            return False
        if len(cells) != self._width or (not self.started and self._layout.delimiter in "\t "):
            return True
        raise InputError(f"{where}: {show(line.rstrip())} may be a comment or a row: pass {choice}")

    def _is_row(self, start: int, cells: list[str]) -> bool:
        line = self._lines[start]
        if not any(map(str.strip, cells)):
            return False
        if (len(cells) == 1 or "---" in line or line.startswith("(")) and _DECORATION.fullmatch(line.strip()):
            return False
        if len(cells) != self._width:
            return self._reject(start, self._ragged(start, len(cells)))
        if cells[self._named].strip() in self._words and self._is_header(start, cells):
            self._reading.passed["repeated header"] += 1
            return False
        if self._next - start > 1:
            if merged := self._merged(start, cells):
                return self._reject(start, merged)
            line = "".join(cells)
        if not line.isascii() and (damage := _UNDECODED.search(line)):
            return self._reject(start, f"byte 0x{ord(damage[0]) & 255:02x} is not UTF-8: {NAME_THE_ENCODING}")
        return True

    def _is_header(self, start: int, cells: list[str]) -> bool:
        names = [cell.strip() for cell in cells]
        if names != self._layout.headers and sorted(names) == sorted(self._layout.headers):
            raise InputError(
                f"{self._name} line {self._first_line + start}: the header appears again in another order: "
                "keep the parts in files of their own, and give a pattern such as 'part-*.csv'"
            )
        return names == self._layout.headers

    def _merged(self, start: int, cells: list[str]) -> str | None:
        """Two stray quotes in one column swallow the rows between them. Return the cause if they have."""
        lines = self._lines[start : self._next]
        seldom_quoted = self._layout.delimiter in ("\t", DOUBLE_COLON) and self._width > 1
        if seldom_quoted and all(len(self._split(line)) == self._width for line in lines):
            raise InputError(
                f"{self._name} line {self._first_line + start}: a quote joins {len(lines)} lines that "
                f"each look like a row: if they are rows, pass {_NO_QUOTES}; if not, save it as CSV"
            )
        for cell in (cells[position] for position in self._layout.one_line):
            # The end of one row and the start of another have a whole row's delimiters between them.
            if ("\n" in cell or "\r" in cell) and cell.count(self._layout.separator) >= self._width - 1:
                return (
                    f"stray quotes join {len(lines)} lines into the cell {show(cell)}: remove them, or pass "
                    f"{_NO_QUOTES}. If the cell is meant, use JSON Lines or Parquet"
                )
        return None

    def _ragged(self, start: int, count: int) -> str:
        delimiter = self._layout.separator
        cause = (
            f"{show(self._lines[start].rstrip())} has {counted(count, 'cell')}, "
            f"but the header {show(delimiter.join(self._layout.headers))} has {self._width}"
        )
        return cause + f": a cell that holds {show(delimiter)} needs quotes" * (count > self._width)

    def _reject(self, start: int, cause: str) -> bool:
        text = "".join(self._lines[start : self._next]).rstrip("\r\n")
        self._reading.reject_whole(self._name, f"line {self._first_line + start}", cause, text)
        return False
