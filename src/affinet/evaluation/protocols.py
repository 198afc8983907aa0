"""Which events are asked about, and what a model may know at each.

Every protocol orders each table so that what is known is a prefix of it. A model is given nothing else.
"""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from affinet.base.arrays import Array, Mask, Times
from affinet.base.errors import InputError
from affinet.evaluation.design import Design
from affinet.evaluation.tables import (
    Tables,
    codes,
    firsts,
    for_callers,
    in_order,
    pair_keys,
    times_of,
    undated,
)
from affinet.events import TABLES, Action, Batch
from affinet.graph.rules import Rules
from affinet.graph.times import UNDATED

FEWEST_CASES = 10
_ON_ITEMS = (Action.DISMISS_ITEM, Action.UNDISMISS_ITEM)


class UnfitError(InputError):
    """The data is too small for a protocol, or lacks the times that it needs."""


@dataclass(frozen=True)
class Schedule:
    tables: Tables  # as callers would pass them
    fitted: dict[str, int]  # by table: how many rows `fit` is given
    known: dict[str, Array]  # by table: how many rows are known at each case
    rows: Array  # each case's row in the task's table
    repeated: Mask  # by case: the pair had met before
    at: Times | None  # by case: the time at which it is asked
    earlier: Tables | None = None  # another network, from which a model may bring its weights
    offered: pa.Array | None = None  # the only items that are ranked


def schedule(batch: Batch, design: Design, rules: Rules) -> Schedule:
    """The batch must have the task's table."""
    tables = {
        table: in_order(rows, times_of(rows))
        for table in TABLES
        if (rows := getattr(batch, table)) is not None
    }
    special = {"random": _at_random, "transfer": _in_a_later_period, "untouched": _among_untouched}
    return special.get(design.protocol, _by_time)(tables, design, rules)


def _period(tables: Tables, design: Design) -> tuple[int, int]:
    """The times at which the span starts, and before which it ends."""
    name = design.stream[0]
    dated = (times := times_of(tables[name]))[times != UNDATED]
    if not len(dated):
        raise UnfitError(f'the {name} have no timestamps, which protocol "{design.protocol}" needs')
    cut, end = (int(dated[int(share * (len(dated) - 1))]) for share in design.span)
    if cut == times[0]:
        raise UnfitError(f"a split by time leaves no earlier {name} to learn from")
    return cut, end + (design.span[1] == 1)


def _by_time(tables: Tables, design: Design, rules: Rules) -> Schedule:
    name, times = design.stream[0], {name: times_of(table) for name, table in tables.items()}
    cut, end = _period(tables, design)
    within = (times[name] >= cut) & (times[name] < end)
    rows, repeated = _draw_cases(tables, within, design, rules)
    at = times[name][rows] if design.protocol == "replay" else np.full(len(rows), cut)
    if "items" in tables:
        arrivals = times["items"] - firsts(codes(tables["items"]["item_id"]))
        tables["items"] = in_order(tables["items"], arrivals)
        times["items"] = np.sort(arrivals, kind="stable")
    # Only what is strictly earlier is known, so rows that share a timestamp are all scored before any is
    # learned. An item's first row counts as a microsecond early: it exists once it can be chosen.
    fitted = {table: int(np.searchsorted(times[table], cut)) for table in tables}
    known = {table: np.searchsorted(times[table], at) for table in tables}
    return Schedule(for_callers(tables), fitted, known, rows, repeated, at)


