import runpy
from pathlib import Path

import pyarrow as pa

GENERATOR = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "generate.py"))


def generated(interactions, seed=0):
    parts = {}
    for name, table in GENERATOR["tables"](interactions, seed):
        parts.setdefault(name, []).append(table)
    return {name: pa.concat_tables(tables) for name, tables in parts.items()}
