"""Writes the tables a piece at a time, and puts them in their folder only once all are whole."""

import io
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from affinet.base.errors import InputError
from affinet.base.files import DRAFTS
from affinet.events.schema import MAX_TEXT_BYTES
from affinet.importers.rows import Follow, Interaction, Item, Row
from affinet.importers.tally import Tally

CsvWriter = Callable[[pa.Table, BinaryIO], None]  # writes a header and the rows

TABLES = {Interaction: "interactions", Follow: "follows", Item: "items"}
_TYPES = {"timestamp": pa.timestamp("us", "UTC"), "weight": pa.float32(), "tags": pa.list_(pa.string())}
_PIECE_BYTES = 8 << 20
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

    try:
        check()
        nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
        with TemporaryDirectory(prefix=DRAFTS.rstrip("*"), dir=nearest) as draft:
            (tables := Path(draft) / "tables").mkdir()
            yield tables
            check()
            if not out.exists():
                out.parent.mkdir(parents=True, exist_ok=True)
                tables.rename(out)
                return
            for name in names:
                if (tables / name).exists():
                    (tables / name).replace(out / name)
                else:  # It belongs to an earlier import.
                    (out / name).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror or error}") from error


def write(rows: Iterable[Row], folder: Path, write_csv: CsvWriter | None, tally: Tally) -> None:
    """As Parquet, unless `write_csv` is given. A table with no rows gets no file."""
    with ExitStack() as stack:
        sinks: dict[str, Callable[[pa.Table], None]] = {}
        for name, table in _pieces(rows, tally):
            if name not in sinks:
                path = folder / (name + (".csv" if write_csv else ".parquet"))
                file = stack.enter_context(_durable(path))
                sinks[name] = (
                    _csv_sink(file, write_csv)
                    if write_csv
                    else stack.enter_context(
                        pyarrow.parquet.ParquetWriter(file, table.schema, compression="zstd")
                    ).write
                )
            sinks[name](table)
            _count(name, table, tally)


@contextmanager
def _durable(path: Path) -> Iterator[BinaryIO]:
    with path.open("xb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def _pieces(rows: Iterable[Row], tally: Tally) -> Iterator[tuple[str, pa.Table]]:
    waiting: dict[Any, list[Row]] = {kind: [] for kind in TABLES}
    size = 0

    def drain() -> Iterator[tuple[str, pa.Table]]:
        for kind, piece in waiting.items():
            if piece:
                columns = zip(kind._fields, zip(*piece, strict=True), strict=True)
                yield TABLES[kind], pa.table({name: _column(name, cells, tally) for name, cells in columns})
                piece.clear()

    for row in rows:
        waiting[type(row)].append(row)
        size += _ROW_BYTES + len(getattr(row, "text", None) or "")
        if size > _PIECE_BYTES:
            yield from drain()
            size = 0
    yield from drain()


def _column(name: str, cells: Iterable[Any], tally: Tally) -> pa.Array:
    if name == "text":
        cells = [_fitting(text, tally) if text else None for text in cells]
    return pa.array(cells, _TYPES.get(name, pa.string()))


def _fitting(text: str, tally: Tally) -> bytes:
    """Valid UTF-8 within the limit, with a byte to spare for CSV's apostrophe."""
    encoded = text.replace("\0", "").encode(errors="replace")
    if len(encoded) < MAX_TEXT_BYTES:
        return encoded
    tally.noted[f"texts cut to {MAX_TEXT_BYTES >> 20} MiB"] += 1
    return encoded[: MAX_TEXT_BYTES - 1].decode(errors="ignore").encode()


def _csv_sink(file: BinaryIO, write_csv: CsvWriter) -> Callable[[pa.Table], None]:
    def cells(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
        if name.endswith("_id"):  # Bytes get no apostrophe, and `identifier` has seen that they need none.
            return column.cast(pa.binary())
        return pc.binary_join(column, "|") if name == "tags" else column

    def sink(table: pa.Table) -> None:
        piece = io.BytesIO()
        write_csv(pa.table({name: cells(name, table[name]) for name in table.column_names}), piece)
        file.write(piece.getvalue().partition(b"\n")[2] if file.tell() else piece.getvalue())

    return sink


def _count(name: str, table: pa.Table, tally: Tally) -> None:
    if "kind" in table.column_names:
        for kind in table["kind"].value_counts().to_pylist():
            tally.kept[name, kind["values"]] += kind["counts"]
    else:
        tally.kept[name, ""] += table.num_rows
    span = pc.min_max(table["timestamp"].cast(pa.int64())).as_py()
    if name != "items" and span["min"] is not None:
        tally.cover(span["min"], span["max"])
