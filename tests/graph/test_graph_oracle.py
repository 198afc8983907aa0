"""The graph against the oracle, after every batch of random streams."""

import random
from collections import Counter
from datetime import UTC, datetime

import numpy as np
import pytest
from communities import ids, small
from oracle import LONG_AGO, Oracle
from streams import ITEMS, USERS, random_batch

from affinet import Recommender
from affinet.events import SECOND, read_batch
from affinet.graph.edges import IN, OUT, links, stands, timeline
from affinet.graph.times import FOREVER

KIND_WEIGHTS = {"like": 2, "shrug": -1}
NAMES_AN_ITEM = {"tagged_like", "chosen_with", "close_to", "author_of_chosen"}


@pytest.mark.parametrize("seed", range(60))
def test_random_streams(seed):
    rng = random.Random(seed)
    window, dated = rng.choice([None, None, 6]), rng.choice([0, 0.1, 0.7, 0.7, 1])
    oracle = Oracle(KIND_WEIGHTS, window)
    rules = {"kind_weights": KIND_WEIGHTS, "expire_after": window, "public_kinds": ["like"]}
    real = Recommender(small(walks=1), threads=1, **rules)
    for step in range(14):
        tables, history = random_batch(rng, step, dated), step == 0 and seed % 2 == 0
        (real.fit if history else real.update)(**tables)
        oracle.apply(history, **tables)
        _check(real, oracle, rng)


@pytest.mark.parametrize("seed", range(60))
def test_group_commits_compactions_and_restarts(seed, tmp_path):
    rng = random.Random(-seed)
    window, dated = rng.choice([None, 6]), rng.choice([0, 0.1, 0.7, 0.7, 1])
    oracle = Oracle(KIND_WEIGHTS, window)
    rules = {"kind_weights": KIND_WEIGHTS, "expire_after": window, "public_kinds": ["like"]}
    with Recommender.open(tmp_path, threads=1, model="trending", **rules) as real:
        for step in range(10):
            history = step == 0 and seed % 2 == 0
            group = [random_batch(rng, 2 * step, dated) for _ in range(1 if history else rng.randint(1, 3))]
            real.fit(**group[0]) if history else real.apply([read_batch(**tables) for tables in group])
            for tables in group:
                oracle.apply(history, **tables)
            if chore := rng.choice([None, "compact", "compact", "retrain"]):
                getattr(real, chore)()
            if chore == "compact":
                oracle.compact()
            _check(real, oracle, rng)
        _check(Recommender.load(tmp_path), oracle, rng)
        (tmp_path / "snapshot.npz").unlink(missing_ok=True)
        _check(Recommender.load(tmp_path), oracle, rng)


def _check(real, oracle, rng):
    _check_contents(real, oracle)
    _check_eligibility(real, oracle, rng)
    for until in (None, rng.randint(92, 130)):
        _check_view(real._engine.graph, oracle, until)


def _check_contents(real, oracle):
    sides = Counter(side for side, _ in oracle.things)
    counts = {f"{name}s": len(oracle.standing(name)) for name in ("interaction", "follow")}
    counts |= {"users": sides["user"], "items": sides["item"], "clock": _moment(oracle.clock)}
    assert {name: real.info()[name] for name in counts} == counts
    assert real.items(ITEMS) == [_fields(item_id, oracle.things.get(("item", item_id))) for item_id in ITEMS]
    for user_id in USERS:
        assert real.knows(user_id) == (("user", user_id) in oracle.things)
        own = [edge for edge in oracle.standing("interaction") if edge.source[1] == user_id]
        own.sort(key=lambda edge: edge.time)
        assert real.history(user_id) == [_event(edge) for edge in reversed(own)]
    named = real._engine.graph.nodes.find(USERS, 0) >= 0
    assert not any(named[USERS.index(id_)] for side, id_ in oracle.buried if side == "user")


def _check_eligibility(real, oracle, rng):
    for user_id in [*USERS, None]:
        asker = None if ("user", user_id) in oracle.buried else user_id
        at, audiences = rng.choice([None, None, rng.randint(95, 130)]), rng.choice([[], ["club", "no such"]])
        filters = {"tags": rng.choice([None, None, ["red", "no such"]]), "repeats": rng.random() < 0.3}
        items = real.recommend(user_id, 99, at=at, audiences=audiences, **filters)
        assert sorted(ids(items)) == sorted(oracle.eligible(asker, "item", at, audiences, **filters))
        people = real.recommend_users(user_id, 99, at=at)
        assert sorted(ids(people)) == sorted(oracle.eligible(asker, "user", at))
        for reason in (reason for result in items + people for reason in result.reasons if reason.subject):
            side = "item" if reason.kind in NAMES_AN_ITEM else "user"
            assert oracle.visible(asker, (side, reason.subject), at, audiences)


def _check_view(graph, oracle, until):
    """Each edge is listed in time order by its source, by its target and in the timeline."""
    view = graph.view(FOREVER if until is None else until * SECOND)
    names = graph.nodes.ids(np.arange(len(graph.nodes))).to_bytes()
    for name, relation in (("interaction", view.interactions), ("follow", view.follows)):
        expected = sorted(
            (edge.source[1].encode(), edge.target[1].encode(), edge.time, edge.strength)
            for edge in oracle.standing(name, until or float("inf"))
        )
        by_node = ([links(relation, node, way) for node in range(len(names))] for way in (OUT, IN))
        for spans in ([timeline(relation)], *by_node):
            found = []
            for span in spans:
                slots = [slot for slot in range(*span) if stands(relation, slot)]
                edges = relation.edges[relation.lists.pool["edge"][slots]]
                assert (np.diff(edges["time"]) >= 0).all()
                found += [
                    (names[source], names[target], max(LONG_AGO, time // SECOND), strength)
                    for time, _, source, target, _, strength, _, _ in edges.tolist()
                ]
            assert sorted(found) == expected


def _fields(item_id, thing):
    if thing is None:
        return None
    fields = {name: getattr(thing, name) for name in ("author_id", "text", "audience", "tags", "entities")}
    return {"item_id": item_id, "timestamp": _moment(thing.created), **fields}


def _event(edge):
    given = {name: edge.row.get(name) for name in ("item_id", "kind", "text", "event_id", "network")}
    return given | {"timestamp": _moment(edge.time), "weight": edge.row.get("weight", 1)}


def _moment(time):
    return None if time == LONG_AGO else datetime.fromtimestamp(time, UTC)
