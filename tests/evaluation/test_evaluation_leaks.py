"""No protocol shows a model the future, or what is held out."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest
from evaluation_support import TICKS, history, moment

from affinet import Recommendation, evaluate
from affinet.evaluation import contestants, planning

TARGETS = {"items": ("interactions", "item_id"), "people": ("follows", "target_id")}
ROUTES = ["update", "refit", "built-in", "sweep"]


class Asked(NamedTuple):
    user: str
    n: int
    at: object
    candidates: object
    knows: list  # (table, row), in the order told
    settings: dict


class Spy:
    def __init__(self, log, **settings):
        self.log, self.knows, self.settings = log, [], settings

    def fit(self, **tables):
        self.knows = self.knows + [(name, row) for name, rows in tables.items() for row in rows.to_pylist()]

    def recommend(self, user_id, n, at=None, candidates=None):
        self.log.append(Asked(user_id, n, at, candidates, self.knows, self.settings))
        return [Recommendation(id_, 1.0) for id_ in self.answer()]

    def answer(self):
        return []

    def text_features(self, item_ids):
        return None


class LiveSpy(Spy):
    update, recommend_users = Spy.fit, Spy.recommend


class BlindSpy(LiveSpy):
    """It takes no candidates, so it is asked for as many results as there are."""

    def recommend(self, user_id, n, at=None):
        return super().recommend(user_id, n, at)


@pytest.fixture
def watch(monkeypatch):
    """Evaluate a spy, as a caller's model or in place of ours. Return its questions and the report."""

    def run(route, tables, spy=LiveSpy, **options):
        log = []
        monkeypatch.setattr(contestants, "Recommender", partial(spy, log))
        model = {"update": partial(spy, log), "refit": partial(Spy, log)}.get(route, "dge")
        sweep = {"walks": [1, 2]} if route == "sweep" else None
        return log, evaluate({"spy": model}, **tables, sweep=sweep, cases=None, refit_every=15, **options)

    return run


def leaks(log):
    """The rows that were known no later than they happened. Only an item's creation may be."""
    return [
        row
        for asked in log
        for _, row in asked.knows
        if row["timestamp"] > asked.at or (row["timestamp"] == asked.at and row.get("tags") != ["first"])
    ]


def with_another_future(tables, start):
    """From `start` on, every event goes to one planted target, and items are edited and added."""
    planted = {"interactions": {"item_id": "planted"}, "follows": {"target_id": "planted"}}
    changed = {
        name: [row | planted.get(name, {}) if row["timestamp"] >= start else row for row in rows]
        for name, rows in tables.items()
    }
    changed["items"].append({"item_id": "i0", "timestamp": start, "tags": ["planted"]})
    changed["items"] += [
        {"item_id": f"planted {i}", "timestamp": start + moment(1).resolution} for i in range(9)
    ]
    changed["actions"].append({"action": "delete_item", "target_id": "planted 0", "timestamp": start})
    return changed


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("protocol", ["replay", "split"])
@pytest.mark.parametrize("task", TARGETS)
def test_nothing_is_known_before_its_time(watch, route, protocol, task):
    log, _ = watch(route, history(), protocol=protocol, task=task)
    assert len(log) > 20
    assert {name for name, _ in log[-1].knows} == {"interactions", "follows", "items", "actions"}
    assert leaks(log) == []


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("table", ["interactions", "follows", "items", "actions"])
def test_a_schedule_that_runs_ahead_is_caught(watch, monkeypatch, route, table):
    def one_row_ahead(*arguments, honest=planning.schedule):
        plan = honest(*arguments)
        ahead = np.minimum(plan.known[table] + 1, plan.tables[table].num_rows)
        return replace(plan, known=plan.known | {table: ahead})

    monkeypatch.setattr(planning, "schedule", one_row_ahead)
    assert leaks(watch(route, history())[0])


@pytest.mark.parametrize(("route", "spy"), [*((route, LiveSpy) for route in ROUTES), ("update", BlindSpy)])
def test_a_planted_future_changes_nothing_that_comes_before_it(watch, route, spy):
    """Not the rows, nor the candidates, nor how many results are asked for."""
    start, tables = moment(180), history()
    real, planted = (
        watch(route, own, spy, negatives=5)[0] for own in (tables, with_another_future(tables, start))
    )
    before = [asked for asked in real if asked.at < start]
    assert len(before) > 20
    assert planted[: len(before)] == before
    assert "planted" not in repr([asked.knows for asked in planted if asked.at == start])
    assert "planted" in repr(planted[-1].knows)


@pytest.mark.parametrize("route", ROUTES)
def test_a_split_never_tells_what_is_planted_after_it(watch, route):
    log, _ = watch(route, with_another_future(history(), moment(180)), protocol="split", negatives=5)
    assert "planted" not in repr([log[0].knows, log[-1].knows, [asked.candidates for asked in log]])


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("task", TARGETS)
def test_a_random_split_tells_nothing_about_a_held_out_pair(watch, route, task):
    (name, target), tables = TARGETS[task], history()
    tables["actions"] += [row | {"action": "unfollow"} for row in tables["follows"][:60]]
    tables["actions"] += [{"action": "retract", "target_id": f"e{i}"} for i in range(60)]
    log, report = watch(route, tables, protocol="random", task=task)
    held = set(zip(report.data["cases"]["user_id"], report.data["cases"]["target"], strict=True))
    held |= {pair[::-1] for pair in held}
    events = {row["event_id"] for row in tables["interactions"] if (row["user_id"], row["item_id"]) in held}
    for asked in log[0], log[-1]:
        assert not held & {(row["user_id"], row[target]) for table, row in asked.knows if table == name}
        actions = {(row["user_id"], row["target_id"]) for table, row in asked.knows if table == "actions"}
        assert len(actions) > 100
        assert not actions & (held | {(None, event) for event in events})


