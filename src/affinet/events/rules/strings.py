"""The rules for ids and text. Each takes what `cells.to_arrow` returns."""

import re
import shlex

import numpy as np
import pyarrow as pa

from affinet.events.arrow import (
    STRING,
    among,
    compute,
    first,
    from_numbers,
    given,
    holds,
    lengths,
    matches,
    numbers,
    only,
)
from affinet.events.ids import NOT_AN_ID, ROUNDED, exact_below
from affinet.events.problems import show
from affinet.events.reading import Reading
from affinet.events.schema import SCHEMAS
from affinet.events.table import option

SPREADSHEET_ROUNDED = (
    "looks like a long id that a spreadsheet has rounded, which merges different ids: export it again "
    f"with the column as text, or pass {option('keep_ids')}"
)

_WITH_POINT = r"^\d+\.0$"
_WITH_EXPONENT = r"^\d[.,]\d+[eE]\+(1[1-9]|[2-9]\d)$"
_NAMING = ("user_id", "item_id", "target_id", "author_id")
_NULL_LIKE = ("NULL", "null", "NA", "N/A", "n/a", "None", "nan", "NaN")
_ERRORS = ("#N/A", "#NAME?", "#REF!", "#VALUE!", "#DIV/0!")
_MARKED = r"""^(?:="|')(.+?)["']?$"""
_SAMPLE = 1000


def read_strings(column: pa.Array, limit: int, reading: Reading, *, keep_empty: bool) -> pa.Array:
    """Return `STRING` cells of at most `limit` bytes. An empty one is null unless `keep_empty`."""
    if column.type != STRING:
        return spell_numbers(column, reading)
    sizes = lengths(column)
    if sizes[sizes.argmax()] > limit:
        reading.refuse((sizes > limit) & given(column), f"is longer than {limit:,} bytes")
    if keep_empty or np.count_nonzero(sizes) == len(column):
        return column
    return only(column, sizes > 0)


def spell_numbers(column: pa.Array, reading: Reading) -> pa.Array:
    if pa.types.is_floating(column.type):
        values = numbers(column, np.float64)
        valid = given(column) & ~np.isnan(values)
        values = np.where(valid, values, 0)
        reading.refuse(np.isinf(values) | (values != np.floor(values)), NOT_AN_ID)
        rounded = np.abs(values) >= exact_below(np.float64)
        reading.refuse(rounded, ROUNDED)
        column = from_numbers(np.where(rounded, 0, values).astype(np.int64), pa.int64(), valid)
    return column.cast(STRING)


def without_null_words(column: pa.Array, reading: Reading) -> pa.Array:
    r"""Return text with null for the word by which a database export means it.

    `\N` is nobody's name. `NULL` can be, so it stays in a required column, and is a question in an optional
    one that names a user or an item.
    """
    word = reading.options.null
    if word is not None:
        return only(column, ~among(column, [word])) if word else column
    if not holds(column, b"N"):
        return column
    absent = among(column, ["\\N"])
    if reading.column not in SCHEMAS[reading.table].required:
        spelled = among(column, ["NULL"])
        if spelled.any() and reading.column in _NAMING:
            choice = option("null", "NULL", "''")
            reading.ask(spelled, f"may be an id, or mean that there is none: pass {choice}")
        absent |= spelled
    if not absent.any():
        return column
    reading.note(f"{show(first(column, absent))} is no {reading.column}")
    return only(column, ~absent)


def check_typed_ids(file: str, column: pa.Array, reading: Reading) -> None:
    """Ids stay as typed, but some forms are usually accidents that merge ids or keep tables apart."""
    suspect = not reading.options.keep_ids and holds(column, b"+")
    if suspect and (rounded := matches(column, _WITH_EXPONENT)).any():
        reading.ask(rounded, SPREADSHEET_ROUNDED)
    ids = column.drop_null()[:_SAMPLE]

    def warn(topic: str, cell: str, remark: str) -> None:
        reading.warn(f"{reading.column} {topic}", f"{file}: {reading.column} {show(cell)} {remark}")

    if not len(ids):
        return
    if matches(ids, _WITH_POINT).all():
        pointed = ids[0].as_py()
        warn("point", pointed, f"is kept as typed, and differs from {show(pointed[:-2])}.")
    elif padded := first(ids, lengths(compute().utf8_trim_whitespace(ids)) < lengths(ids)):
        warn("spaces", padded, f"keeps its spaces, and differs from {show(padded.strip())}.")
    elif marked := re.match(_MARKED, first(ids, matches(ids, _MARKED)) or ""):
        warn("quotes", marked[0], f"keeps its quotes, and differs from {show(marked[1])}.")
    if reading.options.null is None and (word := first(column, among(column, _NULL_LIKE + _ERRORS))):
        advice = f"If it means that there is none, pass {option('null', shlex.quote(word))}."
        warn("null", word, f"is kept as typed. {advice}")
