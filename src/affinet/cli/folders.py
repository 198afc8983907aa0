"""Checks on a data folder that come before any slow work, in the command line's own words."""

from contextlib import closing
from pathlib import Path

from affinet.base.errors import InputError
from affinet.events import TABLES
from affinet.recommender import Recommender
from affinet.store.folder import Folder, LockedError, is_data_folder


def require_data_folder(path: Path) -> None:
    if not is_data_folder(path):
        raise InputError(f"{path} is not a data folder: make one with `affinet fit`")


def require_no_events(path: Path, advice: str) -> None:
    if is_data_folder(path):
        with closing(Folder(path, writing=False)) as folder:
            if folder.log.last:
                raise InputError(f"{path} already holds events: {advice}")


def refuse_tables(path: Path) -> None:
    """Serving the folder that `import` wrote would start an empty community beside its tables."""
    if not is_data_folder(path) and any(any(path.glob(f"{table}.*")) for table in TABLES):
        raise InputError(f"{path} holds tables, and is not a data folder: first run `affinet fit` on them")


def open_for(chore: str, path: Path, threads: int | None) -> Recommender:
    require_data_folder(path)
    try:
        return Recommender.open(path, threads)
    except LockedError:
        raise InputError(
            f"{path} is open for writing elsewhere: if a server has it, use POST /v1/admin/{chore}"
        ) from None
