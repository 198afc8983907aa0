"""Raw cells as one Arrow array of a few plain types, so that each rule is written once, for Arrow.

Arrow's own inference is avoided: beside a float it rounds long integers, and beside a date it drops
the time of day. A column of mixed types becomes text instead, which loses nothing.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from affinet.events.arrow import STRING, STRINGS, whole
from affinet.events.ids import id_text
from affinet.events.instants import from_datetime, time_text
from affinet.events.reading import Reading
from affinet.events.rules.tags import SEPARATOR, split_tags
from affinet.events.schema import Action, Role
from affinet.events.source import Cells

NOT_A_NUMBER = "is not a number"

_UNIFORM: dict[type | None, pa.DataType] = {str: STRING, int: pa.int64(), float: pa.float64()}
_NULL = type(None)


def to_arrow(cells: Cells, role: Role, reading: Reading) -> pa.Array:
    """Return `cells` as `STRING`, int64 or float64; or as timestamps or `STRINGS` for those roles."""
    if isinstance(cells, list):
        return _from_objects(cells, role, reading)
    if pa.types.is_dictionary(cells.type) and cells.type.value_type != pa.string_view():
        cells = cells.cast(cells.type.value_type)
    plain = _plain_type(cells.type, role)
    if plain is not None:
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return whole(cells if cells.type == plain else cells.cast(plain))
    if cells.type == pa.float32():
        # As numpy scalars, which remember how few digits they hold.
        return _from_objects(list(cells.to_numpy(zero_copy_only=False)), role, reading)
    return _from_objects(cells.to_pylist(), role, reading)


def _plain_type(kind: pa.DataType, role: Role) -> pa.DataType | None:
    """Return the type that holds the same values, or None if they must be looked at one by one."""
    types = pa.types
    if kind == STRING or types.is_string(kind) or types.is_string_view(kind) or types.is_null(kind):
        return STRING
    if types.is_integer(kind):
        return pa.int64()
    if (types.is_float64(kind) and role is not Role.TEXT) or (types.is_float32(kind) and role is Role.WEIGHT):
        return pa.float64()
    if types.is_binary(kind) or types.is_large_binary(kind):
        return STRING  # Older Parquet writers do not mark their strings.
    if role is Role.TIME and (types.is_timestamp(kind) or types.is_date(kind)):
        return kind if types.is_timestamp(kind) else pa.timestamp("ms")
    if role is Role.TAGS and (types.is_list(kind) or types.is_large_list(kind)):
        return STRINGS if _plain_type(kind.value_type, Role.ID) in (STRING, pa.int64()) else None
    return None


def _from_objects(values: list[Any], role: Role, reading: Reading) -> pa.Array:
    kinds = set(map(type, values))
    kinds.discard(_NULL)
    if role is Role.WEIGHT and kinds == {int, float}:  # As JSON gives 1 and 0.5
        kinds = {float}
    kind = kinds.pop() if len(kinds) == 1 else None
    if kind is datetime and role is Role.TIME:
        return pa.array([moment and from_datetime(moment) for moment in values], pa.timestamp("us"))
    # Floats in a text column are not ids, so they skip the rule that they be whole.
    if kind in _UNIFORM and (kind is not float or role is not Role.TEXT):
        with suppress(OverflowError, UnicodeEncodeError, pa.ArrowInvalid):
            return pa.array(values, _UNIFORM[kind])
    convert = _CONVERTERS[role]
    converted: list[object] = []
    for row, value in enumerate(values):
        try:
            converted.append(None if _is_missing(value) else convert(value))
        except ValueError as error:
            reading.reject(row, str(error))
            converted.append(None)
    return pa.array(converted, STRINGS if role is Role.TAGS else STRING)


def _is_missing(value: object) -> bool:
    if isinstance(value, str):
        return False
    if isinstance(value, float | np.floating | np.datetime64):
        return bool(value != value)
    if isinstance(value, Decimal):
        return value.is_nan()
    return value is None or type(value).__name__ in ("NAType", "NaTType")  # pandas' two other nulls


def _id(value: object) -> str:
    return value.name if isinstance(value, Action) else id_text(value)


def _time(value: object) -> str:
    return id_text(time_text(value))


def _number(value: object, cause: str = NOT_A_NUMBER) -> str:
    if isinstance(value, str):
        return id_text(value)
    if isinstance(value, int | float | np.integer | np.floating | Decimal) and not isinstance(value, bool):
        return str(value)
    raise ValueError(cause)


def weight_text(value: object) -> str | None:
    """A number is spelled with no decimal mark, since text in the same column may use a comma."""
    if value is None:
        return None
    text = _number(value)
    whole, point, fraction = text.partition(".")
    return f"{whole}{fraction}e-{len(fraction)}" if point and fraction.isdigit() and value != text else text


def _text(value: object) -> str:
    if isinstance(value, date | time):  # Such as a day and a time of day that are to be joined
        return str(value).removesuffix(" 00:00:00")
    return _number(value, "is not text").removesuffix(".0" if isinstance(value, float) else "")


def _tags(value: object) -> list[str]:
    if isinstance(value, str):
        return split_tags(id_text(value))
    if isinstance(value, np.ndarray):
        value = value.tolist()
    members = value if isinstance(value, list | tuple | set | frozenset) else [value]
    try:
        tags = [id_text(member) for member in members if not _is_missing(member)]
    except ValueError:
        raise ValueError(f'is not a list of strings, or one string such as "a{SEPARATOR}b"') from None
    # A set's order changes from run to run.
    return sorted(tags) if isinstance(value, set | frozenset) else tags


_CONVERTERS: dict[Role, Callable[[object], object]] = {
    Role.ID: _id,
    Role.TEXT: _text,
    Role.TIME: _time,
    Role.WEIGHT: weight_text,
    Role.TAGS: _tags,
}
