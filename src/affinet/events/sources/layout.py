"""Where a table starts in a file or on a sheet, and what separates its cells.

General sniffers guess from the shape of the text. Here the header is the line that names the table's
columns, which also shows the delimiter.
"""

import csv
import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate, zip_longest
from typing import Any, NamedTuple

from affinet.base.errors import InputError
from affinet.events.headers import match, names_in_order, recognised
from affinet.events.problems import counted, listed
from affinet.events.reading import Reading
from affinet.events.schema import SCHEMAS
from affinet.events.table import option

SAMPLE_LINES = 100
DOUBLE_COLON = "\x1f"  # What :: is replaced by, since parsers take one character
DELIMITERS = {
    ",": "commas",
    "\t": "tabs",
    ";": "semicolons",
    DOUBLE_COLON: "::",
    "|": "bars",
    " ": "spaces",
}

_WIDEST_HEADER = 1 << 18
_DIGIT = re.compile(r"\d")


class Row(NamedTuple):
    """One of the first lines, split in one way. A `#` that opens it is not among its `cells`."""

    start: int
    end: int
    cells: list[str]
    comment: bool = False
    padded: bool = False


class Layout(NamedTuple):
    """`padded` files put spaces around their delimiters, as in `user_id, item_id`."""

    delimiter: str
    padded: bool
    headers: list[str]
    start: int  # How many lines come before the rows
    one_line: tuple[int, ...] = ()  # Where ids, times and weights are, which have no use for a line break

    @property
    def named(self) -> int:
        """The position of the first header that is not empty."""
        return next(position for position, header in enumerate(self.headers) if header)

    @property
    def separator(self) -> str:
        """The delimiter as the file has it."""
        return self.delimiter.replace(DOUBLE_COLON, "::")


def split_sample(lines: list[str], skip: int, quotes: bool) -> dict[str, list[Row]]:
    """Return the first lines that are not blank, as each delimiter would split them."""
    filled = [number for number, line in enumerate(lines) if number >= skip and line.strip()][:SAMPLE_LINES]
    sizes = list(accumulate(len(lines[number]) for number in filled))
    filled = filled[: max(3, bisect_right(sizes, _WIDEST_HEADER))]
    sample: dict[str, list[Row]] = {}
    for delimiter in DELIMITERS:
        rows = sample[delimiter] = []
        for number in filled:
            if not rows or number >= rows[-1].end:
                rows.append(_split(lines, number, delimiter, quotes))
    return sample


def _split(lines: list[str], number: int, delimiter: str, quotes: bool) -> Row:
    texts = [line[:_WIDEST_HEADER] for line in lines[number : number + 20]]
    if comment := texts[0].startswith(("#", "% ")):
        texts = [texts[0].lstrip("#%").lstrip(" ")]
    if delimiter == DOUBLE_COLON:
        texts = [text.replace("::", DOUBLE_COLON) for text in texts]
    if delimiter == " ":
        texts[0] = " ".join(texts[0].split()) + "\n"
    parser = cell_reader(texts, delimiter, True, quotes)
    try:
        cells, used = next(parser), parser.line_num
    except csv.Error:
        cells, used = texts[0].split(delimiter), 1
    # One stray space in the header says nothing about the rows, whose ids may hold spaces.
    gaps = re.findall(f"( ?){re.escape(delimiter)}( ?)", re.sub(r'"[^"]*"', "name", texts[0]))
    padded = delimiter != " " and bool(gaps) and all(before or after for before, after in gaps)
    return Row(number, number + used, [cell.strip() for cell in cells], comment, padded)


def cell_reader(lines: Iterable[str], delimiter: str, padded: bool, quotes: bool) -> Any:
    quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=padded, quoting=quoting, strict=True)


def find_layout(name: str, sample: dict[str, list[Row]], reading: Reading) -> Layout:
    """`sample` starts after the lines that the caller said to skip."""
    sample = {delimiter: [row for row in rows if any(row.cells)] for delimiter, rows in sample.items()}
    sample = {delimiter: rows for delimiter, rows in sample.items() if rows}
    if not sample:
        raise InputError(f"{name} is empty: it needs a header line that names the columns")
    names = names_in_order(reading)
    return _by_header(name, sample, reading) if names is None else _by_names(name, sample, names, reading)


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def _width(cells: Sequence[str]) -> int:
    """Count cells, but not the empty ones at the end."""
    return next((count for count in range(len(cells), 0, -1) if cells[count - 1]), 0)


