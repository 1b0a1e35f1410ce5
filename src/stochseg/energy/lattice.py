"""Pixels as one flat, padded row, so that a kernel serves 2D and 3D alike."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from stochseg.energy.crofton import stencil


class Lattice:
    """The geometry of an image: where each pixel and its neighbours lie in a flat array.

    A rim of one pixel surrounds the image, so no kernel tests for the border. A volume of one slice counts as 2D.
    """

    def __init__(self, shape: Sequence[int], spacing: Sequence[float], *, keep_axes: bool = False) -> None:
        self.shape = tuple(shape)
        self.spacing = tuple(map(float, spacing))
        flat_axis = self.shape.index(1) if len(self.shape) == 3 and 1 in self.shape and not keep_axes else None
        self.axes = axes = [axis for axis in range(len(self.shape)) if axis != flat_axis]
        self.extent = tuple(self.shape[axis] for axis in axes)
        self.sides = tuple(self.spacing[axis] for axis in axes)
        self.padded = tuple(n + 2 for n in self.extent)
        self.strides = np.array([math.prod(self.padded[axis + 1 :]) for axis in range(len(axes))])
        self.size = -(-math.prod(self.padded) // 8) * 8  # kernels skip over eight labels at a time
        self.stencil = stencil(tuple(side / min(self.sides) for side in self.sides))
        self.offsets = self.stencil.steps @ self.strides
        self.reach = int(self.strides.sum())  # the largest of those
        self.neighbours = tuple(self.offsets.astype(np.uint64)), tuple(self.stencil.weights)  # as kernels take them

    @property
    def identity(self) -> tuple[tuple[float, ...], ...]:
        return self.shape, self.spacing

    def pad(self, array: np.ndarray, dtype: DTypeLike | None = None, fill: float = 0) -> np.ndarray:
        """Lay out an array of shape (*self.shape, ...) as (self.size, ...)."""
        flat = np.full((self.size, *array.shape[len(self.shape) :]), fill, dtype or array.dtype)
        self.crop(flat)[...] = array
        return flat

    def crop(self, flat: np.ndarray) -> np.ndarray:
        """View a flat array in the image's shape."""
        box = flat[: math.prod(self.padded)].reshape(*self.padded, *flat.shape[1:])
        return box[(slice(1, -1),) * len(self.padded)].reshape(*self.shape, *flat.shape[1:])

    def boxed(self, flat: np.ndarray) -> np.ndarray:
        """View a flat array with the axes that count, those of `extent`."""
        return self.crop(flat).reshape(*self.extent, *flat.shape[1:])

    def dilated(self, flat: np.ndarray, steps: int) -> np.ndarray:
        """A flat boolean array, grown by `steps` pixels along every axis and diagonal. It may spill onto the rim."""
        for stride in np.tile(self.strides, steps):
            flat, before = flat.copy(), flat
            flat[stride:] |= before[:-stride]
            flat[:-stride] |= before[stride:]
        return flat


def named(labels: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Labels from 1 up as a fresh array of region ids."""
    return labels.copy() if ids.tolist() == list(range(1, 1 + len(ids))) else np.insert(ids, 0, 0)[labels]


def ranks(labels: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Each label's place among `ids`, from 1 up; 0 for any other."""
    places = np.zeros(labels.shape, np.uint8)
    for place, number in enumerate(ids.tolist(), 1):
        places[labels == number] = place
    return places
