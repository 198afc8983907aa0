"""Sheets of Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from collections.abc import Iterator
from datetime import date, time, timedelta
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from affinet.base.errors import InputError
from affinet.events.headers import match
from affinet.events.problems import listed, show
from affinet.events.reading import Reading
from affinet.events.rules.strings import SPREADSHEET_ROUNDED
from affinet.events.schema import Role
from affinet.events.source import Source, as_json, numbered
from affinet.events.sources.layout import SAMPLE_LINES, Layout, Row, find_layout
from affinet.events.sources.records import is_lone_remark
from affinet.events.sources.streams import check_expansion
from affinet.events.table import option

_EXACT_BELOW = 10**15  # A spreadsheet keeps 15 digits.
_CELL_BYTES = 2
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^<>/]*>')
_STRING_USE = re.compile(rb"""t=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d+)""")


def from_workbook(name: str, data: bytes, reading: Reading) -> Iterator[Source]:
    try:
        if zipfile.is_zipfile(io.BytesIO(data)):
            _check_archive(name, data)
        name, layout, rows = _choose_sheet(
            name, CalamineWorkbook.from_filelike(io.BytesIO(data)), len(data), reading
        )
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{name} cannot be read as a workbook: {error}") from None
    found = match(name, layout.headers, reading)
    roles, weights, kept, lines = found.roles, found.positions.get("weight", ()), [], []
    for number, row in enumerate(rows[layout.start :], layout.start + 1):
        texts = list(map(_text, row))
        if not any(map(str.strip, texts)) or _is_comment(texts, reading):
            continue
        if fault := next(filter(None, (_fault(row[at], role, reading) for at, role in roles.items())), None):
            if fault.endswith(SPREADSHEET_ROUNDED):  # A question about the whole column
                raise InputError(f"{name} line {number}: {fault}")
            written = as_json(dict(zip(layout.headers, texts, strict=False)))
            reading.reject_whole(name, f"line {number}", fault, written)
        elif [text.strip() for text in texts] == layout.headers:
            reading.passed["repeated header"] += 1
        else:
            kept.append(
                [
                    row[at] if at in weights and type(row[at]) is float else text
                    for at, text in enumerate(texts)
                ]
            )
            lines.append(number)

    def cells(position: int) -> list[Any]:
        return [None if row[position] == "" else row[position] for row in kept]

    yield Source(name, layout.headers, len(kept), cells, numbered("line", np.array(lines)), by_hand=True)


def _check_archive(name: str, data: bytes) -> None:
    """Refuse a bomb before the workbook's parser, which has no such limit, holds it in memory."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    names = archive.namelist()
    if not {"xl/workbook.xml", "content.xml"} & set(names):
        raise InputError(f"{name} is a zip archive, not an .xlsx or .ods workbook: unpack it first")
    size = sum(member.file_size for member in archive.infolist())
    check_expansion(name, len(data), size)
    # Reading each part also catches one that is longer than it claims.
    shared = b"".join(archive.read(part) for part in names if part.lower().endswith("sharedstrings.xml"))
    sizes = [len(string) for string in re.split(rb"<(?:\w+:)?si[ >/]", shared)[1:]]
    for part in names:
        content = archive.read(part)
        size += sum(sizes[use] for use in map(int, _STRING_USE.findall(content)) if use < len(sizes))
        size += _area(content) * _CELL_BYTES
    check_expansion(name, len(data), size)


def _area(sheet: bytes) -> int:
    """Count the cells from A1 to the last filled row and column, for all of which the parser makes room."""
    rows, columns = 0, {b""}
    for found in _FILLED_CELL.finditer(sheet):
        rows = max(rows, int(found[2]))
        columns.add(found[1])
    return rows * max(sum((letter - 64) * 26**at for at, letter in enumerate(name[::-1])) for name in columns)


def _choose_sheet(name: str, book: Any, size: int, reading: Reading) -> tuple[str, Layout, list[list[Any]]]:
    """Take the sheet that was asked for, or the one named like the table, or the only one that fits it."""
    wanted = reading.options.sheet
    if wanted is not None and wanted not in book.sheet_names:
        raise InputError(f"{name} has no sheet {show(wanted)}: its sheets are {listed(book.sheet_names)}")
    visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    named = [title for title in visible if title.strip().lower() == reading.table]
    fitting, errors = {}, []
    for title in [wanted] if wanted else named or visible:
        sheet = book.get_sheet_by_name(title, load_merged_cells=False)
        last_row, last_column = sheet.end or (0, 0)
        check_expansion(name, size, (last_row + 1) * (last_column + 1) * _CELL_BYTES)
        rows, where = sheet.to_python(False, preserve_errors=True), f"{name} sheet {show(title)}"
        if rows and (left := sheet.start[1]):
            rows = [row[left:] for row in rows]
        try:
            fitting[title] = where, find_layout(where, {",": _sample(rows, reading)}, reading), rows
        except InputError as error:
            errors.append((not rows, str(error)))
    if len(fitting) > 1:
        raise InputError(
            f"{name} has {reading.table} on several sheets ({listed(list(fitting))}): "
            f"choose one with {option('sheet', 'NAME')}"
        )
    if not fitting:
        raise InputError(min(errors, key=lambda error: error[0])[1] if errors else f"{name} has no sheet")
    return fitting.popitem()[1]


def _sample(rows: list[list[Any]], reading: Reading) -> list[Row]:
    skip = reading.options.skip_lines or 0
    texts = ([_text(value).strip() for value in row] for row in rows[skip : skip + SAMPLE_LINES])
    return [Row(at, at + 1, cells, cells[0].startswith("# ")) for at, cells in enumerate(texts, skip)]


def _is_comment(texts: list[str], reading: Reading) -> bool:
    if not texts[0].startswith("#") or reading.options.comments == "keep":
        return False
    alone = is_lone_remark(texts, reading) and (len(texts) > 1 or texts[0].startswith("# "))
    reading.passed["comment line"] += (comment := alone or reading.options.comments == "skip")
    return comment


def _text(value: Any) -> str:
    """Return a cell as a CSV file would have it, had the spreadsheet written every digit."""
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bool):
        return str(value).upper()
    return value.value if isinstance(value, CellError) else str(value)


def _fault(value: Any, role: Role, reading: Reading) -> str | None:
    """Return why a cell is not what its author typed, where the cell's type shows that."""
    if isinstance(value, CellError) and not (value.value == "#N/A" and role in (Role.TIME, Role.WEIGHT)):
        return f"a cell holds the error {show(value.value)}"
    if role is not Role.ID or isinstance(value, str) or reading.options.keep_ids:
        return None
    if isinstance(value, date | time | timedelta):
        return f"{value} is a date where an id belongs: format the column as text, and enter it again"
    return f"{_text(value)} {SPREADSHEET_ROUNDED}" if abs(value) >= _EXACT_BELOW else None
