"""Finds a publisher's files in a folder or an archive, and opens them through their compression."""

import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import mkdtemp
from typing import IO, Any, NamedTuple

from affinet.base.errors import InputError
from affinet.base.extras import needing
from affinet.events.compression import CODECS, DAMAGE
from affinet.events.schema import MAX_LINE_BYTES

_ARCHIVES = (".zip", ".7z")
_MOST_SQUEEZED = 100  # times; a dump's XML shrinks by about ten


class File(NamedTuple):
    name: str  # as messages give it
    size: int  # before decompression
    open: Callable[[], IO[bytes]]

    @property
    def stem(self) -> str:
        return stem(self.name)

    def decompressed(self, raw: IO[bytes]) -> Any:
        codec = CODECS.get(PurePosixPath(self.name).suffix.lower())
        return codec.open(raw) if codec else raw


def stem(name: str) -> str:
    """A file's own name in lower case, without the ending of its compression."""
    path = PurePosixPath(name.lower())
    return path.stem if path.suffix in CODECS else path.name


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn whatever stops a read into an error that names the file."""
    try:
        yield
    except (OSError, NotImplementedError, zipfile.BadZipFile, *DAMAGE) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"cannot read {name}: {error.strerror}") from None
        raise damaged(name, str(error)) from None


def damaged(name: str, sign: str) -> InputError:
    return InputError(f"{name} is cut short or damaged ({sign}): download it again")


@contextmanager
def gather(path: Path, pattern: re.Pattern[str], scratch: Path) -> Iterator[list[File]]:
    """A plain file itself, or else the files whose stems match, by name. A .7z is unpacked in `scratch`."""

    def wanted(name: str) -> bool:
        return not stem(name).startswith(".") and bool(pattern.fullmatch(stem(name)))

    with ExitStack() as stack:
        files = []
        with reading(str(path)):
            sources = _in_folder(path, wanted) if path.is_dir() else [path]
        for source in sources:
            with reading(str(source)):
                if source.suffix.lower() == ".zip":
                    files += _in_zip(stack.enter_context(zipfile.ZipFile(source)), wanted)
                elif source.suffix.lower() == ".7z":
                    files += _in_7z(source, wanted, Path(mkdtemp(dir=scratch)))
                else:
                    files.append(
                        _plain(source, source.relative_to(path).as_posix() if path.is_dir() else source.name)
                    )
        _refuse_twins(files, path)
        yield sorted(files, key=lambda file: file.stem)


def _in_folder(folder: Path, wanted: Callable[[str], bool]) -> list[Path]:
    """The files in it; failing that, those one folder down; failing that, its archives."""
    for depth in ("*", "*/*"):
        if found := [path for path in folder.glob(depth) if wanted(path.name) and path.is_file()]:
            return found
    return [path for path in folder.iterdir() if path.suffix.lower() in _ARCHIVES]


def _plain(path: Path, name: str) -> File:
    return File(name, path.stat().st_size, lambda: path.open("rb"))


def _in_zip(archive: zipfile.ZipFile, wanted: Callable[[str], bool]) -> list[File]:
    members = [member for member in archive.infolist() if wanted(member.filename) and not member.is_dir()]
    if any(member.flag_bits & 1 for member in members):
        raise InputError(f"{archive.filename} needs a password: unpack it first")
    return [File(member.filename, member.file_size, partial(archive.open, member)) for member in members]


def _in_7z(path: Path, wanted: Callable[[str], bool], scratch: Path) -> list[File]:
    """A solid archive can only be read from its start, so its members go to disk once."""
    py7zr = needing("7z", f"{path}, unless you unpack it first,", "py7zr")
    try:
        with py7zr.SevenZipFile(path) as archive:
            members = [one for one in archive.list() if wanted(one.filename) and not one.is_directory]
            if sum(one.uncompressed for one in members) > max(
                MAX_LINE_BYTES, _MOST_SQUEEZED * path.stat().st_size
            ):
                raise InputError(
                    f"{path} unpacks to over {_MOST_SQUEEZED} times its size, which no dump does"
                )
            archive.extract(scratch, [one.filename for one in members])
    except py7zr.PasswordRequired:
        raise InputError(f"{path} needs a password: unpack it first") from None
    except py7zr.exceptions.ArchiveError as error:
        raise damaged(str(path), str(error)) from None
    return [_plain(scratch / one.filename, f"{path.name}/{one.filename}") for one in members]


def _refuse_twins(files: list[File], path: Path) -> None:
    """Two copies would count twice, and two data sets would mix their ids."""
    seen: dict[str, File] = {}
    for file in files:
        if (first := seen.setdefault(file.stem, file)) is not file:
            raise InputError(f"{path} holds both {first.name} and {file.name}: give a path that has only one")
