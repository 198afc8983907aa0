"""The graph as Arrow tables, without what is deleted or expired. A compacted log starts with them.

They are part of the log's format, so they follow no layout in memory, and hold nothing that a model or a
kind's weight decides. A node is a row number of the `nodes` table.
"""

import numpy as np
import pyarrow as pa

from affinet.base.arrays import NONE, Array, Nodes, Times
from affinet.base.ragged import Ragged
from affinet.base.strings import Strings
from affinet.graph.columns import Columns
from affinet.graph.edges import new_edges
from affinet.graph.graph import AUDIENCE, ENTITY, KIND, NETWORK, TAG, Graph
from affinet.graph.nodes import DELETED, DESCRIBED, ITEM, PRESENT, USER, witness
from affinet.graph.pairs import SWITCH, PairEdges
from affinet.graph.times import FOREVER, NEVER

Image = dict[str, pa.RecordBatch]

_PAIRED = ("follows", "blocks", "dismissals")
_GROUPS = ((False, USER), (False, ITEM), (True, USER), (True, ITEM))  # the order of nodes: deleted, side
_NODE_FIELDS = ("side", "flags", "created", "first_dated", "deleted", "moderated", "author")


def image_of(graph: Graph) -> Image:
    """It shares no memory with the graph."""
    numbers = {name: getattr(graph, name).kept() for name in ("interactions", "authored", *_PAIRED)}
    edges = {name: getattr(graph, name).records[kept] for name, kept in numbers.items()}
    switches = {f"{name}.switches": _switches(graph, getattr(graph, name)) for name in _PAIRED}
    nodes = _needed(graph, [*edges.values(), *switches.values()])
    places = np.full(len(graph.nodes) + 1, NONE, np.int32)  # the spare one is where NONE points
    places[nodes] = np.arange(len(nodes))
    tables = {"nodes": _node_columns(graph, nodes, places, edges["interactions"])}
    for name, records in (edges | switches).items():
        tables[name] = {end: places[records[end]] for end in ("source", "target")}
        tables[name] |= _fields(records, *(("time", "ended") if name in edges else ("latest", "off")))
        if name in edges:
            tables[name]["network"] = graph.labels.strings(records["network"]).to_arrow()
    tables["interactions"] |= {
        **_fields(edges["interactions"], "weight"),
        "kind": graph.labels.strings(edges["interactions"]["kind"]).to_arrow(),
        "text": _texts(graph.interactions.texts, numbers["interactions"]),
        "event_id": graph.interactions.event_ids(numbers["interactions"]).to_arrow(),
    }
    digests, times = graph.interactions.spent(graph.horizon)
    tables["spent"] = {"digest": digests.to_arrow().view(pa.large_binary()), "time": times}
    clocks = {"last_event": [graph.last_event], "last_item": [graph.last_item]}
    tables["graph"] = {"secret": [graph.nodes.secret], **clocks}
    return {name: pa.record_batch(columns) for name, columns in tables.items()}


def _switches(graph: Graph, edges: PairEdges) -> Array:
    """What a deleted user last did to a pair is forgotten, since their tombstone drops all that is older."""
    found = edges.switches()
    sources = graph.nodes.records[["flags", "deleted"]][found["source"]]
    return found[(sources["flags"] & DELETED == 0) | (found["latest"] > sources["deleted"])]


def _needed(graph: Graph, links: list[Array]) -> Nodes:
    """Under a sliding window, having taken part in an event is no reason to keep a node."""
    records = graph.nodes.records
    needed = records["flags"] & (DESCRIBED if graph.rules.expire_after else PRESENT) != 0
    needed |= (records["deleted"] != NEVER) | (records["moderated"] != NEVER)
    for found in links:
        needed[found["source"]] = needed[found["target"]] = True
    return np.concatenate([np.flatnonzero(needed & group) for group in _groups(records)]).astype(np.int32)


def _groups(records: Array | dict[str, Array]) -> list[Array]:
    deleted = records["flags"] & DELETED != 0
    return [(deleted == gone) & (records["side"] == side) for gone, side in _GROUPS]


