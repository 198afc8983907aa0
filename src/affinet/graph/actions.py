"""Applies rows of the actions table."""

import numpy as np

from affinet.base.arrays import Array, Mask, Nodes, Times
from affinet.events import Action
from affinet.graph.columns import Columns
from affinet.graph.edges import new_edges
from affinet.graph.graph import Graph
from affinet.graph.nodes import HIDDEN, ITEM, USER
from affinet.graph.times import UNDATED


class Actions:
    """One batch's actions. Undated ones happen `now`, and unless they are `history` they win their pair."""

    def __init__(self, graph: Graph, table: Columns, now: int, history: bool) -> None:
        self._graph = graph
        self._kinds = np.asarray(table.numbers("action", 0))
        self._users, self._targets = table.strings("user_id"), table.strings("target_id")
        self._undated = table.times == UNDATED
        self._times = np.where(self._undated, now, table.times)
        self._overriding = self._undated & (not history)

    def deletions(self, dated: bool) -> tuple[Nodes, Times]:
        sides = (Action.DELETE_USER, USER), (Action.DELETE_ITEM, ITEM)
        found = [
            (np.flatnonzero((self._kinds == kind) & (self._undated != dated)), side) for kind, side in sides
        ]
        nodes = [self._target_nodes(rows, side) for rows, side in found]
        return np.concatenate(nodes), np.concatenate([self._times[rows] for rows, _ in found])

    def pairs(self, on: Action | None, off: Action, side: int) -> tuple[Array, Mask, Mask]:
        """The arguments of `PairEdges.switch` for an action and its opposite."""
        rows = self._rows(on, off)
        users = self._graph.nodes.add(self._users.take(rows), USER)
        wanted = self._graph.nodes.outlive(users, self._times[rows], self._overriding[rows])
        rows, users = rows[wanted], users[wanted]
        edges = new_edges(users, self._target_nodes(rows, side), self._times[rows])
        return edges, self._kinds[rows] != off, self._overriding[rows]

    def apply_the_rest(self) -> Nodes:
        """Apply all but deletions and unfollows. Return the numbers of the interactions retracted."""
        graph = self._graph
        graph.blocks.switch(*self.pairs(Action.BLOCK, Action.UNBLOCK, USER))
        graph.dismissals.switch(*self.pairs(Action.DISMISS_USER, Action.UNDISMISS_USER, USER))
        graph.dismissals.switch(*self.pairs(Action.DISMISS_ITEM, Action.UNDISMISS_ITEM, ITEM))
        self._moderate(Action.HIDE_USER, Action.UNHIDE_USER, USER)
        self._moderate(Action.HIDE_ITEM, Action.UNHIDE_ITEM, ITEM)
        rows = self._rows(None, Action.RETRACT)
        return graph.interactions.retract(self._targets.take(rows), self._times[rows])

    def _moderate(self, hide: Action, show: Action, side: int) -> None:
        rows = self._rows(hide, show)
        rows = rows[np.argsort(self._times[rows], kind="stable")]
        for row, node in zip(rows, self._target_nodes(rows, side), strict=True):
            record = self._graph.nodes.records[node]
            if self._times[row] >= record["moderated"] or self._overriding[row]:
                record["moderated"] = max(record["moderated"], self._times[row])
                record["flags"] = record["flags"] & ~HIDDEN | (HIDDEN if self._kinds[row] == hide else 0)

    def _rows(self, one: Action | None, other: Action) -> Array:
        return np.flatnonzero((self._kinds == one) | (self._kinds == other))

    def _target_nodes(self, rows: Array, side: int) -> Nodes:
        return self._graph.nodes.add(self._targets.take(rows), side)
