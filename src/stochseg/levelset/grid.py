"""A flat view of an image, so that one stencil serves every number of dimensions."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stochseg.core.jit import inlined

Values = NDArray[np.float64]
Indices = NDArray[np.intp]

# Python sees Ctrl-C only between kernel calls. This many pixels take the slowest kernel about 0.2 s.
PIXELS_PER_CALL = 1 << 19

_STENCIL_REACH = 2


class Grid(NamedTuple):
    """The geometry of a C-ordered image. Beyond the border, the nearest pixel repeats."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    spacing: tuple[float, ...]
    # Per pixel, two bits for each axis and direction: the steps that a stencil can take before the border.
    # Unlike ghost cells this needs no upkeep, and flat indices stay those of the caller's image.
    room: NDArray[np.uint16]


def make_grid(shape: Sequence[int], spacing: Sequence[float] | None = None) -> Grid:
    """The grid of an image of up to four dimensions. The default spacing is 1."""
    shape = tuple(int(length) for length in shape)
    room = np.zeros(shape, np.uint16)
    for axis, behind in enumerate(np.indices(shape, sparse=True)):
        ahead = shape[axis] - 1 - behind
        bits = np.minimum(behind, _STENCIL_REACH) | np.minimum(ahead, _STENCIL_REACH) << 2
        room |= (bits << 4 * axis).astype(np.uint16)
    sides = (1.0,) * len(shape) if spacing is None else tuple(float(side) for side in spacing)
    return Grid(shape, c_strides(shape), sides, room.ravel())


def c_strides(shape: Sequence[int]) -> tuple[int, ...]:
    """How far a step along each axis goes in the flattened array."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@inlined
def offset(grid: Grid, pixel: int, axis: int, steps: int) -> int:
    """What to add to `pixel` to go up to two `steps` either way along `axis`, stopping at the border."""
    bits = int(grid.room[np.uintp(pixel)]) >> 4 * axis
    if steps < 0:
        return -min(-steps, bits & 3) * grid.strides[axis]
    return min(steps, bits >> 2 & 3) * grid.strides[axis]


@inlined
def at(phi: Values, pixel: int) -> float:
    """`phi[pixel]`, without Numba's test for a negative index."""
    return phi[np.uintp(pixel)]


def neighbours(grid: Grid, pixels: Indices) -> Indices:
    """The face neighbours of `pixels`, a row for each direction. At the border a pixel is its own neighbour."""
    room = grid.room[pixels]
    return np.array(
        [
            pixels + direction * stride * (room >> 4 * axis + shift & 3 > 0)
            for axis, stride in enumerate(grid.strides)
            for direction, shift in ((-1, 0), (1, 2))
        ]
    )


def coordinates(grid: Grid, pixels: Indices) -> Values:
    """The positions of `pixels` in physical units, a row for each."""
    return np.column_stack(np.unravel_index(pixels, grid.shape)) * np.array(grid.spacing)


def chunks(count: int) -> list[slice]:
    """Slices of `count` pixels, each short enough for one kernel call."""
    return [slice(start, start + PIXELS_PER_CALL) for start in range(0, count, PIXELS_PER_CALL)]
