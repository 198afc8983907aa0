"""Excel workbooks."""

import io
import zipfile
from datetime import date, datetime

import openpyxl
import pytest
from events_support import pairs, read, refusal

from affinet.events import DAY, SECOND

HEADER = ["User ID", "Item ID"]


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def test_numbers_dates_titles_and_gaps(write):
    rows = [
        ["Likes"],
        [],
        [*HEADER, "Date", "Rating", "Notes"],
        ["007", 7, datetime(1970, 1, 2, 0, 0, 1), 1.125, "#REF!"],
        [],
        ["# checked"],
        [123456789012345, "1234567890123456789", date(1970, 1, 3), "2,5"],
        ["a", "b", "13/01/1970", 0],
    ]
    assert read(write(workbook(About=[["Read me"]], Data=[[None, *row] for row in rows]), "t.xlsx")) == {
        "user_id": ["007", "123456789012345", "a"],
        "item_id": ["7", "1234567890123456789", "b"],
        "timestamp": [DAY + SECOND, 2 * DAY, 12 * DAY],
        "weight": [1.125, 2.5, 0],
    }


@pytest.mark.parametrize(
    ("cell", "words"),
    [(1.23456789012346e18, "--keep-ids"), (date(2024, 1, 2), "is a date"), ("#N/A", "#N/A")],
)
def test_ids_that_the_spreadsheet_changed(write, cell, words):
    message = refusal(write(workbook(Data=[HEADER, ["a", "b"], ["a", cell]]), "t.xlsx"))
    assert 'sheet "Data" line 3' in message
    assert words in message


def test_choosing_a_sheet(write):
    path = write(
        workbook(May=[HEADER, ["a", "b"]], June=[HEADER, ["c", "d"]], Items=[["id"], ["e"]]), "t.xlsx"
    )
    assert "--sheet" in refusal(path)
    assert pairs(path, sheet="June") == [("c", "d")]
    assert read(path, "items") == {"item_id": ["e"]}
    assert '"May", "June"' in refusal(path, sheet="July")


def test_a_far_cell_is_refused_before_room_is_made_for_it(write):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["CA1000000"] = "item_id", "x"
    book.save("t.xlsx")
    assert "expands" in refusal("t.xlsx", "items")


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"xl/workbook.xml": "", "xl/worksheets/sheet1.xml": " " * 30_000_000}, "compression bomb"),
        (
            {
                "xl/workbook.xml": "",
                "xl/sharedStrings.xml": f"<si><t>{'x' * 30_000}</t></si>",
                "xl/worksheets/sheet1.xml": '<c t="s"><v>0</v></c>' * 10_000,
            },
            "compression bomb",
        ),
        ({"xl/workbook.xml": "<broken"}, "cannot be read"),
        ({"likes.csv": "user_id,item_id"}, "unpack it"),
    ],
)
def test_bad_archives(write, parts, words):
    with zipfile.ZipFile("t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    assert words in refusal("t.xlsx")
