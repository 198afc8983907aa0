"""An object's state in one `.npz` file: flat arrays and a JSON manifest, never a pickle.

An object names its state in `STATE`. Each value is a `Growing`, a JSON scalar, another such object,
or a list of those. Loading fills in an object that was built with the same settings.

Large arrays are mapped, copy-on-write. A file is only ever replaced whole, so a mapping never sees it change.
"""

import io
import json
import math
import mmap
import os
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.lib import format as npy

from affinet.base.arrays import CACHE_LINE, Array, Growing, stretches
from affinet.base.errors import NewerFormatError, StoreError
from affinet.base.files import failing_as, replacing
from affinet.base.frozen import Frozen
from affinet.base.work import available_threads, spread

FORMAT = 1
_MANIFEST = "manifest"
_HEADER_BYTES = 30 + 20 + 4  # of a zip member: its fixed part, its 64-bit sizes and the start of its padding
_PADDING_FIELD = 0xD935
_MAPPED_BYTES = 1 << 22  # a smaller array is read
_COPIED_BYTES = 1 << 28  # a larger state is frozen instead
_STEP_BYTES = 1 << 20
_POSIX = os.name == "posix"  # elsewhere there is no fork, and a mapped file cannot be replaced
_DAMAGE = (zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError, EOFError, RuntimeError)


@dataclass(frozen=True)
class Snapshot:
    arrays: Mapping[str, Array]
    scalars: dict[str, Any]
    about: dict[str, Any]
    frozen: Frozen | None = None  # the arrays' bytes as they were, in their order
    file: io.BufferedReader | None = None  # that it is being read from, in place of `arrays`
    members: Mapping[str, zipfile.ZipInfo] = field(default_factory=dict)

    @classmethod
    def of(cls, state: Any, about: dict[str, Any], copy: bool) -> Self:
        """Without `copy`, it is valid only until the state changes. A copy is for writing, once."""
        arrays, scalars = {}, {}
        for name, owner, attribute in _leaves(state, "state"):
            if isinstance(value := getattr(owner, attribute), np.ndarray):
                arrays[name] = value
            else:
                scalars[name] = value
        # Largest first: each mapped array grows over the pages of those that follow it.
        arrays = dict(sorted(arrays.items(), key=lambda pair: -pair[1].nbytes))
        if copy and _POSIX and sum(array.nbytes for array in arrays.values()) > _COPIED_BYTES:
            # Only the shapes are kept, since a view would stop an array from growing in place.
            shapes = {
                name: np.broadcast_to(np.zeros((), one.dtype), one.shape) for name, one in arrays.items()
            }
            with failing_as(StoreError, "cannot copy the state"):
                return cls(shapes, scalars, about, Frozen([_bytes(array) for array in arrays.values()]))
        return cls({name: array.copy() if copy else array for name, array in arrays.items()}, scalars, about)

    def write(self, path: Path) -> None:
        """Replace the file in one step, once its contents are on disk. Only its owner can read it."""
        manifest = json.dumps({"format": FORMAT, "about": self.about, "scalars": self.scalars})
        arrays = {**self.arrays, _MANIFEST: np.frombuffer(manifest.encode(), np.uint8)}
        with (
            self.frozen or nullcontext(),
            replacing(path, private=True, failure=StoreError) as file,
            zipfile.ZipFile(file, "w") as archive,
        ):
            for name, array in arrays.items():
                header = {
                    "descr": npy.dtype_to_descr(array.dtype),
                    "fortran_order": False,
                    "shape": array.shape,
                }
                with archive.open(_aligned(f"{name}.npy", file.tell()), "w", force_zip64=True) as member:
                    npy.write_array_header_1_0(member, header)
                    frozen = self.frozen if name != _MANIFEST else None
                    for piece in (
                        frozen.read(array.nbytes) if frozen else stretches(_bytes(array), _STEP_BYTES)
                    ):
                        member.write(piece.data)

    def restore(self, state: Any) -> None:
        for name, owner, attribute in _leaves(state, "state"):
            if not isinstance(owner, Growing):
                setattr(owner, attribute, self.scalars[name])
            elif self.file:
                _load(self.file, self.members[name], owner)
            else:
                owner.assign(self.arrays[name])


