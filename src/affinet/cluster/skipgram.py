"""Skip-gram across workers. In a round each trains its own pieces, and then the changed rows are merged.

The driver holds the true tables, and each worker a replica. A round counts only once every worker has
answered, so new workers can take over from the driver's tables at any time.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import ray
from ray.exceptions import ActorUnavailableError, ObjectLostError, OutOfMemoryError, RayActorError

from affinet.base.arrays import Array, Growing, Nodes, Vectors, distinct
from affinet.base.work import progress
from affinet.cluster.parcels import put, size_of
from affinet.cluster.team import Staff, Team
from affinet.models.embedding.crew import merge
from affinet.models.embedding.job import Job
from affinet.models.embedding.tree import Branches

_ROUNDS = 32
_MERGED = 1 << 14  # rows at a time
_LOST = ActorUnavailableError, ObjectLostError, OutOfMemoryError, RayActorError, TimeoutError


class Patch(NamedTuple):
    """Some rows of one table."""

    places: Nodes  # rising
    rows: Vectors


def train(staff: Staff, job: Job) -> Nodes:
    run = _Run(staff, job)
    staff.persist(run.carry_on, lambda: run.done, _LOST)
    return np.flatnonzero(run.changed).astype(np.int32)


class _Run:
    def __init__(self, staff: Staff, job: Job) -> None:
        self._staff, self._job = staff, job
        self.done, self.changed = 0, np.zeros(len(job.inputs[0]), np.bool_)  # in pieces; by node

    def carry_on(self, team: Team) -> None:
        staff, job, replica = self._staff, self._job, ray.remote(Replica)
        parcel = put(staff, job, team.size)
        options = {"num_cpus": team.cpus, "scheduling_strategy": "SPREAD"}
        workers = [replica.options(**options).remote(parcel, team.cpus) for _ in range(team.size)]
        step, news = team.size * -(-job.pieces // (_ROUNDS * team.size)), list[Patch]()
        try:
            with progress("Training on Ray", job.pieces) as report:
                while self.done < job.pieces:
                    news = self._round(team, workers, range(job.pieces)[self.done :][:step], news)
                    self.done += step
                    report(self.done)
        finally:
            for worker in workers:
                ray.kill(worker)

    def _round(self, team: Team, workers: list[Any], pieces: range, news: list[Patch]) -> list[Patch]:
        """Pieces are dealt in turn, so that all workers train at the same rates."""
        staff, parcel = self._staff, put(self._staff, news, team.size)
        running = [worker.train.remote(parcel, pieces[i :: team.size]) for i, worker in enumerate(workers)]
        waiting = running
        while waiting:
            finished, waiting = ray.wait(waiting, timeout=1)
            ray.get(finished)
            if not finished and staff.team().size * staff.team().cpus < team.size * team.cpus:
                raise TimeoutError("a node has gone, so some workers may never start")
        answers = ray.get(running)
        staff.received += size_of(answers)
        news = [merged(table, patches) for table, *patches in zip(_tables(self._job), *answers, strict=True)]
        for patch in news[:-1]:
            self.changed[patch.places] = True
        return news


class Replica:
    """The object store's arrays are read-only, so it copies those that it trains and shares the rest."""

    def __init__(self, job: Job, threads: int) -> None:
        *inputs, outputs = map(_aligned_copy, _tables(job))
        fixed = job.objective  # copied too, so that the kernel compiled for a local fit serves
        tree = Branches(*map(np.array, fixed.tree))
        objective = fixed._replace(outputs=outputs, tree=tree, noise=np.array(fixed.noise))
        self._job, self._threads = replace(job, inputs=inputs, objective=objective), threads
        self._visited = np.ones(len(inputs[0]), np.bool_)

    def train(self, news: list[Patch], pieces: range) -> list[Patch]:
        """Take in the last round's merged rows, which include all that this replica changed."""
        tables = _tables(self._job)
        for table, patch in zip(tables, news, strict=False):
            table[patch.places] = patch.rows
        before = [_checksums(table) for table in tables]
        self._job.train(pieces, self._threads, self._visited)
        changed = (
            np.flatnonzero(_checksums(table) != old) for table, old in zip(tables, before, strict=True)
        )
        return [Patch(at.astype(np.int32), table[at]) for table, at in zip(tables, changed, strict=True)]


def merged(table: Vectors, patches: list[Patch]) -> Patch:
    """Merge into `table` what workers made of its rows, and return the rows that changed."""
    places = distinct(*(patch.places for patch in patches))
    base = table[places]
    for patch in patches:
        for start in range(0, len(patch.places), _MERGED):
            at, own = patch.places[start : start + _MERGED], patch.rows[start : start + _MERGED]
            shared = table[at]
            merge(shared, base[np.searchsorted(places, at)], np.array(own))
            table[at] = shared
    return Patch(places, table.take(places, axis=0, out=base, mode="clip"))


def _tables(job: Job) -> list[Vectors]:
    return [*job.inputs, job.objective.outputs]


def _aligned_copy(table: Vectors) -> Vectors:
    copy = Growing(np.float32, table.shape[1:])
    copy.append(table)
    return copy.array


def _checksums(table: Vectors) -> Array:
    """They tell which rows changed, with no second copy of the table."""
    return table.view(np.uint64).sum(axis=1)