def _node_columns(graph: Graph, nodes: Nodes, places: Nodes, interactions: Array) -> dict[str, pa.Array]:
    records = graph.nodes.records[nodes]
    records["author"] = places[records["author"]]
    # A date that a kept interaction explains is found again, by whatever its kind weighs then.
    explained = _first_dates(graph, interactions)[nodes] == records["first_dated"]
    others = _first_dates(graph, graph.follows.records, graph.authored.records)[nodes]
    records["first_dated"][explained] = np.maximum(others, records["first_dated"])[explained]
    columns = _fields(records, *_NODE_FIELDS) | {
        "id": graph.nodes.ids(nodes).to_arrow().view(pa.large_binary()),  # a digest, if it is deleted
        "audience": graph.labels.strings(records["audience"]).to_arrow(),
        "text": _texts(graph.texts, nodes),
    }
    for name, lists in (("tags", graph.tags), ("entities", graph.entities)):
        members = graph.labels.strings(lists.gather(nodes)).to_arrow()
        columns[name] = pa.LargeListArray.from_arrays(_offsets(lists, nodes), members)
    return columns


def _first_dates(graph: Graph, *relations: Array) -> Times:
    records = graph.nodes.records.copy()
    records["first_dated"] = FOREVER
    for edges in relations:
        times, promoting = edges["time"].copy(), (edges["strength"] > 0) & (edges["ended"] != NEVER)
        for end in ("source", "target"):
            witness(records, edges[end].copy(), times, promoting)
    return records["first_dated"]


def _fields(records: Array, *names: str) -> dict[str, Array]:
    return {name: records[name].copy() for name in names}


def _offsets(lists: Ragged, rows: Nodes) -> Array:
    return np.append(0, np.cumsum(lists.sizes(rows)))


def _texts(lists: Ragged, rows: Nodes) -> pa.Array:
    return Strings(_offsets(lists, rows), lists.gather(rows)).to_arrow()


def fill(graph: Graph, image: Image) -> None:
    """Put an image into an empty graph, whose rules may differ from those it was made under."""
    (facts,) = image["graph"].to_pylist()
    graph.nodes.secret = facts["secret"]
    graph.last_event, graph.last_item = facts["last_event"], facts["last_item"]
    _fill_nodes(graph, image["nodes"])
    graph.authored.add(_edges(graph, image["authored"]))
    for name in _PAIRED:
        table = image[f"{name}.switches"]
        switches = np.empty(table.num_rows, SWITCH)
        for field in table.schema.names:
            switches[field] = table[field]
        getattr(graph, name).fill(_edges(graph, image[name]), switches)
    graph.interactions.spend(Strings.of_arrow(image["spent"]["digest"]), image["spent"]["time"].to_numpy())
    table, edges = Columns(image["interactions"]), _edges(graph, image["interactions"])
    edges["weight"], edges["kind"] = table.numbers("weight", 1), graph.labels.add(table.strings("kind"), KIND)
    edges["strength"] = graph.strengths(edges["weight"], edges["kind"])
    graph.interactions.record(
        {name: edges[name] for name in edges.dtype.fields or ()},
        None,
        table.strings("event_id"),
        table.strings("text"),
    )
    records = graph.nodes.records
    records["first_dated"] = np.minimum(records["first_dated"], _first_dates(graph, edges))
    graph.expire()


def _fill_nodes(graph: Graph, rows: pa.RecordBatch) -> None:
    table, nodes = Columns(rows), np.arange(rows.num_rows)
    fields, ids = {name: rows[name].to_numpy() for name in _NODE_FIELDS}, table.strings("id")
    for (deleted, side), group in zip(_GROUPS, _groups(fields), strict=True):
        (graph.nodes.add_tombstones if deleted else graph.nodes.add)(ids.take(np.flatnonzero(group)), side)
    for name, values in fields.items():
        graph.nodes.records[name] = values
    graph.nodes.records["audience"] = graph.labels.add(table.strings("audience"), AUDIENCE)
    graph.nodes.has_tombstones = bool((fields["deleted"] != NEVER).any())
    texts = table.strings("text")
    graph.texts.replace(nodes, texts.sizes, texts.data)
    for name, lists, space in (("tags", graph.tags, TAG), ("entities", graph.entities, ENTITY)):
        sizes, members = table.lists(name, nodes)
        lists.replace(nodes, sizes, graph.labels.add(members, space))


def _edges(graph: Graph, table: pa.RecordBatch) -> Array:
    edges = new_edges(*(table[name].to_numpy() for name in ("source", "target", "time")))
    edges["ended"] = table["ended"]
    edges["network"] = graph.labels.add(Strings.of_arrow(table["network"]), NETWORK)
    return edges