@pytest.mark.parametrize("route", ROUTES[:3])
def test_a_transfer_shows_only_the_later_network_without_its_cases(watch, route):
    tables = history()
    log, report = watch(route, tables, protocol="transfer", span=(0.5, 0.9))
    times = sorted(row["timestamp"] for row in tables["interactions"])
    later = [row for row in tables["interactions"] if times[299] <= row["timestamp"] < times[539]]
    held = set(zip(report.data["cases"]["user_id"], report.data["cases"]["target"], strict=True))
    known = [row for table, row in log[-1].knows if table == "interactions"]
    assert 0.7 * len(later) < len(known) < 0.9 * len(later)
    assert {row["event_id"] for row in known} <= {row["event_id"] for row in later}
    assert held <= {(row["user_id"], row["item_id"]) for row in later}
    assert not held & {(row["user_id"], row["item_id"]) for row in known}
    assert not any("timestamp" in row for table, row in log[-1].knows if table != "actions")
    old = {row["item_id"] for row in tables["items"] if row["timestamp"] < times[299]}
    listed = {row["item_id"] for table, row in log[-1].knows if table == "items"}
    assert listed & old == {row["item_id"] for row in known} & old != old


@pytest.mark.parametrize("route", ROUTES[:3])
@pytest.mark.parametrize("negatives", [None, 5])
def test_untouched_items_are_ranked_among_themselves(watch, route, negatives):
    tables = history(events=1500)
    log, report = watch(route, tables, protocol="untouched", span=(0.5, 1), negatives=negatives)
    cut, cases = log[0].at, report.data["cases"]
    new = [row for row in tables["items"] if row["tags"] == ["first"] and row["timestamp"] >= cut]
    ids = {row["item_id"] for row in new}
    assert not leaks(log)
    assert ids <= {row["item_id"] for table, row in log[0].knows if table == "items"}
    assert not ids & {row["item_id"] for table, row in log[-1].knows if table == "interactions"}
    assert not set(cases["user_id"]) & {row["author_id"] for row in new}
    for asked, target in zip(log, cases["target"], strict=True):
        assert target in asked.candidates
        assert (
            len(ids.intersection(asked.candidates)) == len(asked.candidates) == (6 if negatives else len(ids))
        )


def test_events_that_share_a_timestamp_are_all_scored_before_any_is_learned(watch):
    class Echo(LiveSpy):
        def answer(self):
            return [row["item_id"] for table, row in self.knows if table == "interactions"][-1:]

    ticks = [TICKS] * 12 + [TICKS + 1]
    rush = [{"user_id": f"fan {i}", "item_id": "hit", "timestamp": moment(t)} for i, t in enumerate(ticks)]
    _, report = watch("update", {"interactions": history()["interactions"] + rush}, Echo)
    assert report.data["models"]["spy"]["ranks"][-13:] == [0] * 12 + [1]


def test_the_memory_under_a_table_holds_no_later_rows():
    held = []

    class Digger(Spy):
        def fit(self, interactions, items):
            columns = [column.chunk(0) for table in (interactions, items) for column in table.columns]
            held.extend(buffer.to_pybytes() for column in columns for buffer in column.buffers() if buffer)

    evaluate([partial(Digger, [])], **with_another_future(history(), moment(180)), protocol="split")
    assert b"first" in b"".join(held)
    assert b"planted" not in b"".join(held)


@pytest.mark.parametrize("protocol", ["replay", "split"])
def test_a_sweep_chooses_on_validation_data_although_the_test_disagrees(watch, protocol):
    class Loyal(LiveSpy):
        def answer(self):
            return ["validation" if self.settings["model"]["walks"] == 2 else "test"]

    names = ["old"] * 143 + ["validation"] * 16 + ["test"] * 41
    rows = [{"user_id": f"u{i}", "item_id": name, "timestamp": moment(i)} for i, name in enumerate(names)]
    log, report = watch("sweep", {"interactions": rows}, Loyal, protocol=protocol)
    model = report.data["models"]["spy"]
    assert [(trial["recall"], trial["chosen"]) for trial in model["sweep"]] == [(0, False), (1, True)]
    assert (model["settings"]["walks"], report["spy"]["recall"]) == (2, 0)
    assert [asked.user for asked in log[:32]] == [f"u{i}" for i in range(143, 159)] * 2
    assert "walks=2, the best of 2 trials on validation data" in str(report)


def test_a_sweep_on_a_random_split_asks_about_no_test_case(watch):
    rows = [{"user_id": f"u{i}", "item_id": f"i{i % 7}"} for i in range(200)]
    log, report = watch("sweep", {"interactions": rows}, protocol="random")
    tested = set(report.data["cases"]["user_id"])
    trials = log[: -len(tested)]
    assert len(trials) >= 30
    assert not tested & {asked.user for asked in trials}
    assert not tested & {row["user_id"] for asked in trials for _, row in asked.knows}
