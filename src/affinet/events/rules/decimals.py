"""Numbers written as text, with either decimal mark, and the rules for weights."""

from contextlib import suppress

import numpy as np
import pyarrow as pa

from affinet.events.arrow import STRING, among, compute, from_numbers, given, holds, matches, numbers, only
from affinet.events.reading import Reading
from affinet.events.rules.cells import NOT_A_NUMBER
from affinet.events.table import option

# How exports spell a missing number or time. As ids or text, these are ordinary words.
NULL_WORDS = frozenset({"", "nan", "nat", "na", "n/a", "#n/a", "<na>", "null", "none", "\\n"})

_FLOAT32_MAX = float(np.finfo(np.float32).max)
_MARKS = {"point": (".", ","), "comma": (",", ".")}  # The decimal mark, and the one between thousands
_SPACES = " '\u00a0\u202f\u2019"


def _grammar(mark: str, group: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group}{_SPACES}]\d{{3}})+)"
    return rf"^[+-]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?$"


def plain_numbers(column: pa.Array, reading: Reading, cause: str) -> pa.Array:
    """Return trimmed text as `1234.5`, with one decimal mark decided for all cells. Refuse the rest."""
    pc = compute()
    fits = {name: matches(column, _grammar(*marks)) for name, marks in _MARKS.items()}
    chosen: str | None = reading.options.decimal
    if chosen is None:
        sure = {"point": fits["point"] & ~fits["comma"], "comma": fits["comma"] & ~fits["point"]}
        choice = option("decimal", "point", "comma")
        chosen = max(sure, key=lambda name: sure[name].sum())
        if sure["point"].any() and sure["comma"].any():
            other = sure["comma" if chosen == "point" else "point"]
            reading.refuse(
                other, f"does not have the decimal {chosen} of other rows: fix it, or pass {choice}"
            )
        elif not sure[chosen].any():
            doubtful = fits["point"] & matches(column, "[.,]" if reading.semicolons else ",")
            if doubtful.any():
                reading.ask(doubtful, f"may have decimals or thousands: pass {choice}")
    reading.refuse(given(column) & ~fits[chosen], cause)
    mark, group = _MARKS[chosen]
    column = only(column, fits[chosen])
    if holds(column, *(sign.encode() for sign in f"+{group}{_SPACES}")):
        column = pc.replace_substring_regex(column, rf"^\+|[{group}{_SPACES}]", "")
    if chosen == "comma":
        reading.note(f"{reading.column} has a decimal comma")
        column = pc.replace_substring(column, mark, ".")
    return column


def read_weights(column: pa.Array, reading: Reading) -> pa.Array:
    """Return finite float32 cells, with null for NaN."""
    if column.type == STRING:
        column = _parse_weights(column, reading)
    values = numbers(column, np.float64 if pa.types.is_floating(column.type) else np.int64)
    if not column.null_count and np.abs(values).max() <= _FLOAT32_MAX:
        return from_numbers(values.astype(np.float32), pa.float32())
    large = np.abs(values) > _FLOAT32_MAX
    reading.refuse(large, "is too large: a weight must be finite as a 32-bit float")
    weights = np.where(large, 0, values).astype(np.float32)
    return from_numbers(weights, pa.float32(), given(column) & ~np.isnan(values))


def _parse_weights(column: pa.Array, reading: Reading) -> pa.Array:
    if not reading.semicolons and reading.options.decimal != "comma":
        with suppress(pa.ArrowInvalid):
            column[:100].cast(pa.float64())  # A cast that fails is slow on a long column.
            return column.cast(pa.float64())
    column = compute().utf8_trim_whitespace(column)
    column = only(column, ~among(compute().ascii_lower(column), NULL_WORDS))
    return plain_numbers(column, reading, NOT_A_NUMBER).cast(pa.float64())