@contextmanager
def read(path: Path) -> Iterator[Snapshot]:
    """Raises `StoreError` for a file that is missing, damaged or of another format."""
    with _opened(path) as (file, archive, manifest):
        members = archive.infolist()

        def verify(number: int) -> None:
            with archive.open(members[number]) as member:
                while member.read(_STEP_BYTES):
                    pass

        large = sum(member.file_size for member in members) > _COPIED_BYTES
        spread(verify, len(members), available_threads() if large else 1, "Checking the snapshot")
        named = {member.filename.removesuffix(".npy"): member for member in members}
        yield Snapshot({}, manifest["scalars"], manifest["about"], file=file, members=named)


def arrays_of(state: Any) -> list[Growing]:
    return [owner for _, owner, _ in _leaves(state, "") if isinstance(owner, Growing)]


def _bytes(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)


def _load(file: io.BufferedReader, member: zipfile.ZipInfo, owner: Growing) -> None:
    file.seek(member.header_offset + 26)
    stop = file.seek(sum(struct.unpack("<HH", file.read(4))), os.SEEK_CUR) + member.file_size
    npy.read_magic(file)
    shape, transposed, dtype = npy.read_array_header_1_0(file)
    start, size = file.tell(), math.prod(shape) * dtype.itemsize
    if transposed or (dtype, shape[1:], start + size) != (owner.array.dtype, owner.array.shape[1:], stop):
        raise ValueError(f"wrong shape for {member.filename}")
    if size < _MAPPED_BYTES or not _POSIX:
        owner.assign(owner.array[:0])
        owner.grow(shape[0])
        file.readinto(_bytes(owner.array).data)
        return
    # The mapping runs on past the array, as room to grow in. Nothing written to it reaches the file.
    page = start - start % mmap.ALLOCATIONGRANULARITY
    end = min(stop + size // 2, os.fstat(file.fileno()).st_size)
    pages = mmap.mmap(file.fileno(), end - page, access=mmap.ACCESS_COPY, offset=page)
    owner.adopt(np.frombuffer(pages, np.uint8, offset=start - page), shape[0])


def refuse_newer(path: Path) -> None:
    """Raise `NewerFormatError` if it applies. Any other fault is for `read` to find."""
    try:
        with _opened(path):
            pass
    except NewerFormatError:
        raise
    except StoreError:
        pass


def _aligned(name: str, offset: int) -> zipfile.ZipInfo:
    """A member padded so that its array starts on a cache line of the file, and can be mapped."""
    member = zipfile.ZipInfo(name)
    padding = -(offset + _HEADER_BYTES + len(name)) % CACHE_LINE
    member.extra = struct.pack("<HH", _PADDING_FIELD, padding) + bytes(padding)
    return member


@contextmanager
def _opened(path: Path) -> Iterator[tuple[io.BufferedReader, zipfile.ZipFile, dict[str, Any]]]:
    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            manifest = json.loads(np.load(io.BytesIO(archive.read(f"{_MANIFEST}.npy"))).tobytes())
            if (found := manifest["format"]) != FORMAT:
                kind = NewerFormatError if found > FORMAT else StoreError
                raise kind(f"{path} has snapshot format {found}; this affinet reads {FORMAT}")
            yield file, archive, manifest
    except StoreError:
        raise
    except OSError as error:
        raise StoreError(f"cannot read {path}: {error.strerror}") from error
    except _DAMAGE as error:
        raise StoreError(f"{path} is not an affinet snapshot, or is damaged ({error})") from error


def _leaves(value: Any, name: str) -> Iterator[tuple[str, Any, str]]:
    """Each array or scalar below a value: its name in the file, its owner and its attribute."""
    if isinstance(value, Growing):
        yield name, value, "array"
    elif isinstance(value, list):
        for i, member in enumerate(value):
            yield from _leaves(member, f"{name}.{i}")
    else:
        for attribute in value.STATE:
            member, inner = getattr(value, attribute), f"{name}.{attribute.lstrip('_')}"
            if member is None or isinstance(member, int | float | str):
                yield inner, value, attribute
            else:
                yield from _leaves(member, inner)
