"""The rules of docs/python.md in slow, plain Python. Times are seconds; a node is ("user" or "item", id)."""

from collections import defaultdict
from dataclasses import dataclass, field
from math import inf

LONG_AGO = -1


@dataclass
class Thing:
    """What a deletion forgets."""

    created: float = inf
    has_row: bool = False
    has_date: bool = False
    author_id: str | None = None
    text: str | None = None
    audience: str | None = None
    tags: list = field(default_factory=list)
    entities: list = field(default_factory=list)


@dataclass
class Edge:
    source: tuple
    target: tuple
    time: float
    row: dict
    strength: float = 1
    ended: float = inf


class Oracle:
    def __init__(self, kind_weights, expire_after):
        self.kind_weights, self.expire_after = {"dislike": 0} | kind_weights, expire_after
        self.things, self.buried, self.tombstones = {}, set(), defaultdict(lambda: -inf)
        self.edges = {"interaction": [], "follow": [], "block": [], "dismiss": [], "hide": []}
        self.switches = defaultdict(list)  # by relation and pair: (time, on)
        self.spent, self.last_event, self.last_item = {}, LONG_AGO, LONG_AGO  # event ids, with their times

    @property
    def clock(self):
        return self.last_event if self.last_event > LONG_AGO else self.last_item

    @property
    def horizon(self):
        if self.expire_after and self.last_event > LONG_AGO:
            return max(LONG_AGO + 1, self.last_event - self.expire_after)
        return -inf

    def apply(self, history, interactions, follows, items, actions):
        self.last_event = max(
            [self.last_event, *(row.get("timestamp", -1) for row in interactions + follows)]
        )
        self.last_item = max([self.last_item, *(row.get("timestamp", -1) for row in items)])
        self.history, self.just_buried = history, set()
        deletions = [row for row in actions if row["action"].startswith("delete")]
        self._delete([(_target(row), row["timestamp"]) for row in deletions if "timestamp" in row])
        self._describe(items)
        for row in [row for row in interactions if self._is_new(row)]:
            self._interact(row)
        follows = [row | {"action": "follow"} for row in follows if self._may_follow(row)]
        for row in follows:
            self._appear(self._time(row), _actor(row), _target(row))
        for row in sorted(follows + actions, key=self._time):
            if row["action"].removeprefix("un").startswith(("follow", "block", "dismiss", "hide")):
                self._switch(row)
        for row in actions:
            if row["action"] == "retract":
                self._retract(row)
        self._delete([(_target(row), inf) for row in deletions if "timestamp" not in row])
        self._drop("interaction", lambda edge: edge.time < self.horizon)

    def compact(self):
        """Only under a sliding window does it change anything that can be seen."""
        if not self.expire_after:
            return
        self.spent = {id_: time for id_, time in self.spent.items() if time >= self.horizon}
        needed = {end for edge in self.edges["interaction"] for end in (edge.source, edge.target)}
        for (_, pair), past in self.switches.items():
            if past and (pair[0] not in self.buried or max(past)[0] > self.tombstones[pair[0]]):
                needed.update(pair)
        needed |= {("user", thing.author_id) for thing in self.things.values()}
        needed |= {node for node, time in self.tombstones.items() if time > -inf}
        self.things = {node: thing for node, thing in self.things.items() if thing.has_row or node in needed}

    def standing(self, relation, until=inf):
        return [edge for edge in self.edges[relation] if edge.time < until <= edge.ended]

    def visible(self, user_id, node, at=None, audiences=()):
        user, thing = ("user", user_id), self.things.get(node)
        if not thing or thing.created > (self.clock if at is None else at):
            return False
        for other in (node, ("user", thing.author_id)):
            if self._linked("hide", None, other):
                return False
            if self._linked("block", user, other) or self._linked("block", other, user):
                return False
        return not self._linked("dismiss", user, node) and thing.audience in (None, *audiences)

    def eligible(self, user_id, side, at=None, audiences=(), tags=None, repeats=False):
        user, found = ("user", user_id), set()
        known = self.standing("interaction") + self.standing("follow")
        known = [edge.target for edge in known if edge.source == user and not (repeats and edge.strength)]
        for node, thing in self.things.items():
            own = user_id is not None and user in (node, ("user", thing.author_id))
            tagged = not tags or set(tags) & set(thing.tags)
            if node[0] == side and tagged and not own and node not in known:
                found |= {node[1]} if self.visible(user_id, node, at, audiences) else set()
        return found

    def _linked(self, relation, source, target):
        return any((edge.source, edge.target) == (source, target) for edge in self.standing(relation))

    def _time(self, row):
        return row.get("timestamp", LONG_AGO if self.history else self.clock)

    def _takes_clock(self, row):
        return "timestamp" not in row and not self.history

    def _survives(self, row, node):
        return self._time(row) > self.tombstones[node] or (self._takes_clock(row) and node not in self.buried)

    def _appear(self, time, *nodes):
        for node in nodes:
            self.buried.discard(node)
            thing = self.things.setdefault(node, Thing())
            if not thing.has_date:
                thing.created = min(thing.created, time)

    def _describe(self, rows):
        orphans = [row for row in rows if self._is_orphan(row)]
        self._delete([(_item(row), self.tombstones["user", row["author_id"]]) for row in orphans])
        rows, signed = [row for row in rows if row not in orphans and self._may_describe(row)], []
        for row in sorted(rows, key=self._time):
            self._appear(self._time(row), _item(row))
            thing = self.things[_item(row)]
            if "timestamp" in row and not thing.has_date:
                thing.created, thing.has_date = row["timestamp"], True
            if "author_id" in row and thing.author_id is None:
                thing.author_id = row["author_id"]
                signed.append(thing)
            thing.has_row = True
            thing.text = row.get("text", thing.text) or None
            thing.audience = row.get("audience", thing.audience) or None
            thing.tags, thing.entities = row.get("tags", thing.tags), row.get("entities", thing.entities)
        for thing in signed:
            self._appear(thing.created, ("user", thing.author_id))

    def _is_orphan(self, row):
        signs = "author_id" in row and self.things.get(_item(row), Thing()).author_id is None
        return signs and not self._survives(row, ("user", row["author_id"]))

    def _may_describe(self, row):
        return (
            _item(row) not in self.just_buried if self._takes_clock(row) else self._survives(row, _item(row))
        )

    def _is_new(self, row):
        alive = self._survives(row, _actor(row)) and self._survives(row, _item(row))
        if not alive or _item(row) in self.buried or row.get("event_id") in self.spent:
            return False
        if "event_id" in row:
            self.spent[row["event_id"]] = self._time(row)
        return True

    def _interact(self, row):
        strength = max(0, row.get("weight", 1)) * max(0, self.kind_weights.get(row.get("kind"), 1))
        self.edges["interaction"].append(Edge(_actor(row), _item(row), self._time(row), row, strength))
        self._appear(self._time(row), _actor(row), _item(row))

    def _retract(self, row):
        self.spent.setdefault(row["target_id"], inf)
        for edge in self.standing("interaction"):
            if edge.row.get("event_id") == row["target_id"]:
                edge.ended = self._time(row)

    def _may_follow(self, row):
        ends = _actor(row), ("user", row["target_id"])
        return ends[0] != ends[1] and all(self._survives(row, end) for end in ends)

    def _switch(self, row):
        relation, on = row["action"].removeprefix("un").split("_")[0], not row["action"].startswith("un")
        pair = None if relation == "hide" else _actor(row), _target(row)
        if relation != "hide" and row["action"] != "follow" and not self._survives(row, pair[0]):
            return
        past, time = self.switches[relation, pair], self._time(row)
        rank = max([time, *(then for then, _ in past)]) if self._takes_clock(row) else time
        beaten = any(then > rank and not (on and was_on) for then, was_on in past)
        if relation == "hide":
            beaten = any(then > rank for then, _ in past)
        past.append((rank, on))
        held = [edge for edge in self.standing(relation) if (edge.source, edge.target) == pair]
        if on and not beaten and all(edge.row.get("network") != row.get("network") for edge in held):
            self.edges[relation].append(Edge(*pair, time, row))
        for edge in held if not on and not beaten else []:
            edge.ended = rank

    def _delete(self, deletions):
        for node, time in list(deletions):
            for other, thing in self.things.items():
                if node == ("user", thing.author_id) and thing.created <= time:
                    deletions.append((other, time))
        for node, time in deletions:
            self._erase(node, time)
        for node, time in deletions:
            thing = self.things.get(node, Thing())
            if node[0] == "item" and not (thing.has_row and thing.created > time):
                self._drop("interaction", lambda edge, node=node: edge.target == node)
                self._bury(node)
        ends = self.standing("interaction") + self.standing("follow")
        busy = {end for edge in ends for end in (edge.source, edge.target)}
        busy |= {("user", thing.author_id) for thing in self.things.values()}
        for node, _ in deletions:
            if node[0] == "user" and node not in busy:
                self._bury(node)

    def _erase(self, node, time):
        present = max(self.clock, self.things[node].created if node in self.things else -inf)
        self.tombstones[node] = max(self.tombstones[node], time if time < inf else present)
        for relation in ("interaction", "follow"):
            self._drop(relation, lambda edge: node in (edge.source, edge.target) and edge.time <= time)
        for relation in ("block", "dismiss"):
            self._drop(relation, lambda edge: node == edge.source and edge.time <= time)

    def _bury(self, node):
        self.things.pop(node, None)
        self.buried.add(node)
        self.just_buried.add(node)

    def _drop(self, relation, unwanted):
        self.edges[relation] = [edge for edge in self.edges[relation] if not unwanted(edge)]


def _actor(row):
    return "user", row["user_id"]


def _item(row):
    return "item", row["item_id"]


def _target(row):
    return "item" if row["action"].endswith("item") else "user", row["target_id"]
