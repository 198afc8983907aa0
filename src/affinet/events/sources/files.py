"""Sources from files, patterns and streams. A file's first bytes tell its format."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from os import PathLike, fspath
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from affinet.base.errors import InputError
from affinet.events.arrow import reader
from affinet.events.compression import DAMAGE
from affinet.events.csv_writer import OWN_START
from affinet.events.reading import Reading
from affinet.events.rejects import ENDING
from affinet.events.source import Source
from affinet.events.sources.delimited import from_delimited
from affinet.events.sources.jsonlines import LOOKS_LIKE_JSON, from_json
from affinet.events.sources.streams import blocks, unpacked

_JSON = {".jsonl", ".ndjson", ".json"}
_UNSUPPORTED = {".7z", ".rar", ".tar", ".tgz", ".feather", ".arrow", ".pkl", ".sqlite", ".db", ".numbers"}
_PARQUET = b"PAR1\x15"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def file_name(data: Any) -> str:
    if isinstance(data, str | PathLike):
        return str(fspath(data))
    return str(getattr(data, "name", "the stream")).replace("<stdin>", "standard input")


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn what libraries raise for a missing, damaged or truncated file into `InputError`."""
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError, pa.ArrowException, *DAMAGE) as error:
        raise InputError(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}") from None


def open_files(data: Any, reading: Reading) -> Iterator[Source]:
    if not isinstance(data, str | PathLike):
        yield from _from_stream(file_name(data), data, None, reading)
        return
    for path in _paths(Path(data)):
        if unsupported := _UNSUPPORTED & {ending.lower() for ending in path.suffixes[-2:]}:
            raise InputError(
                f"{path}: {unsupported.pop()} files are not read: use CSV, JSON Lines, Parquet or a workbook"
            )
        with blaming(str(path)), path.open("rb") as file:
            yield from _from_stream(str(path), file, path, reading)


def _paths(given: Path) -> list[Path]:
    """A name that exists is never a pattern."""
    path = given.expanduser()
    if path.exists() or glob.escape(str(path)) == str(path):
        return [path]
    found = map(Path, sorted(glob.glob(str(path), recursive=True)))  # noqa: PTH207  # It takes absolute ones.
    # Spreadsheets keep a lock beside an open workbook.
    paths = [one for one in found if one.is_file() and not one.name.endswith(ENDING) and one.name[:2] != "~$"]
    if not paths:
        raise InputError(f"{given} matches no file")
    return paths


def _from_stream(name: str, file: IO[bytes], path: Path | None, reading: Reading) -> Iterator[Source]:
    chunks = unpacked(name, file)
    first = next(chunks, b"")
    content, endings = chain([first], chunks), {ending.lower() for ending in Path(name).suffixes[-2:]}
    if first.startswith(_PARQUET):
        from affinet.events.sources.parquet import from_parquet

        plain = path and path.is_file() and path.suffix.lower() in (".parquet", ".pq")
        yield from from_parquet(name, pa.OSFile(str(path)) if plain else reader(b"".join(content)))
    elif first.startswith(_WORKBOOKS):
        from affinet.events.sources.workbooks import from_workbook

        yield from from_workbook(name, b"".join(content), reading)
    else:
        text = blocks(name, content, reading)
        head = [block for block in [next(text, None)] if block]
        if not (endings & _JSON or (head and LOOKS_LIKE_JSON.match(head[0].data))):
            yield from from_delimited(name, chain(head, text), reading, bool(OWN_START.match(first)))
        elif head:
            yield from from_json(name, chain(head, text), reading)
