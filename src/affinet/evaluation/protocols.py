"""Which events are asked about, and what a model may know at each.

Every protocol orders each table so that what is known is a prefix of it. A model is given nothing else.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from affinet.base.arrays import Array, Mask, Times
from affinet.base.errors import InputError
from affinet.evaluation.design import Design
from affinet.events import TABLES, Action, Batch
from affinet.graph.rules import Rules
from affinet.graph.times import UNDATED

FEWEST_CASES = 10
_ON_ITEMS = (Action.DISMISS_ITEM, Action.UNDISMISS_ITEM)


class UnfitError(InputError):
    """The data is too small for a protocol, or lacks the times that it needs."""


@dataclass(frozen=True)
class Schedule:
    tables: dict[str, pa.RecordBatch]  # as callers would pass them
    fitted: dict[str, int]  # by table: how many rows `fit` is given
    known: dict[str, Array]  # by table: how many rows are known at each case
    rows: Array  # each case's row in the task's table
    repeated: Mask  # by case: the pair had met before
    at: Times | None  # by case: the time at which it is asked


def schedule(batch: Batch, design: Design, rules: Rules) -> Schedule:
    """The batch must have the task's table."""
    tables = {
        table: _in_order(rows, times_of(rows))
        for table in TABLES
        if (rows := getattr(batch, table)) is not None
    }
    return (_at_random if design.protocol == "random" else _by_time)(tables, design, rules)


def times_of(table: pa.RecordBatch) -> Times:
    if "timestamp" not in table.schema.names:
        return np.full(table.num_rows, UNDATED)
    return table["timestamp"].cast(pa.int64()).fill_null(UNDATED).to_numpy()


def _by_time(tables: dict[str, pa.RecordBatch], design: Design, rules: Rules) -> Schedule:
    name, times = design.stream[0], {name: times_of(table) for name, table in tables.items()}
    dated = times[name][times[name] != UNDATED]
    if not len(dated):
        raise UnfitError(f'the {name} have no timestamps, which protocol "{design.protocol}" needs')
    cut, end = (int(dated[int(share * (len(dated) - 1))]) for share in design.span)
    if cut == times[name][0]:
        raise UnfitError(f"a split by time leaves no earlier {name} to learn from")
    within = (times[name] >= cut) & ((times[name] < end) | (design.span[1] == 1))
    rows, repeated = _draw_cases(tables, within, design, rules)
    at = times[name][rows] if design.protocol == "replay" else np.full(len(rows), cut)
    if "items" in tables:
        arrivals = times["items"] - _first(tables["items"]["item_id"].dictionary_encode().indices.to_numpy())
        tables["items"], times["items"] = (
            _in_order(tables["items"], arrivals),
            np.sort(arrivals, kind="stable"),
        )
    # Only what is strictly earlier is known, so rows that share a timestamp are all scored before any is
    # learned. An item's first row counts as a microsecond early: it exists once it can be chosen.
    fitted = {table: int(np.searchsorted(times[table], cut)) for table in tables}
    known = {table: np.searchsorted(times[table], at) for table in tables}
    return Schedule(_for_callers(tables), fitted, known, rows, repeated, at)


def _at_random(tables: dict[str, pa.RecordBatch], design: Design, rules: Rules) -> Schedule:
    """A pair's events all fall on one side, and so do both directions of a link."""
    name, target = design.stream
    _, pairs = np.unique(_pair_keys(tables[name], target, mutual=name == "follows"), return_inverse=True)
    count = int(pairs.max()) + 1
    places = np.random.default_rng(design.seed).permutation(count)[pairs] / count
    parts = np.searchsorted(design.span, places, side="right")  # 0 is known, 1 is asked, 2 is neither
    tables[name] = _in_order(tables[name], parts)
    rows, repeated = _draw_cases(tables, np.sort(parts) == 1, design, rules)
    if "actions" in tables:
        tables["actions"] = _silent_on(tables["actions"], tables[name].slice(int((parts == 0).sum())), target)
    fitted = {table: rows.num_rows for table, rows in tables.items()} | {name: int((parts == 0).sum())}
    known = {table: np.full(len(rows), size) for table, size in fitted.items()}
    return Schedule(_for_callers(tables), fitted, known, rows, repeated, None)


