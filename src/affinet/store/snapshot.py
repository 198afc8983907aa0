"""An object's state in one `.npz` file: flat arrays and a JSON manifest, never a pickle.

An object names its state in `STATE`. Each value is a `Growing`, a JSON scalar, another such object,
or a list of those. Loading fills in an object that was built with the same settings.
"""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from affinet.base.arrays import Growing
from affinet.base.errors import StoreError
from affinet.base.files import replacing

FORMAT = 1
_MANIFEST = "manifest"
_DAMAGE = (zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError, EOFError, RuntimeError)


def write(path: Path, state: Any, about: dict[str, Any]) -> None:
    """Replace the file in one step, once its contents are on disk. Only its owner can read it."""
    arrays, scalars = {}, {}
    for name, owner, field in _leaves(state, "state"):
        if isinstance(value := getattr(owner, field), np.ndarray):
            arrays[name] = value
        else:
            scalars[name] = value
    manifest = json.dumps({"format": FORMAT, "about": about, "scalars": scalars})
    arrays[_MANIFEST] = np.frombuffer(manifest.encode(), np.uint8)
    with replacing(path, private=True, failure=StoreError) as file:
        np.savez(file, allow_pickle=False, **arrays)


class Snapshot:
    def __init__(self, path: Path, arrays: Any) -> None:
        self._arrays = arrays
        manifest = json.loads(arrays[_MANIFEST].tobytes())
        if manifest["format"] != FORMAT:
            raise StoreError(f"{path} has snapshot format {manifest['format']}; this affinet reads {FORMAT}")
        self.about: dict[str, Any] = manifest["about"]
        self._scalars = manifest["scalars"]

    def restore(self, state: Any) -> None:
        for name, owner, field in _leaves(state, "state"):
            if isinstance(owner, Growing):
                owner.assign(self._arrays[name].astype(owner.array.dtype, casting="no", copy=False))
            else:
                setattr(owner, field, self._scalars[name])


@contextmanager
def read(path: Path) -> Iterator[Snapshot]:
    """Raises `StoreError` for a file that is missing, damaged or of another format."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            # NumPy would trust an array's header, and stop reading short of its checksum.
            if damaged := zipfile.ZipFile(file).testzip():
                raise ValueError(f"wrong checksum for {damaged}")
            yield Snapshot(path, arrays)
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
