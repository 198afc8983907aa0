"""What `breadth.py` compares with: other libraries on the same job, and the least that the machine takes."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from common import median_seconds, timed

from affinet import WRMF


def bare_process():
    return median_seconds(subprocess.check_call, [[sys.executable, "-c", "import numba, pyarrow"]] * 5)


def peers(data, model, features, threads):
    """Yield `(feature, peer, seconds)`, to set against Python's figures for this model."""
    snapshot = data.folder / f"{model}.snapshot"
    if snapshot.exists():
        yield "save", "copying its bytes", median_seconds(copy_durably, [snapshot] * 3)
        yield "load", "reading its bytes", median_seconds(Path.read_bytes, [snapshot] * 3)
    if model == "wrmf" and find_spec("implicit"):
        yield from ((feature, "implicit", seconds) for feature, seconds in als(data, threads).items())
    if model == "trending":  # it learns next to nothing, so its fit is the cost of reading
        yield "fit", "pandas, only reading", median_seconds(read_with_pandas, [data.tables] * 3)
    if not model and "import" in features and find_spec("polars"):
        yield "import", "Polars, only converting", median_seconds(convert_with_polars, [data] * 3)


def copy_durably(path):
    with path.with_suffix(".copy").open("wb") as file:
        file.write(path.read_bytes())
        file.flush()
        os.fsync(file.fileno())


def read_with_pandas(tables):
    return [pd.read_parquet(path) for path in tables.values()]


def convert_with_polars(data):
    import polars

    for path in data.dump.iterdir():
        polars.read_ndjson(path).write_parquet(data.folder / "converted.parquet")


def als(data, threads):
    """With `wrmf`'s settings, from the file and to ids. It leaves out the follows, and gives no reasons."""
    from implicit.cpu.als import AlternatingLeastSquares
    from scipy.sparse import csr_matrix
    from threadpoolctl import threadpool_limits

    def fit():
        events = pd.read_parquet(data.tables["interactions"])
        (rows, users), (columns, items) = events.user_id.factorize(), events.item_id.factorize()
        weights = csr_matrix((np.ones(len(rows), np.float32), (rows, columns)))
        weights.data = 1 + ours.confidence * np.log2(1 + weights.data)
        solver.fit(weights, show_progress=False)
        return weights, users, items, users.to_numpy(), items.to_numpy()

    def recommend(user_id):
        user = users.get_loc(user_id)
        return item_ids[solver.recommend(user, weights[user])[0]]

    def similar(item_id):
        return item_ids[solver.similar_items(items.get_loc(item_id), 11)[0]]

    def export(path):
        found, scores = solver.recommend(np.arange(len(users)), weights)
        lists = {"user_id": user_ids.repeat(10), "item_id": item_ids[found.ravel()], "score": scores.ravel()}
        pd.DataFrame(lists).to_parquet(path)

    ours, saved = WRMF(), data.folder / "als.npz"
    with threadpool_limits(1, "blas"):
        solver = AlternatingLeastSquares(
            ours.dimensions, ours.regularisation, iterations=ours.epochs, num_threads=threads, random_state=0
        )
        seconds, (weights, users, items, user_ids, item_ids) = timed(fit)
        return {
            "fit": seconds,
            "items": median_seconds(recommend, data.users),
            "similar": median_seconds(similar, data.items),
            "export": median_seconds(export, [data.folder / "als.parquet"] * 3),
            "save": median_seconds(solver.save, [saved] * 3),
            "load": median_seconds(AlternatingLeastSquares.load, [saved] * 3),
        }
