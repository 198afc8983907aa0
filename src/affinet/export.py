"""Recommendations, vectors and one user's data as files. Each file appears whole or not at all."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from affinet.base.arrays import Vectors
from affinet.base.files import check_target, replacing
from affinet.base.work import progress
from affinet.events.csv_writer import write_csv
from affinet.recommender import PathName, Recommender, Side, Workers

RECOMMENDATION_FORMATS = (".csv", ".parquet")
VECTOR_FORMATS = (".txt", ".vec", ".w2v", ".parquet")
USER_FORMATS = (".json",)

_UNFIT_FOR_A_WORD = re.compile(r"[\s\x00-\x1f\x7f-\x9f]|%(?=[0-9A-Fa-f]{2})")
_PIECE_NUMBERS = 1 << 20  # turned into text at a time


def recommendations(
    recommender: Recommender,
    path: PathName,
    n: int = 10,
    *,
    what: Side = "items",
    cluster: Workers | None = None,
    **filters: Any,
) -> int:
    """Write `recommend_many` for everybody as CSV or Parquet, by extension. Return the number of rows."""
    extension = check_target(path, RECOMMENDATION_FORMATS)
    with replacing(Path(path)) as file:
        table = recommender.recommend_many(None, n, what=what, cluster=cluster, **filters)
        (write_csv if extension == ".csv" else pyarrow.parquet.write_table)(table, file)
    return table.num_rows


def vectors(recommender: Recommender, path: PathName, what: Side = "items") -> int:
    """Write `embeddings` as word2vec text or Parquet, by extension. Return the number of vectors."""
    extension = check_target(path, VECTOR_FORMATS)
    with replacing(Path(path)) as file:
        ids, matrix = recommender.embeddings(what)
        if extension == ".parquet":
            rows = pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])
            table = pa.table({f"{what[:-1]}_id": pa.array(ids, pa.string()), "vector": rows})
            pyarrow.parquet.write_table(table, file, use_dictionary=False, row_group_size=1 << 16)
        else:
            write_word2vec(ids, matrix, file)
    return len(ids)


def user(recommender: Recommender, path: PathName, user_id: str) -> None:
    """Write `export_user` as JSON, which only the file's owner can read."""
    check_target(path, USER_FORMATS)
    with replacing(Path(path), private=True) as file:
        file.write(json.dumps(recommender.export_user(user_id), indent=2).encode() + b"\n")


def write_word2vec(ids: Sequence[str], matrix: Vectors, file: BinaryIO) -> None:
    """Each number has the fewest digits that give its float32 back."""
    rows, dimensions = matrix.shape
    file.write(f"{rows} {dimensions}\n".encode())
    step = _PIECE_NUMBERS // dimensions + 1
    with progress("Writing", rows) as report:
        for start in range(0, rows, step):
            words = pa.array([as_word(id_) for id_ in ids[start : start + step]], pa.string())
            numbers = pa.array(matrix[start : start + step].ravel()).cast(pa.string())
            bounds = np.arange(len(words) + 1, dtype=np.int32) * dimensions
            spelled = pc.binary_join(pa.ListArray.from_arrays(bounds, numbers), " ")
            lines = pc.binary_join_element_wise(words, " ", spelled, "\n", "")
            file.writelines(lines.cast(pa.binary()).to_pylist())
            report(start + len(words))


def as_word(id_: str) -> str:
    """An id without whitespace or control characters. `urllib.parse.unquote` gives it back."""
    return _UNFIT_FOR_A_WORD.sub(lambda found: quote(found[0]), id_)
