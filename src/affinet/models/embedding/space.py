"""Skip-gram's parameters for a graph that grows: inputs for each network, and outputs that they share."""

from collections.abc import Callable

import numpy as np

from affinet.base.arrays import NONE, Array, Growing, Mask, Nodes, Vectors
from affinet.base.jit import inline, kernel, wide
from affinet.base.ragged import Rows, span
from affinet.base.random import draw, fraction, stream
from affinet.models.embedding.skipgram import Objective
from affinet.models.embedding.tile import SLAB
from affinet.models.embedding.transitions import Transitions
from affinet.models.embedding.tree import Tree

_NEIGHBOURS = 64  # of each block, in a new node's first vector


class Network:
    """One network's transition matrix and input vectors. A node with no edges there has zeros."""

    STATE = ("transitions", "inputs", "placed")

    def __init__(self, width: int) -> None:
        self.transitions = Transitions()
        self.inputs = Growing(np.float32, (width,))
        self.placed = Growing(np.bool_)


class Space:
    """Rows are padded with zeros to a whole number of slabs. The zeros get no gradient."""

    STATE = ("networks", "outputs", "_tree", "_noise", "_copies")

    def __init__(self, dimensions: int, negatives: int, networks: int, seed: int) -> None:
        self._dimensions, self._negatives, self._seed = dimensions, negatives, seed
        self.width = -(-dimensions // SLAB) * SLAB
        self.networks = [Network(self.width) for _ in range(networks)]
        self.outputs = Growing(np.float32, (self.width,))
        self._tree = Tree()
        self._noise = Growing(np.int32)  # each node, about degree ** 0.75 times
        self._copies = Growing(np.int32)  # by node: how often it stands in the noise

    def reserve(self, total: int) -> None:
        for network in self.networks:
            network.inputs.grow(total)
            network.placed.grow(total)
        if self._negatives:
            self.outputs.grow(total)
            self._copies.grow(total)

    def admit(
        self, network: Network, nodes: Nodes, total: int, visits: Callable[[Nodes], Array]
    ) -> tuple[Nodes, int]:
        """Give a vector to each of `nodes` that has edges, and take it from the others.

        `visits` says how often walks meet some nodes. Return those with edges, and how many are new.
        """
        degrees, beside = network.transitions.degrees(nodes), np.full(len(nodes), NONE, np.int32)
        vectors = network.inputs.array, network.placed.array, self._dimensions
        new = _place(network.transitions.rows, *vectors, nodes, degrees, self._seed, beside)
        linked = degrees > 0
        if self._negatives:
            self._noise.append(_more_noise(self._copies.array, nodes, degrees))
        elif new:
            self._tree.add(nodes[linked], visits, beside[linked], total, self._seed)
            self.outputs.grow(len(self._tree))
        return nodes[linked], new

    def forget(self, nodes: Nodes) -> None:
        for network in self.networks:
            network.inputs.array[nodes], network.placed.array[nodes] = 0, False
        if self._negatives:
            self.outputs.array[nodes] = 0

    @property
    def objective(self) -> Objective:
        return Objective(self.outputs.array, self._tree.branches, self._noise.array, self._negatives)


@inline
def _borrow(table: Rows, inputs: Vectors, placed: Mask, node: int) -> int:
    """Set a node to the weighted mean of its placed neighbours. Return one of them, or NONE."""
    total, beside = 0.0, wide(NONE)
    for row in (2 * node, 2 * node + 1):
        start, stop = span(table, row)
        for entry in table.pool[max(start, stop - _NEIGHBOURS) : stop]:
            if placed[entry.target] and entry.weight:
                total, beside = total + entry.weight, wide(entry.target)
                share = np.float32(entry.weight / total)
                for i in range(inputs.shape[1]):
                    inputs[node, i] += share * (inputs[beside, i] - inputs[node, i])
    return beside


@kernel
def _place(
    table: Rows,
    inputs: Vectors,
    placed: Mask,
    dimensions: int,
    nodes: Nodes,
    degrees: Array,
    seed: int,
    beside: Nodes,
) -> int:
    new = 0
    for i, node in enumerate(nodes):
        new += degrees[i] > 0 and not placed[node]
        if not degrees[i]:
            inputs[node], placed[node] = 0, False
    # The second round reaches a new user whose only item is new too. The third starts the rest at random.
    for attempt in range(3 if new else 0):
        for i, node in enumerate(nodes):
            if degrees[i] and not placed[node]:
                if attempt < 2:
                    beside[i] = _borrow(table, inputs, placed, wide(node))
                if attempt == 2 or beside[i] != NONE:
                    state, placed[node] = stream(seed + 1, node), True
                    for axis in range(dimensions):
                        state, bits = draw(state)
                        inputs[node, axis] += (2 * fraction(bits) - 1) / dimensions
    return new


@kernel
def _more_noise(copies: Array, nodes: Nodes, degrees: Array) -> Nodes:
    more = np.zeros(len(nodes), np.int64)
    for i, node in enumerate(nodes):
        more[i] = max(0, round(degrees[i] ** 0.75) - copies[node])
        copies[node] += more[i]
    return np.repeat(nodes, more)