def _at_random(tables: Tables, design: Design, rules: Rules) -> Schedule:
    """A pair's events all fall on one side, and so do both directions of a link."""
    name, target = design.stream
    _, pairs = np.unique(pair_keys(tables[name], target, mutual=name == "follows"), return_inverse=True)
    count = int(pairs.max()) + 1
    places = np.random.default_rng(design.seed).permutation(count)[pairs] / count
    parts = np.searchsorted(design.span, places, side="right")  # 0 is known, 1 is asked, 2 is neither
    tables[name] = in_order(tables[name], parts)
    rows, repeated = _draw_cases(tables, np.sort(parts) == 1, design, rules)
    if "actions" in tables:
        tables["actions"] = _silent_on(tables["actions"], tables[name].slice(int((parts == 0).sum())), target)
    fitted = {table: rows.num_rows for table, rows in tables.items()} | {name: int((parts == 0).sum())}
    if (times_of(tables[name]) != UNDATED).any():  # a model that knows the date would rank only the newest
        tables = undated(tables)
    return Schedule(for_callers(tables), fitted, _throughout(fitted, rows), rows, repeated, None)


def _in_a_later_period(tables: Tables, design: Design, rules: Rules) -> Schedule:
    """A random split of the span's own network: its events, its new items, and old ones that it touches."""
    (name, _), (cut, end) = design.stream, _period(tables, design)
    later = _before(tables, end)
    for events in {name, "interactions"} & set(later):
        later[events] = later[events].filter(times_of(later[events]) >= cut)
    found = _at_random(dict(later), replace(design, span=Design.span), rules)
    if "items" in later:
        ids, known = later["items"]["item_id"], found.fitted.get("interactions", 0)
        kept = pc.invert(pc.is_in(ids, ids.filter(times_of(later["items"]) < cut)))
        if known:
            kept = pc.or_(kept, pc.is_in(ids, found.tables["interactions"]["item_id"][:known]))
        found.tables["items"] = found.tables["items"].filter(kept)
        found.fitted["items"] = found.tables["items"].num_rows
    earlier = for_callers(undated(_before(tables, cut)))
    return replace(found, known=_throughout(found.fitted, found.rows), earlier=earlier)


def _among_untouched(tables: Tables, design: Design, rules: Rules) -> Schedule:
    """The span's new items are all published at its start, and nothing else of it is told.

    Cases are of users who had chosen something by then, and who wrote none of those items.
    """
    if "items" not in tables:
        raise UnfitError('protocol "untouched" needs an items table')
    (cut, end), events, items = _period(tables, design), tables["interactions"], tables["items"]
    past, born, times = _before(tables, cut), times_of(items), times_of(events)
    first = firsts(codes(items["item_id"]))
    new = items.filter(first & (born >= cut) & (born < end) & ~_among(items, past["interactions"], "item_id"))
    within = (times < end) & _among(events, new, "item_id") & _among(events, past["interactions"], "user_id")
    if "author_id" in new.schema.names:
        within &= ~_among(events, new.select(["author_id"]).rename_columns(["user_id"]), "user_id")
    rows, repeated = _draw_cases(tables, within, design, rules)
    shuffled = np.random.default_rng(design.seed).permutation(new.num_rows)  # their order tells their age
    new = new.take(shuffled)
    new = new.set_column(new.schema.get_field_index("timestamp"), "timestamp", pa.repeat(cut, len(new)))
    fitted = {table: known.num_rows for table, known in past.items()}
    tables["items"] = pa.concat_batches([past["items"], new])
    known = _throughout(fitted | {"items": tables["items"].num_rows}, rows)
    at = np.full(len(rows), cut)
    return Schedule(for_callers(tables), fitted, known, rows, repeated, at, offered=new["item_id"])


def _before(tables: Tables, time: int) -> Tables:
    return {name: table.slice(0, np.searchsorted(times_of(table), time)) for name, table in tables.items()}


def _among(table: pa.RecordBatch, others: pa.RecordBatch, column: str) -> Mask:
    return pc.is_in(table[column], others[column]).to_numpy(zero_copy_only=False)


def _throughout(sizes: dict[str, int], rows: Array) -> dict[str, Array]:
    return {table: np.full(len(rows), size) for table, size in sizes.items()}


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
    return actions.filter(pa.array(kept, pa.bool_()))


def _draw_cases(tables: Tables, within: Mask, design: Design, rules: Rules) -> tuple[Array, Mask]:
    name, target = design.stream
    first = firsts(pair_keys(tables[name], target, mutual=False))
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
