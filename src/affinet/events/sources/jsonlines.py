"""JSON Lines, a block at a time, and JSON arrays."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from affinet.base.errors import InputError
from affinet.events.reading import Reading
from affinet.events.source import Lines, Source, numbered
from affinet.events.sources.frames import from_rows
from affinet.events.sources.streams import NAME_THE_ENCODING, Block

LOOKS_LIKE_JSON = re.compile(rb'\s*(\{\s*"|\[\s*[{\]])')

_DECODER = msgspec.json.Decoder()


class _BadJSON(Exception):
    def __init__(self, cause: str, line: int = 1) -> None:
        self.cause, self.line = cause, line


def from_json(name: str, blocks: Iterator[Block], reading: Reading) -> Iterator[Source]:
    first = next(blocks)
    if first.data[:1024].lstrip().startswith(b"["):
        try:
            yield from_rows(name, _decode(b"".join(block.data for block in chain([first], blocks))), reading)
        except _BadJSON as error:
            raise InputError(f"{name} line {error.line}: {error.cause}") from None
        return
    keys: dict[object, None] = {}
    for block in chain([first], blocks):
        rows, lines = _values(name, block, reading)
        source = from_rows(name, rows, reading, numbered("line", lines), keys)
        keys = dict.fromkeys(source.headers)
        yield source


def _values(name: str, block: Block, reading: Reading) -> tuple[list[Any], Lines]:
    """Return the value on each line that has one, and the numbers of those lines."""
    texts, rows, lines = block.data.splitlines(), [], []
    with suppress(msgspec.DecodeError, ValueError, RecursionError):
        return list(map(_DECODER.decode, texts)), range(block.line, block.line + len(texts))
    for number, line in enumerate(texts, block.line):
        if not line or line.isspace():
            continue
        try:
            row = _decode(line)
        except _BadJSON as error:
            if line.startswith((b"#", b"//")):
                reading.passed["comment line"] += 1
            else:
                reading.reject_whole(
                    name, f"line {number}", error.cause, line.decode(errors="surrogateescape")
                )
            continue
        rows.append(row)
        lines.append(number)
    return rows, np.array(lines, np.int64)


def _decode(data: bytes) -> Any:
    try:
        try:
            return _DECODER.decode(data)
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
