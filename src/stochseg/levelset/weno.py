"""The upwind slope |grad phi|: WENO3 derivatives (Jiang and Peng, 2000) in Godunov's Hamiltonian."""

import math

from stochseg.core.jit import inlined
from stochseg.levelset.grid import Grid, Values, at, offset

# Squared second differences below this share of the squared first ones count as smooth, and get the third-order
# weights. Being relative, it leaves the scheme blind to the scale of phi. After 2000 Brownian steps a disc of
# radius 8 is off by 0.15 pixels with the textbook's 1e-6, by 0.03 with 0.01, and by under 0.01 with 0.1.
_SMOOTH = 0.1
_TINY = 1e-300


@inlined
def upwind_slope(grid: Grid, phi: Values, pixel: int, direction: float) -> float:
    """|grad phi| as a front sees it that grows (`direction` 1) or shrinks (-1)."""
    centre = at(phi, pixel)
    squares = 0.0
    for axis in range(len(grid.strides)):
        before = at(phi, pixel + offset(grid, pixel, axis, -1))
        after = at(phi, pixel + offset(grid, pixel, axis, 1))
        far_behind = before - at(phi, pixel + offset(grid, pixel, axis, -2))
        far_ahead = at(phi, pixel + offset(grid, pixel, axis, 2)) - after
        behind, ahead = centre - before, after - centre
        backward, forward = _weno3(far_behind, behind, ahead), _weno3(far_ahead, ahead, behind)
        squares += (max(direction * forward, -direction * backward, 0.0) / grid.spacing[axis]) ** 2
    return math.sqrt(squares)


@inlined
def _weno3(far: float, near: float, opposite: float) -> float:
    """A one-sided derivative from three successive differences, the first two on the upwind side."""
    upwind_bend, central_bend = near - far, opposite - near
    floor = _SMOOTH * (near * near + opposite * opposite) + _TINY
    upwind_roughness, central_roughness = floor + upwind_bend**2, floor + central_bend**2
    ratio = upwind_roughness / central_roughness
    upwind_weight = 1.0 / (1.0 + 2.0 * ratio * ratio)
    return near + 0.5 * (central_bend + upwind_weight * (upwind_bend - central_bend))
