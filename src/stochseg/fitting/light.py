"""Uneven light, as an offset and a gain on a coarse grid of cells."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

# These were chosen on half of a set of nuclei, and on phantoms with smooth shading.
_PRIOR_WEIGHT = 0.05  # of a region's global mean, against 1 for a window that is full of the region
_FAINT, _FAINTEST = 1.5, 0.7  # in standard deviations of the local means; at most this share of the way to the others
_GAINS = (0.25, 5.0)


class Light(NamedTuple):
    offset: np.ndarray  # (*cells, channels)
    gain: np.ndarray  # (*cells, 1)
    cell: np.ndarray  # its side along each axis, in pixels

    @classmethod
    def of(cls, totals: np.ndarray, widths: np.ndarray, cell: np.ndarray) -> "Light":
        """Fit offset + gain · global mean to the regions' local means.

        `totals` is (*cells, regions, 1 + channels): each region's size and its sums. `widths` is (regions, axes): the
        windows over which those are averaged, in cells.
        """
        # NumPy is slow along short axes, so here regions and channels come first.
        totals = np.moveaxis(totals, (-2, -1), (0, 1)).copy()
        totals[:, 1:] -= totals[:, :1] * (trend := _trend(totals))
        whole = totals.sum(tuple(range(2, totals.ndim)), keepdims=True)
        overall, fullest = whole[:, 1:] / whole[:, :1].clip(1), totals[:, 0].sum(0).max()
        pooled = np.stack([*map(_blurred, totals, widths)]) / fullest
        local = _local_means(pooled[:, :1], pooled[:, 1:], overall)
        weights = (pooled[:, :1] + _PRIOR_WEIGHT) * (whole[:, :1] > 0)
        weights /= weights.sum(0)
        centre, middle = (weights * overall).sum(0), (weights * local).sum(0)
        leads = weights * (overall - centre)
        gain = ((leads * (local - middle)).sum((0, 1)) + 1e-12) / ((leads * (overall - centre)).sum((0, 1)) + 1e-12)
        # Regions that meet in brightness would keep each other's outlines alive, so the strays are drawn back.
        kept = (1 - _GAINS[0]) / np.maximum(1 - gain, 1 - _GAINS[0])
        middle, gain = centre + kept * (middle - centre), gain.clip(*_GAINS)
        return cls(np.moveaxis(trend + middle - gain * centre, 0, -1), gain[..., None], cell)

    def undo(self, values: np.ndarray, corner: Sequence[int] = (0, 0, 0)) -> None:
        """In place, on (*spatial, channels) values whose first pixel lies at `corner`."""
        values -= enlarged(self.offset, self.cell, values.shape[:-1], corner)
        values /= enlarged(self.gain, self.cell, values.shape[:-1], corner)


def polynomial(sums: np.ndarray, weights: np.ndarray, degree: int) -> np.ndarray:
    """By weighted least squares, from each value times its weight. The sums are taken axis by axis."""
    width, gram = degree + 1, weights.astype(np.float32)
    bases = [np.polynomial.legendre.legvander(np.linspace(-1, 1, n), degree).astype(np.float32) for n in sums.shape]
    for basis in bases:
        sums = np.tensordot(sums, basis, (0, 0))
        gram = np.tensordot(gram, (basis[:, :, None] * basis[:, None]).reshape(len(basis), -1), (0, 0))
    powers = np.array([each for each in product(range(width), repeat=len(bases)) if sum(each) <= degree]).T
    gram, fitted = gram[tuple(power[:, None] * width + power for power in powers)].astype(float), np.zeros_like(sums)
    fitted[tuple(powers)] = np.linalg.solve(gram + (1e-5 * gram[0, 0] + 1e-30) * np.eye(len(gram)), sums[tuple(powers)])
    for basis in bases:
        fitted = np.tensordot(fitted, basis, (0, 1))
    return fitted


def _trend(totals: np.ndarray) -> np.ndarray:
    """(channels, *cells): the parabola that all regions follow. Windows would flatten its slopes at the border."""
    whole = totals.sum(tuple(range(2, totals.ndim)), keepdims=True)
    # The largest region leads, since the objects of the others may differ in themselves.
    trusted = totals * np.where(whole[:, :1] == whole[:, 0].max(), 1, _PRIOR_WEIGHT).astype(np.float32)
    rests = (trusted[:, 1:] - trusted[:, :1] * (whole[:, 1:] / whole[:, :1].clip(1))).sum(0)
    return np.stack([polynomial(rest, trusted[:, 0].sum(0), 2) for rest in rests]).astype(np.float32)


def enlarged(values: np.ndarray, cell: np.ndarray, shape: Sequence[int], corner: Sequence[int]) -> np.ndarray:
    """Linear interpolation from the centres of cells to a box of pixels, along the leading axes."""
    values = values.astype(np.float32)
    for axis, length in enumerate(shape):
        at = ((corner[axis] + np.arange(length) + 0.5) / cell[axis] - 0.5).clip(0, values.shape[axis] - 1)
        share = (at % 1).astype(np.float32).reshape(-1, *(1,) * (values.ndim - axis - 1))
        lower = values.take(at.astype(int), axis)
        lower += share * (values.take(np.ceil(at).astype(int), axis) - lower)
        values = lower
    return values


def _local_means(shares: np.ndarray, sums: np.ndarray, overall: np.ndarray) -> np.ndarray:
    """(regions, channels, *cells) means, from each region's share of each window and its sum there.

    Where a region is scarce it drifts as the largest does, and is as faint as its fainter pieces, or those would never
    be found.
    """
    others = tuple(range(1, sums.ndim))
    largest = shares.sum(others).argmax()
    drift = (sums[largest] - shares[largest] * overall[largest]) / (shares[largest] + _PRIOR_WEIGHT / 10)
    deviations = (sums - shares * (overall + drift)) / (shares + _PRIOR_WEIGHT)
    scatter = (shares * deviations**2).sum(others, keepdims=True) / (shares.sum(others, keepdims=True) + 1e-12)
    towards = overall.mean(0) - overall
    faintness = np.minimum(_FAINT * np.sqrt(scatter / ((towards**2).sum(1, keepdims=True) + 1e-12)), _FAINTEST)
    return (sums + _PRIOR_WEIGHT * (overall + towards * faintness + drift)) / (shares + _PRIOR_WEIGHT)


def _blurred(values: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """A Gaussian blur of (channels, *cells) values, at a cost that does not grow with the width."""
    from scipy.ndimage import uniform_filter

    for _ in range(3):
        values = uniform_filter(values, [1, *(2 * np.rint(widths).astype(int) + 1)], mode="reflect")
    return values
