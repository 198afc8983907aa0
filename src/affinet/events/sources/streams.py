"""From a file's bytes to blocks of whole lines in UTF-8, within the limits on size."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import islice
from statistics import median
from typing import IO, Any, NamedTuple

import numpy as np

from affinet.base.errors import InputError
from affinet.events.compression import CODECS
from affinet.events.problems import show
from affinet.events.reading import Reading
from affinet.events.schema import FREE_EXPANSION_BYTES, MAX_EXPANSION, MAX_LINE_BYTES
from affinet.events.table import option

BLOCK_BYTES = 2 << 20
NAME_THE_ENCODING = f"name the file's encoding with {option('encoding', 'NAME')}"

_UNKNOWN_ENCODING = f"is not text in UTF-8, UTF-16 or Windows-1252: {NAME_THE_ENCODING}"
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
# In Windows-1252, a letter before closing punctuation, as at the end of „Spaß“, is valid UTF-8 by chance.
_BY_CHANCE = re.compile(rb"[\xc4-\xef][\x85\x91-\x94\x96\x97\xa0\xab\xbb]+")


class Block(NamedTuple):
    line: int  # of its first line, from 1
    data: bytes


def check_expansion(name: str, packed: int, unpacked: int, free: int = FREE_EXPANSION_BYTES) -> None:
    if unpacked > free + packed * MAX_EXPANSION:
        raise InputError(
            f"{name} expands to more than {MAX_EXPANSION} times its size, as a compression bomb does: "
            "if it is sound, unpack it or save it as plain CSV"
        )


class _Tapped(io.RawIOBase):
    """Counts the bytes that are read, and shows the first few in advance, even of a pipe."""

    def __init__(self, file: Any) -> None:
        self._file, self.count = file, 0
        self.head = self._unread = file.read(16)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._unread[: len(buffer)] or self._file.read(len(buffer))
        self._unread = self._unread[len(data) :]
        buffer[: len(data)] = data
        self.count += len(data)
        return len(data)


def unpacked(name: str, file: IO[bytes]) -> Iterator[bytes]:
    """Yield the content in chunks. Its first bytes, not its name, tell whether it is compressed."""
    raw = _Tapped(file)
    if not isinstance(raw.head, bytes):
        raise InputError(f"{name} is open as text: open it in binary mode")
    stream = io.BufferedReader(raw)
    if codec := next((codec for codec in CODECS.values() if re.match(codec.magic, raw.head)), None):
        stream = codec.open(stream)
    size = 0
    while chunk := stream.read(BLOCK_BYTES):
        chunk += stream.readline(1 << 16)  # So that it seldom ends within a character
        size += len(chunk)
        check_expansion(name, raw.count, size)
        yield chunk


def count_lines(data: bytes) -> int:
    """Count line endings of any kind."""
    codes = np.frombuffer(data, np.uint8)  # Several times quicker than `bytes.count`
    ends = codes == ord("\n")
    if b"\r" not in data:
        return int(np.count_nonzero(ends))
    returns = codes == ord("\r")
    return int(np.count_nonzero(ends | returns) - np.count_nonzero(returns[:-1] & ends[1:]))


def blocks(name: str, chunks: Iterator[bytes], reading: Reading) -> Iterator[Block]:
    """Yield whole lines. Damage in a UTF-8 file is passed on, to be reported with its row."""
    line, rest = 1, b""
    try:
        for chunk in _as_utf8(name, chunks, reading):
            # A final carriage return may be half of a line ending.
            end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r", 0, -1)) + 1
            if end:
                data, rest = rest + chunk[:end], b""
                yield Block(line, data.removeprefix(codecs.BOM_UTF8) if line == 1 else data)
                line += count_lines(data)
            rest += chunk[end:]
            if len(rest) > MAX_LINE_BYTES:
                raise InputError(f"{name} line {line}: longer than {MAX_LINE_BYTES >> 20} MiB")
    except UnicodeDecodeError as error:
        line += count_lines(error.object[: error.start].decode(error.encoding, "ignore").encode())
        byte = f"byte 0x{error.object[error.start]:02x}"
        raise InputError(f"{name} line {line}: {byte} is not in its encoding: {NAME_THE_ENCODING}") from None
    if rest:
        yield Block(line, rest.removeprefix(codecs.BOM_UTF8) if line == 1 else rest)


def _as_utf8(name: str, chunks: Iterator[bytes], reading: Reading) -> Iterator[bytes]:
    """The first chunk that is more than ASCII settles the encoding."""
    encoding, decoder = reading.options.encoding, None
    for number, chunk in enumerate(chunks):
        wide = number == 0 and (b"\0" in chunk[:4] or chunk[:2] in (codecs.BOM_LE, codecs.BOM_BE))
        if encoding is None and (wide or not chunk.isascii()):
            encoding = _wide_encoding(name, chunk) if wide else _narrow_encoding(name, chunk, reading)
        if encoding is None or codecs.lookup(encoding).name == "utf-8":
            yield chunk
            continue
        if encoding == "cp1252" and not reading.options.encoding and _has_utf8(chunk):
            raise InputError(f"{name} mixes UTF-8 with another encoding: {NAME_THE_ENCODING}")
        decoder = decoder or codecs.getincrementaldecoder(encoding)()
        yield decoder.decode(chunk).encode()
    if decoder:
        yield decoder.decode(b"", final=True).encode()


def _has_utf8(chunk: bytes) -> bool:
    valid = chunk.decode(errors="ignore").encode()
    return not (valid if valid == chunk else _BY_CHANCE.sub(b"", valid)).isascii()


def _wide_encoding(name: str, chunk: bytes) -> str:
    from charset_normalizer import from_bytes

    found = from_bytes(chunk[: min(len(chunk), 64) // 4 * 4], cp_isolation=_WIDE, threshold=1).best()
    if found is None:
        raise InputError(f"{name} {_UNKNOWN_ENCODING}")
    return found.encoding


def _narrow_encoding(name: str, chunk: bytes, reading: Reading) -> str:
    """Code pages look alike, so only the usual one is taken without being asked for."""
    if _has_utf8(chunk):
        return "utf-8"
    runs = list(islice(re.finditer(rb"[\x80-\xff]+", chunk), 200))
    if median(len(run[0]) for run in runs) >= 3:  # Accents come singly or in pairs, unlike another script.
        raise InputError(f"{name} {_UNKNOWN_ENCODING}")
    nearby = re.split(rb"[\s,;|]", chunk[max(0, runs[0].start() - 30) : runs[0].end() + 30])
    example = show(next(word for word in nearby if not word.isascii()).decode("cp1252", "replace"))
    reading.warn(name, f"{name} is read as Windows-1252. If {example} is wrong, {NAME_THE_ENCODING}.")
    return "cp1252"
