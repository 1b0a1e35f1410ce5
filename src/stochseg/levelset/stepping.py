"""Time steps of phi_t = (speed + weight * curvature) |grad phi|.

A step takes `push`, the distance that each pixel's level set moves, and `bend`, the curvature weight times the
step's duration. Noise is part of `push`, held fixed through the step. Heun's method then converges to the
Stratonovich solution with no drift term (Wong and Zakai), and Euler's to the Itô solution.
"""

import math

import numpy as np

from stochseg.core.jit import kernel
from stochseg.levelset.curvature import curvature_term
from stochseg.levelset.grid import Grid, Indices, Values, chunks
from stochseg.levelset.weno import upwind_slope

# Heun's method with the linear third-order stencil is stable up to a Courant number of 0.87.
_COURANT = 0.7


def stable_steps(grid: Grid, push: Values, bend: Values) -> int:
    """Into how many equal steps a move must be split to be stable."""
    inverse_squares = sum(side**-2 for side in grid.spacing)
    transport = float(np.abs(push).max()) * math.sqrt(inverse_squares) / _COURANT
    diffusion = 2 * float(bend.max()) * inverse_squares
    return math.ceil(transport + diffusion)


def euler_step(grid: Grid, phi: Values, band: Indices, push: Values, bend: Values) -> Values:
    """The band's values after one first-order step."""
    moved = np.empty(band.size)
    for part in chunks(band.size):
        _euler(grid, phi, band[part], push[part], bend[part], moved[part])
    return moved


def heun_step(grid: Grid, phi: Values, band: Indices, push: Values, bend: Values) -> Values:
    """The band's values after one second-order step. It leaves its first stage in `phi`."""
    start = phi[band]
    phi[band] = euler_step(grid, phi, band, push, bend)
    return 0.5 * (start + euler_step(grid, phi, band, push, bend))


@kernel
def _euler(grid: Grid, phi: Values, band: Indices, push: Values, bend: Values, out: Values) -> None:
    for place in range(band.size):
        pixel = band[place]
        value = phi[pixel]
        if push[place] != 0.0:
            value += push[place] * upwind_slope(grid, phi, pixel, math.copysign(1.0, push[place]))
        if bend[place] != 0.0:
            value += bend[place] * curvature_term(grid, phi, pixel)
        out[place] = value
