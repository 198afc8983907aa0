"""The graph in plain values: one user's history, items' fields, and overall counts."""

from datetime import UTC, datetime, timedelta
from typing import Any

from affinet.base.arrays import NONE, Nodes
from affinet.graph.edges import OUT
from affinet.graph.graph import Graph
from affinet.graph.nodes import ITEM, PRESENT, USER
from affinet.graph.times import LONG_AGO


def history(graph: Graph, user: Nodes, n: int | None = None) -> list[dict[str, Any]]:
    """The standing interactions of the user in a one-element array, newest first."""
    return events(graph, graph.interactions.standing(user, OUT)[::-1][:n])


def events(graph: Graph, numbers: Nodes) -> list[dict[str, Any]]:
    edges = graph.interactions.records[numbers]
    columns = {
        "item_id": graph.nodes.ids(edges["target"]).to_text(),
        "timestamp": map(moment, edges["time"].tolist()),
        "kind": graph.labels.strings(edges["kind"]).to_text(),
        "weight": (float(str(weight)) for weight in edges["weight"]),  # 0.1 rather than 0.10000000149
        "text": (graph.interactions.texts[number].tobytes().decode() for number in numbers),
        "event_id": graph.interactions.event_ids(numbers).to_text(),
        "network": graph.labels.strings(edges["network"]).to_text(),
    }
    rows = zip(*columns.values(), strict=True)
    return [
        {name: None if value == "" else value for name, value in zip(columns, row, strict=True)}
        for row in rows
    ]


def items(graph: Graph, item_ids: list[str]) -> list[dict[str, Any] | None]:
    """The fields of each item, or None if it is unknown or deleted."""
    found = graph.nodes.find(item_ids, ITEM).tolist()
    return [_item(graph, id_, item) for id_, item in zip(item_ids, found, strict=True)]


def _item(graph: Graph, item_id: str, item: int) -> dict[str, Any] | None:
    if item == NONE or not (record := graph.nodes.records[item : item + 1])["flags"][0] & PRESENT:
        return None
    return {
        "item_id": item_id,
        "timestamp": moment(int(record["created"][0])),
        "author_id": graph.nodes.ids(record["author"]).to_text()[0] or None,
        "text": graph.texts[item].tobytes().decode() or None,
        "audience": graph.labels.strings(record["audience"]).to_text()[0] or None,
        "tags": graph.labels.strings(graph.tags[item]).to_text(),
        "entities": graph.labels.strings(graph.entities[item]).to_text(),
    }


def counts(graph: Graph) -> dict[str, Any]:
    present = graph.nodes.count_present()
    return {
        "users": present[USER],
        "items": present[ITEM],
        "interactions": graph.interactions.count_standing(),
        "follows": graph.follows.count_standing(),
        "clock": moment(graph.clock),
    }


def moment(time: int) -> datetime | None:
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=time) if time > LONG_AGO else None
