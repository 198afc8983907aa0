"""A sweep's trials as Ray tasks. One whose worker dies is run again."""

from collections.abc import Callable
from typing import Any, TypeVar

import ray
from ray.exceptions import RayError, RayTaskError

from affinet.base.errors import InputError
from affinet.base.work import progress
from affinet.cluster.parcels import put, size_of
from affinet.cluster.team import ATTEMPTS, Staff, cause_of

T = TypeVar("T")


def run(staff: Staff, label: str, work: Callable[[int, int], T], count: int) -> list[T]:
    """`work(number, threads)` for each number, with no more at once than the team has workers."""
    team = staff.team(count)
    parcel, task = put(staff, work, count), ray.remote(num_cpus=team.cpus, max_retries=ATTEMPTS - 1)(_call)
    running: dict[Any, int] = {}
    results: dict[int, T] = {}
    try:
        with progress(label, count) as report:
            while len(results) < count:
                while len(running) < team.size and (number := len(results) + len(running)) < count:
                    running[task.remote(parcel, number, team.cpus)] = number
                [finished], _ = ray.wait(list(running))
                results[running.pop(finished)] = ray.get(finished)
                report(len(results))
    except RayError as error:
        if isinstance(error, RayTaskError) and isinstance(error.cause, InputError):
            raise error.cause from None
        raise InputError(f"a trial failed on Ray: {cause_of(error)}") from error
    finally:
        for unfinished in running:
            ray.cancel(unfinished, force=True)
    staff.received += size_of(results)
    return [results[number] for number in range(count)]


def _call(work: Callable[[int, int], T], number: int, threads: int) -> T:
    return work(number, threads)
