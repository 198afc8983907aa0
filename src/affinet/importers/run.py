"""One import, from the publisher's files to the finished folder."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from affinet.base.errors import InputError
from affinet.importers import output
from affinet.importers.files import gather
from affinet.importers.tally import Tally


def run(
    publisher: str,
    locate: Callable[[], Path],
    out: Path,
    extension: str = ".parquet",
    replace: bool = False,
    **options: Any,
) -> Tally:
    """`locate` gives the source, and is called only once `out` is known to be free."""
    importer, tally = import_module(f"affinet.importers.{publisher}"), Tally()
    with output.staging(out, extension, replace) as tables:
        path = locate()
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise InputError(
                f"{path} is not a file or a folder: some formats are read twice, so save it first"
            )
        with gather(path, importer.FILES, tables.parent) as files:
            folder = path if path.is_dir() else path.parent
            targets = {(out / (table + extension)).resolve() for table in output.TABLES.values()}
            if clash := targets & {(folder / file.name).resolve() for file in files}:
                raise InputError(f"{clash.pop()} would be replaced by its own import: choose another --out")
            if files:
                output.write(importer.rows(files, tally, **options), tables, extension, tally)
        if not tally.kept:
            raise InputError(_why_nothing(path, importer.EXPECTED, tally))
    return tally


def _why_nothing(path: Path, expected: str, tally: Tally) -> str:
    if not tally.dropped:
        return f"found no rows in {path}: this format needs {expected}"
    causes = "; ".join(f"{count:,} {cause}" for cause, count in tally.dropped.most_common())
    return f"nothing in {path} could be kept ({causes}): check the format"
