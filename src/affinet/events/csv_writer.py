"""CSV that a spreadsheet opens with its text still text, and the way back to the exact text.

Quotes do not stop Excel from running `=1+1` or from turning `007` into 7. An apostrophe in front does.
"""

import codecs
import re
from typing import BinaryIO

import pyarrow as pa

from affinet.events.arrow import compute, from_mask, holds, matches

# How `write_csv` starts a file. Other programs quote the header too, or leave plain cells bare.
OWN_START = re.compile(codecs.BOM_UTF8 + rb'[a-z_,]+\n"')

# Where the list separator is a semicolon, a spreadsheet misses our quotes and starts cells within ours.
_START = r"(^|[;\t\r\n])"
_BLANK = r'["\pZ\p{Cf}\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]'
# An apostrophe is guarded too, so that dropping one always gives the text back.
_FORMULA = _START + "(" + _BLANK + r"*[=+\-@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}]|')"
_NAMES = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    "|(nov|dec)(ember)?|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?,? "
)
_FILLER = r"([\p{Nd}\p{Sc}\s\pZ.,:/%()'+-]|" + _NAMES + ")*"
# Numbers, amounts, dates and times in any locale's punctuation, truth values and errors
_VALUE = rf"(?i)^({_FILLER}\pN{_FILLER}([et][\d:.+-]+|[ap]m?)?|\s*(true|false)|#[a-z/0]+[!?]|#n/a)\s*$"
# A spreadsheet shows and saves these as they are. From 12 digits on, it shows 1.23457E+11.
_HARMLESS = r"^(0|-?[1-9]\d{0,10})$"


def write_csv(table: pa.Table, file: BinaryIO, header: bool = True) -> None:
    """Text that a spreadsheet would run or change gets an apostrophe in front."""
    import pyarrow.csv

    if header:  # Without the byte order mark, Excel reads UTF-8 as a local code page.
        file.write(codecs.BOM_UTF8 + ",".join(table.column_names).encode() + b"\n")
    for rows in table.to_batches(1 << 16):
        columns = [
            _guarded(one) if one.type in (pa.string(), pa.large_string()) else one for one in rows.columns
        ]
        guarded = pa.record_batch(columns, names=table.column_names)
        pyarrow.csv.write_csv(guarded, file, pyarrow.csv.WriteOptions(include_header=False))


def unguarded(column: pa.Array) -> pa.Array:
    """Undo `write_csv` for a `STRING` column. A cell that it cannot have written stays as it is."""
    if not holds(column, b"'"):
        return column
    pc = compute()
    bare = pc.replace_substring_regex(column, _START + "'", r"\1")
    return pc.if_else(pc.equal(_guarded(bare), column), bare, column)


def _guarded(column: pa.Array) -> pa.Array:
    pc = compute()
    inert = pc.replace_substring_regex(column, _FORMULA, r"\1'\2")
    value = matches(inert, _VALUE) & ~matches(inert, "^'")
    inert = pc.if_else(from_mask(value), pc.utf8_replace_slice(inert, 0, 0, "'"), inert)
    return pc.if_else(from_mask(matches(column, _HARMLESS)), column, inert)
