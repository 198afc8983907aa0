"""The ranker's arithmetic: a linear score plus a small network, trained by a softmax over each list."""

from typing import NamedTuple

import numpy as np

from affinet.base.arrays import Array, Vectors
from affinet.base.jit import kernel
from affinet.models.auto.layout import FEATURES

WIDE, NARROW = 64, 32  # the hidden layers
ROWS = 32  # BLAS multiplies blocks of this many on one thread
UNIT = 256  # stored features are whole numbers of 1 / UNIT
BATCH = 16
_ENDS = np.cumsum([FEATURES * WIDE, WIDE * NARROW, NARROW, WIDE, NARROW, FEATURES])
SIZE = int(_ENDS[-1])
_DECAYED = int(_ENDS[2])


class Layers(NamedTuple):
    """Views of one flat array."""

    first: Vectors
    second: Vectors
    last: Vectors
    first_bias: Vectors
    second_bias: Vectors
    linear: Vectors


class Examples(NamedTuple):
    """Each is a few chosen candidates, then a sample of the others."""

    features: Array  # example, row, feature
    offsets: Array  # example, row: the log of how many candidates a row stands for; -inf for none
    chosen: Array  # by example: how many rows


@kernel
def layers_of(flat: Vectors) -> Layers:
    first, second = flat[: _ENDS[0]].reshape(FEATURES, WIDE), flat[_ENDS[0] : _ENDS[1]].reshape(WIDE, NARROW)
    return Layers(
        first,
        second,
        flat[_ENDS[1] : _ENDS[2]],
        flat[_ENDS[2] : _ENDS[3]],
        flat[_ENDS[3] : _ENDS[4]],
        flat[_ENDS[4] :],
    )


@kernel
def _activate(values: Vectors, bias: Vectors) -> None:
    for row in range(len(values)):
        for i in range(len(bias)):
            values[row, i] = max(np.float32(0), values[row, i] + bias[i])


@kernel
def _forward(net: Layers, inputs: Vectors) -> tuple[Vectors, Vectors, Vectors]:
    hidden = inputs @ net.first
    _activate(hidden, net.first_bias)
    deeper = hidden @ net.second
    _activate(deeper, net.second_bias)
    return hidden, deeper, deeper @ net.last + inputs @ net.linear


@kernel
def score(weights: Vectors, scaling: Vectors, features: Vectors) -> Array:
    """`scaling` holds each feature's centre, and the factor that standardises it."""
    net, scores = layers_of(weights), np.empty(len(features))
    block = np.zeros((ROWS, FEATURES), np.float32)
    for first in range(0, len(features), ROWS):
        size = min(ROWS, len(features) - first)
        for row in range(size):
            for i in range(FEATURES):
                block[row, i] = (features[first + row, i] - scaling[0, i]) * scaling[1, i]
        found = _forward(net, block)[2]
        for row in range(size):
            scores[first + row] = found[row]
    return scores


@kernel
def add_gradient(
    weights: Vectors, scaling: Vectors, examples: Examples, number: int, gradient: Vectors
) -> float:
    """Each chosen row competes with the others, and not with its fellows. Return the loss."""
    net, slope, chosen = layers_of(weights), layers_of(gradient), examples.chosen[number]
    inputs = np.empty((ROWS, FEATURES), np.float32)
    for row in range(ROWS):
        for i in range(FEATURES):
            inputs[row, i] = (
                np.float32(examples.features[number, row, i]) * np.float32(1 / UNIT) - scaling[0, i]
            ) * scaling[1, i]
    hidden, deeper, scores = _forward(net, inputs)
    odds, errors = np.empty(ROWS), np.zeros(ROWS, np.float32)
    highest, rest, pressure, loss = scores.max(), 0.0, 0.0, 0.0
    for row in range(ROWS):
        odds[row] = np.exp(max(-60.0, np.float64(scores[row] - highest)) + examples.offsets[number, row])
        rest += odds[row] * (row >= chosen)
    for row in range(chosen):
        errors[row] = -rest / (odds[row] + rest)
        pressure += 1 / (odds[row] + rest)
        loss += np.log(1 + rest / odds[row])
    for row in range(chosen, ROWS):
        errors[row] = odds[row] * pressure
    _backward(net, inputs, hidden, deeper, errors, slope)
    return loss


@kernel
def _backward(
    net: Layers, inputs: Vectors, hidden: Vectors, deeper: Vectors, errors: Vectors, slope: Layers
) -> None:
    _accumulate(slope.linear, errors @ inputs)
    _accumulate(slope.last, errors @ deeper)
    for row in range(ROWS):
        for i in range(NARROW):
            deeper[row, i] = errors[row] * net.last[i] if deeper[row, i] > 0 else np.float32(0)
        _accumulate(slope.second_bias, deeper[row])
    _accumulate(slope.second.ravel(), (hidden.T @ deeper).ravel())
    blame = deeper @ net.second.T
    for row in range(ROWS):
        for i in range(WIDE):
            blame[row, i] = blame[row, i] if hidden[row, i] > 0 else np.float32(0)
        _accumulate(slope.first_bias, blame[row])
    _accumulate(slope.first.ravel(), (inputs.T @ blame).ravel())


@kernel
def _accumulate(total: Vectors, part: Vectors) -> None:
    for i in range(len(total)):
        total[i] += part[i]


@kernel
def descend(
    state: Vectors, scaling: Vectors, examples: Examples, order: Array, rates: Array, decay: float, steps: int
) -> None:
    """AdamW, a step for each rate. `state` holds the weights and their two moments, after `steps` steps."""
    weights, mean, square = state[0], state[1], state[2]
    for step, rate in enumerate(rates):
        gradient = np.zeros(SIZE, np.float32)
        for number in order[step * BATCH : (step + 1) * BATCH]:
            add_gradient(weights, scaling, examples, number, gradient)
        done = steps + step + 1
        size, shrink = (
            np.float32(rate * np.sqrt(1 - 0.999**done) / (1 - 0.9**done)),
            np.float32(1 - rate * decay),
        )
        for i in range(SIZE):
            # The constant keeps the moments of an unused weight out of the slow subnormal range.
            slope = gradient[i] + np.float32(1e-15)
            mean[i] += np.float32(0.1) * (slope - mean[i])
            square[i] += np.float32(0.001) * (slope * slope - square[i])
            weights[i] = weights[i] * (shrink if i < _DECAYED else np.float32(1)) - size * mean[i] / (
                np.sqrt(square[i]) + np.float32(1e-3)
            )
