"""All that is held on one user, in values that JSON can take."""

from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from affinet.base.arrays import NONE, Nodes
from affinet.base.errors import InputError
from affinet.engine import Engine
from affinet.events import TABLES, Action
from affinet.events.arrow import compute
from affinet.graph import summary
from affinet.graph.edges import IN, OUT, Edges
from affinet.graph.graph import Graph
from affinet.graph.nodes import DELETED, HIDDEN, ITEM, USER
from affinet.graph.times import FOREVER, NEVER
from affinet.store.folder import Folder

_ABOUT_A_USER = Action.UNFOLLOW, Action.DELETE_USER, Action.HIDE_USER, Action.UNHIDE_USER


def held(engine: Engine, user_id: str) -> dict[str, Any]:
    """What the graph and the model hold. Who blocked or dismissed the user is those people's own secret."""
    graph = engine.graph
    user = graph.nodes.find([user_id], USER)
    user = user[user != NONE]
    numbers = _kept(graph.interactions, user, OUT)
    ends = graph.interactions.records["ended"][numbers].tolist()
    events = zip(summary.events(graph, numbers), ends, strict=True)
    written = graph.authored.records["target"][_kept(graph.authored, user, OUT)]
    found = {
        "user_id": user_id,
        "first_seen": _moment(int(graph.nodes.records["created"][user].min(initial=FOREVER))),
        "hidden": bool(graph.nodes.has(user, HIDDEN).any()),
        "interactions": [event | {"ended": _moment(end)} for event, end in events],
        "items": summary.items(graph, graph.nodes.ids(written).to_text()),
        "follows": _links(graph, graph.follows, user, OUT),
        "followers": _links(graph, graph.follows, user, IN),
        "blocks": _links(graph, graph.blocks, user, OUT),
        "dismissals": _links(graph, graph.dismissals, user, OUT),
        "times_blocked": len(graph.blocks.standing(user, IN)),
        "times_dismissed": len(graph.dismissals.standing(user, IN)),
        "vector": None,
    }
    if len(user):
        with suppress(InputError):  # the model has no vectors
            found["vector"] = engine.model.vectors(user)[0].tolist()
    return msgspec.to_builtins(found)


def logged(
    path: Path | None, url: str | None, user_id: str, item_ids: list[str]
) -> dict[str, list[dict[str, Any]]]:
    """The user's rows as they arrived since the last compaction, with those since edited or deleted."""
    found: dict[str, list[dict[str, Any]]] = {name: [] for name in TABLES}
    if path is None:
        return found
    items = pa.array(item_ids, pa.large_string())
    with closing(Folder(path, False, url)) as folder:
        for batch in (batch for entry in folder.log.entries() for batch in entry.batches):
            for name in TABLES:
                if (table := getattr(batch, name)) is not None:
                    found[name] += map(_plain, _concerning(name, table, user_id, items).to_pylist())
    return msgspec.to_builtins(found)


def _concerning(name: str, table: pa.RecordBatch, user_id: str, items: pa.Array) -> pa.RecordBatch:
    user = pa.array([user_id], pa.large_string())

    def among(column: str, values: pa.Array) -> Any:
        if column not in table.schema.names:
            return np.zeros(table.num_rows, np.bool_)
        return compute().is_in(table[column], values).to_numpy(zero_copy_only=False)

    if name == "items":
        return table.filter(among("author_id", user) | among("item_id", items))
    named = among("target_id", user)
    if name == "actions":
        named &= np.isin(table["action"].to_numpy(), _ABOUT_A_USER)
    return table.filter(among("user_id", user) | named)


def _plain(row: dict[str, Any]) -> dict[str, Any]:
    row = {name: value for name, value in row.items() if value is not None}
    if "timestamp" in row:
        row["timestamp"] = _moment(row["timestamp"])
    return row | {"action": Action(row["action"]).name.lower()} if "action" in row else row


def _kept(edges: Edges, user: Nodes, direction: int) -> Nodes:
    """Newest first, with those that were undone."""
    numbers = edges.listed(user, direction)[::-1]
    return numbers[edges.records["ended"][numbers] != NEVER]


def _links(graph: Graph, edges: Edges, user: Nodes, direction: int) -> list[dict[str, Any]]:
    records = edges.records[_kept(edges, user, direction)]
    others = records["target" if direction == OUT else "source"]
    ids = graph.nodes.ids(np.where(graph.nodes.has(others, DELETED), NONE, others)).to_text()
    names = np.where(graph.nodes.records["side"][others] == ITEM, "item_id", "user_id").tolist()
    networks, spans = graph.labels.strings(records["network"]).to_text(), records[["time", "ended"]].tolist()
    return [
        {name: id_ or None, "timestamp": _moment(time), "ended": _moment(end), "network": network or None}
        for name, id_, network, (time, end) in zip(names, ids, networks, spans, strict=True)
    ]


def _moment(time: int) -> Any:
    return summary.moment(time) if time < FOREVER else None
