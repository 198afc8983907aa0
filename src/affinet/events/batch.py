"""The one way in: any tables to a validated `Batch`."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from affinet.base.errors import InputError
from affinet.events.arrow import STRING, compute
from affinet.events.loading import Loader
from affinet.events.problems import counted
from affinet.events.reading import LOG, Reading
from affinet.events.rejects import write_rejects
from affinet.events.schema import TABLES
from affinet.events.sources.frames import open_frame
from affinet.events.summary import summarise, warn_of_strangers
from affinet.events.table import Table, TableLike, Validated, is_file

_NO_OPTIONS = Table(())


@dataclass(frozen=True)
class Batch:
    """Validated tables, in input order. A table that was not given, or has no rows, is None.

    Each has its required columns and the optional ones that were given; null means "not given".
    `timestamp` is int64 microseconds in UTC, `weight` float32, `action` an int8 `Action`, `tags` and
    `entities` large lists of large strings, and every other column a large string.
    """

    interactions: pa.RecordBatch | None = None
    follows: pa.RecordBatch | None = None
    items: pa.RecordBatch | None = None
    actions: pa.RecordBatch | None = None

    @property
    def rows(self) -> int:
        tables = (self.interactions, self.follows, self.items, self.actions)
        return sum(table.num_rows for table in tables if table is not None)

    def tables(self) -> list[Validated | None]:
        """Return arguments for `fit`, `update` or `read_batch` that are not read a second time."""
        tables = (self.interactions, self.follows, self.items, self.actions)
        return [None if table is None else Validated(table) for table in tables]


def read_batch(
    interactions: TableLike | None = None,
    follows: TableLike | None = None,
    items: TableLike | None = None,
    actions: TableLike | None = None,
    *,
    whole: bool = False,
) -> Batch:
    """Read and validate tables. A fault raises `InputError` with its place, value and cause.

    Files, and a `whole` history, are expected to share ids. The tables of a small update need not.
    """
    tables: dict[str, pa.RecordBatch] = {}
    readings: list[Reading] = []
    for name, data in zip(TABLES, (interactions, follows, items, actions), strict=True):
        if isinstance(data, Validated):
            tables[name] = data.rows
        elif data is not None:
            options, source = (data, data.source) if isinstance(data, Table) else (_NO_OPTIONS, data)
            readings.append(Reading(name, options, is_file(source)))
            if (table := _read_table(source, readings[-1])) is not None:
                tables[name] = table
    if whole or any(reading.from_file for reading in readings):
        warn_of_strangers(tables)
    for reading in readings:
        if reading.rejects:
            _keep_rejects(reading)
    return Batch(**tables)


def _read_table(data: object, reading: Reading) -> pa.RecordBatch | None:
    if reading.options.mutual and reading.table != "follows":
        raise InputError(f"only follows can be mutual, not {reading.table}")
    loader = Loader(reading)
    if reading.from_file:
        # The readers of files take longer to import than a small update takes in all.
        from affinet.events.sources.files import blaming, file_name, open_files

        with blaming(file_name(data)):
            for source in open_files(data, reading):
                with blaming(source.name):
                    loader.add(source)
    else:
        loader.add(open_frame(data, reading))
    table = loader.finish()
    if table is None and reading.rejects:
        file, place, cause, _ = reading.rejects[0]
        raise InputError(f"every row of {reading.table} is bad, starting with {file} {place}: {cause}")
    if table is not None and reading.options.mutual:
        table = _both_ways(table, reading)
    if reading.from_file:
        summarise(file_name(data), loader, table)
    return table


def _both_ways(follows: pa.RecordBatch, reading: Reading) -> pa.RecordBatch:
    """Add the reverse of each link, unless the table has that very row already."""
    pc, (users, targets, *others) = compute(), follows.columns

    def keys(*ends: pa.Array) -> pa.Array:
        # The first id's length shows where the second starts, whatever they hold.
        parts = [*map(pc.binary_length, ends), *ends, *others]
        texts = [part.cast(STRING) for part in parts]
        return pc.binary_join_element_wise(*texts, pa.scalar(" ", STRING), null_handling="replace")

    reverse = pa.RecordBatch.from_arrays([targets, users, *others], schema=follows.schema)
    reverse = reverse.filter(pc.invert(pc.is_in(keys(targets, users), keys(users, targets))))
    reading.note(f"added {counted(len(reverse), 'reverse link')}")
    return pa.concat_batches([follows, reverse])


def _keep_rejects(reading: Reading) -> None:
    rejects = sorted(reading.rejects, key=lambda reject: (reject.file, int(reject.place.split()[-1])))
    path = write_rejects(Path(reading.options.rejects), reading.table, rejects)
    file, place, cause, _ = rejects[0]
    LOG.warning(
        f"Skipped {counted(len(rejects), 'bad row')} of {reading.table}, now in {path}. "
        f"The first is {file} {place}: {cause}."
    )
