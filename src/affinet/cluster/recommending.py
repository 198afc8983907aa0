"""Many users' recommendations through Ray Data. Each worker loads a snapshot, and answers for its share."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import ray
import ray.data

from affinet.base.arrays import Array
from affinet.base.errors import InputError
from affinet.base.work import progress
from affinet.cluster.parcels import put
from affinet.cluster.team import Staff, cause_of
from affinet.recommender import Recommender

_MOST_USERS = 100_000  # in a share, which is what a lost worker costs


def recommend_many(
    staff: Staff, recommender: Recommender, users: Sequence[str] | None, request: dict[str, Any]
) -> pa.Table:
    """`request` holds the other arguments of `Recommender.recommend_many`."""
    tables = [recommender.recommend_many([], **request)]  # checks the request here, and gives the columns
    team, count = staff.team(), recommender.info()["users"] if users is None else len(users)
    shares = team.size * (1 + count // (team.size * _MOST_USERS))
    with TemporaryDirectory() as folder:
        recommender.save(path := Path(folder, "snapshot"))
        parcel = put(staff, (np.asarray(np.memmap(path, mode="r")), users, request), shares)
    dataset = ray.data.from_arrow([pa.table({"share": [share]}) for share in range(shares)])
    dataset.context.enable_progress_bars = False
    dataset.context.execution_options.preserve_order = True
    dataset = dataset.map_batches(
        partial(_answer, parcel, shares, team.cpus),
        batch_size=None,
        compute=ray.data.TaskPoolStrategy(team.size),
        num_cpus=team.cpus,
    )
    try:
        with _quietly(), progress("Recommending on Ray", shares) as report:
            for table in dataset.iter_batches(batch_size=None, batch_format="pyarrow"):
                tables.append(table)
                staff.received += table.nbytes
                report(len(tables) - 1)
    except ray.exceptions.RayError as error:
        raise InputError(f"recommending failed on Ray: {cause_of(error)}") from error
    # Arrow's CSV writer puts out garbage for a table that starts with an empty chunk.
    return pa.concat_tables([table for table in tables if table.num_rows] or tables[:1])


def _answer(parcel: Any, shares: int, threads: int, batch: dict[str, Array]) -> pa.Table:
    snapshot, users, request = ray.get(parcel)
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        snapshot.tofile(path := Path(folder, "snapshot"))
        recommender = Recommender.load(path, threads)
    users = recommender.ids("users") if users is None else users
    start, stop = (len(users) * (int(batch["share"][0]) + end) // shares for end in (0, 1))
    return recommender.recommend_many(users[start:stop], **request)


@contextmanager
def _quietly() -> Iterator[None]:
    """Ray Data reports its plan and progress at length."""
    logger = logging.getLogger("ray.data")
    before = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(before)
