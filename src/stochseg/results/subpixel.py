"""Smooth outlines of a region, which pass between the same pixel centres as its staircase does."""

from typing import NamedTuple

import numpy as np

_BLUR = 2.0  # in pixels; it halves the error on discs of radius 3 to 25, and more would distort smaller ones
_MARGIN = 0.005  # keeps the outline off the pixel centres


class Mesh(NamedTuple):
    """Closed surfaces, whose triangles run anticlockwise when seen from outside."""

    vertices: np.ndarray  # (n, 3), in the order of the image's axes
    faces: np.ndarray  # (m, 3) indices of vertices


def level_function(within: np.ndarray) -> np.ndarray:
    """Positive just where `within` is, with a smooth zero level."""
    from scipy.ndimage import gaussian_filter

    blurred = gaussian_filter(within - np.float32(0.5), _BLUR, mode="nearest")
    # On a curved outline a blur lowers the level in proportion to its width. In this difference, that cancels.
    smooth = 2**0.5 * blurred - gaussian_filter(blurred, _BLUR, mode="nearest")
    # Details that the blur erases get their sign back, and with it an outline about halfway to the next pixel.
    size = np.maximum(np.abs(smooth), _MARGIN)
    return np.where(within, size, -size)


def contours(levels: np.ndarray, spacing: tuple[float, ...]) -> list[np.ndarray]:
    """The outlines of where `levels` is positive. Booleans stand for their `level_function`, as they do in `mesh`."""
    from skimage.measure import find_contours

    lines = find_contours(_closed(levels), 0, fully_connected="high", positive_orientation="high")
    return [(line - 1) * spacing for line in lines]


def mesh(levels: np.ndarray, spacing: tuple[float, ...]) -> Mesh:
    from skimage.measure import marching_cubes

    if levels.max() <= 0:
        return Mesh(np.zeros((0, 3)), np.zeros((0, 3), np.int32))
    vertices, faces, *_ = marching_cubes(_closed(levels), 0, gradient_direction="ascent")
    return Mesh((vertices.astype(float) - 1) * spacing, faces)


def _closed(levels: np.ndarray) -> np.ndarray:
    """The level function, with a rim that closes the outline along the image's border."""
    levels = level_function(levels) if levels.dtype == bool else levels
    closed = -np.abs(np.pad(levels, 1, mode="edge"))
    closed[(slice(1, -1),) * levels.ndim] = levels
    return closed
