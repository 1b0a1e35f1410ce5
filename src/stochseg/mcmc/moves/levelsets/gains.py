"""By how much one filtered point would lower the energy, for every place at once.

Under a pyramid, the points that would turn a given pixel fill a box around it, and those that would turn two
neighbours fill the overlap of two boxes. So each pixel near zero adds its terms at the corners of a few boxes, and
running sums fill them in. The result only steers proposals, so it need not be exact.
"""

from typing import NamedTuple

import numpy as np

from stochseg.core.jit import inlined, kernel
from stochseg.energy.flips import Index, State, Terms, data_change, likely_boundary_change
from stochseg.energy.lattice import Lattice
from stochseg.mcmc.moves.levelsets.phi import LevelSet, is_free, other_label

TICKS = 16  # in a unit of energy. Gains are whole numbers of them, so that the running sums cancel exactly
_MOST_TICKS = 100.0 * TICKS  # of one pixel, which keeps the sums within 32 bits
_PAIR_SHARE = 0.2 / 255  # of a lone pixel's cost, for each end of a pair and unit of its weight: the length it cuts


class Filter(NamedTuple):
    """height · (1 - distance / width), where the distance is the longest along any axis."""

    width: float
    height: float
    size: int  # the pixels that it covers


class Support(NamedTuple):
    """The pixels under the widest filter, from the middle outwards. Lengths are in shortest pixel sides."""

    offsets: np.ndarray
    distances: np.ndarray
    strides: tuple[int, ...]
    sides: tuple[float, ...]
    reaches: tuple[int, ...]  # along each axis, in pixels
    steps: np.ndarray  # to each neighbour along each axis, and a last row of zeros
    margin: int  # beyond either end of the lattice, within which all corners lie

    @classmethod
    def of(cls, lattice: Lattice, width: float) -> "Support":
        sides = np.array(lattice.sides) / min(lattice.sides)
        # A filter wider than the image would meet a pixel twice.
        reaches = np.minimum(width // sides, np.array(lattice.extent) // 2).astype(int)
        steps = np.indices(2 * reaches + 1).reshape(len(reaches), -1).T - reaches
        distances = abs(steps * sides).max(1)
        order = np.argsort(distances, kind="stable")
        return cls(
            steps[order] @ lattice.strides,
            distances[order],
            tuple(lattice.strides.tolist()),
            tuple(sides.tolist()),
            tuple(reaches.tolist()),
            np.pad(lattice.stencil.steps, [(0, 1), (0, 0)]),
            int((reaches + 2) @ lattice.strides),
        )


@kernel
def predict_gains(
    terms: Terms,
    state: State,
    magnitudes: np.ndarray,
    level_set: LevelSet,
    support: Support,
    shape: Filter,
    gains: np.ndarray,
) -> None:
    """Fill `gains`, (2, margin + pixels + margin): for a point that raises phi, and for one that lowers it."""
    gains.fill(0)
    raising, lowering, lengths = gains[0], gains[1], np.empty(len(support.strides), np.int64)
    for pixel in range(len(magnitudes)):
        x = Index(pixel)
        if magnitudes[x] >= shape.height or not is_free(terms, state, level_set, x):
            continue
        old, new, radius = state.labels[x], other_label(state, level_set, x), _radius(shape, magnitudes[x])
        row = raising if old == level_set.null else lowering
        gain = round(min(max(-TICKS * data_change(terms, state, x, new), -_MOST_TICKS), _MOST_TICKS))
        for j in range(len(terms.offsets)):
            y = x + terms.offsets[j]
            lone = likely_boundary_change(terms, x, 0) + likely_boundary_change(terms, y, 0)
            cut = int(TICKS * _PAIR_SHARE * terms.weights[j] * lone + 0.5)
            gain += cut * (int(state.labels[y] == new) - int(state.labels[y] == old))
            if y > x and state.labels[y] == old and magnitudes[y] < shape.height:
                corner = _overlap(support, radius, j, _radius(shape, magnitudes[y]), lengths)
                _mark_corners(row, support, pixel + corner, lengths, 2 * cut)
        corner = _overlap(support, radius, len(terms.offsets), radius, lengths)
        _mark_corners(row, support, pixel + corner, lengths, gain)
    for stride in support.strides:
        _accumulate(raising, stride)
        _accumulate(lowering, stride)


@inlined
def _radius(shape: Filter, magnitude: float) -> float:
    """Within which a point turns a pixel of this magnitude."""
    return shape.width * (1 - magnitude / shape.height)


@inlined
def _overlap(support: Support, own: float, neighbour: int, other: float, lengths: np.ndarray) -> int:
    """Of a box of radius `own` about a pixel, and one of radius `other` about its neighbour.

    Returns the offset to its first corner, and writes those along its sides to `lengths`.
    """
    corner = support.margin
    for axis in range(len(support.strides)):
        first = min(int(own / support.sides[axis]), support.reaches[axis])
        second = min(int(other / support.sides[axis]), support.reaches[axis])
        step = support.steps[Index(neighbour), axis]
        low, high = max(-first, step - second), min(first, step + second) + 1
        corner += low * support.strides[axis]
        lengths[axis] = (high - low) * support.strides[axis]
    return corner


@inlined
def _mark_corners(row: np.ndarray, support: Support, first: int, lengths: np.ndarray, gain: int) -> None:
    for corner in range(1 << len(support.strides)):
        place, signed = first, gain
        for axis in range(len(support.strides)):
            if corner >> axis & 1:
                place, signed = place + lengths[axis], -signed
        row[Index(place)] += signed


@kernel
def _accumulate(values: np.ndarray, stride: int) -> None:
    for x in range(Index(stride), Index(len(values))):
        values[x] += values[x - Index(stride)]
