"""The size of a region's boundary, without the staircase of the pixels or the roughness of a draw.

A boundary's size is the flux of its own unit normal through it. The normal is taken from the probability map, which is
smooth, so what a rough draw gains on one flank of a bump it loses on the other. By the divergence theorem that flux is
a sum over the region's pixels, of weights that are the same for every draw.
"""

import math

import numpy as np

from stochseg.core.jit import kernel
from stochseg.energy.flips import Index
from stochseg.energy.lattice import Lattice
from stochseg.measure.blocks import Blocks, Position, shape_of, within

# The blurs, in pixels, before normals are taken. The first leaves about 1% of a disc's or a ball's staircase.
# What the second changes shows how much the answer depends on the scale.
BLURS = FINE, COARSE = 1.0, 1.5
_TRUNCATE = 3  # widths at which a blur is cut off
_FLAT = 0.02  # a slope of the probability, per pixel, below which normals fade; wandering specks stay far under it


def flux_weights(blocks: Blocks, position: Position, label: int, blur: float) -> np.ndarray:
    """A block's flat (size, 1) weights. Faces on the image's border or the mask's are no boundary."""
    from scipy.ndimage import gaussian_filter

    sides = np.array(Lattice(blocks.grid.shape, blocks.spacing).sides)
    # Thick slices leave wide terraces, which take a wider blur to level.
    widths = blur * np.sqrt(sides.max() / sides)
    outer = blocks.grid.box(position, math.ceil(_TRUNCATE * widths.max()) + 2)
    lattice = Lattice(shape_of(outer), blocks.spacing)

    def blurred(flat: np.ndarray) -> np.ndarray:
        box = flat[: math.prod(lattice.padded)].reshape(lattice.padded)
        return gaussian_filter(box, widths, output=np.float32, mode="constant", truncate=_TRUNCATE).ravel()

    smooth, inside = blurred(lattice.pad(blocks.probability(label, outer))), lattice.pad(blocks.inside(outer))
    smooth /= blurred(inside.view(np.uint8)).clip(1e-6)
    weights, areas = np.zeros(lattice.size, np.float32), math.prod(lattice.spacing) / sides
    _add_fluxes(smooth, inside, lattice.strides, sides, areas, _FLAT / sides.max(), weights)
    del smooth
    return blocks.lattice(position).pad(lattice.crop(weights)[within(blocks.grid.box(position), outer)])[:, None]


@kernel
def _add_fluxes(
    smooth: np.ndarray,
    inside: np.ndarray,
    strides: np.ndarray,
    sides: np.ndarray,
    areas: np.ndarray,
    flat: float,
    weights: np.ndarray,
) -> None:
    for axis in range(len(strides)):
        for x in range(len(smooth) - strides[axis]):
            y = x + strides[axis]
            if not (inside[Index(x)] and inside[Index(y)]) or smooth[Index(x)] == smooth[Index(y)]:
                continue
            # Central differences at both pixels. The step between the two alone would turn the normal to the face.
            behind, beyond = smooth[Index(x - strides[axis])], smooth[Index(y + strides[axis])]
            across = (behind + smooth[Index(x)] - smooth[Index(y)] - beyond) / (4 * sides[axis])
            square = across**2
            for other in range(len(strides)):
                if other != axis:
                    step = strides[other]
                    ahead = smooth[Index(x + step)] + smooth[Index(y + step)]
                    square += ((ahead - smooth[Index(x - step)] - smooth[Index(y - step)]) / (4 * sides[other])) ** 2
            flux = areas[axis] * across / max(math.sqrt(square), flat)
            weights[Index(x)] += flux
            weights[Index(y)] -= flux
