"""Gaussian derivatives at doubling scales, each computed on the coarsest grid that holds it."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

LEVELS = {2: 5, 3: 4}  # by dimension; level n has a scale of 2**n shortest pixel sides
_TEXTURED = 2  # the levels below this one give a texture, which that one and those above average
_MOST_SHAPED = 6  # channels that get derivatives; more are averaged in groups, and keep only their brightness apart


class Responses(NamedTuple):
    """What is known of each pixel."""

    values: np.ndarray  # (features, *spatial) float32
    levels: tuple[int, ...]  # of each feature
    kinds: tuple[str, ...]


def filter_responses(
    image: np.ndarray, sides: tuple[float, ...], *, first: int = 0, oriented: bool = False, textured: bool = True
) -> list[Responses]:
    """Of a (channels, *spatial) image: two levels from the `first` at every pixel, and the rest at every second one.

    Unless they are `oriented`, turning the image changes none of them.
    """
    stacks, names = [], []
    smooth, texture, grid, before = image, image[:0], strides(0, sides), 0.0
    for level in range(first, LEVELS[len(sides)]):
        scale, coarser = 2.0**level, strides(level, sides)
        kept = (slice(None), *(slice(None, None, step) for step in coarser // grid))
        grid = coarser
        widths = math.sqrt(scale**2 - before**2) / (grid * sides)
        smooth = blurred(smooth[kept], widths)
        slopes, invariants = _derivatives(_grouped(smooth), scale / (grid * sides))
        parts = [("brightness", smooth), *(("shape", each) for each in invariants)]
        parts += [("brightness", image)] * (level == 0) + [("slope", each) for each in slopes if oriented]
        if level >= _TEXTURED:
            texture = blurred(texture[kept], widths)
            parts.append(("texture", texture))
        if textured and level <= _TEXTURED:
            strengths = invariants[:3] if level else [image - smooth, *invariants[:3]]
            strengths = [abs(each).mean(0, keepdims=True) for each in strengths]
            texture = np.concatenate([texture, *strengths])
        stacks.append([each for _, each in parts])
        names += [(level, kind) for kind, each in parts for _ in each]
        before = scale
    fine, coarse = _stacked(stacks[:2]), _stacked(stacks[2:])
    return [
        Responses(values, *zip(*own, strict=True))
        for values, own in ((fine, names[: len(fine)]), (coarse, names[len(fine) :]))
    ]


def strides(level: int, sides: tuple[float, ...]) -> np.ndarray:
    """Of a level's grid, in pixels along each axis: about two points or more fall within its scale."""
    return 2 ** np.floor(level - 1 - np.log2(sides) + 0.1).clip(0).astype(int)


def blurred(image: np.ndarray, widths: np.ndarray) -> np.ndarray:
    from scipy.ndimage import gaussian_filter

    return gaussian_filter(image, widths, axes=range(1, image.ndim), truncate=2.5)


def _grouped(image: np.ndarray) -> np.ndarray:
    if len(image) <= _MOST_SHAPED:
        return image
    return np.array([group.mean(0) for group in np.array_split(image, _MOST_SHAPED)])


def _derivatives(image: np.ndarray, scales: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The gradient; and its length, the Laplacian, the rest of the Hessian's norm and the bend along the gradient."""
    padded = np.pad(image, [(0, 0), *[(1, 1)] * len(scales)], "edge")
    units, scale = np.eye(len(scales), dtype=int), scales.tolist()

    def at(step: np.ndarray) -> np.ndarray:
        return padded[:, *(slice(1 + s, 1 + s + n) for s, n in zip(step, image.shape[1:], strict=True))]

    slopes = [(at(unit) - at(-unit)) * (s / 2) for unit, s in zip(units, scale, strict=True)]
    bends = [(at(unit) + at(-unit) - 2 * image) * s**2 for unit, s in zip(units, scale, strict=True)]
    squares = [slope * slope for slope in slopes]
    steepness, laplacian = sum(squares[1:], squares[0]), sum(bends[1:], bends[0])
    mean = laplacian / len(scales)
    rest = sum((bend - mean) ** 2 for bend in bends)
    along = sum(square * bend for square, bend in zip(squares, bends, strict=True))
    for i, j in combinations(range(len(scales)), 2):
        both, across = units[i] + units[j], units[i] - units[j]
        twist = (at(both) + at(-both) - at(across) - at(-across)) * (scale[i] * scale[j] / 2)
        rest += twist * twist / 2
        along += twist * slopes[i] * slopes[j]
    return slopes, [np.sqrt(steepness), laplacian, np.sqrt(rest), along / (steepness + 1e-12)]


def _stacked(levels: list[list[np.ndarray]]) -> np.ndarray:
    """All levels on the grid of the first. Coarser ones are enlarged together, a step at a time."""
    shape = levels[0][0].shape[1:]
    parts = [part for level in levels for part in level if part.shape[1:] == shape]
    coarser = [level for level in levels if level[0].shape[1:] != shape]
    return np.concatenate([*parts, enlarged(_stacked(coarser), shape)] if coarser else parts)


def enlarged(coarse: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Interpolate (channels, *spatial) values linearly, along the axes on which they have every second point."""
    for axis in reversed(range(1, coarse.ndim)):
        if shape[axis - 1] != coarse.shape[axis]:
            fine = np.empty((*coarse.shape[:axis], shape[axis - 1], *coarse.shape[axis + 1 :]), np.float32)
            source, target = np.moveaxis(coarse, axis, 0), np.moveaxis(fine, axis, 0)
            target[-1], target[::2] = source[-1], source
            halves = source * 0.5
            np.add(halves[1:], halves[:-1], out=target[1 : 2 * len(source) - 2 : 2])
            coarse = fine
    return coarse
