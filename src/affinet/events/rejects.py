"""The file of rows that were left out."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

import pyarrow as pa

from affinet.base.errors import InputError
from affinet.base.files import failing_as
from affinet.events.arrow import STRING
from affinet.events.csv_writer import write_csv
from affinet.events.reading import Reject

ENDING = ".rejects.csv"


def write_rejects(folder: Path, table: str, rejects: Sequence[Reject]) -> Path:
    """Write a new file. An earlier one stays: if its rows came through a pipe, it is their only copy."""
    columns = [
        pa.array([cell.encode(errors="backslashreplace") for cell in cells], STRING)
        for cells in zip(*rejects, strict=True)
    ]
    with failing_as(InputError, f"cannot write the rejected rows in {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
        paths = (folder / f"{table}{f'-{number}' * (number > 1)}{ENDING}" for number in count(1))
        path = next(path for path in paths if not path.exists() and not path.is_symlink())
        with path.open("xb") as file:
            write_csv(pa.table(columns, Reject._fields), file)
    return path
