"""Shapes with known distances, and sub-pixel measurements of them."""

import numpy as np
from skimage import measure


def ball(radius, shape=(64, 64), spacing=1.0):
    """The signed distance to a disc or ball whose centre is off the grid's points."""
    offsets = (np.moveaxis(np.indices(shape), 0, -1) - (np.array(shape) / 2 - 0.7)) * spacing
    return radius - np.linalg.norm(offsets, axis=-1)


def area(phi):
    (contour,) = measure.find_contours(phi, 0)
    y, x = contour.T
    return abs(y[:-1] @ x[1:] - y[1:] @ x[:-1]) / 2


def radius(phi, spacing=1.0):
    """The radius of the disc or ball with the same area or volume."""
    pixel = np.broadcast_to(spacing, phi.ndim).prod()
    if phi.ndim == 2:
        return np.sqrt(area(phi) * pixel / np.pi)
    vertices, faces, *_ = measure.marching_cubes(phi, 0)
    return np.cbrt(abs(np.linalg.det(vertices[faces].astype(float)).sum()) * pixel / (8 * np.pi))


def crossings(phi):
    """Where phi crosses 0 along each edge between the two sides, as a share of the edge."""
    found = []
    for axis in range(phi.ndim):
        along = np.moveaxis(phi, axis, 0)
        cut = (along[:-1] > 0) != (along[1:] > 0)
        found.append(along[:-1][cut] / (along[:-1][cut] - along[1:][cut]))
    return np.concatenate(found)


def brownian_path(seed, duration, steps):
    return np.r_[0, np.random.default_rng(seed).normal(0, np.sqrt(duration / steps), steps).cumsum()]