def _by_header(name: str, sample: dict[str, list[Row]], reading: Reading) -> Layout:
    required = set(SCHEMAS[reading.table].required)

    def merit(choice: tuple[str, int]) -> tuple[int, ...]:
        delimiter, index = choice
        row, below = sample[delimiter][index], sample[delimiter][index + 1 : index + 6]
        known, width = recognised(row.cells, reading), len(row.cells)
        if width == 1:
            fits = delimiter == "," and all(len(other.cells) == 1 for other in below)
        else:
            fits = not below or any(len(other.cells) > 1 and _width(other.cells) <= width for other in below)
        plain = _filled(row) > 1 and delimiter != " "
        # A space may be part of a name, as in "Item ID".
        splits = 0 if delimiter == " " and known else width
        return required <= known, fits, not row.comment, plain, -row.start, len(known), splits

    choices = [(delimiter, index) for delimiter, rows in sample.items() for index in range(len(rows))]
    if reading.options.skip_lines is not None:
        choices = [choice for choice in choices if choice[1] == 0]
    delimiter, index = max(choices, key=merit)
    above, (header, *below) = sample[delimiter][:index], sample[delimiter][index:]
    positions = match(name, header.cells, reading).positions
    if above and _has_rows(above, header, [positions[column][0] for column in required]):
        raise InputError(
            f"{name} line {above[-1].start + 1}: looks like a row, but the header is on line "
            f"{header.end}: move the header to the top, or pass {option('skip_lines', header.start)}"
        )
    reading.passed["title or comment line"] += len(above)
    headers = header.cells
    # Some programs end each row with a delimiter but not the header, or the other way round.
    if len(widths := {len(row.cells) for row in below if not row.comment}) == 1:
        width, used = widths.pop(), max(_width(row.cells) for row in below if not row.comment)
        if used <= _width(headers) <= width:
            headers = (headers + [""] * width)[:width]
    ruled = below and not below[0].comment and set("".join(below[0].cells)) == {"-"} and _filled(below[0]) > 1
    reading.passed["rule"] += bool(ruled)
    return Layout(delimiter, header.padded, headers, below[0].end if ruled else header.end)


def _has_rows(above: list[Row], header: Row, ids: list[int]) -> bool:
    """Tell rows, which sorting or joining files has put above the header, from titles."""
    width = len(header.cells)
    full = [
        row for row in above if not row.comment and len(row.cells) == width and _filled(row) >= min(2, width)
    ]
    if len(full) > 3:
        return True
    if not full or full[-1].end != header.start or full[-1].padded:
        return False
    words = (full[-1].cells[position] for position in ids)
    return all(word and " " not in word and not word.endswith(":") for word in words)


def _by_names(name: str, sample: dict[str, list[Row]], names: list[str], reading: Reading) -> Layout:
    def fitting(delimiter: str) -> int:
        return sum(len(row.cells) == len(names) for row in sample[delimiter] if not row.comment)

    def merit(delimiter: str) -> tuple[bool, int, int]:
        # Dates and titles hold spaces, so those count only if nothing else splits most lines.
        split = sum(len(row.cells) > 1 for row in sample[delimiter]) * (len(names) > 1)
        return delimiter != " " and 2 * split > len(sample[delimiter]), fitting(delimiter), split

    delimiter = max(sample, key=merit)
    rows = sample[delimiter]
    if not fitting(delimiter) and (row := next((row for row in rows if not row.comment), None)):
        raise InputError(
            f"{name} line {row.start + 1}: {listed(row.cells)} is {counted(len(row.cells), 'cell')}, but "
            f"--columns names {len(names)}: name them all, with _ for one to leave out"
        )
    first = next((row for row in rows if not row.comment and _filled(row) >= min(2, len(names))), rows[0])
    start = reading.options.skip_lines
    if start is None:
        start = _first_line_of_rows(name, rows, first, reading)
    return Layout(delimiter, first.padded, names, start)


def _first_line_of_rows(name: str, rows: list[Row], first: Row, reading: Reading) -> int:
    """Pass titles, and a header that the caller's names replace. The reader of rows judges comments."""
    required, index = set(SCHEMAS[reading.table].required), rows.index(first)
    headers = [row for row in rows[: index + 1] if required <= recognised(row.cells, reading)]
    passed = [row for row in rows[:index] if not row.comment and row not in headers] + headers
    doubtful = [(row, "title") for row in passed if _may_be_row(row, first)]
    if _is_unlike(first, rows[index + 1 :]):
        doubtful.append((first, "header"))
    if doubtful and not headers:
        row, what = doubtful[0]
        raise InputError(
            f"{name} line {row.start + 1}: {listed(row.cells)} may be a {what} or a row: "
            f"pass {option('skip_lines', row.end, row.start)}"
        )
    reading.passed["title or header line"] += len(passed)
    return max((row.end for row in passed), default=0)


def _may_be_row(title: Row, first: Row) -> bool:
    """Say whether a line's only cell could be an id like the one below it."""
    word, below = next(pair for pair in zip_longest(title.cells, first.cells, fillvalue="") if pair[0])
    return " " not in word and "=" not in word and bool(_DIGIT.search(word) or not _DIGIT.search(below))


def _is_unlike(first: Row, below: list[Row]) -> bool:
    """Say whether a line has no digit, though some column has one in every row below it."""
    digit = _DIGIT.search
    columns = zip(*(row.cells for row in below if len(row.cells) == len(first.cells)), strict=True)
    return not any(map(digit, first.cells)) and any(all(map(digit, cells)) for cells in columns)
