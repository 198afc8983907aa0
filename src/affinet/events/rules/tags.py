"""The rules for tags and entities."""

import json
import re
from ast import literal_eval

import numpy as np
import pyarrow as pa

from affinet.events.arrow import (
    STRING,
    STRINGS,
    compute,
    first,
    from_mask,
    from_numbers,
    given,
    holds,
    lengths,
    matches,
)
from affinet.events.ids import id_text
from affinet.events.problems import show
from affinet.events.reading import Reading
from affinet.events.schema import MAX_ID_BYTES, MAX_TAGS

SEPARATOR = "|"

_NOT_A_LIST = f'is not a list of strings: write it as ["a", "b"], {{a,b}} or a{SEPARATOR}b'
_DOUBLE, _SINGLE = r'"(?:[^"\\]|\\.)*+"', r"'(?:[^'\\\n]|\\[\\'nrtxuU])*+'"
_PYTHON_MEMBER = re.compile(f"{_SINGLE}|{_DOUBLE}")
# numpy prints no commas between members.
_PYTHON_LIST = re.compile(rf"[\[{{]\s*(?:(?:{_PYTHON_MEMBER.pattern}),?\s*)++[\]}}]")
_ARRAY_MEMBER = re.compile(rf'\s*+(?:{_DOUBLE}\s*|[^",{{}}]++)', re.DOTALL)
_ARRAY = re.compile(rf"\{{(?:{_ARRAY_MEMBER.pattern}(?:,{_ARRAY_MEMBER.pattern})*+)?\}}", re.DOTALL)


def split_tags(cell: str) -> list[str]:
    """Return the members of `a|b`, or of a list as JSON, Python or PostgreSQL writes it."""
    text = cell.strip()
    if text.startswith(('["', "['")) or (text[:1], text[-1:]) in (("[", "]"), ("{", "}")):
        try:
            return [id_text(member) for member in _written_list(text) if member is not None]
        except (ValueError, SyntaxError, RecursionError):
            raise ValueError(_NOT_A_LIST) from None
    return cell.split(SEPARATOR)


def _written_list(text: str) -> list[object]:
    if text[0] == "[":
        try:
            return json.loads(text)
        except json.JSONDecodeError:
            pass
    if "'" in text and not text.startswith('{"') and _PYTHON_LIST.fullmatch(text):
        return list(map(literal_eval, _PYTHON_MEMBER.findall(text)))
    if _ARRAY.fullmatch(text):
        members = [member.strip() for member in _ARRAY_MEMBER.findall(text, 1)]
        return [_unquoted(member) for member in members if member != "NULL"]
    if text[0] == "{" or text[1:].lstrip().startswith(('"', "'", "[")):
        raise ValueError(_NOT_A_LIST)
    # Spark prints [a, b]. Without a comma, as in [deleted], the brackets are part of a tag.
    return list(text[1:-1].split(",") if "," in text else text.split(SEPARATOR))


def _unquoted(member: str) -> str:
    return re.sub(r"\\(.)", r"\1", member[1:-1], flags=re.DOTALL) if member.startswith('"') else member


def read_tags(column: pa.Array, reading: Reading) -> pa.Array:
    """Return `STRINGS` cells whose members are trimmed, and neither empty nor null."""
    if column.type == STRING:
        column = _split(column, reading)
    valid = given(column)
    counts = lengths(column) * valid
    reading.refuse(counts > MAX_TAGS, f"has more than {MAX_TAGS:,} members")
    members = column.flatten()
    if len(members):
        members = compute().utf8_trim_whitespace(members)
        owners = np.repeat(np.arange(len(column)), counts)
        sizes = lengths(members) * given(members)
        for row in owners[sizes > MAX_ID_BYTES]:
            reading.reject(int(row), f"has a member longer than {MAX_ID_BYTES:,} bytes")
        if not sizes.all():
            members = members.filter(from_mask(sizes > 0))
            counts = np.bincount(owners[sizes > 0], minlength=len(column))
    offsets = np.zeros(len(column) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    nulls = from_mask(~valid) if column.null_count else None
    return pa.LargeListArray.from_arrays(from_numbers(offsets, pa.int64()), members, STRINGS, mask=nulls)


def _split(column: pa.Array, reading: Reading) -> pa.Array:
    if not holds(column, b"[", b"{"):
        if reading.from_file and holds(column, b",") and not holds(column, SEPARATOR.encode()):
            cell = show(first(column, matches(column, ",")))
            advice = f"For several, write a{SEPARATOR}b or [a, b]."
            reading.warn(f"{reading.column} commas", f"{cell} is read as one of {reading.column}. {advice}")
        return compute().split_pattern(column, SEPARATOR).cast(STRINGS)
    lists: list[list[str] | None] = [None] * len(column)
    for row, cell in enumerate(column.to_pylist()):
        try:
            lists[row] = None if cell is None else split_tags(cell)
        except ValueError as error:
            reading.reject(row, str(error))
    return pa.array(lists, STRINGS)