def _silent_on(actions: pa.RecordBatch, held: pa.RecordBatch, target: str) -> pa.RecordBatch:
    """Without the actions that would give a held-out event away, as an unfollow gives away its follow."""
    pairs = set(zip(held["user_id"].to_pylist(), held[target].to_pylist(), strict=True))
    pairs |= {(other, one) for one, other in pairs if target == "target_id"}
    events = set(held["event_id"].to_pylist()) if "event_id" in held.schema.names else set()
    kept = [
        row["target_id"] not in events
        if row["action"] == Action.RETRACT
        else (row["action"] in _ON_ITEMS) != (target == "item_id")
        or (row["user_id"], row["target_id"]) not in pairs
        for row in actions.to_pylist()
    ]
    return actions.filter(pa.array(kept))


def _draw_cases(
    tables: dict[str, pa.RecordBatch], within: Mask, design: Design, rules: Rules
) -> tuple[Array, Mask]:
    name, target = design.stream
    first = _first(_pair_keys(tables[name], target, mutual=False))
    rows = np.flatnonzero(within if design.repeats else within & first)
    rows = rows[_wanted(tables[name].take(rows), tables.get("items"), target, rules)]
    if len(rows) < FEWEST_CASES:
        raise UnfitError(
            f'protocol "{design.protocol}" needs {FEWEST_CASES} {name} to ask about, and finds {len(rows)}'
        )
    rows = rows[np.sort(np.random.default_rng(design.seed).permutation(len(rows))[: design.cases])]
    return rows, ~first[rows]


def _wanted(events: pa.RecordBatch, items: pa.RecordBatch | None, target: str, rules: Rules) -> Mask:
    """Nobody is recommended themselves, their own item, or one that they go on to dislike."""
    owners = events[target] if target == "target_id" else pa.nulls(events.num_rows, pa.large_string())
    if target == "item_id" and items is not None and "author_id" in items.schema.names:
        signed = items.filter(items["author_id"].is_valid())
        owners = signed["author_id"].take(pc.index_in(events[target], signed["item_id"]))
    wanted = pc.not_equal(owners, events["user_id"]).fill_null(True)
    if "weight" in events.schema.names:
        wanted = pc.and_(wanted, pc.greater(events["weight"], 0).fill_null(True))
    if "kind" in events.schema.names:
        bad = [kind for kind in events["kind"].unique().drop_null().to_pylist() if not rules.weight_of(kind)]
        wanted = pc.and_not(wanted, pc.is_in(events["kind"], pa.array(bad, pa.large_string())))
    return wanted.to_numpy(zero_copy_only=False)


def _pair_keys(table: pa.RecordBatch, target: str, mutual: bool) -> Array:
    codes = pa.concat_arrays([table["user_id"], table[target]]).dictionary_encode().indices.to_numpy()
    ends = codes.astype(np.int64).reshape(2, -1)
    one, other = np.sort(ends, axis=0) if mutual else ends
    return one << 32 | other


def _first(keys: Array) -> Mask:
    """Which rows are the first with their key. No key is negative."""
    first, order = np.zeros(len(keys), np.bool_), np.argsort(keys)  # a stable sort is several times slower
    first[np.minimum.reduceat(order, np.flatnonzero(np.diff(keys[order], prepend=-1)))] = True
    return first


def _in_order(table: pa.RecordBatch, keys: Array) -> pa.RecordBatch:
    return table if (keys[1:] >= keys[:-1]).all() else table.take(np.argsort(keys, kind="stable"))


def _for_callers(tables: dict[str, pa.RecordBatch]) -> dict[str, pa.RecordBatch]:
    """With times as times and actions by name, so that any model can read them."""
    names = pa.array([action.name.lower() for action in Action])
    changes = {"timestamp": lambda column: column.cast(pa.timestamp("us", "UTC")), "action": names.take}
    return {
        name: pa.record_batch(
            {key: changes[key](table[key]) if key in changes else table[key] for key in table.schema.names}
        )
        for name, table in tables.items()
    }
