"""Room on disk for what an importer must remember, so that memory does not grow with the dump."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from affinet.base.errors import InputError


@contextmanager
def database(table: str) -> Iterator[sqlite3.Connection]:
    """A database with one table, in a temporary file that is gone however the process ends."""
    try:
        with closing(sqlite3.connect("")) as connection:
            connection.executescript(
                f"PRAGMA journal_mode = OFF; PRAGMA cache_size = -16000; CREATE TABLE {table}"
            )
            yield connection
    except sqlite3.OperationalError as error:
        raise InputError(f"cannot keep temporary data ({error}): set TMPDIR to a folder with room") from error
