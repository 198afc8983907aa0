"""Sums for the few nodes that one request reaches, in scratch arrays that each thread keeps."""

import threading
from typing import NamedTuple

import numpy as np

from affinet.base.arrays import Array, Mask, Nodes
from affinet.base.jit import inline, wide
from affinet.models.auto.layout import COLUMNS

_ROWS = 1 << 16  # above what the sources' budgets can reach


class Tally(NamedTuple):
    """Row 0 stays zero, and stands for every node that was not reached."""

    rows: Nodes  # by node
    nodes: Nodes  # by row
    sums: Array
    used: Array  # of one number: the rows in use, besides row 0


class Scratch(NamedTuple):
    """All zero between requests."""

    targets: Tally
    people: Tally
    taken: Mask  # by node
    terms: Array  # by term: its weight in the whole history, and in its end


class Scratches(threading.local):
    """One for each thread."""

    scratch: Scratch | None = None

    def fitting(self, nodes: int, terms: int) -> Scratch:
        if self.scratch is None or nodes > len(self.scratch.taken) or terms > len(self.scratch.terms):
            nodes, terms = 2 * nodes + 1024, 2 * terms + 1024
            self.scratch = Scratch(
                _tally(nodes), _tally(nodes), np.zeros(nodes, np.bool_), np.zeros((terms, 2), "f4")
            )
        return self.scratch


def _tally(nodes: int) -> Tally:
    rows = min(nodes + 1, _ROWS)
    return Tally(
        np.zeros(nodes, np.int32),
        np.zeros(rows, np.int32),
        np.zeros((rows, COLUMNS), "f4"),
        np.zeros(1, "i8"),
    )


@inline
def add(tally: Tally, node: int, column: int, amount: float, second: float) -> None:
    """Add to a column and to the one after it."""
    row = wide(tally.rows[node])
    if not row:
        row = tally.used[0] + 1
        if row == len(tally.nodes):
            return
        tally.used[0], tally.rows[node], tally.nodes[row] = row, row, node
    tally.sums[row, column] += amount
    if second:
        tally.sums[row, column + 1] += second


@inline
def clear(tally: Tally) -> None:
    for row in range(1, tally.used[0] + 1):
        tally.rows[tally.nodes[row]] = 0
        for column in range(COLUMNS):
            tally.sums[row, column] = 0
    tally.used[0] = 0


@inline
def log2(value: float | np.float32) -> float:
    """Exact at powers of two and straight between them, which is all that a feature needs."""
    return np.float32(np.float32(value).view(np.int32) - (127 << 23)) * np.float32(2.0**-23)  # type: ignore[return-value]
