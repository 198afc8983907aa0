"""A uniform sample of a stream, in bounded memory (Vitter's algorithm R)."""

import numpy as np

from affinet.base.arrays import Growing, Nodes
from affinet.base.jit import kernel
from affinet.base.random import below, stream


class Reservoir:
    """What it holds does not depend on how the stream is cut into batches."""

    STATE = ("_held", "_seen")

    def __init__(self, size: int, seed: int) -> None:
        self._size, self._seed = size, seed
        self._held = Growing(np.int32)
        self._seen = 0

    @property
    def held(self) -> Nodes:
        return self._held.array

    def offer(self, values: Nodes) -> None:
        self._held.grow(min(self._size, self._seen + len(values)))
        _offer(self.held, values, self._seen, self._seed)
        self._seen += len(values)


@kernel
def _offer(held: Nodes, values: Nodes, seen: int, seed: int) -> None:
    for i, value in enumerate(values):
        number = seen + i
        place = number if number < len(held) else below(stream(seed, number), number + 1)
        if place < len(held):
            held[place] = value
