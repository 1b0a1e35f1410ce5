"""Distances at the pixels that touch the front, which pin the front in place while the rest is redistanced."""

import math

import numpy as np
from numpy.typing import NDArray

from stochseg.core.jit import kernel
from stochseg.levelset.grid import Grid, Indices, Values, at, chunks, offset

# The doubt in a slope, per unit of second difference. Where the two one-sided differences are opposite, as on a
# ridge, 1/2 just reaches from the central slope, 0, to the true one.
_DOUBT = 0.5


def find_rim(inside: NDArray[np.bool_]) -> Indices:
    """The flat indices of the pixels, on both sides, that share a face with the other side."""
    found = np.zeros(inside.shape, bool)
    for axis in range(inside.ndim):
        along, marks = np.moveaxis(inside, axis, 0), np.moveaxis(found, axis, 0)
        differs = along[1:] != along[:-1]
        marks[1:] |= differs
        marks[:-1] |= differs
    return np.flatnonzero(found)


def rim_distances(grid: Grid, phi: Values, candidates: Indices) -> tuple[Indices, Values]:
    """Those `candidates` that share a face with the other side, and their signed distances to the front.

    The distance is phi over its slope: a positive factor, which changes no sign and keeps the zero level.
    """
    slopes = np.empty(candidates.size)
    for part in chunks(candidates.size):
        _rim_slopes(grid, phi, candidates[part], slopes[part])
    touching = slopes > 0
    pixels = candidates[touching]
    return pixels, phi[pixels] / slopes[touching]


@kernel
def _rim_slopes(grid: Grid, phi: Values, pixels: Indices, out: Values) -> None:
    """Write the slope of phi at each pixel on the rim, and 0 at the others.

    Differences cannot measure a slope at a kink, so it is taken as near to 1 as its doubt allows.
    Thin tips and small holes therefore keep their values, however often they are redistanced.
    """
    for place in range(pixels.size):
        pixel = pixels[place]
        centre = at(phi, pixel)
        central_squares = crossing = kink = 0.0
        for axis in range(len(grid.strides)):
            side = grid.spacing[axis]
            behind = (centre - at(phi, pixel + offset(grid, pixel, axis, -1))) / side
            ahead = (at(phi, pixel + offset(grid, pixel, axis, 1)) - centre) / side
            central_squares += 0.25 * (behind + ahead) ** 2
            kink = max(kink, abs(ahead - behind))
            for direction in (-1, 1):
                facing = at(phi, pixel + offset(grid, pixel, axis, direction))
                if (facing > 0.0) != (centre > 0.0):
                    beyond = at(phi, pixel + offset(grid, pixel, axis, 2 * direction))
                    crossing = max(crossing, abs(facing - centre) / side)
                    # A kink in the pixel across the front spoils this one's differences too.
                    kink = max(kink, abs(beyond - 2.0 * facing + centre) / side)
        if crossing == 0.0:
            out[place] = 0.0
            continue
        slope = max(math.sqrt(central_squares), crossing)
        # The floor of half the slope keeps every distance on the rim within two pixels.
        lowest = slope / min(1.0 + _DOUBT * kink / slope, 2.0)
        out[place] = min(max(1.0, lowest), slope + _DOUBT * kink)
