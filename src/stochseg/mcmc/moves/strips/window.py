"""Where the outline crosses one window. The pixels are read as bits, which leaves no branch to mispredict."""

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from stochseg.core.jit import inlined, int64
from stochseg.energy.flips import Index, State, Terms
from stochseg.mcmc.moves.strips.layout import FIRST, PIXEL, STOP, WINDOW


@inlined
def outline_near(terms: Terms, state: State, column: np.ndarray, across: int, low: int, high: int, height: int) -> int:
    """The outline that can be brought to `height` without touching another. If there is none, `height` itself."""
    # A bit for each pixel, and one for the pixel before them. Beyond the border, a label is taken to go on.
    first, stop, labels = column[FIRST], column[STOP], _window(state.labels, column[PIXEL], across)
    inside = (2 << stop) - (2 << first)
    is_free = _bits_of(_window(terms.seeds, column[PIXEL], across), 0) if len(terms.seeds) else -1
    is_low = _bits_of(labels, low) & inside | int64(first > 0) << first
    is_high = _bits_of(labels, high) & inside | int64(stop < WINDOW) << (stop + 1)
    can_rise, can_fall = is_low & (is_low << 1) & is_free, is_high & (is_high >> 1) & is_free
    above = height + int64(trailing_zeros(~can_rise >> (height + 1)))
    below = 63 - int64(leading_zeros(~can_fall & ((2 << height) - 1)))
    found = above + below - height  # no pixel has both labels, so one of the two is `height`
    return found if is_low >> found & is_high >> (found + 1) & 1 else height


@inlined
def _window(values: np.ndarray, pixel: int, across: int) -> tuple[Index, Index]:
    """A window's bytes in two words, after one that is 0."""
    lower = upper = Index(0)
    for i in range(WINDOW):
        byte = Index(values[min(Index(pixel + i * across), Index(len(values) - 1))]) << Index(8 * ((i + 1) % 8))
        lower, upper = (lower | byte, upper) if i < 7 else (lower, upper | byte)
    return lower, upper


@inlined
def _bits_of(words: tuple[Index, Index], value: int) -> int:
    """A bit for each byte that has this value."""
    bits, sevens = Index(0), Index(0x7F7F7F7F7F7F7F7F)
    for i in range(2):
        differences = words[i] ^ Index(value) * Index(0x0101010101010101)
        zeros = ~((differences & sevens) + sevens | differences | sevens)
        bits |= zeros * Index(0x0002040810204081) >> Index(56) << Index(8 * i)
    return int64(bits)
