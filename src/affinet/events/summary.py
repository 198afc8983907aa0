"""What a load understood, and what looks wrong between its tables."""

from collections.abc import Mapping
from datetime import datetime, timedelta

import pyarrow as pa

from affinet.events.arrow import compute
from affinet.events.loading import Loader
from affinet.events.problems import counted, listed, show
from affinet.events.reading import LOG

# Columns of two tables that are expected to share ids
_SHARED = (
    ("interactions", ("user_id",), "follows", ("user_id", "target_id")),
    ("interactions", ("item_id",), "items", ("item_id",)),
)
_SAMPLE = 10_000


def summarise(name: str, loader: Loader, table: pa.RecordBatch | None) -> None:
    reading = loader.reading
    files = f" ({len(loader.files)} files)" if len(loader.files) > 1 else ""
    rows = counted(table.num_rows if table else 0, "row")
    LOG.info(f"Read {reading.table} from {name}{files}: {rows}{_time_range(table)}.")
    if loader.understood:
        LOG.info(f"  Columns of {reading.table}: {', '.join(loader.understood)}.")
    passed = [f"skipped {counted(count, what)}" for what, count in reading.passed.items() if count]
    if details := [*reading.notes, *passed]:
        LOG.info(f"  Form of {reading.table}: {'; '.join(details)}.")
    if loader.ignored:
        LOG.warning(f"Ignoring {listed(list(loader.ignored))} in {name}. --columns maps other names.")
    if table is not None and "kind" in table.schema.names:
        _warn_of_twin_kinds(name, table["kind"])


def _warn_of_twin_kinds(name: str, kinds: pa.Array) -> None:
    """A weight that is set for "dislike" would miss "Dislike"."""
    seen: dict[str, str] = {}
    for kind in kinds.unique().drop_null()[:_SAMPLE].to_pylist():
        if (twin := seen.setdefault(kind.strip().casefold(), kind)) != kind:
            LOG.warning(f"{name}: {show(twin)} and {show(kind)} are kept as two kinds.")
            return


def _time_range(table: pa.RecordBatch | None) -> str:
    if table is None or "timestamp" not in table.schema.names or table["timestamp"].null_count == len(table):
        return ", undated" * (table is not None)
    times = table["timestamp"]
    first, last = (
        (datetime(1970, 1, 1) + timedelta(microseconds=micros)).isoformat(" ", "seconds")
        for micros in compute().min_max(times).as_py().values()
    )
    return f", from {first} to {last} UTC" + f", {times.null_count:,} undated" * bool(times.null_count)


def warn_of_strangers(tables: Mapping[str, pa.RecordBatch]) -> None:
    for one, own_names, other, other_names in _SHARED:
        if one in tables and other in tables:
            own, others = tables[one][own_names[0]], [tables[other][name] for name in other_names]
            if not any(_overlap(own[:size], ids[:size]) for size in (_SAMPLE, None) for ids in others):
                message = f"The ids do not overlap: no {own_names[0]} of {one} is in {other}"
                LOG.warning(f"{message}. Compare {show(own[0].as_py())} and {show(others[0][0].as_py())}.")


def _overlap(first: pa.Array, second: pa.Array) -> bool:
    short, long = sorted((first, second), key=len)
    return bool(compute().any(compute().is_in(long, short)).as_py())
