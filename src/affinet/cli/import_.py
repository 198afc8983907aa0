"""`affinet import`."""

import os
import shlex
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from affinet.cli import options
from affinet.cli.messages import note, printable

if TYPE_CHECKING:
    from affinet.importers.tally import Tally


class Publisher(StrEnum):
    REDDIT = "reddit"
    STACKEXCHANGE = "stackexchange"
    LASTFM = "lastfm"
    MOVIELENS = "movielens"
    SNAP = "snap"


class TableFormat(StrEnum):
    PARQUET = "parquet"
    CSV = "csv"


def import_(
    context: Context,
    publisher: Annotated[Publisher, Argument(metavar="FORMAT", help=f"One of {', '.join(Publisher)}.")],
    path: Annotated[
        Path | None,
        Argument(metavar="[PATH]", help="A folder, file, .zip or .7z. Without it, lastfm is downloaded."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where the tables go. By default, FORMAT-tables.")
    ] = None,
    form: Annotated[TableFormat, Option("--format", help="How to write the tables.")] = TableFormat.PARQUET,
    replace: Annotated[bool, Option("--replace", help="Discard the tables that DIR already holds.")] = False,
    mutual: Annotated[bool, Option("--mutual", help="For snap: read each link both ways.")] = False,
    columns: Annotated[
        str | None,
        Option(metavar="NAMES", help="For snap: the columns, as in user_id,target_id,-,timestamp."),
    ] = None,
) -> None:
    """Turn a publisher's own files into tables for `affinet fit`."""
    if path is None and publisher is not Publisher.LASTFM:
        context.fail("Missing argument 'PATH'. Only lastfm can be downloaded.")
    if publisher is not Publisher.SNAP:
        options.refuse_with(context, publisher, mutual=mutual, columns=columns)

    from affinet.importers.run import run

    out = out or Path(f"{publisher}-tables")
    names = [name.strip() for name in columns.split(",")] if columns else []
    settings = {"mutual": mutual, "columns": names} if publisher is Publisher.SNAP else {}
    tally = run(publisher, lambda: path or _lastfm(), out, f".{form}", replace, **settings)
    _show(tally)
    _show_next(tally, out, form, f"{publisher}-data")


def _show_next(tally: "Tally", out: Path, form: TableFormat, folder: str) -> None:
    tables = dict.fromkeys(table for table, _ in sorted(tally.kept))
    flags = [part for table in tables for part in (f"--{table}", str(out / f"{table}.{form}"))]
    people = [] if "interactions" in tables else ["--users"]
    print("\nNext:")
    for command, *rest in (["fit", *flags], ["recommend", *people], ["serve"]):
        print(f"  {printable(shlex.join(['affinet', command, folder, *rest]))}")


def _lastfm() -> Path:
    from affinet.importers.download import cache_path, download
    from affinet.importers.lastfm import URL

    url = os.environ.get("AFFINET_LASTFM_URL") or URL
    if not (path := cache_path(url)).exists():
        note(f"Downloading {url}")
        download(url, path)
    note(f"Using {path}. Its publisher allows non-commercial use only.")
    return path


def _show(tally: "Tally") -> None:
    sections = {
        "Read": {f"records in {name}": count for name, count in tally.read.items()},
        "Kept": {
            f"{table} ({kind})" if kind else table: count
            for (table, kind), count in sorted(tally.kept.items())
        },
        "Dropped": {
            f"{cause} (first: {tally.examples[cause]})" if cause in tally.examples else cause: count
            for cause, count in tally.dropped.most_common()
        },
        "Of note": dict(tally.noted.most_common()),
    }
    for title, counts in sections.items():
        if counts or title == "Dropped":
            print(title if counts else "Dropped nothing")
        for what, count in counts.items():
            print(f"{count:>13,}  {printable(what)}")
    if tally.span:
        first, last = (datetime.fromtimestamp(micros // 10**6, UTC).date() for micros in tally.span)
        print(f"Events run from {first} to {last}.")
