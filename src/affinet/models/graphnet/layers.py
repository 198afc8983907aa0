"""One side's network (section 3.2): the attention sampler, the aggregators and Eq. 2."""

import torch
from torch import Tensor, nn
from torch.nn.functional import elu, relu

from affinet.models.graphnet.sampling import Block
from affinet.models.graphnet.settings import GraphNet

_ATTENTION = 16  # hidden units
_PERMUTATIONS = 3  # section 4.2
_NEVER = -1e4  # the score of a place that holds no neighbour


def pool_size(settings: GraphNet) -> int:
    """How many neighbours are drawn uniformly. Attention picks from those."""
    return settings.neighbours * (2 if settings.sampler == "attention" else 1)


def rows(matrix: Tensor, places: Tensor) -> Tensor:
    """As `matrix[places]`, with a quicker gradient."""
    return matrix.index_select(0, places.reshape(-1)).view(*places.shape, matrix.shape[1])


class Attention(nn.Module):
    """An MLP scores each node of a pool beside its owner, and Gumbel top-k picks."""

    def __init__(self, inputs: int, picks: int) -> None:
        super().__init__()
        self._picks = picks
        self.owner, self.other = nn.Linear(inputs, _ATTENTION), nn.Linear(inputs, _ATTENTION, bias=False)
        self.score = nn.Linear(_ATTENTION, 1, bias=False)

    def forward(self, features: Tensor, block: Block, noise: torch.Generator | None) -> tuple[Tensor, Tensor]:
        """The picks' places, and gates that are 1 for a neighbour, yet pass on the softmax's gradient."""
        hidden = self.owner(features[: len(block.pools)])[:, None] + rows(self.other(features), block.pools)
        scores = self.score(relu(hidden))[..., 0]
        if noise is not None:
            scores = scores - torch.empty_like(scores).exponential_(generator=noise).clamp(min=1e-20).log()
        scores = scores.masked_fill(~block.real, _NEVER)
        picked = scores.topk(self._picks).indices
        soft = scores.softmax(1).gather(1, picked)
        return block.pools.gather(1, picked), block.real.gather(1, picked) * (1 + (soft - soft.detach()))


class MaxPooling(nn.Module):
    """Eq. 1. The MLP runs once for each distinct node, and gives nothing below a missing neighbour's 0."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.mlp, self.outputs = nn.Linear(inputs, outputs), outputs

    def forward(self, states: Tensor, places: Tensor, gates: Tensor, _: torch.Generator | None) -> Tensor:
        found = rows(relu(self.mlp(states), inplace=True), places)
        return (found * gates[..., None]).max(1).values


class Mean(nn.Module):
    """As in a graph convolutional network."""

    def __init__(self, inputs: int, _: int) -> None:
        super().__init__()
        self.outputs = inputs

    def forward(self, states: Tensor, places: Tensor, gates: Tensor, _: torch.Generator | None) -> Tensor:
        shares = gates / gates.detach().sum(1, keepdim=True).clamp(min=1)
        return (rows(states, places) * shares[..., None]).sum(1)


class Recurrent(nn.Module):
    """An LSTM's last state, averaged over orders of the neighbours: random in training, and fixed after."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.lstm, self.outputs = nn.LSTM(inputs, outputs, batch_first=True), outputs

    def forward(self, states: Tensor, places: Tensor, gates: Tensor, noise: torch.Generator | None) -> Tensor:
        noise = noise or torch.Generator(states.device).manual_seed(0)
        orders = torch.rand(_PERMUTATIONS, places.shape[1], generator=noise, device=states.device).argsort(1)
        sequences = rows(states, places[:, orders].flatten(0, 1)) * gates[:, orders].flatten(0, 1)[..., None]
        _, (last, _) = self.lstm(sequences)
        return last.view(len(places), _PERMUTATIONS, self.outputs).mean(1)


_AGGREGATORS: dict[str, type[MaxPooling | Mean | Recurrent]] = {
    "max": MaxPooling,
    "mean": Mean,
    "lstm": Recurrent,
}


class Layer(nn.Module):
    """Eq. 2. It starts by passing a node's own features on."""

    def __init__(self, inputs: int, settings: GraphNet) -> None:
        super().__init__()
        self.aggregate = _AGGREGATORS[settings.aggregator](inputs, settings.dimensions)
        self.own = nn.Linear(inputs, settings.dimensions, bias=False)
        self.others = nn.Linear(self.aggregate.outputs, settings.dimensions, bias=False)
        nn.init.eye_(self.own.weight)
        nn.init.normal_(self.others.weight, std=0.01)

    def forward(self, states: Tensor, places: Tensor, gates: Tensor, noise: torch.Generator | None) -> Tensor:
        return self.own(states[: len(places)]) + self.others(self.aggregate(states, places, gates, noise))


class Tower(nn.Module):
    """With no layers, a node's representation is its features."""

    def __init__(self, inputs: int, settings: GraphNet) -> None:
        super().__init__()
        widths = [inputs, *[settings.dimensions] * settings.layers]
        self.layers, self.outputs = nn.ModuleList(Layer(width, settings) for width in widths[:-1]), widths[-1]
        attends = settings.sampler == "attention" and settings.layers
        self.attention = Attention(inputs, settings.neighbours) if attends else None

    def forward(self, features: Tensor, block: Block, noise: torch.Generator | None) -> Tensor:
        """The roots' representations. Each layer computes only the nodes that the next one needs."""
        states, places, gates = features, block.pools, block.real.float()
        if self.attention:
            places, gates = self.attention(features, block, noise)
        for layer, size in zip(self.layers, reversed(block.levels[:-1]), strict=True):
            states = layer(states if states is features else elu(states), places[:size], gates[:size], noise)
        return states
