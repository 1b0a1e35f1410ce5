"""Noise that is smooth in space and white in time: a grid of independent sources, interpolated between them."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stochseg.core.jit import inlined, kernel
from stochseg.levelset.grid import Grid, Indices, Values, c_strides, chunks


class _SourceGrid(NamedTuple):
    strides: tuple[int, ...]
    per_pixel: Values  # sources per pixel along each axis
    normals: Values  # each source's latest value
    keys: NDArray[np.uint64]  # the field that this value belongs to; 0 for none


class NoiseSources:
    """Sources at every multiple of `source_spacing` (physical units; a number, or one per axis) from the first pixel.

    A field is sum(b_i z_i) / sqrt(sum(b_i²)), with multilinear hats b_i and standard normal z_i, so that its
    variance is the same everywhere. Sources are never closer than pixels.
    """

    def __init__(self, grid: Grid, source_spacing: float | Sequence[float]) -> None:
        sides = np.array(grid.spacing)
        gaps = np.maximum(source_spacing, sides)
        per_pixel = sides / gaps
        shape = [int((length - 1) * density) + 2 for length, density in zip(grid.shape, per_pixel, strict=True)]
        count = math.prod(shape)
        self._grid = grid
        self._sources = _SourceGrid(c_strides(shape), per_pixel, np.zeros(count), np.zeros(count, np.uint64))

    def draw(self, rng: np.random.Generator, deviation: float = 1.0) -> Callable[[Indices], Values]:
        """One random field with this standard deviation, as a function of flat pixel indices.

        Only the sources near those pixels are drawn, yet the field is the same wherever and whenever it is read.
        """
        key = rng.integers(1, 2**64, dtype=np.uint64)

        def field(pixels: Indices) -> Values:
            values = np.empty(pixels.size)
            for part in chunks(pixels.size):
                _interpolate(self._grid, self._sources, key, pixels[part], values[part])
            return deviation * values

        return field


@kernel
def _interpolate(grid: Grid, sources: _SourceGrid, key: np.uint64, pixels: Indices, out: Values) -> None:
    """Write the field that `key` names, at `pixels`."""
    _, per_pixel, normals, keys = sources
    ndim = len(grid.strides)
    fractions = np.empty(ndim)
    for place in range(pixels.size):
        rest, first_source, squares = pixels[place], 0, 1.0
        for axis in range(ndim):
            index = rest // grid.strides[axis]
            rest -= index * grid.strides[axis]
            position = index * per_pixel[axis]
            cell = int(position)
            first_source += cell * sources.strides[axis]
            fractions[axis] = position - cell
            squares *= fractions[axis] ** 2 + (1.0 - fractions[axis]) ** 2
        total = 0.0
        for corner in range(1 << ndim):
            source, hat = first_source, 1.0
            for axis in range(ndim):
                upper = corner >> axis & 1
                source += upper * sources.strides[axis]
                hat *= fractions[axis] if upper else 1.0 - fractions[axis]
            if keys[source] != key:
                keys[source], normals[source] = key, _normal(key, source)
            total += hat * normals[source]
        out[place] = total / math.sqrt(squares)


@inlined
def _normal(key: np.uint64, source: int) -> float:
    """A standard normal number that depends on its arguments alone, by the Box-Muller transform."""
    radius = math.sqrt(-2.0 * math.log(_uniform(key, 2 * source)))
    return radius * math.cos(2.0 * math.pi * _uniform(key, 2 * source + 1))


@inlined
def _uniform(key: np.uint64, counter: int) -> float:
    """Output number `counter` of the SplitMix64 stream that starts at `key`, scaled to (0, 1]."""
    bits = key + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return (float(bits >> np.uint64(11)) + 1.0) * 2.0**-53
