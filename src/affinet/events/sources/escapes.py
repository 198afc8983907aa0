"""Backslashes, which are escapes in the text dumps of PostgreSQL and MySQL and ordinary anywhere else."""

import re

import pyarrow as pa

from affinet.base.errors import InputError
from affinet.events.arrow import STRING, holds, matches
from affinet.events.problems import show
from affinet.events.reading import Reading
from affinet.events.source import Source
from affinet.events.table import option

_MEANINGS = {"\\": "\\", "0": "\0", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_ESCAPE = r"\\([\\0bfnrtv])"
_DUMPED = rf"^(\\N|([^\\]|{_ESCAPE})*)$"


class Backslashes:
    """Settles what those of one file mean, when the first turns up in a column that is read."""

    def __init__(self, tabs: bool, reading: Reading) -> None:
        self._meaning = reading.options.backslashes or (None if tabs else "keep")

    def read(self, source: Source) -> Source:
        return source._replace(cells=lambda position: self._cells(source, position))

    def _cells(self, source: Source, position: int) -> pa.Array:
        column: pa.Array = source.cells(position)
        if self._meaning == "keep" or not holds(column, b"\\"):
            return column
        if self._meaning == "escape":
            return pa.array([cell and _unescaped(cell) for cell in column.to_pylist()], STRING)
        if matches(column, _DUMPED).sum() + column.null_count < len(column):
            self._meaning = "keep"  # No dump has such a backslash.
        elif (escaped := matches(column, _ESCAPE)).any():
            row = int(escaped.argmax())
            raise InputError(
                f"{source.name} {source.locate(row)}: {show(column[row].as_py())} may hold the escapes of a "
                f"database's text dump, or plain backslashes: pass {option('backslashes', 'escape', 'keep')}"
            )
        return column


def _unescaped(cell: str) -> str:
    return re.sub(_ESCAPE, lambda found: _MEANINGS[found[1]], cell) if "\\" in cell else cell
