"""Writes the tables a piece at a time, and puts them in their folder only once all are whole."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from affinet.base.errors import InputError
from affinet.base.files import DRAFTS, failing_as
from affinet.events.csv_writer import write_csv
from affinet.events.rules.tags import SEPARATOR
from affinet.events.schema import MAX_TEXT_BYTES
from affinet.importers.rows import Follow, Interaction, Item, Row
from affinet.importers.tally import Tally

TABLES = {Interaction: "interactions", Follow: "follows", Item: "items"}
_TYPES = {"timestamp": pa.timestamp("us", "UTC"), "weight": pa.float32(), "tags": pa.list_(pa.string())}
_REPETITIVE = ["kind", "weight", "tags.list.element"]  # For the rest, a dictionary only costs time.
_PIECE_BYTES, _BATCH_BYTES = 8 << 20, 512 << 10
_ROW_BYTES = 400  # about what Python needs for a row, besides its text


@contextmanager
def staging(out: Path, extension: str, replace: bool) -> Iterator[Path]:
    """Yield a folder to write tables in. If the block ends well, they take the place of those in `out`."""
    names = [table + extension for table in TABLES.values()]

    def check() -> None:
        for path in (out / name for name in names):
            if path.is_dir() or (os.path.lexists(path) and not replace):
                remedy = "" if path.is_dir() else ", or pass --replace"
                raise InputError(f"{path} already exists: choose another --out{remedy}")

    with failing_as(InputError, f"cannot write {out}"):
        check()
        nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
        with TemporaryDirectory(prefix=DRAFTS.rstrip("*"), dir=nearest) as draft:
            (tables := Path(draft) / "tables").mkdir()
            yield tables
            check()
            if not out.exists():
                out.parent.mkdir(parents=True, exist_ok=True)
                tables.rename(out)
            else:
                # Every old table leaves before a new one comes, so not even a kill mixes two imports.
                leaving = [(out / name, Path(draft) / name) for name in names]
                _move_all(leaving + [(tables / name, out / name) for name in names])


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Move the files that exist, in order. If one fails, put the others back."""
    with ExitStack() as undo:
        for source, target in moves:
            if os.path.lexists(source):
                undo.callback(source.rename(target).rename, source)
        undo.pop_all()


def write(rows: Iterable[Row], folder: Path, extension: str, tally: Tally) -> None:
    """A table with no rows gets no file."""
    with ExitStack() as stack:
        sinks: dict[str, Callable[[pa.Table], None]] = {}
        for name, table in _pieces(rows, tally):
            if name not in sinks:
                file = stack.enter_context(_durable(folder / (name + extension)))
                if extension == ".csv":
                    sinks[name] = partial(_append_csv, file)
                else:
                    writer = pyarrow.parquet.ParquetWriter(
                        file, table.schema, compression="zstd", use_dictionary=_REPETITIVE
                    )
                    sinks[name] = stack.enter_context(writer).write
            sinks[name](table)
            _count(name, table, tally)


@contextmanager
def _durable(path: Path) -> Iterator[BinaryIO]:
    with path.open("xb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def _pieces(rows: Iterable[Row], tally: Tally) -> Iterator[tuple[str, pa.Table]]:
    """Small batches, joined until they are worth a row group."""
    waiting: dict[str, list[pa.RecordBatch]] = {name: [] for name in TABLES.values()}
    size = 0

    def drain() -> Iterator[tuple[str, pa.Table]]:
        for name, piece in waiting.items():
            if piece:
                yield name, pa.Table.from_batches(piece)
                piece.clear()

    for name, batch in _batches(rows, tally):
        waiting[name].append(batch)
        size += batch.nbytes
        if size > _PIECE_BYTES:
            yield from drain()
            size = 0
    yield from drain()


def _batches(rows: Iterable[Row], tally: Tally) -> Iterator[tuple[str, pa.RecordBatch]]:
    """Rows become columns while they are still in the processor's cache."""
    rows = iter(rows)
    while True:
        waiting: dict[Any, list[Row]] = {kind: [] for kind in TABLES}
        size = 0
        for row in rows:
            waiting[type(row)].append(row)
            size += _ROW_BYTES + len(getattr(row, "text", None) or "")
            if size > _BATCH_BYTES:
                break
        if not size:
            return
        for kind, batch in waiting.items():
            if batch:
                columns = {name: _column(name, batch, tally) for name in kind.__struct_fields__}
                yield TABLES[kind], pa.record_batch(columns)


def _column(name: str, batch: list[Row], tally: Tally) -> pa.Array:
    cells = list(map(attrgetter(name), batch))
    if name == "text":
        cells = [_fitting(text, tally) if text else None for text in cells]
    return pa.array(cells, _TYPES.get(name, pa.string()))


def _fitting(text: str, tally: Tally) -> bytes:
    """Valid UTF-8 within the limit."""
    encoded = text.replace("\0", "").encode(errors="replace")
    if len(encoded) <= MAX_TEXT_BYTES:
        return encoded
    tally.noted[f"texts cut to {MAX_TEXT_BYTES >> 20} MiB"] += 1
    return encoded[:MAX_TEXT_BYTES].decode(errors="ignore").encode()


def _append_csv(file: BinaryIO, table: pa.Table) -> None:
    if "tags" in table.column_names:
        table = table.drop_columns("tags").append_column("tags", pc.binary_join(table["tags"], SEPARATOR))
    write_csv(table, file, header=not file.tell())


def _count(name: str, table: pa.Table, tally: Tally) -> None:
    if "kind" in table.column_names:
        for kind in table["kind"].value_counts().to_pylist():
            tally.kept[name, kind["values"]] += kind["counts"]
    else:
        tally.kept[name, ""] += table.num_rows
    span = pc.min_max(table["timestamp"].cast(pa.int64())).as_py()
    if name != "items" and span["min"] is not None:
        tally.cover(span["min"], span["max"])
