"""Random walks over a transition matrix (DGE Alg. 1, and node2vec's biased walk)."""

from typing import NamedTuple

import numpy as np

from affinet.base.arrays import NONE, Array, Mask, Nodes
from affinet.base.jit import inline, kernel, wide
from affinet.base.ragged import Rows, span
from affinet.base.random import below, draw, fraction, stream
from affinet.graph.nodes import ITEM
from affinet.models.embedding.transitions import ACROSS, WITHIN, degree, holds

_TRIES = 8  # draws that may be rejected before a row is read whole


class Gait(NamedTuple):
    """How a walk chooses its steps."""

    alpha: float  # the shares of user-item, user-user and item-item steps; alpha < 0 goes by edge count
    beta: float
    gamma: float
    back: float  # the factor on stepping straight back: 0 in DGE, 1/p in node2vec
    away: float  # the factor on a node that the last one has no edge to: 1/q


UNIFORM = Gait(-1.0, 0.0, 0.0, back=1.0, away=1.0)  # DeepWalk's


@kernel
def walk(table: Rows, records: Array, gait: Gait, starts: Nodes, seed: int, first: int, out: Nodes) -> None:
    """Fill each row of `out`, with NONE after a walk that ends early.

    Row `w` is walk `first + w`: that number seeds it, and picks its start from `starts`, round and round.
    """
    states = np.empty(len(out), np.uint64)
    for w in range(len(out)):
        states[w], out[w, 0] = stream(~seed, first + w), starts[(first + w) % len(starts)]
    # All walks advance together, so that their cache misses overlap.
    for step in range(out.shape[1]):
        for w in range(len(out)):
            node, following = wide(out[w, step]), wide(NONE)
            if node != NONE and not degree(table, node):  # a hub's row may still name a node that is gone
                out[w, step] = NONE
            elif node != NONE:
                last = wide(out[w, step - 1] if step else NONE)
                share = _share_across(table, records, gait, node)
                states[w], following = _step(table, gait, node, last, share, states[w])
            if step + 1 < out.shape[1]:
                out[w, step + 1] = following


@kernel
def first_visits(walks: Nodes, visited: Mask) -> Nodes:
    """Threads may report the same node twice, but never miss one."""
    found, count = np.empty(walks.size, np.int32), 0
    for node in walks.ravel():
        if node != NONE and not visited[node]:
            visited[node], found[count] = True, node
            count += 1
    return found[:count].copy()


@kernel
def count_visits(walks: Nodes, first: int, total: int, visits: Array) -> None:
    """Add walks `first` onwards, of `total`. A fraction orders ties: one walk's rare nodes sort together."""
    for w in range(len(walks)):
        for node in walks[w]:
            if node != NONE:
                visits[node] += 1 if visits[node] else 1 + (first + w) / total


@inline
def _share_across(table: Rows, records: Array, gait: Gait, node: int) -> float:
    """The first factor of Eq. 4 and 5, renormalised where a kind of edge is missing. NaN if it is stuck."""
    across, within = table.heads[2 * node + ACROSS].size, table.heads[2 * node + WITHIN].size
    if gait.alpha < 0:
        return across / (across + within)
    if not within:
        return 1.0 if gait.alpha else np.nan
    one = gait.alpha if across else 0.0
    return one / (one + (gait.gamma if records[node].side == ITEM else gait.beta))


@inline
def _factor(table: Rows, gait: Gait, last: int, target: int) -> float:
    if target == last:
        return gait.back
    if gait.away == 1 or holds(table, 2 * last + ACROSS, target) or holds(table, 2 * last + WITHIN, target):
        return 1.0
    return gait.away


@inline
def _step(
    table: Rows, gait: Gait, node: int, last: int, share: float, state: np.uint64
) -> tuple[np.uint64, int]:
    if np.isnan(share):
        return state, wide(NONE)
    ceiling = max(1.0, gait.back, gait.away)
    for _ in range(_TRIES):
        state, coin = draw(state)
        state, bits = draw(state)
        head = table.heads[2 * node + (fraction(coin) >= share)]
        entry = table.pool[head.start + below(bits, head.size)]
        target = wide(entry.target if fraction(bits) < entry.cut else entry.alias)
        if last == NONE or degree(table, node) == 1:
            return state, target
        if fraction(coin >> np.uint64(32)) * ceiling < _factor(table, gait, last, target):
            return state, target
    state, bits = draw(state)
    total, _ = _sweep(table, gait, node, last, share, np.inf)
    return state, _sweep(table, gait, node, last, share, total * float(fraction(bits)))[1]


@inline
def _sweep(table: Rows, gait: Gait, node: int, last: int, share: float, goal: float) -> tuple[float, int]:
    """Add up a row's chances until they pass `goal`. With no other way, the walk steps back."""
    total, target = 0.0, last
    for block, part in ((ACROSS, share), (WITHIN, 1 - share)):
        for slot in range(*span(table, 2 * node + block)):
            entry = table.pool[slot]
            chance = part * entry.weight * _factor(table, gait, last, wide(entry.target))
            if chance and total <= goal:
                total, target = total + chance, wide(entry.target)
    return total, target
