"""The kinds of compression that are read."""

import bz2
import gzip
import lzma
import sys
import zlib
from collections.abc import Callable
from functools import partial
from typing import IO, Any, NamedTuple

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


class Codec(NamedTuple):
    magic: bytes  # a pattern for a file's first bytes
    open: Callable[[IO[bytes]], Any]


_LONG_WINDOW = {zstd.DecompressionParameter.window_log_max: 31}  # as `zstd --long=31` and Pushshift use

CODECS = {
    ".bz2": Codec(rb"BZh\d(1AY|\x17rE)", bz2.open),
    ".gz": Codec(rb"\x1f\x8b", gzip.open),
    ".xz": Codec(rb"\xfd7zXZ", lzma.open),
    ".zst": Codec(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", partial(zstd.open, options=_LONG_WINDOW)),
}
# What they raise, besides `OSError`, for a file that is damaged or cut short
DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError)
