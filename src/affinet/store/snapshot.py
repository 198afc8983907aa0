"""An object's state in one `.npz` file: flat arrays and a JSON manifest, never a pickle.

An object names its state in `STATE`. Each value is a `Growing`, a JSON scalar, another such object,
or a list of those. Loading fills in an object that was built with the same settings.
"""

import io
import json
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from affinet.base.arrays import CACHE_LINE, Array, Growing
from affinet.base.errors import NewerFormatError, StoreError
from affinet.base.files import replacing

FORMAT = 1
_MANIFEST = "manifest"
_HEADER_BYTES = 30 + 20 + 4  # of a zip member: its fixed part, its 64-bit sizes and the start of its padding
_PADDING_FIELD = 0xD935
_DAMAGE = (zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError, EOFError, RuntimeError)


@dataclass(frozen=True)
class Snapshot:
    arrays: Mapping[str, Array]
    scalars: dict[str, Any]
    about: dict[str, Any]

    @classmethod
    def of(cls, state: Any, about: dict[str, Any], copy: bool) -> Self:
        """Without `copy`, it is valid only until the state changes."""
        arrays, scalars = {}, {}
        for name, owner, field in _leaves(state, "state"):
            if isinstance(value := getattr(owner, field), np.ndarray):
                arrays[name] = value.copy() if copy else value
            else:
                scalars[name] = value
        return cls(arrays, scalars, about)

    def write(self, path: Path) -> None:
        """Replace the file in one step, once its contents are on disk. Only its owner can read it."""
        manifest = json.dumps({"format": FORMAT, "about": self.about, "scalars": self.scalars})
        arrays = {**self.arrays, _MANIFEST: np.frombuffer(manifest.encode(), np.uint8)}
        with replacing(path, private=True, failure=StoreError) as file, zipfile.ZipFile(file, "w") as archive:
            for name, array in arrays.items():
                with archive.open(_aligned(f"{name}.npy", file.tell()), "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)

    def restore(self, state: Any) -> None:
        for name, owner, field in _leaves(state, "state"):
            if isinstance(owner, Growing):
                owner.assign(self.arrays[name].astype(owner.array.dtype, casting="no", copy=False))
            else:
                setattr(owner, field, self.scalars[name])


@contextmanager
def read(path: Path) -> Iterator[Snapshot]:
    """Raises `StoreError` for a file that is missing, damaged or of another format."""
    with _opened(path) as (archive, arrays, manifest):
        # NumPy would trust an array's header, and stop reading short of its checksum.
        if damaged := archive.testzip():
            raise ValueError(f"wrong checksum for {damaged}")
        yield Snapshot(arrays, manifest["scalars"], manifest["about"])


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
def _opened(path: Path) -> Iterator[tuple[zipfile.ZipFile, Any, dict[str, Any]]]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            archive = zipfile.ZipFile(file)
            manifest = json.loads(np.load(io.BytesIO(archive.read(f"{_MANIFEST}.npy"))).tobytes())
            if (found := manifest["format"]) != FORMAT:
                kind = NewerFormatError if found > FORMAT else StoreError
                raise kind(f"{path} has snapshot format {found}; this affinet reads {FORMAT}")
            yield archive, arrays, manifest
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
        for field in value.STATE:
            member, inner = getattr(value, field), f"{name}.{field.lstrip('_')}"
            if member is None or isinstance(member, int | float | str):
                yield inner, value, field
            else:
                yield from _leaves(member, inner)
