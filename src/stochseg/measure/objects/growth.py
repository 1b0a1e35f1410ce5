"""Objects that grow around markers, until they meet at the edges in the image."""

import numpy as np

from stochseg.core.jit import kernel
from stochseg.energy.flips import Index
from stochseg.measure.objects.basins import FRINGE, holes_of
from stochseg.measure.objects.graph import Graph, ball_radius
from stochseg.measure.objects.view import Landscape, RegionBlock

_BLUR = 1.0  # pixels, before the slope is taken
_QUIET = 1.0  # slopes up to so many times that of the noise cost nothing
_LEAST_SLOPE = 0.01  # of the contrast, for each pixel: what counts as noise in an image without any
_EDGE_COST = 5.0  # pixels of distance for each unit of noise by which the slope is steeper than that
# The standard deviation of a border's place: in pixels at a plain edge, and as a share of the radius without one.
_AT_EDGE, _WITHOUT_EDGE = 0.15, 0.1


def grown(view: RegionBlock, markers: np.ndarray) -> tuple[np.ndarray, Landscape]:
    """Each flat pixel's nearest marker, by ways inside the region on which edges count as distance.

    A hole that holds a marker, as a dark nucleus in its cell, is taken into the region. The landscape's brightness is
    the strength of the edges.
    """
    from scipy.ndimage import gaussian_gradient_magnitude

    lattice, probability, edges = view.lattice, view.probability.copy(), view.brightness(fades=False)
    pixels, holes = holes_of(view, probability > 0.5)
    held = pixels[np.isin(holes, holes[markers[pixels] > 0])]
    probability[held] = 1
    slopes = gaussian_gradient_magnitude(lattice.boxed(edges), _BLUR / view.sides)
    assert view.contrast is not None
    # Of white noise, that filter leaves this share.
    noise = view.contrast.noise_level * (2 * np.sqrt(np.pi)) ** (-len(view.sides) / 2) * view.sides.prod() ** 0.5
    lattice.boxed(edges)[...] = (slopes / max(noise, _LEAST_SLOPE) - _QUIET).clip(0)
    numbers = markers * (probability > 0.5)
    distances = np.where(numbers > 0, np.float32(0), np.float32(np.inf))
    lengths = np.linalg.norm(lattice.stencil.steps * view.sides, axis=1)
    # The fringe comes second, so that it leads no object into a piece of the region that has no marker.
    for members in ((probability > 0.5) & (numbers == 0), (probability >= FRINGE) & (probability <= 0.5)):
        _spread(np.flatnonzero(members), 1 + _EDGE_COST * edges, lattice.offsets, lengths, distances, numbers)
    return numbers, Landscape(probability, np.broadcast_to(np.float32(0), lattice.size), edges, probability, held)


def border_doubts(graph: Graph, sides: np.ndarray) -> np.ndarray:
    """The standard deviation, in pixels, of where each border lies."""
    parts, contacts = graph
    radius = ball_radius(np.sqrt(parts.size[contacts.first] * parts.size[contacts.second]) * sides.prod(), len(sides))
    return np.hypot(_AT_EDGE, _WITHOUT_EDGE * radius / (1 + contacts.brightness / contacts.size) ** 2)


@kernel
def _spread(
    pixels: np.ndarray,
    costs: np.ndarray,
    offsets: np.ndarray,
    lengths: np.ndarray,
    distances: np.ndarray,
    numbers: np.ndarray,
) -> None:
    """A geodesic distance transform, by sweeps forth and back until no way gets shorter."""
    first, stride, has_changed = 0, 1, True
    while has_changed:
        has_changed = False
        for place in range(len(pixels)):
            x = pixels[Index(first + stride * place)]
            for step in range(len(offsets)):
                y = Index(x + offsets[step])
                distance = np.float32(distances[y] + lengths[step] * (costs[Index(x)] + costs[y]) / 2)
                if numbers[y] and distance < distances[Index(x)]:
                    distances[Index(x)], numbers[Index(x)], has_changed = distance, numbers[y], True
        first, stride = len(pixels) - 1 - first, -stride
