"""The options that name tables and say how to read them, declared once for every command that reads."""

import inspect
import sys
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from typer import Context, Option

if TYPE_CHECKING:
    from affinet.events import Table

Tables: TypeAlias = "dict[str, Table]"

_FILES = {
    "interactions": "A table with user_id and item_id: a file, a 'pattern*', or - for standard input.",
    "follows": "A table with user_id and target_id.",
    "items": "A table with item_id, and text, tags and so on.",
    "actions": "A table of unfollows, blocks and deletions.",
}
# Each is the field of `Table` with that name. All are repeatable, and `items:` before a value aims it.
_VALUES = {
    "columns": ("COLUMN=HEADER,...", "Which header is which column. With no header, the columns in order."),
    "date_order": ("dmy|mdy|ymd", "How to read 01/02/2024."),
    "time_unit": ("UNIT", "What numbers in timestamp are: s, ms, us, ns, mixed, yyyymmdd, year or excel."),
    "decimal": ("point|comma", "The decimal mark, for 1,234."),
    "null": ("WORD", "The word that means no value, or '' for none."),
    "sheet": ("NAME", "A workbook's sheet."),
    "encoding": ("NAME", "Such as cp1251. UTF-8, UTF-16 and Windows-1252 need none."),
    "skip_lines": ("N", "Lines before the header, or before the first row if there is none."),
    "comments": ("skip|keep", "Whether lines that start with # are comments or rows."),
    "backslashes": ("escape|keep", "Whether they are the escapes of a text dump from PostgreSQL or MySQL."),
}
_SWITCHES = {
    "mutual": "Read each follow both ways.",
    "skip_bad": "Leave bad rows out, and write them to TABLE.rejects.csv.",
    "keep_ids": "Accept ids that look rounded by a spreadsheet.",
    "no_quotes": "Read double quotes as ordinary characters.",
}


def _parameter(name: str, kind: Any, default: object, **details: Any) -> inspect.Parameter:
    annotation = Annotated[kind, Option(f"--{name.replace('_', '-')}", **details)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


_NAMING = [
    _parameter(name, list[str] | None, None, metavar="FILE", help=text) for name, text in _FILES.items()
]
_READING = [
    *(
        _parameter(name, list[str] | None, None, metavar=f"[TABLE:]{metavar}", help=text)
        for name, (metavar, text) in _VALUES.items()
    ),
    *(_parameter(name, bool, False, help=text) for name, text in _SWITCHES.items()),
    _parameter("rejects", str | None, None, metavar="DIR", help="Where --skip-bad writes. By default, here."),
]


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the table options in place of its parameter `tables`. It needs a `context`."""

    @wraps(command)
    def wrapper(**arguments: Any) -> None:
        given = {parameter.name: arguments.pop(parameter.name) for parameter in _NAMING + _READING}
        command(tables=_tables(arguments["context"], given), **arguments)

    own = inspect.signature(command).parameters
    kept = [one.replace(kind=one.KEYWORD_ONLY) for name, one in own.items() if name != "tables"]
    parameters = [*_NAMING, *kept, *_READING]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


def _tables(context: Context, given: dict[str, Any]) -> Tables:
    files = {name: given[name][0] for name in _FILES if given[name]}
    if not files:
        context.fail("Give at least one of --interactions, --follows, --items and --actions.")
    if twice := next((name for name in files if len(given[name]) > 1), None):
        context.fail(f"--{twice} is given twice. For several files, quote a pattern, such as 'part-*.csv'.")
    if unnamed := next((name for name in files if not files[name]), None):
        context.fail(f"--{unnamed} needs a file.")
    if dump := next((file for file in files.values() if file.lower().endswith((".xml", ".7z"))), None):
        context.fail(f"{dump!r} is not a table. `affinet import` turns a site's dump into tables.")
    if list(files.values()).count("-") > 1:
        context.fail("Only one table can come from standard input.")
    if given["mutual"] and "follows" not in files:
        context.fail("--mutual needs --follows.")
    if given["rejects"] and not given["skip_bad"]:
        context.fail("--rejects needs --skip-bad.")

    from affinet.events import Table

    shared: dict[str, Any] = {"skip_bad": given["skip_bad"], "rejects": given["rejects"] or "."}
    shared |= {"keep_ids": given["keep_ids"], "quotes": not given["no_quotes"]}
    options: dict[str, dict[str, Any]]
    options = {name: shared | {"mutual": given["mutual"] and name == "follows"} for name in files}
    for field in _VALUES:
        # A value for one table wins over a value for all.
        for aim, value in sorted(map(_aimed, given[field] or ()), key=lambda pair: bool(pair[0])):
            if aim and aim not in files:
                context.fail(f"--{field.replace('_', '-')} {aim}:{value} needs --{aim}.")
            chosen = {name: options[name] for name in files if aim in (name, "")}
            if field == "columns":
                _set_columns(context, value, chosen)
                continue
            for one in chosen.values():
                one[field] = int(value) if field == "skip_lines" and value.isdecimal() else value
    return {
        name: Table(sys.stdin.buffer if file == "-" else file, **options[name])
        for name, file in files.items()
    }


def _aimed(value: str) -> tuple[str, str]:
    aim, colon, rest = value.partition(":")
    return (aim, rest) if colon and aim in _FILES else ("", value)


def _set_columns(context: Context, value: str, chosen: dict[str, dict[str, Any]]) -> None:
    """Each `COLUMN=HEADER` goes to the tables that have the column, and a list to those that it fits."""
    from affinet.events.headers import could_name, oriented
    from affinet.events.schema import SCHEMAS

    entries = [entry.strip() for entry in value.split(",")]
    if "=" not in value:
        for name in [name for name in chosen if could_name(name, entries)] or chosen:
            chosen[name]["columns"] = entries
        return
    for entry in entries:
        left, equals, right = entry.partition("=")
        column, header = oriented(left.strip(), right.strip())
        for name in [name for name in chosen if column in SCHEMAS[name].columns] or chosen:
            if not equals or isinstance(chosen[name].setdefault("columns", {}), list):
                context.fail("--columns takes either COLUMN=HEADER pairs, or a table's columns in order.")
            chosen[name]["columns"][column] = header
