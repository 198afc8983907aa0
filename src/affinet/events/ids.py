"""Single ids, from request arguments and from cells."""

from collections.abc import Iterable
from decimal import Decimal
from uuid import UUID

import numpy as np

from affinet.base.errors import InputError
from affinet.events.problems import show

NOT_AN_ID = "is not an id: use a string or a whole number"
ROUNDED = "is a float too large to hold an id exactly: keep the ids as strings or integers"
NOT_UNICODE = "is not valid Unicode"


def exact_below(dtype: type[np.floating] | np.dtype[np.floating]) -> float:
    """Return the size from which floats of this type no longer tell neighbouring integers apart."""
    return float(2 ** (np.finfo(dtype).nmant + 1))


def id_text(value: object) -> str:
    """Return the string that an id stands for, or raise `ValueError` with the cause."""
    if isinstance(value, str):
        try:
            # Also makes a plain string of a subclass, whose own `str()` may be something else.
            return str.encode(value).decode()
        except UnicodeEncodeError:
            raise ValueError(NOT_UNICODE) from None
    if isinstance(value, int | np.integer) and not isinstance(value, bool | np.timedelta64):
        return str(int(value))
    if isinstance(value, float | np.floating) and float(value).is_integer():
        if abs(float(value)) >= exact_below(np.float64 if isinstance(value, float) else type(value)):
            raise ValueError(ROUNDED)
        return str(int(value))
    if isinstance(value, Decimal) and value.is_finite() and value == value.to_integral_value():
        return f"{value.to_integral_value():f}"
    if isinstance(value, UUID):
        return str(value)
    raise ValueError(NOT_AN_ID)


def as_id(value: object, name: str) -> str:
    """Return the argument `name` as an id. Strings stay as they are; 7 and 7.0 give "7"."""
    if type(value) is str and value.isascii():
        return value
    try:
        return id_text(value)
    except ValueError as error:
        raise InputError(f"{name} {show(value)} {error}") from None


def as_ids(values: object, name: str) -> list[str]:
    """Return the argument `name` as a list of ids. A lone string or number is one id."""
    if hasattr(values, "to_pylist"):
        values = values.to_pylist()
    elif isinstance(values, np.ndarray):
        values = np.atleast_1d(values)
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        return [as_id(values, name)]
    if hasattr(values, "columns"):  # Iterating over a frame would give its headers.
        raise InputError(f"{name} is a table: pass one column of ids")
    return [as_id(value, name) for value in values]
