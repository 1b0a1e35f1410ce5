"""The curvature term |grad phi| div(grad phi / |grad phi|), by central differences."""

from stochseg.core.jit import inlined
from stochseg.levelset.grid import Grid, Values, at, offset


@inlined
def curvature_term(grid: Grid, phi: Values, pixel: int) -> float:
    """The Laplacian of phi less its second derivative along the normal: -1/r on the rim of a disc."""
    centre = at(phi, pixel)
    laplacian = along_normal = squared_slope = 0.0
    for axis in range(len(grid.strides)):
        side = grid.spacing[axis]
        back, forth = offset(grid, pixel, axis, -1), offset(grid, pixel, axis, 1)
        behind, ahead = (centre - at(phi, pixel + back)) / side, (at(phi, pixel + forth) - centre) / side
        second = (ahead - behind) / side
        # The central slope vanishes on a ridge. This mean does not, so a thin line stays and a lone pixel goes.
        square = 0.5 * (behind * behind + ahead * ahead)
        laplacian += second
        along_normal += square * second
        squared_slope += square
        for other in range(axis):
            left, right = offset(grid, pixel, other, -1), offset(grid, pixel, other, 1)
            across = 2.0 * grid.spacing[other]
            other_slope = (at(phi, pixel + right) - at(phi, pixel + left)) / across
            rise_ahead = at(phi, pixel + forth + right) - at(phi, pixel + forth + left)
            rise_behind = at(phi, pixel + back + right) - at(phi, pixel + back + left)
            mixed = (rise_ahead - rise_behind) / (2.0 * side * across)
            along_normal += (behind + ahead) * other_slope * mixed
    return laplacian - along_normal / squared_slope if squared_slope > 0.0 else 0.0
