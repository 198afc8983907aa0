"""The one way in: applies a validated batch to the graph. It never rejects."""

import numpy as np

from affinet.base.arrays import NO_NODES, NONE, Array, Mask, Nodes, Times, distinct, stretches
from affinet.events import Action, Batch
from affinet.graph.actions import Actions
from affinet.graph.columns import Columns, release_tables
from affinet.graph.deletion import delete
from affinet.graph.edges import Fields, edges_of
from affinet.graph.graph import KIND, NETWORK, Change, Graph
from affinet.graph.items import describe
from affinet.graph.nodes import DELETED, ITEM, USER, witness
from affinet.graph.times import FOREVER, LONG_AGO, UNDATED


def apply(graph: Graph, batch: Batch, history: bool) -> Change:
    """Undated rows are from long ago if the batch is `history`, and otherwise take the clock."""
    release_tables(batch.rows)
    return _Application(graph, batch, history).run()


class _Application:
    def __init__(self, graph: Graph, batch: Batch, history: bool) -> None:
        self.graph, self.history = graph, history
        tables = batch.interactions, batch.follows, batch.items, batch.actions
        self.interactions, self.follows, self.items, self.actions = (
            None if table is None else Columns(table) for table in tables
        )
        for table in filter(None, (self.interactions, self.follows)):
            graph.last_event = max(graph.last_event, int(table.times.max()))
        if self.items:
            graph.last_item = max(graph.last_item, int(self.items.times.max()))
        self.now = LONG_AGO if history else graph.clock
        self.change = Change.nothing()
        self.active: list[Nodes] = [NO_NODES]

    def run(self) -> Change:
        """Dated deletions come first, so that they drop older rows and spare newer ones."""
        graph, change = self.graph, self.change
        interactions, follows = len(graph.interactions), len(graph.follows)
        recalled = graph.nodes.recalled
        actions = Actions(graph, self.actions, self.now, self.history) if self.actions else None
        if actions:
            self._delete(*actions.deletions(dated=True))
        if self.items:
            self._add_items(self.items)
        if self.interactions:
            self._add_interactions(self.interactions)
        if self.follows or actions:
            self._switch_follows(self.follows, actions)
        if actions:
            self._weaken(graph.interactions.ends(actions.apply_the_rest()))
            nodes, _ = actions.deletions(dated=False)
            self._delete(nodes, np.full(len(nodes), FOREVER))
        if graph.rules.expire_after:
            self.active.append(graph.expire())
        change.interactions = np.arange(interactions, len(graph.interactions), dtype=np.int32)
        change.follows = np.arange(follows, len(graph.follows), dtype=np.int32)
        change.active = distinct(*self.active, change.weakened, change.described, change.deleted)
        change.erasing |= graph.nodes.recalled > recalled
        return change

    def _add_items(self, table: Columns) -> None:
        nodes, times = self.graph.nodes, self._times(table)
        ids, author_ids = table.strings("item_id"), table.optional("author_id")
        items = nodes.add(ids, ITEM)
        authors = np.full(table.size, NONE, np.int32) if author_ids is None else nodes.add(author_ids, USER)
        rows = np.argsort(times, kind="stable")
        if nodes.has_tombstones:
            rows = rows[self._surviving_items(table, items, authors)[rows]]
            self.change.erasing |= len(rows) < table.size
            nodes.revive(items, ids, rows)
        self.active.append(describe(self.graph, table, rows, items, authors, times))
        if nodes.has_tombstones and author_ids is not None:
            signed = (authors != NONE) & (authors == nodes.records["author"][items])
            nodes.revive(authors, author_ids, rows[signed[rows]])
        self.change.described = distinct(items[rows])

    def _surviving_items(self, table: Columns, items: Nodes, authors: Nodes) -> Mask:
        """An item goes with its deleted author, also if the row that names them comes late."""
        records = self.graph.nodes.records
        orphaned = (authors != NONE) & (records["author"][items] == NONE) & ~self._outlives(authors, table)
        self._delete(items[orphaned], records["deleted"][authors[orphaned]])
        # An undated row brings an item back, unless this very batch deletes it.
        asked_back = ~np.isin(items, self.change.deleted)
        return ~orphaned & np.where(self._takes_clock(table), asked_back, self._outlives(items, table))

    def _add_interactions(self, table: Columns) -> None:
        graph = self.graph
        edges, wanted = self._edges(table, "item_id", ITEM)
        if (weights := table.numbers("weight", 1)) is not None:
            edges["weight"] = weights
        if "kind" in table:
            edges["kind"] = graph.labels.add(table.strings("kind"), KIND)
        if weights is not None or "kind" in table:
            kinds = edges["kind"] if "kind" in table else np.full(table.size, NONE, np.int32)
            edges["strength"] = graph.strengths(np.ones(1, np.float32) if weights is None else weights, kinds)
        rows = graph.interactions.record(edges, wanted, table.optional("event_id"), table.optional("text"))
        self._witness(table, "item_id", edges, rows)

    def _switch_follows(self, table: Columns | None, actions: Actions | None) -> None:
        parts = []
        if table:
            edges, wanted = self._edges(table, "target_id", USER)
            wanted = (edges["source"] != edges["target"]) & (True if wanted is None else wanted)
            self._witness(table, "target_id", edges, rows := np.flatnonzero(wanted))
            parts.append((edges_of(edges, rows), wanted[wanted], self._takes_clock(table)[wanted]))
        if actions:
            parts.append(actions.pairs(None, Action.UNFOLLOW, USER))
        ended = self.graph.follows.switch(
            *(parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True)))
        )
        if len(ended):
            self._weaken(self.graph.follows.ends(ended))

    def _edges(self, table: Columns, target: str, side: int) -> tuple[Fields, Mask | None]:
        """A table's rows as edges and, once something has been deleted, which of them count."""
        nodes = self.graph.nodes
        sources, targets = nodes.add(table.strings("user_id"), USER), nodes.add(table.strings(target), side)
        edges: Fields = {"source": sources, "target": targets, "time": self._times(table)}
        if "network" in table:
            edges["network"] = self.graph.labels.add(table.strings("network"), NETWORK)
        if not nodes.has_tombstones:
            return edges, None
        wanted = self._outlives(sources, table) & self._outlives(targets, table)
        self.change.erasing |= not wanted.all()
        return edges, wanted & ~nodes.has(targets, DELETED) if side == ITEM else wanted

    def _outlives(self, nodes: Nodes, table: Columns) -> Mask:
        return self.graph.nodes.outlive(nodes, self._times(table), self._takes_clock(table))

    def _times(self, table: Columns) -> Times:
        undated = table.times == UNDATED
        return np.where(undated, self.now, table.times) if undated.any() else table.times

    def _takes_clock(self, table: Columns) -> Mask:
        return (table.times == UNDATED) & (not self.history)

    def _witness(self, table: Columns, target: str, edges: Fields, rows: Array) -> None:
        """Only the `rows` that counted make their ends present, or bring a deleted user back."""
        nodes, ends = self.graph.nodes, {"user_id": edges["source"], target: edges["target"]}
        for column in ends if nodes.has_tombstones else ():
            nodes.revive(ends[column], table.strings(column), rows)
        for part in stretches(rows):
            promoting = edges["strength"][part] > 0 if "strength" in edges else np.ones(len(part), np.bool_)
            for end in ends.values():
                witness(nodes.records, met := end[part], edges["time"][part], promoting)
                self.active.append(met if part.size == rows.size else distinct(met))

    def _delete(self, nodes: Nodes, times: Times) -> None:
        self.change.erasing |= len(nodes) > 0
        buried, weakened = delete(self.graph, nodes, times)
        self.change.deleted = distinct(self.change.deleted, buried)
        self._weaken(weakened)

    def _weaken(self, nodes: Nodes) -> None:
        self.change.weakened = distinct(self.change.weakened, nodes)
