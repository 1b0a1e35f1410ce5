"""Random numbers inside kernels: one 64-bit word of state, a few instructions a draw."""

import numpy as np

from stochseg.core.jit import inlined, int64

Stream = np.uint64


@inlined
def open_stream(key: Stream, number: int) -> Stream:
    """The `number`th stream under `key`, scrambled by the SplitMix64 finaliser."""
    word = key + np.uint64(number) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inlined
def advance(stream: Stream) -> Stream:
    """One step of Knuth's 64-bit congruential generator, of which only the upper half is fit for use."""
    return stream * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)


@inlined
def uniform(stream: Stream) -> float:
    """The stream's present value, inside (0, 1)."""
    return (int64(stream >> np.uint64(32)) + 0.5) * 2.0**-32


@inlined
def below(stream: Stream, count: int) -> int:
    """The stream's present value, as an integer from 0 to `count - 1`."""
    return int64(((stream >> np.uint64(32)) * np.uint64(count)) >> np.uint64(32))


def new_key(rng: np.random.Generator) -> Stream:
    return Stream(rng.bit_generator.random_raw())
