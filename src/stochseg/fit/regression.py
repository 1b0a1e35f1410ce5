"""Least squares of a gray image on its blurred labels."""

from typing import NamedTuple

import numpy as np

from stochseg.energy.blur import Smear, decoded, gaussian_taps
from stochseg.energy.bound import BoundEnergy

MOST_WIDTH = 4.0  # in pixels; beyond this, the cost of a flip outgrows the gain
_LIKELY_SHIFT = 0.05  # of an outline, in pixels: a prior that holds where a shift and a change of contrast look alike
_WIDTHS = np.linspace(0.2, MOST_WIDTH, 60)
_VARIANCES = np.array([taps @ (np.arange(len(taps)) - len(taps) // 2) ** 2 for taps in map(gaussian_taps, _WIDTHS)])


class Regression(NamedTuple):
    means: np.ndarray  # of each region
    widths: tuple[float, ...]  # one Gauss-Newton step on from those given
    residuals: np.ndarray  # with NaN where there are no data


def regress(energy: BoundEnergy, labels: np.ndarray, widths: tuple[float, ...], fixed: bool = False) -> Regression:
    """Least squares of the image on blurred labels, and unless `fixed` on the change that more blur would make."""
    image, known, _, columns, means = _fit_means(energy, labels, widths)
    if not fixed:
        columns += _more_blur(_combined(columns, means), known)
        means = _least_squares(columns, image)
        variances = np.interp(widths, _WIDTHS, _VARIANCES) + means[energy.regions :]
        widths = tuple(np.interp(variances, _VARIANCES, _WIDTHS).round(2).tolist())
    return Regression(means[: energy.regions], widths, np.where(known, image - _combined(columns, means), np.nan))


def shortfall(energy: BoundEnergy, labels: np.ndarray) -> np.ndarray:
    """How many more pixels each region would have if outlines moved evenly to where the image alone wants them.

    The boundary term rounds off creases and thin parts. What it takes from them still shows in the residuals.
    """
    assert energy.blur is not None
    image, known, smear, columns, means = _fit_means(energy, labels, energy.blur.widths)
    columns += _more_blur(_combined(columns, means), known)
    boxed, count = energy.lattice.boxed(labels) * known, energy.regions
    growth, faces = np.zeros((count, *image.shape), np.float32), np.zeros((count, count))
    for axis, side in enumerate(energy.lattice.sides):
        lines, depth = np.moveaxis(boxed, axis, 0), min(energy.lattice.sides) / side
        cut = np.nonzero((lines[1:] != lines[:-1]) & (lines[1:] > 0) & (lines[:-1] > 0))
        pair = lines[:-1][cut] - 1, lines[1:][cut] - 1
        for own, other in (pair, pair[::-1]):
            np.add.at(faces, (own, other), depth)
            for step in (0, 1):
                np.moveaxis(growth, axis + 1, 1)[own, cut[0] + step, *cut[1:]] += (
                    depth * (means[own] - means[other]) / 2
                )
    doubt = np.append(np.full(len(columns), np.inf), np.full(count, _LIKELY_SHIFT))
    weights = _least_squares(
        [*columns, *map(smear, growth)], image, energy.blur.variance * energy.temperature / doubt**2
    )
    shifts = weights[-count:]
    return (faces * (shifts[:, None] - shifts)).sum(1)


def _fit_means(
    energy: BoundEnergy, labels: np.ndarray, widths: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray, Smear, list[np.ndarray], np.ndarray]:
    assert energy.palette is not None
    image, known = decoded(energy.lattice, energy.palette.means[:, 0], energy.codes)
    smear, boxed = Smear(known, widths), energy.lattice.boxed(labels)
    columns = [smear(boxed == label) for label in range(2, energy.regions + 1)]
    columns.insert(0, known - sum(columns))
    return image, known, smear, columns, _least_squares(columns, image)


def _least_squares(columns: list[np.ndarray], target: np.ndarray, ridge: np.ndarray | float = 0.0) -> np.ndarray:
    def inner(first: np.ndarray, second: np.ndarray) -> float:
        return float(np.einsum("...i,...i", first, second).sum(dtype=float))

    gram = np.array([[inner(first, second) for first in columns] for second in columns])
    return np.linalg.solve(gram + (ridge + 1e-3) * np.eye(len(gram)), [inner(column, target) for column in columns])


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
