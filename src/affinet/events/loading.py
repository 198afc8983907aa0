"""From the sources of one table to its validated columns."""

from bisect import bisect_right
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from affinet.base.errors import InputError
from affinet.events.arrow import STRING, STRINGS, compute, from_mask, given, only
from affinet.events.headers import Match, match
from affinet.events.problems import CellError, listed, show, warn_once
from affinet.events.reading import Reading, Reject
from affinet.events.rules.actions import read_actions
from affinet.events.rules.cells import to_arrow, weight_text
from affinet.events.rules.decimals import read_weights
from affinet.events.rules.strings import check_typed_ids, read_strings, spell_numbers, without_null_words
from affinet.events.rules.tags import SEPARATOR, read_tags
from affinet.events.rules.times import cast_plain, read_times
from affinet.events.schema import MAX_ID_BYTES, MAX_TEXT_BYTES, ROLES, SCHEMAS, Role
from affinet.events.source import Cells, Source, as_json, cell


class _Part(NamedTuple):
    """What is remembered of a source once its cells are converted."""

    start: int
    name: str
    locate: Callable[[int], str]
    text: Callable[[int], str] | None


class Loader:
    """Converts each source as it comes, so that a file is never in memory whole.

    Times and weights wait for the end, since their form is decided once for the whole column.
    """

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.files: dict[str, None] = {}
        self.understood: dict[str, None] = {}  # Such as `user_id from "userId"`
        self.ignored: dict[object, None] = {}
        self._schema = SCHEMAS[reading.table]
        self._rows = 0
        self._parts: list[_Part] = []
        self._chunks: dict[str, dict[int, pa.Array]] = {}

    def add(self, source: Source) -> None:
        if not source.rows and not source.headers:
            return
        reading = self.reading
        found = match(source.name, source.headers, reading)
        self._remember(source, found)
        if not source.rows:
            return
        text = (source.text or _spelling(source)) if reading.options.skip_bad else None
        self._parts.append(_Part(self._rows, source.name, source.locate, text))
        reading.offset = self._rows
        for reading.column, positions in found.positions.items():
            cells = source.cells(positions[0])
            try:
                if len(positions) > 1:
                    cells = self._joined([cells, *map(source.cells, positions[1:])], source.by_hand)
                column = self._convert(source, cells, source.headers[positions[0]])
            except CellError as error:
                raise self._failure(self._rows + error.row, cell(cells, error.row), error.cause) from None
            self._chunks.setdefault(reading.column, {})[len(self._parts) - 1] = column
        self._rows += source.rows

    def finish(self) -> pa.RecordBatch | None:
        reading, columns = self.reading, {}
        if not self._rows:
            return None
        reading.offset = 0
        try:
            # The columns that shrink go first, to make room for joining the others.
            for name in sorted(self._chunks, key=lambda name: name not in ("timestamp", "weight")):
                reading.column = name
                columns[name] = whole = self._whole(self._chunks.pop(name))
                if name == "timestamp":
                    columns[name] = read_times(whole, reading)
                elif name == "weight":
                    columns[name] = read_weights(whole, reading)
            columns = {name: columns[name] for name in self._schema.columns if name in columns}
            if reading.table == "actions":
                reading.column, whole = "action", columns["action"]
                columns = read_actions(columns, reading)
        except CellError as error:
            raise self._failure(error.row, cell(whole, error.row), error.cause) from None
        table = pa.RecordBatch.from_arrays(list(columns.values()), list(columns))
        return self._without_bad(table) if reading.bad else table

    def _remember(self, source: Source, found: Match) -> None:
        if self.reading.from_file:
            self.files[source.name] = None
            self.ignored |= dict.fromkeys(found.ignored)
            for column, positions in found.positions.items():
                headers = " and ".join(show(source.headers[position]) for position in positions)
                self.understood[column if headers == show(column) else f"{column} from {headers}"] = None
        elif found.ignored:
            ignored, known = listed(sorted(found.ignored, key=str)), ", ".join(self._schema.columns)
            warn_once(f"Ignoring {ignored} in {self.reading.table}, whose columns are {known}.")

    def _joined(self, parts: list[Cells], by_hand: bool) -> pa.Array:
        """Join a title and a body, or a date and a time of day."""
        texts = [to_arrow(part, Role.TEXT, self.reading).cast(STRING) for part in parts]
        texts = [without_null_words(text, self.reading) if by_hand else text for text in texts]
        joined = compute().binary_join_element_wise(*texts, pa.scalar(" ", STRING), null_handling="replace")
        return only(compute().utf8_trim_whitespace(joined), np.logical_or.reduce(list(map(given, texts))))

    def _convert(self, source: Source, cells: Cells, header: object) -> pa.Array:
        reading = self.reading
        name, role = reading.column, ROLES[reading.column]
        column = to_arrow(cells, role, reading)
        if source.by_hand and column.type == STRING:
            column = without_null_words(column, reading)
            if role is Role.ID:
                check_typed_ids(source.name, column, reading)
        if role is Role.TIME and reading.from_file and column.type == STRING:
            return cast_plain(compute().utf8_trim_whitespace(column))
        if role is Role.TIME or role is Role.WEIGHT:
            return column
        if role is Role.TAGS:
            if column.type not in (STRING, STRINGS):
                column = spell_numbers(column, reading)
            if column.type == STRING and str(header).endswith(":token_seq"):  # RecBole's lists
                column = compute().replace_substring(column, " ", SEPARATOR)
            return read_tags(column, reading)
        limit = MAX_TEXT_BYTES if role is Role.TEXT else MAX_ID_BYTES
        column = read_strings(column, limit, reading, keep_empty=name in self._schema.clearable)
        if column.null_count and name in self._schema.required:
            reading.refuse(~given(column), "is missing")
        return column

    def _whole(self, chunks: dict[int, pa.Array]) -> pa.Array:
        """Join a column's parts, with null where one lacks it. Parts of different types meet as text."""
        if len(self._parts) == 1:
            return chunks[0]
        kinds = {chunk.type for chunk in chunks.values()}
        kind = kinds.pop() if len(kinds) == 1 else STRING
        if len(kinds) > 1 and self.reading.column == "weight":
            chunks = {at: pa.array(map(weight_text, part.to_pylist()), STRING) for at, part in chunks.items()}
        sizes = np.diff([*(part.start for part in self._parts), self._rows])
        return pa.concat_arrays(
            [chunks[at].cast(kind) if at in chunks else pa.nulls(size, kind) for at, size in enumerate(sizes)]
        )

    def _part(self, row: int) -> _Part:
        return self._parts[bisect_right(self._parts, row, key=lambda part: part.start) - 1]

    def _failure(self, row: int, value: object, cause: str) -> InputError:
        part, shown = self._part(row), show(value)
        shown = "" if shown in ("None", '""', "nan", "<NA>") else f"{shown} "
        return InputError(
            f"{part.name} {part.locate(row - part.start)}: {self.reading.column} {shown}{cause}"
        )

    def _without_bad(self, table: pa.RecordBatch) -> pa.RecordBatch | None:
        keep = np.ones(self._rows, np.bool_)
        for row, cause in sorted(self.reading.bad.items()):
            keep[row], part = False, self._part(row)
            text = part.text(row - part.start) if part.text else ""
            self.reading.rejects.append(Reject(part.name, part.locate(row - part.start), cause, text))
        return table.filter(from_mask(keep)) if keep.any() else None


def _spelling(source: Source) -> Callable[[int], str]:
    cells = cache(source.cells)
    return lambda row: as_json({header: cell(cells(at), row) for at, header in enumerate(source.headers)})
