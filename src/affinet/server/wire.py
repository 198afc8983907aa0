"""From query strings and bodies to checked shapes, and from answers to JSON."""

import asyncio
import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any
from urllib.parse import parse_qsl

import msgspec
from msgspec import inspect
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from affinet.base.errors import InputError
from affinet.events.problems import show
from affinet.server.limits import MAX_ROWS, Limits
from affinet.server.shapes import ROWS, Problem, Tables

_FAULT = re.compile(r"(?P<cause>.*?)(?: - at `\$(?P<place>[^`]*)`)?", re.DOTALL)
_ROW = re.compile(r"^(interactions|follows|items|actions)\[(\d+)\](\.?)")
_UNKNOWN = re.compile(r"Object contains unknown field `(.*)`", re.DOTALL)


def answer(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(value), status, headers, "application/json")


def refusal(error: HTTPException) -> Response:
    return answer(Problem(error.detail), error.status_code, error.headers)


async def read_body(request: Request, limits: Limits, take: Callable[[int], None]) -> bytearray:
    """Count the bytes as they come, since a chunked body states no length."""
    _check_length(int(request.headers.get("content-length", 0)), limits)
    body = bytearray()
    try:
        async with asyncio.timeout(limits.body_seconds):
            async for chunk in request.stream():
                _check_length(len(body) + len(chunk), limits)
                take(len(chunk))
                body += chunk
    except TimeoutError:
        complaint = f"body did not arrive within {limits.body_seconds:g} seconds"
        raise HTTPException(408, complaint, {"Connection": "close"}) from None
    return body


def _check_length(length: int, limits: Limits) -> None:
    if length > limits.body_bytes:
        raise HTTPException(413, f"body is longer than {limits.body_bytes:,} bytes: send it in parts")


def from_body(body: bytes | bytearray, shape: Any, table: str = "") -> Any:
    """`table` names a body that is a bare list of rows."""
    try:
        return msgspec.json.decode(body, type=shape)
    except msgspec.ValidationError as error:
        raise _reworded(error, table) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"body must be JSON in UTF-8: {error}") from None


def tables_in(body: bytes | bytearray, table: str) -> dict[str, Any]:
    """Arguments for `read_batch`, from an array of a table's rows or, with no table, an object of tables."""
    decoded = msgspec.to_builtins(from_body(body, ROWS.get(table, Tables), table))
    return {table: decoded} if table else decoded


def from_query(query: bytes, shape: Any) -> Any:
    """A list is a repeated parameter. Nothing is split at commas, which ids may hold."""
    try:
        pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise InputError("the query string must be UTF-8") from None
    repeatable, values = _repeatable(shape), dict[str, Any]()
    for name, value in pairs:
        if name not in repeatable:
            choice = f"choose from {', '.join(repeatable)}" if repeatable else "this route takes none"
            raise InputError(f"there is no parameter {show(name)}: {choice}")
        if repeatable[name]:
            values.setdefault(name, []).append(value)
        elif values.setdefault(name, value) != value:
            raise InputError(f"{name} is given twice: keep one")
    try:
        return msgspec.convert(values, shape, strict=False)
    except msgspec.ValidationError as error:
        raise _reworded(error) from None


@cache
def _repeatable(shape: Any) -> dict[str, bool]:
    described = inspect.type_info(shape)
    assert isinstance(described, inspect.StructType)
    return {field.name: _takes_list(field.type) for field in described.fields}


def _takes_list(kind: inspect.Type) -> bool:
    if isinstance(kind, inspect.Metadata):
        return _takes_list(kind.type)
    if isinstance(kind, inspect.UnionType):
        return any(map(_takes_list, kind.types))
    return isinstance(kind, inspect.ListType)


def _reworded(error: msgspec.ValidationError, table: str = "") -> Exception:
    """In the library's words, with rows counted from 1."""
    fault = _FAULT.fullmatch(str(error))
    assert fault
    cause, place = fault["cause"], (table + (fault["place"] or "")).lstrip(".")
    if cause == f"Expected `array` of length <= {MAX_ROWS}":
        return HTTPException(413, f"{place} has more than {MAX_ROWS:,} rows: send them in parts")
    if unknown := _UNKNOWN.fullmatch(cause):
        cause = f"there is no field {show(unknown[1])}"
    place = _ROW.sub(lambda row: f"{row[1]} row {int(row[2]) + 1}{row[3] and ': '}", place)
    return InputError(": ".join(filter(None, (place, cause[0].lower() + cause[1:]))))
