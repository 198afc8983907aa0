"""How kernels are compiled: serial, without the GIL, and cached on disk."""

import functools
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, event
from numba.extending import intrinsic

from affinet.base.arrays import CACHE_LINE, Array
from affinet.base.errors import StoreError
from affinet.base.sources import fingerprint

F = TypeVar("F", bound=Callable[..., Any])
wide: Callable[[Any], int] = np.int64  # type: ignore[assignment]  # so that a helper compiles once, for int64
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile `function` on first use. It checks no bounds: its caller does."""
    return _cached(function)


def inline(function: F) -> F:
    """Compile a helper into its callers. It counts no references, so it neither makes nor returns arrays."""
    return _cached(function, forceinline=True, _nrt=False)


def summing(function: F) -> F:
    """Like `inline`, and free to reorder sums so that they vectorise. NaN and infinity still work."""
    return _cached(function, forceinline=True, _nrt=False, fastmath={"reassoc", "contract"})


def _cached(function: F, **options: Any) -> F:
    compiled = numba.njit(**options, **_OPTIONS)(function)
    try:
        compiled.enable_caching()
    except RuntimeError as error:
        raise StoreError(
            "there is nowhere to keep kernels: set NUMBA_CACHE_DIR to a writable folder"
        ) from error
    # numba watches only a kernel's own file, so after an upgrade or an edit it would keep the old callees.
    compiled._cache._cache_file._source_stamp = fingerprint(Path(function.__code__.co_filename))
    return compiled


def _prefetcher(writing: bool) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        word = cgutils.int32_t
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        address = builder.inttoptr(arguments[0], cgutils.voidptr_t)
        builder.call(function, [address, word(int(writing)), word(3), word(1)])

    return intrinsic(lambda _, address: (numba.void(numba.intp), generate))


# Each asks for the cache line at an integer address. Any address is safe.
prefetch = _prefetcher(writing=False)
claim = _prefetcher(writing=True)  # also takes the line from other cores, which a write would wait for


@inline
def fetch_row(array: Array, row: int) -> None:
    """Ask for all the cache lines of a row."""
    for offset in range(0, array.strides[0], CACHE_LINE):
        prefetch(wide(array.ctypes.data) + row * array.strides[0] + offset)


@functools.cache
def _announce() -> None:
    logging.getLogger("affinet").warning(
        "Compiling kernels for this machine. They are cached for later runs."
    )


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, compiling: Any) -> None:
        if compiling.data["dispatcher"].py_func.__module__.startswith("affinet."):
            _announce()

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
