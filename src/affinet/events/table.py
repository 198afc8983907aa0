"""What callers pass as a table, and the options that settle how one is read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from os import PathLike
from typing import IO, Any, Literal, Protocol, TypeAlias, get_args

import pyarrow as pa

from affinet.base.errors import InputError


class Frame(Protocol):
    """A pandas, Polars or Arrow table. None of their libraries is imported to recognise one."""

    @property
    def columns(self) -> Any: ...


Data: TypeAlias = str | PathLike[str] | IO[bytes] | Frame | Iterable[Mapping[str, Any]]
DateOrder: TypeAlias = Literal["dmy", "mdy", "ymd"]
TimeUnit: TypeAlias = Literal["s", "ms", "us", "ns", "mixed", "yyyymmdd", "year", "excel"]
DecimalMark: TypeAlias = Literal["point", "comma"]
Comments: TypeAlias = Literal["skip", "keep"]
Backslashes: TypeAlias = Literal["escape", "keep"]

_CHOICES = {
    "date_order": DateOrder,
    "time_unit": TimeUnit,
    "decimal": DecimalMark,
    "comments": Comments,
    "backslashes": Backslashes,
}


@dataclass(frozen=True, eq=False)
class Table:
    """A table with options. It goes wherever a path or a frame does.

    An option that is left out is worked out from the data; if the data allows two readings, the error
    names the option.
    """

    source: Data
    _: KW_ONLY
    columns: Mapping[str, str] | Sequence[str] | None = None
    """`{"user_id": "who"}` says which header is which column. A list names a file's columns in order."""
    mutual: bool = False
    """Read each follow both ways."""
    skip_bad: bool = False
    """Leave bad rows out, and write them to a new file in the folder `rejects`."""
    rejects: str | PathLike[str] = "."
    date_order: DateOrder | None = None
    time_unit: TimeUnit | None = None
    decimal: DecimalMark | None = None
    null: str | None = None
    """The word for "not given" in a delimited file or a workbook. With `""`, no word is."""
    keep_ids: bool = False
    """Accept ids that look rounded by a spreadsheet."""
    sheet: str | None = None
    encoding: str | None = None
    skip_lines: int | None = None
    """How many lines come before the header, or before the first row if `columns` is a list."""
    comments: Comments | None = None
    """Whether lines that start with # are skipped, or kept as rows."""
    quotes: bool = True
    """If false, a double quote is a character like any other."""
    backslashes: Backslashes | None = None
    """Whether they start escapes, as in a text dump of PostgreSQL or MySQL, or are kept as typed."""

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in (None, *get_args(choices)):
                raise InputError(f"{name} is one of {', '.join(get_args(choices))}, not {value!r}")
        if self.skip_lines is not None and not (isinstance(self.skip_lines, int) and self.skip_lines >= 0):
            raise InputError(f"skip_lines is a number from 0, not {self.skip_lines!r}")
        if self.columns is not None and (
            isinstance(self.columns, str) or not isinstance(self.columns, Mapping | Sequence)
        ):
            raise InputError('columns is a list of names, or a mapping such as {"user_id": "who"}')
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"there is no encoding {self.encoding!r}: try cp1252 or utf-16") from None


@dataclass(frozen=True)
class Validated:
    """A table of a `Batch`. Reading it again gives it back as it is."""

    rows: pa.RecordBatch


TableLike: TypeAlias = Data | Table | Validated


def is_file(data: object) -> bool:
    return type(data) is not list and (isinstance(data, str | PathLike) or hasattr(data, "read"))


def option(name: str, *values: object) -> str:
    """Return how a message names an option of `Table`, for the command line and for Python at once."""
    flags = " or ".join(f"--{name.replace('_', '-')} {value}".rstrip() for value in values or [""])
    return f"{flags} (in Python, {name}= of affinet.Table)"
