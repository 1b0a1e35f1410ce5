"""The narrow band: how wide it is, and when it has gone stale."""

from typing import NamedTuple

import numpy as np

from stochseg.core.jit import kernel
from stochseg.levelset.grid import Grid, Indices, Values
from stochseg.levelset.marching import Flags, march
from stochseg.levelset.rim import find_rim, rim_distances

# All in units of the longest pixel side, and chosen on discs under a constant speed, curvature and noise.
# A shaken disc is then within 0.005; with a half-width of 4, 0.04, and with twice the travel, 0.015.
HALF_WIDTH = 5.0
_MAX_SHIFT = 1.5
_MAX_TRAVEL = 8.0


class Band(NamedTuple):
    """The pixels that move. Its arrays are never written to, so a reference is a snapshot."""

    pixels: Indices
    distances: Values  # phi at those pixels when the band was built
    shift: float = 0.0  # the most that phi near the front differs from `distances`
    travel: float = 0.0  # the changes of phi near the front, added up without their signs, and diffusion


def half_width(grid: Grid) -> float:
    """The distance at which phi is clipped, in physical units."""
    return HALF_WIDTH * max(grid.spacing)


def build(grid: Grid, phi: Values, known: Flags) -> Band:
    """Turn any `phi` into a clipped distance with the same front, and return its band."""
    inside = phi > 0
    rim, distances = rim_distances(grid, phi, find_rim(inside.reshape(grid.shape)))
    phi[:] = clipped(grid, inside)
    return _grow(grid, phi, known, rim, distances)


def rebuild(grid: Grid, phi: Values, known: Flags, pixels: Indices) -> Band:
    """Like `build`, for a `phi` that is already clipped everywhere but at `pixels`, which include the rim."""
    rim, distances = rim_distances(grid, phi, pixels)
    phi[pixels] = clipped(grid, phi[pixels] > 0)
    return _grow(grid, phi, known, rim, distances)


def _grow(grid: Grid, phi: Values, known: Flags, rim: Indices, distances: Values) -> Band:
    phi[rim] = distances
    pixels = march(grid, phi, known, rim, half_width(grid))
    return Band(pixels, phi[pixels])


def clipped(grid: Grid, inside: Flags) -> Values:
    """The values of phi beyond the band."""
    return np.where(inside, half_width(grid), -half_width(grid))


def aged(grid: Grid, band: Band, before: Values, after: Values, bend: float) -> Band:
    """The band once a step has taken its values from `before` to `after`, with curvature weight times dt `bend`."""
    side = max(grid.spacing)
    shift, change = _changes_near_front(band.distances, before, after, side)
    # The curvature stencil carries the band's edge inwards by diffusion, however slowly the front moves.
    return Band(band.pixels, band.distances, shift, band.travel + change + bend / side)


def is_stale(grid: Grid, band: Band) -> bool:
    """Whether the front is about to feel the band's edge: by coming near it, or by shaking until the edge smears."""
    side = max(grid.spacing)
    return band.shift > _MAX_SHIFT * side or band.travel > _MAX_TRAVEL * side


@kernel
def _changes_near_front(distances: Values, before: Values, after: Values, near: float) -> tuple[float, float]:
    shift = change = 0.0
    for place in range(after.size):
        # A steep front can cross a pixel without phi there ever being small.
        crossed = (distances[place] > 0.0) != (after[place] > 0.0)
        counts = crossed | (min(abs(distances[place]), abs(after[place])) < near)
        shift = max(shift, counts * abs(after[place] - distances[place]))
        change = max(change, counts * abs(after[place] - before[place]))
    return shift, change
