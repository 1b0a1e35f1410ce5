"""Superpixels: small compact groups of like pixels, by k-means on position and value.

This is the SLIC of Achanta and others. scikit-image's takes four to six times as long, and no missing values.
"""

import math

import numpy as np

from stochseg.core.jit import float32, kernel

_ROUNDS = 3  # superpixels hardly move after these
# What a superpixel's width of distance counts for, in variances within superpixels. From 0.5 to 6 do as well.
_COMPACTNESS = 2.0


def superpixels(values: np.ndarray, spacing: tuple[float, ...], count: int) -> np.ndarray:
    """The superpixel of each pixel of (*spatial, channels) float32 values, with about `count` in all."""
    shape = values.shape[:-1]
    extent, sides = np.array((1, *shape)[-3:]), np.array((1, *spacing)[-3:], float)
    grid = _grid(extent, sides, count)
    steps = extent / grid
    values = np.ascontiguousarray(values).reshape(*extent, -1)
    blocks = np.ix_(*((np.arange(n) / step).astype(np.int32) for n, step in zip(extent, steps, strict=True)))
    numbers = (blocks[0] * int(grid[1]) + blocks[1]) * int(grid[2]) + blocks[2]
    for _ in range(_ROUNDS):
        centres, variance = _centres(values, numbers, math.prod(grid))
        _assign(values, centres, steps, _COMPACTNESS * variance + 1e-20, numbers)
    return numbers.reshape(shape)


def _grid(extent: np.ndarray, sides: np.ndarray, count: int) -> np.ndarray:
    """How many superpixels lie along each axis, so that they are as near to cubes as whole pixels allow."""
    grid = np.ones(3, int)
    while grid.prod() < count and (grid < extent).any():
        grid[np.argmax(extent * sides / grid * (grid < extent))] += 1
    return grid


@kernel
def _centres(values: np.ndarray, numbers: np.ndarray, count: int) -> tuple[np.ndarray, float]:
    """Each superpixel's size, mean position and mean value; and the variance within superpixels."""
    sums, squares = np.zeros((count, 4 + values.shape[3])), 0.0
    for z in range(values.shape[0]):
        for y in range(values.shape[1]):
            for x in range(values.shape[2]):
                if not np.isnan(values[z, y, x, 0]):
                    number = np.uint64(numbers[z, y, x])
                    sums[number, 0] += 1
                    sums[number, 1] += z
                    sums[number, 2] += y
                    sums[number, 3] += x
                    for c in range(values.shape[3]):
                        sums[number, 4 + c] += values[z, y, x, c]
                        squares += np.float64(values[z, y, x, c]) ** 2
    pixels = 0.0
    for k in range(count):
        pixels += sums[k, 0]
        for c in range(1, sums.shape[1] if sums[k, 0] else 0):
            sums[k, c] /= sums[k, 0]
            squares -= sums[k, 0] * sums[k, c] ** 2 * (c >= 4)
    return sums, max(squares, 0.0) / max(pixels, 1.0)


@kernel
def _assign(values: np.ndarray, centres: np.ndarray, steps: np.ndarray, stiffness: float, numbers: np.ndarray) -> None:
    """Give each pixel to the nearest centre within a step of it. A missing value stays in its superpixel."""
    least, gaps = np.full(numbers.shape, np.inf, np.float32), np.empty(numbers.shape[2], np.float32)
    for number in range(len(centres)):
        centre = centres[number]
        if centre[0] == 0:
            continue
        first, stop = _window(centre[3], steps[2], numbers.shape[2])
        for z in range(*_window(centre[1], steps[0], numbers.shape[0])):
            for y in range(*_window(centre[2], steps[1], numbers.shape[1])):
                across = ((z - centre[1]) / steps[0]) ** 2 + ((y - centre[2]) / steps[1]) ** 2
                row, nearest, owners = values[z, y, first:stop], least[z, y, first:stop], numbers[z, y, first:stop]
                for i in range(len(row)):
                    gaps[i] = stiffness * (across + ((first + i - centre[3]) / steps[2]) ** 2)
                for c in range(row.shape[1]):
                    mean = float32(centre[4 + c])
                    for i in range(len(row)):
                        gaps[i] += (row[i, c] - mean) ** 2
                for i in range(len(row)):
                    is_nearer = gaps[i] < nearest[i]
                    nearest[i], owners[i] = (gaps[i], number) if is_nearer else (nearest[i], np.int64(owners[i]))


@kernel
def _window(centre: float, step: float, length: int) -> tuple[int, int]:
    return max(math.ceil(centre - step), 0), min(int(centre + step) + 1, length)
