"""Reads a file line by line, in bounded memory, and accounts for each line that yields nothing."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

from affinet.base.errors import InputError
from affinet.base.work import progress
from affinet.events.schema import MAX_LINE_BYTES
from affinet.importers.files import File, damaged, reading
from affinet.importers.rows import Drop, Misfit
from affinet.importers.tally import Tally

Parsed = TypeVar("Parsed")

_PATIENCE = 1000  # unreadable lines in a row
_REPORT_EVERY = 4096  # lines
_STRAY = re.compile("[\udc80-\udcff]")  # the bytes that UTF-8 could not explain
_WINDOWS_1252 = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(0x80, 0x100)}


def lines(file: File) -> Iterator[str]:
    """Each line with its ending. A byte that is not UTF-8 comes as a surrogate."""
    with reading(file.name), file.open() as raw, progress(f"Reading {file.name}", file.size) as report:
        stream = file.decompressed(raw)
        wide = stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        encoding, errors = ("utf-16", "replace") if wide else ("utf-8-sig", "surrogateescape")
        with io.TextIOWrapper(stream, encoding, errors, newline="\n") as text:
            for number, line in enumerate(iter(partial(text.readline, MAX_LINE_BYTES + 1), ""), 1):
                if len(line) > MAX_LINE_BYTES:
                    raise InputError(
                        f"{file.name} line {number} is over {MAX_LINE_BYTES >> 20} MiB: "
                        "this format has one record on each line"
                    )
                if not number % _REPORT_EVERY:
                    report(raw.tell())
                yield line


def records(file: File, parse: Callable[[str], Parsed | None], tally: Tally) -> Iterator[Parsed]:
    """What `parse` makes of each line. It returns None for a line that is no record, such as a header.

    It raises `Drop` to leave a record out, and `ValueError`, `LookupError` or `SyntaxError` for a broken one.
    `Misfit` refuses the file.
    """
    broken = read = 0
    for number, line in enumerate(lines(file), 1):
        if not (text := line.strip("\r\n\0")) or text.isspace():
            continue
        stray = not text.isascii() and _STRAY.search(text)
        try:
            record = parse(text.translate(_WINDOWS_1252) if stray else text)
        except Drop as cause:
            broken = 0
            tally.drop(str(cause), file.name, number)
        except Misfit as error:
            raise InputError(f"{file.name} line {number}: {error}") from None
        except (ValueError, LookupError, SyntaxError):
            if not line.endswith("\n") and not broken and number > 1:
                raise damaged(file.name, f"it ends in the middle of line {number}") from None
            if (broken := broken + 1) == _PATIENCE:
                problem = f"{_PATIENCE:,} lines in a row cannot be read: check the format"
                raise InputError(f"{file.name} line {number}: {problem}") from None
            tally.drop("lines that cannot be read", file.name, number)
        else:
            if record is None:
                continue
            broken = 0
            if stray:
                tally.noted["lines that are not UTF-8, read as Windows-1252"] += 1
            yield record
        read += 1
    if read:
        tally.read[file.name] += read
