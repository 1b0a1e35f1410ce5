"""Least squares of a gray image on its blurred labels."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from stochseg.energy.blur import Smear, decoded, gaussian_taps
from stochseg.energy.bound import BoundEnergy

MOST_WIDTH = 4.0  # in pixels; beyond this, the cost of a flip outgrows the gain
_LIKELY_SHIFT = 0.05  # of an outline, in pixels: a prior that holds where a shift and a change of contrast look alike
_SLAB_PIXELS = 2**19
_WIDTHS = np.linspace(0.2, MOST_WIDTH, 60)
_VARIANCES = np.array([taps @ (np.arange(len(taps)) - len(taps) // 2) ** 2 for taps in map(gaussian_taps, _WIDTHS)])


class Regression(NamedTuple):
    means: np.ndarray  # of each region
    widths: tuple[float, ...]  # one Gauss-Newton step on from those given
    residuals: np.ndarray  # with NaN where there are no data


class _Slab(NamedTuple):
    """Some planes of the image, with a margin as wide as the blur reaches."""

    planes: slice  # of the image
    core: slice  # the same, within the arrays below
    image: np.ndarray
    labels: np.ndarray  # 0 where there are no data
    smear: Smear
    columns: list[np.ndarray]  # each region, blurred

    def with_more_blur(self, means: np.ndarray) -> list[np.ndarray]:
        return self.columns + _more_blur(_combined(self.columns, means), self.smear.known)


class _Slabs:
    """A large image is gone through anew for each sum, so that its columns never fill the memory."""

    def __init__(self, energy: BoundEnergy, labels: np.ndarray, widths: tuple[float, ...]) -> None:
        self.energy, self.labels, self.widths = energy, energy.lattice.boxed(labels), widths
        self.margin = len(gaussian_taps(widths[0])) // 2 + 1
        self.thickness = max(_SLAB_PIXELS // math.prod(self.labels.shape[1:]), 6 * self.margin)
        self.whole = [self._slab(0, len(self.labels))] if 2 * self.thickness >= len(self.labels) else []

    def __iter__(self) -> Iterator[_Slab]:
        return iter(
            self.whole or (self._slab(at, at + self.thickness) for at in range(0, len(self.labels), self.thickness))
        )

    def _slab(self, start: int, stop: int) -> _Slab:
        energy, first = self.energy, max(start - self.margin, 0)
        assert energy.palette is not None
        codes = energy.lattice.boxed(energy.codes)[first : stop + self.margin]
        image, known = decoded(energy.palette.means[:, 0], codes)
        labels, smear = self.labels[first : stop + self.margin] * known, Smear(known, self.widths)
        columns = [smear(labels == label) for label in range(2, energy.regions + 1)]
        columns.insert(0, known - sum(columns))
        return _Slab(slice(start, stop), slice(start - first, stop - first), image, labels, smear, columns)


def regress(energy: BoundEnergy, labels: np.ndarray, widths: tuple[float, ...], fixed: bool = False) -> Regression:
    """Least squares of the image on blurred labels, and unless `fixed` on the change that more blur would make."""
    slabs, residuals = _Slabs(energy, labels, widths), np.empty(energy.lattice.extent, np.float32)
    weights = means = _least_squares(slabs, lambda slab: slab.columns)
    if not fixed:
        weights = _least_squares(slabs, lambda slab: slab.with_more_blur(means))
        variances = np.interp(widths, _WIDTHS, _VARIANCES) + weights[energy.regions :]
        widths = tuple(np.interp(variances, _VARIANCES, _WIDTHS).round(2).tolist())
    for slab in slabs:
        expected = _combined(slab.columns if fixed else slab.with_more_blur(means), weights)
        residuals[slab.planes] = np.where(slab.smear.known, slab.image - expected, np.nan)[slab.core]
    return Regression(weights[: energy.regions], widths, residuals)


def shortfall(energy: BoundEnergy, labels: np.ndarray) -> np.ndarray:
    """How many more pixels each region would have if outlines moved evenly to where the image alone wants them.

    The boundary term rounds off creases and thin parts. What it takes from them still shows in the residuals.
    """
    assert energy.blur is not None
    slabs, count, sides = _Slabs(energy, labels, energy.blur.widths), energy.regions, energy.lattice.sides
    means, faces = _least_squares(slabs, lambda slab: slab.columns), np.zeros((count, count))

    def with_growth(slab: _Slab) -> list[np.ndarray]:
        growth = np.zeros((count, *slab.image.shape), np.float32)
        for axis, side in enumerate(sides):
            lines, depth = np.moveaxis(slab.labels, axis, 0), min(sides) / side
            cut = np.nonzero((lines[1:] != lines[:-1]) & (lines[1:] > 0) & (lines[:-1] > 0))
            pair, plane = (lines[:-1][cut] - 1, lines[1:][cut] - 1), cut[min(axis, 1)]
            for own, other in (pair, pair[::-1]):
                np.add.at(faces, (own, other), depth * ((plane >= slab.core.start) & (plane < slab.core.stop)))
                for step in (0, 1):
                    np.moveaxis(growth, axis + 1, 1)[own, cut[0] + step, *cut[1:]] += (
                        depth * (means[own] - means[other]) / 2
                    )
        return [*slab.with_more_blur(means), *map(slab.smear, growth)]

    doubt = np.append(np.full(count + len(sides), np.inf), np.full(count, _LIKELY_SHIFT))
    shifts = _least_squares(slabs, with_growth, energy.blur.variance * energy.temperature / doubt**2)[-count:]
    return (faces * (shifts[:, None] - shifts)).sum(1)


def _least_squares(
    slabs: Iterable[_Slab], columns_of: Callable[[_Slab], list[np.ndarray]], ridge: np.ndarray | float = 0.0
) -> np.ndarray:
    def products(slab: _Slab) -> np.ndarray:
        columns = [column[slab.core] for column in (*columns_of(slab), slab.image)]
        sums = np.zeros((len(columns), len(columns)))
        for i, j in combinations_with_replacement(range(len(columns)), 2):
            sums[i, j] = sums[j, i] = np.einsum("...i,...i", columns[i], columns[j]).sum(dtype=float)
        return sums

    gram = np.sum([*map(products, slabs)], 0)
    return np.linalg.solve(gram[:-1, :-1] + (ridge + 1e-3) * np.eye(len(gram) - 1), gram[:-1, -1])


def _combined(columns: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    return np.asarray(sum(column * weight for column, weight in zip(columns, weights.tolist(), strict=True)))


def _more_blur(signal: np.ndarray, known: np.ndarray) -> list[np.ndarray]:
    """What a unit more of variance along each axis would add: half the second difference."""
    columns = [np.zeros_like(signal) for _ in signal.shape]
    for axis, column in enumerate(columns):
        lines, has_data, change = (np.moveaxis(array, axis, 0) for array in (signal, known, column))
        steps = (lines[1:] - lines[:-1]) * (has_data[1:] & has_data[:-1]) / 2
        change[:-1] += steps
        change[1:] -= steps
    return columns
