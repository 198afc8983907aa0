"""Reading a large table beside pandas and Polars, and refusing files that are too large.

The files are generated. Each read is a process of its own, whose imports are not timed or counted.
The peers keep ids as text and parse the times in a format that they are told; they check nothing else.
"""

import argparse
import gzip
import json
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from common import measured, show, verdict

FORMATS = {"epoch": None, "ISO": "%Y-%m-%dT%H:%M:%SZ", "day-first": "%d/%m/%Y %H:%M:%S"}
CASES = [("csv", times) for times in FORMATS] + [("csv.gz", "epoch"), ("csv.gz", "day-first")]
CASES += [("parquet", "epoch"), ("parquet", "ISO")]

READERS = {
    "affinet": """
import pandas, pyarrow.compute, pyarrow.csv, pyarrow.parquet
from affinet.events import read_batch
def read(path, form):
    table = read_batch(path).interactions
    return table.nbytes, table["timestamp"][-1].as_py()
""",
    "pandas": """
import pandas as pd
def read(path, form):
    types = {"user_id": str, "item_id": str}
    frame = pd.read_parquet(path) if "parquet" in path else pd.read_csv(path, dtype=types, na_filter=False)
    times = pd.to_datetime(frame.timestamp, **({"format": form} if form else {"unit": "s"}))
    return 0, times.iloc[-1].value // 1000
""",
    "Polars": """
import polars as pl
def read(path, form):
    types = {"user_id": pl.String, "item_id": pl.String}
    frame = pl.read_parquet(path) if "parquet" in path else pl.read_csv(path, schema_overrides=types)
    times = frame["timestamp"].str.to_datetime(form) if form else pl.from_epoch(frame["timestamp"])
    return 0, times.dt.epoch("us")[-1]
""",
}
MEASURE = """
import json, resource, sys, time
def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
before, started, cpu = peak(), time.perf_counter(), time.process_time()
try:
    size, outcome = read(sys.argv[1], sys.argv[2])
except ValueError as error:
    size, outcome = 0, str(error)
print(json.dumps([time.perf_counter() - started, time.process_time() - cpu, peak() - before, size, outcome]))
"""


def measure(reader, path, form=None):
    """Seconds, CPU seconds, peak bytes, bytes of the result, and the last time or the error."""
    command = [sys.executable, "-c", READERS[reader] + MEASURE, str(path), form or ""]
    return json.loads(measured(command)[2])


def generate(rows):
    rng = np.random.default_rng(0)
    ids = {"user_id": rng.integers(0, rows // 20, rows), "item_id": rng.zipf(1.2, rows) % (rows // 10)}
    table = {name: pa.array(values).cast(pa.string()) for name, values in ids.items()}
    return table | {"weight": rng.integers(1, 11, rows) / 2}, rng.integers(1.5e9, 1.7e9, rows)


def write(path, table):
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(table, path)
        return
    with gzip.open(path, "wb", 1) if path.suffix == ".gz" else path.open("wb") as file:
        pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(quoting_style="none"))


def loads(folder, rows, peers):
    columns, seconds = generate(rows)
    moments = pa.array(seconds, pa.timestamp("s"))
    written = {times: pc.strftime(moments, form) if form else seconds for times, form in FORMATS.items()}
    for ending, times in CASES:
        path = folder / f"table.{ending}"
        write(path, pa.table(columns | {"timestamp": written[times]}))
        runs = {reader: measure(reader, path, FORMATS[times]) for reader in ["affinet", *peers]}
        assert all(run[-1] == seconds[-1] * 10**6 for run in runs.values()), runs
        wall, cpu, peak, size, _ = runs["affinet"]
        yield {
            "file": ending,
            "times": times,
            "M rows/s": f"{rows / wall / 1e6:.2f}",
            "target": f"1 {verdict(rows / wall >= 1e6)}",
            "CPU s": f"{cpu:.1f}",
            "peak MB": f"{peak / 1e6:.0f}",
            "peak / arrays": f"{peak / size:.1f}",
            **{f"{p} M rows/s, MB": f"{rows / runs[p][0] / 1e6:.2f}, {runs[p][2] / 1e6:.0f}" for p in peers},
        }


def oversized(folder):
    """Yield a name and a file. Each bomb expands to a gigabyte."""
    header, path = b"user_id,item_id\n", folder / "refused"
    path.write_bytes(header + b"x" * 10**8)
    yield "a line of 100 MB", path
    for name, unit in (("gzip bomb of one line", b"xxxx"), ("gzip bomb of sound rows", b"a,b\n")):
        path.write_bytes(gzip.compress(header) + gzip.compress(unit * 2_500_000) * 100)
        yield name, path
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
        with archive.open("xl/worksheets/sheet1.xml", "w") as sheet:
            for _ in range(100):
                sheet.write(b"<row><c><v>1</v></c></row>" * 385_000)
    yield "xlsx bomb", path


def refusals(folder):
    for name, path in oversized(folder):
        wall, _, peak, _, outcome = measure("affinet", path)
        refused = "longer than" in str(outcome) or "compression bomb" in str(outcome)
        figures = {
            "MB": f"{path.stat().st_size / 1e6:.1f}",
            "s": f"{wall:.2f}",
            "peak MB": f"{peak / 1e6:.0f}",
        }
        yield {"file": name, **figures, "target": f"refused in 2 s {verdict(refused and wall < 2)}"}


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--rows", type=int, default=10_000_000)
    options.add_argument("--peers", nargs="*", default=["pandas", "Polars"], choices=["pandas", "Polars"])
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        show(f"Reading {arguments.rows:,} rows", list(loads(Path(scratch), arguments.rows, arguments.peers)))
        show("Refusals", list(refusals(Path(scratch))))
