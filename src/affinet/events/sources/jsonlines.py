"""JSON Lines, a block at a time, and JSON arrays."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec

from affinet.base.errors import InputError
from affinet.events.problems import show
from affinet.events.reading import Reading
from affinet.events.source import Source, numbered
from affinet.events.sources.frames import from_rows
from affinet.events.sources.streams import NAME_THE_ENCODING, Block

LOOKS_LIKE_JSON = re.compile(rb'\s*(\{\s*"|\[\s*[{\]])')


class _BadJSON(Exception):
    def __init__(self, cause: str, line: int = 1) -> None:
        self.cause, self.line = cause, line


def from_json(name: str, blocks: Iterator[Block], reading: Reading) -> Iterator[Source]:
    first = next(blocks)
    if first.data[:1024].lstrip().startswith(b"["):
        try:
            yield from_rows(name, _decode(b"".join(block.data for block in chain([first], blocks))))
        except _BadJSON as error:
            raise InputError(f"{name} line {error.line}: {error.cause}") from None
        return
    keys: dict[object, None] = {}
    for block in chain([first], blocks):
        rows, lines = _objects(name, block, reading)
        source = from_rows(name, rows, numbered("line", lines), keys)
        keys = dict.fromkeys(source.headers)
        yield source


def _objects(name: str, block: Block, reading: Reading) -> tuple[list[Any], Any]:
    rows, lines = [], []
    for number, line in enumerate(block.data.splitlines(), block.line):
        if not line or line.isspace():
            continue
        try:
            row = _decode(line)
            if not isinstance(row, dict):
                raise _BadJSON(f"{show(row)} is not a mapping of columns to values")
        except _BadJSON as error:
            if line.startswith((b"#", b"//")):
                reading.passed["comment line"] += 1
            else:
                reading.reject_line(name, number, error.cause, line.decode(errors="surrogateescape"))
            continue
        rows.append(row)
        lines.append(number)
    unbroken = lines and lines[-1] - lines[0] == len(lines) - 1
    return rows, range(lines[0], lines[-1] + 1) if unbroken else lines


def _decode(data: bytes) -> Any:
    try:
        try:
            return msgspec.json.decode(data)
        except msgspec.DecodeError:
            # Slower, but it takes the NaN that Python programs write, and its errors have a position.
            return json.loads(data.decode("utf-8-sig"))
    except json.JSONDecodeError as error:
        cause = f"not valid JSON ({error.msg}, column {error.colno}): write one object a line"
        raise _BadJSON(cause, error.lineno) from None
    except UnicodeDecodeError as error:
        raise _BadJSON(f"byte 0x{error.object[error.start]:02x} is not UTF-8: {NAME_THE_ENCODING}") from None
    except (ValueError, RecursionError):
        raise _BadJSON("the JSON is nested too deeply or has a huge number") from None
