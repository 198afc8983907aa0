"""A fingerprint of all the source that goes into a kernel."""

import functools
import hashlib
import re
from pathlib import Path

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (affinet[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@functools.cache
def fingerprint(path: Path) -> bytes:
    """Of a module, and of all that it imports from this package, however indirectly."""
    reached, waiting = {path}, [path]
    while waiting:
        waiting += (new := _read(waiting.pop())[1] - reached)
        reached |= new
    return hashlib.sha256(b"".join(sorted(_read(one)[0] for one in reached))).digest()


@functools.cache
def _read(path: Path) -> tuple[bytes, set[Path]]:
    source, imported = path.read_bytes(), set()
    for module, names in _IMPORT.findall(source.decode()):
        if (place := _ROOT.joinpath(*module.split("."))).is_dir():
            modules = {place / f"{name}.py" for name in re.findall(r"(\w+)(?: as \w+)?", names)}
            imported |= {one if one.is_file() else place / "__init__.py" for one in modules}
        else:
            imported.add(place.with_suffix(".py"))
    return hashlib.sha256(source).digest(), imported
