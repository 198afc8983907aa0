"""The questions themselves: who is asked about what, in which slices, and among which candidates."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from affinet.base.arrays import Array, Mask
from affinet.evaluation.design import Design
from affinet.evaluation.protocols import Schedule
from affinet.evaluation.tables import times_of
from affinet.graph.summary import moment
from affinet.graph.times import UNDATED

COLD = 20  # a user with fewer edges than this (DGE section 6.4)
_USER_EDGES = ("interactions", "user_id"), ("follows", "user_id"), ("follows", "target_id")
_CATALOGUE = {
    "items": (("interactions", "item_id"), ("items", "item_id")),
    "people": (*_USER_EDGES, ("items", "author_id")),
}


@dataclass(frozen=True)
class Cases:
    users: list[str]
    targets: list[str]
    times: list[datetime | None]  # of the events
    at: list[datetime | None]  # when they are asked
    slices: dict[str, Mask]
    candidates: list[list[str]] | None
    catalogue: list[int]  # how many targets are known at each case


def build_cases(schedule: Schedule, design: Design) -> Cases:
    name, target = design.stream
    events = schedule.tables[name].take(schedule.rows)
    cold = sum(_count_known(schedule, *place, events["user_id"]) for place in _USER_EDGES) < COLD
    new = _count_known(schedule, name, target, events[target]) == 0
    slices = {
        "cold users": cold,
        "other users": ~cold,
        f"new {design.task}": new,
        f"other {design.task}": ~new,
    }
    if design.repeats:
        slices |= {"repeats": schedule.repeated, "first contacts": ~schedule.repeated}
    users, targets = events["user_id"].to_pylist(), events[target].to_pylist()
    catalogue, sizes = _catalogue(schedule, design)
    candidates = None if schedule.offered is None else [catalogue.to_pylist()] * len(users)
    return Cases(
        users,
        targets,
        _moments(times_of(events)),
        _moments(np.full(len(users), UNDATED) if schedule.at is None else schedule.at),
        slices,
        _sample(schedule, design, users, targets, catalogue, sizes) if design.negatives else candidates,
        sizes.tolist(),
    )


def _moments(times: Array) -> list[datetime | None]:
    """In UTC. Equal times share one object, which is made and hashed once."""
    made = {time: moment(time) for time in set(times.tolist())}
    return [made[time] for time in times.tolist()]


def _column(schedule: Schedule, table: str, name: str) -> pa.Array | None:
    rows = schedule.tables.get(table)
    return rows[name] if rows is not None and name in rows.schema.names else None


def _count_known(schedule: Schedule, table: str, name: str, ids: pa.Array) -> Array:
    """For each case, how many of the rows known by then hold its id."""
    if (column := _column(schedule, table, name)) is None:
        return np.zeros(len(ids), np.int64)
    codes = pc.index_in(column, ids).fill_null(-1).to_numpy().astype(np.int64)
    rows = np.flatnonzero(codes >= 0)
    keys, own = np.sort(codes[rows] << 32 | rows), pc.index_in(ids, ids).to_numpy().astype(np.int64) << 32
    return np.searchsorted(keys, own | schedule.known[table]) - np.searchsorted(keys, own)


def _catalogue(schedule: Schedule, design: Design) -> tuple[pa.Array, Array]:
    """All possible targets in the order in which they become known, and how many are known at each case."""
    if schedule.offered is not None:
        return schedule.offered, np.full(len(schedule.rows), len(schedule.offered))
    columns, arrivals, cases = [], [], np.arange(len(schedule.rows))
    for table, name in _CATALOGUE[design.task]:
        if (column := _column(schedule, table, name)) is not None:
            columns.append(column[: schedule.known[table][-1]])
            arrivals.append(np.repeat(cases, np.diff(schedule.known[table], prepend=0)))
    coded = pa.concat_arrays(columns).dictionary_encode()
    first = np.full(len(coded.dictionary) + 1, len(cases))  # the spare takes the nulls
    np.minimum.at(first, coded.indices.fill_null(-1).to_numpy(), np.concatenate(arrivals))
    order = np.argsort(first[:-1], kind="stable")
    return coded.dictionary.take(order), np.searchsorted(first[order], cases, side="right")


def _sample(
    schedule: Schedule,
    design: Design,
    users: list[str],
    targets: list[str],
    catalogue: pa.Array,
    sizes: Array,
) -> list[list[str]]:
    """Each target among others that could be recommended, in random order.

    Only known rows decide a list. A target that is not yet known is left out, since it would stand out.
    """
    rng, ids = np.random.default_rng(design.seed), np.array(catalogue.to_pylist(), object)
    places = pc.index_in(pa.array(targets, catalogue.type), catalogue).fill_null(len(ids)).to_pylist()
    owned, wanted, lists = _owned(schedule, design, users), design.negatives or 0, []
    for case, (user, answer, size) in enumerate(zip(users, targets, sizes, strict=True)):
        barred = {id_ for id_, since in owned[user] if since <= case} | {answer}
        drawn = ids[rng.choice(size, min(size, wanted + len(barred)), replace=False)]
        others = [id_ for id_ in drawn if id_ not in barred][:wanted]
        if places[case] < size:
            others.insert(rng.integers(len(others) + 1), answer)
        lists.append(others)
    return lists


def _owned(schedule: Schedule, design: Design, users: list[str]) -> dict[str, list[tuple[str, int]]]:
    """What each user is, wrote or already has, with the first case at which that is known."""
    name, target = design.stream
    owned = {user: [(user, 0)] if design.task == "people" else [] for user in users}
    sources = [] if design.repeats else [(name, "user_id", target)]
    sources += [("items", "author_id", "item_id")] if design.task == "items" else []
    for table, owner, thing in sources:
        if (owners := _column(schedule, table, owner)) is not None:
            rows = np.flatnonzero(pc.is_in(owners, pa.array(users, owners.type)))
            since = np.searchsorted(schedule.known[table], rows, side="right").tolist()
            things = schedule.tables[table][thing].take(rows).to_pylist()
            for user, id_, case in zip(owners.take(rows).to_pylist(), things, since, strict=True):
                owned[user].append((id_, case))
    return owned
