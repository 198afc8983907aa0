"""Skip-gram over a block of walks (DGE Alg. 2). Threads share the vectors without locks (section 4.2.3)."""

from typing import NamedTuple

import numpy as np

from affinet.base.arrays import CACHE_LINE, NONE, Array, Nodes, Vectors
from affinet.base.jit import claim, inline, kernel, wide
from affinet.base.random import below, draw, stream
from affinet.models.embedding.tile import LANES, TILE, step
from affinet.models.embedding.tree import MAX_DEPTH, Branches


class Objective(NamedTuple):
    """What a token is predicted through."""

    outputs: Vectors  # a row for each inner node of the tree, or for each node
    tree: Branches
    noise: Nodes  # negatives are drawn uniformly from this
    negatives: int  # 0 means hierarchical softmax


class _Targets(NamedTuple):
    """For each token of one walk, the output rows that predict it."""

    rows: Array  # addresses
    labels: Array
    counts: Array


@kernel
def train(
    walks: Nodes,
    inputs: Vectors,
    objective: Objective,
    top: Vectors,
    window: int,
    rate: float,
    seed: int,
    first: int,
) -> None:
    """Predict each token from its window. Walk `w` draws from `(seed, first + w)`, and ends at any NONE.

    `top` stands in for the first rows of the outputs. As in word2vec, each window's reach is drawn
    from 1 to `window`. Its negatives are shared.
    """
    length, width = walks.shape[1], inputs.shape[1]
    most = objective.negatives + 1 if objective.negatives else MAX_DEPTH
    targets = _Targets(
        np.full((length, most + TILE), wide(inputs.ctypes.data)),
        np.zeros((length, most + LANES), np.float32),
        np.zeros(length, np.int64),
    )
    tokens, context = np.empty(length, np.int64), np.empty(length, np.int64)
    errors = np.empty(TILE * (most + TILE), np.float32)
    for w in range(len(walks)):
        walk, size = walks[w], 0
        while size < length and walk[size] != NONE:
            tokens[size] = _address(inputs, walk[size])
            size += 1
        state = stream(seed, first + w)
        if objective.negatives:
            state = _draw_negatives(walk[:size], objective, targets, state)
        else:
            _trace_paths(walk[:size], objective, top, targets)
        _train_walk(tokens[:size], targets, context, errors, width, window, np.float32(rate), state)


@inline
def _train_walk(
    tokens: Array,
    targets: _Targets,
    context: Array,
    errors: Array,
    width: int,
    window: int,
    rate: np.float32,
    state: np.uint64,
) -> None:
    size = len(tokens)
    for i in range(min(window, size)):
        _fetch(tokens[i], width)
    for i in range(size):
        if i + window < size:
            _fetch(tokens[i + window], width)
        if i + 1 < size:
            for j in range(min(targets.counts[i + 1], 6)):
                _fetch(targets.rows[i + 1, j], width)
        state, bits = draw(state)
        reach, found = 1 + below(bits, window), 0
        for j in range(max(0, i - reach), min(size, i + reach + 1)):
            context[found] = tokens[j]
            found += j != i
        for j in range(0, found, TILE):
            step(
                context[j:],
                found - j,
                targets.rows[i],
                targets.labels[i],
                targets.counts[i],
                width,
                rate,
                errors,
            )


@inline
def _trace_paths(walk: Nodes, objective: Objective, top: Vectors, targets: _Targets) -> None:
    for i in range(len(walk)):
        count, branch = 0, objective.tree.above_leaf[walk[i]]
        while branch != NONE:
            inner = branch >> 1
            targets.rows[i, count] = (
                _address(top, inner) if inner < len(top) else _address(objective.outputs, inner)
            )
            targets.labels[i, count] = 1 - (branch & 1)
            count, branch = count + 1, objective.tree.above_inner[inner]
        targets.counts[i] = count


@inline
def _draw_negatives(walk: Nodes, objective: Objective, targets: _Targets, state: np.uint64) -> np.uint64:
    for i in range(len(walk)):
        targets.rows[i, 0], targets.labels[i, 0], count = _address(objective.outputs, walk[i]), 1, 1
        for _ in range(objective.negatives):
            state, bits = draw(state)
            node = objective.noise[below(bits, len(objective.noise))]
            targets.rows[i, count] = _address(objective.outputs, node)
            count += node != walk[i]
        targets.counts[i] = count
    return state


@inline
def _address(matrix: Vectors, row: int) -> int:
    return wide(matrix.ctypes.data) + row * matrix.strides[0]


@inline
def _fetch(address: int, width: int) -> None:
    for offset in range(0, 4 * width, CACHE_LINE):
        claim(address + offset)
