"""The binary tree of hierarchical softmax (DGE Eq. 10), which takes new nodes without retraining.

Inner node 0 is the root. A branch is `2 * inner + side`. A child is an inner node, or `~node` for a leaf.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from affinet.base.arrays import NONE, Array, Growing, Nodes
from affinet.base.jit import inline, kernel, wide
from affinet.base.random import below, draw, stream

MAX_DEPTH = 64
SLACK = 4  # a new leaf lies at most this many levels, plus one, below a balanced tree's


class Branches(NamedTuple):
    above_leaf: Array  # by node: the branch that leads to it; NONE outside the tree, and for a lone leaf
    above_inner: Array  # by inner node: the branch that leads to it; NONE for the root


class Tree:
    STATE = ("_above_leaf", "_above_inner", "_children")

    def __init__(self) -> None:
        self._above_leaf = Growing(np.int32, fill=NONE)
        self._above_inner = Growing(np.int32, fill=NONE)
        self._children = Growing(np.int32)  # by branch

    def __len__(self) -> int:
        """The number of inner nodes."""
        return len(self._above_inner)

    @property
    def branches(self) -> Branches:
        return Branches(self._above_leaf.array, self._above_inner.array)

    def add(
        self, nodes: Nodes, weigh: Callable[[Nodes], Array], beside: Nodes, total: int, seed: int
    ) -> None:
        """Give a leaf to each of the distinct `nodes` that has none, out of `total` nodes.

        The first two or more get a Huffman tree by `weigh(nodes)`. Each later one splits the leaf of its
        neighbour `beside`, so all other paths and every learned vector stay as they are.
        """
        self._above_leaf.grow(total)
        new = self._above_leaf.array[nodes] == NONE
        nodes, before = nodes[new], len(self)
        added = len(nodes) if before else len(nodes) - 1
        if added <= 0:
            return
        self._above_inner.grow(before + added)
        self._children.grow(2 * (before + added))
        if before:
            _split(self.branches, self._children.array, nodes, beside[new], before, seed)
        else:
            # The floor bounds the depth at 1.44 * log2(16 * leaves), which is under MAX_DEPTH.
            weights = weigh(nodes)
            weights = np.maximum(weights, weights.mean() / 16)
            order = np.argsort(weights, kind="stable")
            _huffman(self.branches, self._children.array, nodes[order], weights[order])


@inline
def depth(tree: Branches, node: int) -> int:
    levels, branch = 0, tree.above_leaf[node]
    while branch != NONE:
        levels, branch = levels + 1, tree.above_inner[branch >> 1]
    return levels


@inline
def _attach(tree: Branches, children: Array, branch: int, child: int) -> None:
    children[branch] = child
    if child < 0:
        tree.above_leaf[~child] = branch
    else:
        tree.above_inner[child] = branch


@kernel
def _huffman(tree: Branches, children: Array, leaves: Nodes, weights: Array) -> None:
    """`weights` rise. Inner nodes are numbered from the last made, so the busiest have the lowest numbers."""
    merged = np.zeros(len(leaves) - 1)
    leaf, lightest = 0, len(merged) - 1
    for inner in range(len(merged) - 1, -1, -1):
        for side in range(2):
            if leaf < len(leaves) and (lightest == inner or weights[leaf] <= merged[lightest]):
                _attach(tree, children, 2 * inner + side, ~wide(leaves[leaf]))
                merged[inner] += weights[leaf]
                leaf += 1
            else:
                _attach(tree, children, 2 * inner + side, lightest)
                merged[inner] += merged[lightest]
                lightest -= 1


@kernel
def _split(tree: Branches, children: Array, nodes: Nodes, beside: Nodes, inner: int, seed: int) -> None:
    for i, node in enumerate(nodes):
        limit, state, host = np.log2(inner + 1) + SLACK, stream(seed, node), wide(beside[i])
        # A descent by coin tosses ends deeper than the limit with probability under 2**-SLACK.
        while host == NONE or not 0 < depth(tree, host) <= limit:
            child = 0
            while child >= 0:
                state, bits = draw(state)
                child = children[2 * child + below(bits, 2)]
            host = ~child
        _attach(tree, children, wide(tree.above_leaf[host]), inner)
        _attach(tree, children, 2 * inner, ~host)
        _attach(tree, children, 2 * inner + 1, ~wide(node))
        inner += 1
