"""Random numbers inside kernels (SplitMix64). The work is seeded, never the thread."""

import numpy as np

from affinet.base.jit import inline, wide

_STEP = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


@inline
def mix(bits: np.uint64) -> np.uint64:
    """Scramble 64 bits, one to one."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def stream(seed: int, number: int) -> np.uint64:
    """The starting state for piece `number` of the work."""
    return mix(mix(np.uint64(seed) + _STEP) + np.uint64(number))


@inline
def draw(state: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The next state, and 64 random bits."""
    state += _STEP
    return state, mix(state)


@inline
def below(bits: np.uint64, limit: int) -> int:
    """An integer in [0, limit), from the high half of `bits`. `limit` is under 2**32."""
    return wide(((bits >> _HALF) * np.uint64(limit)) >> _HALF)


@inline
def fraction(bits: np.uint64) -> np.float32:
    """A float in [0, 1), from the low half of `bits`, so independent of `below`."""
    return np.float32(np.int32(bits & np.uint64(0xFFFFFF))) * np.float32(2.0**-24)
