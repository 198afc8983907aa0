"""Sources from files, chosen by their names' endings."""

import codecs
import json
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from affinet.base.errors import InputError
from affinet.events.arrow import reader
from affinet.events.delimited import from_delimited
from affinet.events.frames import from_arrow, from_rows
from affinet.events.schema import MAX_LINE_BYTES
from affinet.events.source import Source

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_PARQUET = {".parquet", ".pq"}
_JSON = {".jsonl", ".ndjson", ".json"}
_UNSUPPORTED = {".xlsx", ".xlsm", ".xls", ".ods", ".zip", ".xz", ".7z", ".tar", ".tgz", ".feather", ".pkl"}
_CHUNK = 1 << 20


def open_file(path: Path) -> Source:
    name = str(path)
    codec = _CODECS.get(path.suffix.lower())
    ending = (Path(path.stem) if codec else path).suffix.lower()
    if ending in _UNSUPPORTED:
        raise InputError(
            f"{name}: {ending} files are not read: use CSV, TSV, JSON Lines or Parquet, "
            "plain or compressed as .gz, .bz2 or .zst"
        )
    try:
        with path.expanduser().open("rb") as file:
            stream = pa.CompressedInputStream(file, codec) if codec else file
            if ending in _PARQUET:
                return _from_parquet(name, stream.read())
            data = _read_text(name, stream)
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError, pa.ArrowException) as error:
        raise InputError(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}") from None
    return _from_json(name, data) if ending in _JSON else from_delimited(name, data)


def _read_text(name: str, stream: Any) -> bytearray:
    """Return the stream's bytes, checked to be UTF-8, without a byte order mark."""
    data = bytearray()
    line_start = 0
    while chunk := stream.read(_CHUNK):
        last_break = max(chunk.rfind(b"\n"), chunk.rfind(b"\r"))
        if last_break >= 0:
            line_start = len(data) + last_break + 1
        data += chunk
        if len(data) - line_start > MAX_LINE_BYTES:
            raise InputError(
                f"{name} line {_line_at(data, line_start)}: longer than {MAX_LINE_BYTES >> 20} MiB"
            )
    try:
        data.decode()
    except UnicodeDecodeError as error:
        raise InputError(
            f"{name} line {_line_at(data, error.start)}: byte 0x{data[error.start]:02x} is not UTF-8 text: "
            "save the file as UTF-8"
        ) from None
    if data.startswith(codecs.BOM_UTF8):
        del data[: len(codecs.BOM_UTF8)]
    return data


def _line_at(data: bytearray, offset: int) -> int:
    return 1 + data.count(b"\n", 0, offset) + data.count(b"\r", 0, offset) - data.count(b"\r\n", 0, offset)


def _from_parquet(name: str, data: bytes) -> Source:
    import pyarrow.parquet

    table = pyarrow.parquet.ParquetFile(reader(data)).read()
    table.validate(full=True)  # Parquet's reader does not check that strings are UTF-8.
    return from_arrow(name, table)


def _from_json(name: str, data: bytearray) -> Source:
    if data[:1024].lstrip().startswith(b"["):
        return from_rows(name, _decode(name, data, 1))
    lines = data.splitlines()
    filled = [number for number, line in enumerate(lines, 1) if line and not line.isspace()]
    rows = [_decode(name, lines[number - 1], number) for number in filled]
    return from_rows(name, rows, lambda row: f"line {filled[row]}")


def _decode(name: str, data: bytearray, line: int) -> Any:
    try:
        try:
            return msgspec.json.decode(data)
        except msgspec.DecodeError:
            # Slower, but it takes the NaN that Python programs write, and its errors have a position.
            return json.loads(data.decode())
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name} line {line + error.lineno - 1}: not valid JSON ({error.msg}, column {error.colno}): "
            "write one object a line"
        ) from None
    except (ValueError, RecursionError):
        raise InputError(f"{name} line {line}: the JSON is nested too deeply or has a huge number") from None
