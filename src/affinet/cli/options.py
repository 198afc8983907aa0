"""The arguments and options that commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option


class ListFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


class ReportFormat(StrEnum):
    TABLE = "table"
    JSON = "json"


Folder = Annotated[Path, Argument(metavar="DIR", help="The data folder.")]
Source = Annotated[Path, Argument(metavar="DIR", help="A data folder, or a snapshot file.")]
Replace = Annotated[bool, Option("--replace", help="Discard what DIR already holds.")]

Model = Annotated[str | None, Option(metavar="NAME", help="A model other than the default.")]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="A setting, such as kind_weights.like=2. Repeatable."),
]
Seed = Annotated[int, Option(metavar="N", help="With one thread, a seed repeats a run exactly.")]
Threads = Annotated[int | None, Option(metavar="N", help="By default, one for each core.")]

Users = Annotated[bool, Option("--users", help="People instead of items.")]
Count = Annotated[int, Option("-n", metavar="N", help="The length of a list.")]
Audiences = Annotated[
    list[str] | None, Option("--audience", metavar="NAME", help="Admit this audience's items. Repeatable.")
]
ListAs = Annotated[ListFormat, Option("--format", help="How to print the list.")]
ReportAs = Annotated[ReportFormat, Option("--format", help="How to print the report.")]


def refuse_with(context: Context, flag: str, **others: object) -> None:
    """A usage error if any of the other options, which mean nothing beside `flag`, was given."""
    for name, value in others.items():
        if value:
            context.fail(f"--{name} does not go with {flag}.")
