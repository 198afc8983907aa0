"""CSV that a spreadsheet can open."""

from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

# The signs, also in their full-width forms, that open a formula. A cell that starts with an apostrophe
# is guarded too, so that dropping one always gives the text back.
_FORMULA = r"^(['\t\r\n]|[\s\pZ\pC]*[=+\-@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}])"
_NEGATIVE_NUMBER = r"^-[0-9]+$"


def write_csv(table: pa.Table, file: BinaryIO) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    file.write(",".join(table.column_names).encode() + b"\n")
    guarded = pa.table([_guarded(column) for column in table.columns], names=table.column_names)
    pyarrow.csv.write_csv(guarded, file, pyarrow.csv.WriteOptions(include_header=False))


def _guarded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    risky = pc.and_not(
        pc.match_substring_regex(column, _FORMULA), pc.match_substring_regex(column, _NEGATIVE_NUMBER)
    )
    return pc.if_else(risky, pc.utf8_replace_slice(column, 0, 0, "'"), column)
