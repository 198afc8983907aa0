"""The rules for ids, text, weights and tags. Each takes what `cells.to_arrow` returns."""

import numpy as np
import pyarrow as pa

from affinet.events.arrow import (
    STRING,
    STRINGS,
    Mask,
    compute,
    flags,
    from_mask,
    from_numbers,
    given,
    lengths,
    numbers,
    only,
)
from affinet.events.cells import NOT_A_NUMBER, SEPARATOR
from affinet.events.ids import NOT_AN_ID, ROUNDED, exact_below
from affinet.events.instants import parse_number
from affinet.events.problems import CellError, refuse
from affinet.events.schema import MAX_ID_BYTES, MAX_TAGS

# How exports spell a missing number or time. As ids or text, these are ordinary words.
NULL_WORDS = frozenset({"", "nan", "nat", "na", "n/a", "<na>", "null", "none", "\\n"})

_FLOAT32_MAX = float(np.finfo(np.float32).max)
_WRITTEN_LIST = r"""^(\[\s*["'].*\]|\[\]|\{.*\})$"""


def read_strings(column: pa.Array, limit: int, *, keep_empty: bool) -> pa.Array:
    """Return `STRING` cells of at most `limit` bytes. An empty one is null unless `keep_empty`."""
    if column.type != STRING:
        return _spell_numbers(column)
    sizes = lengths(column)
    if sizes[sizes.argmax()] > limit:
        refuse((sizes > limit) & given(column), f"is longer than {limit:,} bytes")
    if keep_empty or np.count_nonzero(sizes) == len(column):
        return column
    return only(column, sizes > 0)


def _spell_numbers(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):
        values = numbers(column, np.float64)
        valid = given(column) & ~np.isnan(values)
        values = np.where(valid, values, 0)
        refuse(np.isinf(values) | (values != np.floor(values)), NOT_AN_ID)
        refuse(np.abs(values) >= exact_below(np.float64), ROUNDED)
        column = from_numbers(values.astype(np.int64), pa.int64(), valid)
    return column.cast(STRING)


def read_weights(column: pa.Array) -> pa.Array:
    """Return finite float32 cells, with null for NaN."""
    if column.type == STRING:
        column = _parse_weights(column)
    values = numbers(column, np.float64 if pa.types.is_floating(column.type) else np.int64)
    if not column.null_count and np.abs(values).max() <= _FLOAT32_MAX:
        return from_numbers(values.astype(np.float32), pa.float32())
    refuse(np.abs(values) > _FLOAT32_MAX, "is too large: a weight must be finite as a 32-bit float")
    return from_numbers(values.astype(np.float32), pa.float32(), given(column) & ~np.isnan(values))


def _parse_weights(column: pa.Array) -> pa.Array:
    try:
        return column.cast(pa.float64())
    except pa.ArrowInvalid:
        pass
    values = np.full(len(column), np.nan)
    for row, cell in enumerate(column.to_pylist()):
        text = (cell or "").strip()
        if text.lower() not in NULL_WORDS:
            number = parse_number(text)
            if number is None:
                raise CellError(row, NOT_A_NUMBER + (": write it like 1234.5" if "," in text else ""))
            values[row] = number
    return from_numbers(values, pa.float64())


def read_tags(column: pa.Array) -> pa.Array:
    """Return `STRINGS` cells whose members are trimmed, and neither empty nor null."""
    if column.type != STRINGS:
        strings = column if column.type == STRING else _spell_numbers(column)
        column = compute().split_pattern(strings, SEPARATOR).cast(STRINGS)
    valid = given(column)
    counts = lengths(column) * valid
    refuse(counts > MAX_TAGS, f"has more than {MAX_TAGS:,} members")
    members = column.flatten()
    if len(members):
        members = compute().utf8_trim_whitespace(members)
        owners = np.repeat(np.arange(len(column)), counts)
        sizes = lengths(members) * given(members)
        try:
            _check_members(members, sizes > MAX_ID_BYTES)
        except CellError as error:
            raise CellError(int(owners[error.row]), error.cause) from None
        if not sizes.all():
            members = members.filter(from_mask(sizes > 0))
            counts = np.bincount(owners[sizes > 0], minlength=len(column))
    offsets = np.zeros(len(column) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    nulls = from_mask(~valid) if column.null_count else None
    return pa.LargeListArray.from_arrays(from_numbers(offsets, pa.int64()), members, STRINGS, mask=nulls)


def _check_members(members: pa.Array, too_long: Mask) -> None:
    refuse(too_long, f"has a member longer than {MAX_ID_BYTES:,} bytes")
    # Compiling the pattern costs more than the rest of a small update, and brackets are rare.
    text = members.buffers()[2].to_pybytes()
    if b"[" in text or b"{" in text:
        listed = flags(compute().match_substring_regex(members, _WRITTEN_LIST))
        refuse(listed, f'is a list written out as text: separate the members as in "a{SEPARATOR}b"')
